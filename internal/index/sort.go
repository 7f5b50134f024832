package index

import (
	"math/bits"
	"slices"
)

// sortInto puts the positions of src, a bucket's at most, in order in dst.
//
// A bucket is a narrow range, in which priorities are usually spread evenly. Dealing
// them into bins by value leaves only one or two in each to be compared, and is
// several times faster than sorting by comparison, which it becomes at worst.
func sortInto(dst, src []position) {
	const binBits = 9
	if len(src) == 0 {
		return
	}
	least, most := src[0], src[0]
	for _, p := range src {
		if p.less(least) {
			least = p
		} else if most.less(p) {
			most = p
		}
	}
	width := most.minus(least.Priority)
	shift := max(bits.Len64(width.lower)-binBits, 0)
	if width.upper != 0 {
		shift = 64 + bits.Len64(width.upper) - binBits
	}

	var bins [bucketSize]uint16
	var next [1<<binBits + 1]uint16 // where in dst each bin's next position goes
	for i, p := range src {
		bins[i] = uint16(p.minus(least.Priority).shiftRight(shift))
		next[bins[i]+1]++
	}
	for bin := range 1 << binBits {
		next[bin+1] += next[bin]
	}
	for i, p := range src {
		dst[next[bins[i]]] = p
		next[bins[i]]++
	}
	var start uint16
	for _, stop := range &next {
		if stop-start > 1 {
			slices.SortFunc(dst[start:stop], position.compare)
		}
		start = stop
	}
}

func (s Priority) minus(t Priority) Priority {
	lower, borrow := bits.Sub64(s.lower, t.lower, 0)
	return Priority{s.upper - t.upper - borrow, lower}
}

// shiftRight returns the low 64 bits of s >> n.
func (s Priority) shiftRight(n int) uint64 {
	if n >= 64 {
		return s.upper >> (n - 64)
	}
	return s.upper<<(64-n) | s.lower>>n
}
