package index

import (
	"math/bits"
	"slices"
)

const (
	maxBinBits = 9
	crowdedBin = 12 // the most positions that are sorted by insertion
)

// sortPositions sorts ps, which are a bucket's at most.
//
// A bucket is a narrow range, in which priorities are usually spread evenly. Dealing
// them into bins by value leaves only one or two in each to be compared, and is
// several times faster than sorting by comparison, which it becomes at worst.
//
// It works in place: a copy would make a new goroutine's stack grow, which takes
// longer than sorting a hundred keys.
func sortPositions(ps []position) {
	if len(ps) > crowdedBin {
		dealIntoBins(ps)
	}
	sortByInsertion(ps)
}

// dealIntoBins leaves each position less than crowdedBin places from where it belongs.
func dealIntoBins(ps []position) {
	least, most := ps[0], ps[0]
	for _, p := range ps {
		if p.less(least) {
			least = p
		} else if most.less(p) {
			most = p
		}
	}
	binBits := min(bits.Len(uint(len(ps)))+1, maxBinBits)
	width := most.minus(least.Priority)
	shift := max(bits.Len64(width.lower)-binBits, 0)
	if width.upper != 0 {
		shift = 64 + bits.Len64(width.upper) - binBits
	}

	var toBuf [bucketSize]uint16
	var nextBuf [1 << maxBinBits]uint16
	to := toBuf[:len(ps)]        // each position's bin, and then its place
	next := nextBuf[:1<<binBits] // each bin's size, and then its next place
	for i, p := range ps {
		to[i] = uint16(p.minus(least.Priority).shiftRight(shift))
		next[to[i]]++
	}
	var start, largest uint16
	for bin, size := range next {
		next[bin], start, largest = start, start+size, max(largest, size)
	}
	for i, bin := range to {
		to[i] = next[bin]
		next[bin]++
	}
	permute(ps, to)

	if largest > crowdedBin {
		start = 0
		for _, stop := range next {
			if stop-start > crowdedBin {
				slices.SortFunc(ps[start:stop], position.compare)
			}
			start = stop
		}
	}
}

// permute moves each ps[i] to ps[to[i]]. It overwrites to.
func permute(ps []position, to []uint16) {
	for i := range ps {
		p := ps[i]
		for j := to[i]; j != uint16(i); j, to[j] = to[j], j {
			p, ps[j] = ps[j], p
		}
		ps[i] = p
	}
}

func sortByInsertion(ps []position) {
	for i := 1; i < len(ps); i++ {
		p, j := ps[i], i
		for ; j > 0 && p.less(ps[j-1]); j-- {
			ps[j] = ps[j-1]
		}
		ps[j] = p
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
