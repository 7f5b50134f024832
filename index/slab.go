package index

import (
	"math"
	"slices"
)

const (
	// chunkSize records fill whole pages, whatever the size of one.
	chunkSize = 1024

	// maxSpread is how many slots the slab may have for each key. Compacting
	// sooner would spend a mass expiry moving records that are about to go.
	maxSpread = 3

	vacant = math.MaxUint32 // record.cell of a free slot
)

// A record is all that is known of one key. With an 8-byte key and no value it
// is half a cache line, and has no pointers for the collector to follow.
type record[K comparable, V any] struct {
	stamp        // in a free slot: the previous and next free slots
	cell  uint32 // bucket.id*bucketSize + place in bucket.slots, if it has a deadline
	hash  uint32
	value V // not last, where an empty struct would be padded
	key   K
}

// A slab holds records in chunks, so that it grows without copying them. Free
// slots form a ring through slot 0, which never holds a key. The ring is doubly
// linked so that the last slot can leave it.
type slab[K comparable, V any] struct {
	chunks [][]record[K, V]
	size   uint32 // slots, free ones included
	live   int
}

func (s *slab[K, V]) at(slot uint32) *record[K, V] {
	return &s.chunks[slot/chunkSize][slot%chunkSize]
}

// alloc returns a slot whose key and value are zero. It prefers the one freed
// last, which is likely to be in the cache.
func (s *slab[K, V]) alloc() (uint32, *record[K, V]) {
	if s.size == 0 {
		s.chunks, s.size = [][]record[K, V]{make([]record[K, V], 4)}, 1
	}
	s.live++
	if slot := uint32(s.chunks[0][0].lower); slot != 0 {
		r := s.at(slot)
		s.leaveRing(r)
		r.cell = 0
		return slot, r
	}
	switch first := s.chunks[0]; {
	case s.size == math.MaxUint32:
		panic("index: too many keys")
	case int(s.size/chunkSize) == len(s.chunks):
		s.chunks = append(s.chunks, make([]record[K, V], chunkSize))
	case s.size < chunkSize && int(s.size) == len(first):
		// The first chunk starts small, to keep a small Index cheap.
		s.chunks[0] = make([]record[K, V], 2*len(first))
		copy(s.chunks[0], first)
	}
	s.size++
	return s.size - 1, s.at(s.size - 1)
}

// free zeroes the record r of slot, and puts it first in the ring.
func (s *slab[K, V]) free(slot uint32, r *record[K, V]) {
	head := s.at(0)
	*r = record[K, V]{stamp: stamp{0, head.lower}, cell: vacant}
	s.at(uint32(head.lower)).upper = uint64(slot)
	head.lower = uint64(slot)
	s.live--
}

func (s *slab[K, V]) leaveRing(r *record[K, V]) {
	s.at(uint32(r.upper)).lower = r.lower
	s.at(uint32(r.lower)).upper = r.upper
}

// sparse reports whether the slab has more slots than its keys warrant.
func (s *slab[K, V]) sparse() bool {
	return uint64(s.size) > maxSpread*uint64(s.live)+chunkSize
}

// dropLast removes the last slot, which must be free.
func (s *slab[K, V]) dropLast() {
	s.size--
	r := s.at(s.size)
	s.leaveRing(r)
	r.cell = 0
	if s.size%chunkSize == 0 {
		s.chunks = pop(s.chunks)
	}
}

// pop removes the last element of s, and gives back most of any spare capacity.
func pop[E any](s []E) []E {
	s = slices.Delete(s, len(s)-1, len(s))
	if cap(s) > 4*len(s)+64 {
		return slices.Clone(s)
	}
	return s
}
