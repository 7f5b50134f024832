package index

import (
	"math"
	"math/bits"
	"time"
)

const (
	rankBits = 59

	// MaxRank is the greatest rank that an Index takes.
	MaxRank = 1<<rankBits - 1

	firstSecond = -62135596800 // the zero time, in Unix seconds
	lastSecond  = firstSecond + 1<<39 - 1
)

// A Priority is a deadline and a rank as one 128-bit number: 39 bits of seconds
// since the zero time, 30 of nanoseconds and 59 of rank.
type Priority struct{ upper, lower uint64 }

// NewPriority packs a deadline and a rank. It saturates where its input does not fit.
func NewPriority(deadline time.Time, rank uint64) Priority {
	sec, nsec := deadline.Unix(), uint64(deadline.Nanosecond())
	switch {
	case sec < firstSecond:
		sec, nsec = firstSecond, 1 // not the zero time, which means no deadline
	case sec > lastSecond:
		sec, nsec = lastSecond, 1e9-1
	}
	return PriorityAt(sec-firstSecond, int32(nsec), rank)
}

// PriorityAt is NewPriority for a deadline that fits, in seconds since the zero time.
func PriorityAt(sec int64, nsec int32, rank uint64) Priority {
	return Priority{uint64(sec)<<25 | uint64(nsec)>>5, uint64(nsec)<<rankBits | min(rank, MaxRank)}
}

// At returns the deadline as PriorityAt takes it.
func (s Priority) At() (sec int64, nsec int32) {
	return int64(s.upper >> 25), int32(s.ticks() & (1<<30 - 1))
}

// Deadline returns the deadline in UTC.
func (s Priority) Deadline() time.Time {
	sec, nsec := s.At()
	return time.Unix(sec+firstSecond, int64(nsec)).UTC()
}

// Rank returns the rank.
func (s Priority) Rank() uint64 { return s.lower & MaxRank }

func (s Priority) hasDeadline() bool { return s.upper != 0 || s.lower > MaxRank }

// ticks returns the low 64 bits of the deadline. A tick is about a nanosecond.
func (s Priority) ticks() uint64 { return s.upper<<5 | s.lower>>rankBits }

// A position is a key's place in the order. The slot makes it unique, so that
// any bucket can be split, even one of equal priorities. The zero position is -∞.
type position struct {
	Priority
	slot uint32
}

// end is +∞. No key is there, since its nanoseconds exceed a second.
var end = position{Priority{math.MaxUint64, math.MaxUint64}, math.MaxUint32}

// below returns 1 if p is less than q, and otherwise 0. It subtracts them as long numbers,
// since with scattered deadlines the processor would guess a branch wrong half the time.
func (p position) below(q position) uint64 {
	_, borrow := bits.Sub64(uint64(p.slot), uint64(q.slot), 0)
	_, borrow = bits.Sub64(p.lower, q.lower, borrow)
	_, borrow = bits.Sub64(p.upper, q.upper, borrow)
	return borrow
}

func (p position) less(q position) bool { return p.below(q) != 0 }

func (p position) compare(q position) int {
	switch {
	case p.less(q):
		return -1
	case p == q:
		return 0
	}
	return 1
}

// A span is the positions from lo up to, but not including, hi.
type span struct{ lo, hi position }

func (s *span) contains(p position) bool { return p.below(s.hi) > p.below(s.lo) }
