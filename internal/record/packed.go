package record

import "github.com/lapse/lapse/retention"

// PackedMarks holds the built-in marks in 69 bits each, not 128: 39 of seconds and 30 of
// nanoseconds. That saves a fifth of a plain object in memory.
type PackedMarks struct {
	low  [NumBuiltin][2]uint32 // as a uint64, it would round the size up
	high uint32                // highBits of each
}

const (
	nsecBits = 30
	highBits = 5
	highMask = 1<<highBits - 1
)

// At returns the mark at the given place in [Marks.Builtin].
func (m *PackedMarks) At(i int) Instant {
	low, high := uint64(m.low[i][0])|uint64(m.low[i][1])<<32, int64(m.high>>(i*highBits)&highMask)
	return Instant{Sec: high<<(64-nsecBits) | int64(low>>nsecBits), Nsec: int32(low & (1<<nsecBits - 1))}
}

// Set sets the mark at the given place.
func (m *PackedMarks) Set(i int, at Instant) {
	low, high := pack(at)
	m.low[i][0], m.low[i][1] = uint32(low), uint32(low>>32)
	m.high = m.high&^(highMask<<(i*highBits)) | high<<(i*highBits)
}

// Start gives m, which must be empty, the marks of an object that is created at the given time.
// It names each, since a loop over them would cost a Put about 5%.
func (m *PackedMarks) Start(at Instant) {
	low, high := pack(at)
	halves := [2]uint32{uint32(low), uint32(low >> 32)}
	m.low[Created], m.low[Touched], m.low[Released] = halves, halves, halves
	m.high = high<<(Created*highBits) | high<<(Touched*highBits) | high<<(Released*highBits)
}

func pack(at Instant) (low uint64, high uint32) {
	return uint64(at.Sec)<<nsecBits | uint64(at.Nsec), uint32(at.Sec>>(64-nsecBits)) & highMask
}

// Get is [Marks.Get].
func (m *PackedMarks) Get(name retention.Mark) Instant {
	if i := builtin(name); i >= 0 {
		return m.At(i)
	}
	return Instant{}
}

// Pack takes the built-in marks of from.
func (m *PackedMarks) Pack(from *Marks) {
	for i := range from.Builtin {
		m.Set(i, from.Builtin[i])
	}
}

// Unpack is the inverse of Pack.
func (m *PackedMarks) Unpack(to *Marks) {
	for i := range to.Builtin {
		to.Builtin[i] = m.At(i)
	}
}
