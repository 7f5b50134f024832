package index

import (
	"math"
	"slices"
)

// An allocation for each key would give the collector millions of objects to trace, and
// make every reference to a key a pointer of 8 bytes. So records lie side by side in a
// slab, and the rest of the Index knows each by its slot, a number of 4 bytes.

const (
	// chunkSize records fill whole pages, whatever the size of one.
	chunkSize = 1024

	// The first chunk starts small, to keep a small Index cheap. It grows in few steps,
	// since an allocation of a size not lately used costs as much as twenty new keys.
	firstChunkSize = 32

	// maxSlotsPerKey is how many slots the slab may have for each key. Compacting
	// sooner would spend a mass expiry moving records that are about to go.
	maxSlotsPerKey = 3

	vacant = math.MaxUint32 // record.cell of a free slot
)

// A record is all that is known of one key. With an 8-byte key and no value it
// is half a cache line, and has no pointers for the collector to follow.
type record[K comparable, V any] struct {
	Priority
	value V
	key   K
	cell  uint32 // bucket.id*bucketSize + place in bucket.slots, if it has a deadline
	hash  uint32 // last, for prefetchEnds
}

// A slab holds records in chunks, so that it grows without copying them. Slot 0
// is never free, and never holds a key.
type slab[K comparable, V any] struct {
	chunks [][]record[K, V]
	unused freeSlots
	size   uint32 // slots, free ones included
	live   int    // slots that hold a key
}

func (s *slab[K, V]) at(slot uint32) *record[K, V] {
	return &s.chunks[slot/chunkSize][slot%chunkSize]
}

// alloc returns a slot whose key and value are zero. It takes the lowest that is
// free, so that compaction seldom has to move a key twice.
func (s *slab[K, V]) alloc() (uint32, *record[K, V]) {
	if s.size == 0 {
		s.chunks, s.size = [][]record[K, V]{make([]record[K, V], firstChunkSize)}, 1
		s.unused.fit(chunkSize)
	}
	s.live++
	if uint32(s.live) < s.size {
		slot := s.unused.lowest()
		s.unused.remove(slot)
		r := s.at(slot)
		r.cell = 0
		return slot, r
	}
	switch first := s.chunks[0]; {
	case s.size == math.MaxUint32:
		panic("index: too many keys")
	case int(s.size/chunkSize) == len(s.chunks):
		s.chunks = append(s.chunks, make([]record[K, V], chunkSize))
		s.unused.fit(len(s.chunks) * chunkSize)
	case s.size < chunkSize && int(s.size) == len(first):
		s.chunks[0] = make([]record[K, V], max(2*len(first), 4*firstChunkSize))
		copy(s.chunks[0], first)
	}
	s.size++
	return s.size - 1, s.at(s.size - 1)
}

// free zeroes the record r of slot.
func (s *slab[K, V]) free(slot uint32, r *record[K, V]) {
	*r = record[K, V]{cell: vacant}
	s.unused.add(slot)
	s.live--
}

// sparse reports whether the slab has more slots than its keys warrant.
func (s *slab[K, V]) sparse() bool {
	return uint64(s.size) > maxSlotsPerKey*uint64(s.live)+chunkSize
}

// dropLast removes the last slot, which must be free.
func (s *slab[K, V]) dropLast() {
	s.size--
	s.unused.remove(s.size)
	s.at(s.size).cell = 0
	if s.size%chunkSize == 0 {
		s.chunks = pop(s.chunks)
		s.unused.fit(len(s.chunks) * chunkSize)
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
