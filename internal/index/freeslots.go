package index

import (
	"math/bits"
	"slices"
)

// freeSlots is the set of a slab's free slots. The first level has a bit for each
// slot, and each further level a bit for each word below it that is not zero.
//
// A list through the free records would need no memory, but would cost two cache
// misses to take the last slot out of it, and could not give the lowest.
type freeSlots [3][]uint64

// fit makes room for the slots below n, and gives back the room for any others,
// which must not be in the set.
func (v *freeSlots) fit(n int) {
	for i := range v {
		n = (n + 63) / 64
		if more := n - len(v[i]); more > 0 {
			v[i] = append(v[i], make([]uint64, more)...)
		}
		for len(v[i]) > n {
			v[i] = pop(v[i])
		}
	}
}

func (v *freeSlots) add(slot uint32) {
	for _, words := range v {
		was := words[slot/64]
		words[slot/64] = was | 1<<(slot%64)
		if was != 0 {
			return
		}
		slot /= 64
	}
}

func (v *freeSlots) remove(slot uint32) {
	for _, words := range v {
		words[slot/64] &^= 1 << (slot % 64)
		if words[slot/64] != 0 {
			return
		}
		slot /= 64
	}
}

// lowest returns the least slot of the set, which must not be empty. The level that
// it searches has four words for a million slots.
func (v *freeSlots) lowest() uint32 {
	i := slices.IndexFunc(v[len(v)-1], func(word uint64) bool { return word != 0 })
	for level := len(v) - 1; level >= 0; level-- {
		i = i*64 + bits.TrailingZeros64(v[level][i])
	}
	return uint32(i)
}
