package index

import (
	"math"
	"math/bits"
)

// Most deadlines are moved or cancelled before they come, so it would be a waste to
// keep every key sorted. A key is only filed in the bucket for its range of the order,
// in any free place. A full bucket is split in two, and one that has lost most of its
// keys is merged into a neighbour. Sorting is left until someone reads: see window.go.
//
// Three numbers say where a key is. Its slot is where its record is in the slab. Its
// place is where that slot is written in its bucket. Its cell, which the record keeps,
// is the bucket's id and the place together, so that removing a key needs no search.

const (
	bucketSize = 512

	// A bucket that shrinks to thinCount, and every mergeStep keys after that,
	// joins a neighbour if the two have at most joinedCount keys. The margins
	// keep a merge from undoing a split, or a split a merge.
	thinCount   = 160
	mergeStep   = 32
	joinedCount = 448

	splitSamples = 16
)

// A bucket holds the slots of the keys in its span, in no order. Only the last
// bucket may be empty: one key coming and going there would otherwise add and
// drop a bucket every time.
//
// The fields fill three cache lines, which prefetch.go reaches by id, used and latest.
type bucket struct {
	span
	id    uint32
	count int32
	full  uint64 // marks the words of used that have no bit clear

	// used marks the places of slots that are taken. Clearing a bit, unlike
	// filling the gap, touches no second record.
	used [bucketSize / 32]uint32

	// slots has bucketSize places. A pointer to an array would be checked for
	// nil by loading its first word, which is one more cache miss.
	slots []uint32

	latest     position // no key of the bucket is later
	prev, next *bucket
}

// add puts slot in b, which must have room, and returns its cell. The caller must
// also have b reach the key.
func (b *bucket) add(slot uint32) uint32 {
	place := b.firstFree()
	word := &b.used[place/32]
	*word |= 1 << (place % 32)
	b.full |= (uint64(*word) + 1) >> 32 << (place / 32) // the carry spares a branch that is hard to predict
	b.count++
	b.slots[place] = slot
	return b.cell(place)
}

// reach notes that b may have a key at p.
func (b *bucket) reach(p position) {
	if b.latest.less(p) {
		b.latest = p
	}
}

// firstFree returns the lowest place that is not taken, if b is not full, and
// otherwise some place.
func (b *bucket) firstFree() uint32 {
	word := bits.TrailingZeros64(^b.full) % len(b.used)
	return uint32(word*32+bits.TrailingZeros32(^b.used[word])) % bucketSize
}

func (b *bucket) remove(cell uint32) {
	word := cell % bucketSize / 32
	b.used[word] &^= 1 << (cell % 32)
	b.full &^= 1 << word
	b.count--
}

func (b *bucket) cell(place uint32) uint32 { return b.id*bucketSize + place }

// keys yields the place and the slot of each key in b.
func (b *bucket) keys(yield func(place, slot uint32) bool) {
	for word, used := range &b.used {
		for ; used != 0; used &= used - 1 {
			place := uint32(word*32 + bits.TrailingZeros32(used))
			if !yield(place, b.slots[place]) {
				return
			}
		}
	}
}

// setUsed marks the places of one word that are taken.
func (b *bucket) setUsed(word int, used uint32) {
	b.count += int32(bits.OnesCount32(used) - bits.OnesCount32(b.used[word]))
	b.used[word] = used
	b.full &^= 1 << word
	if used == math.MaxUint32 {
		b.full |= 1 << word
	}
}

// link puts the record r of slot in the order, if it has a deadline.
func (x *Index[K, V]) link(slot uint32, r *record[K, V]) {
	if !r.hasDeadline() {
		return
	}
	if x.order.first == nil {
		x.order.init()
	}
	p := position{r.Priority, slot}
	b := x.order.recent
	if !b.contains(p) {
		b = x.order.find(p)
	}
	if b.count == bucketSize {
		b = x.split(b, p)
	}
	r.cell = b.add(slot)
	b.reach(p)
	if x.nearWindow(p) {
		x.front.insert(p)
		x.lookahead.insert(p)
	}
}

// unlink undoes link.
func (x *Index[K, V]) unlink(slot uint32, r *record[K, V]) {
	if !r.hasDeadline() {
		return
	}
	if p := (position{r.Priority, slot}); x.nearWindow(p) {
		x.front.remove(p)
		x.lookahead.remove(p)
	}
	b := x.order.buckets[r.cell/bucketSize]
	b.remove(r.cell)
	if b.count%mergeStep == 0 && b.count <= thinCount {
		x.merge(b)
	}
}

// staysInBucket reports whether the record r of slot is in the bucket found last, and can
// move to the priority at and keep its cell. With a few hundred keys that is every move.
func (x *Index[K, V]) staysInBucket(slot uint32, r *record[K, V], at Priority) bool {
	b, from, to := x.order.recent, position{r.Priority, slot}, position{at, slot}
	return from.hasDeadline() && r.cell/bucketSize == b.id && to.hasDeadline() &&
		!x.nearWindow(from) && !x.nearWindow(to) && b.contains(to)
}

func (x *Index[K, V]) position(slot uint32) position {
	return position{x.slab.at(slot).Priority, slot}
}

// split divides the full bucket b, and returns the part in which p belongs.
func (x *Index[K, V]) split(b *bucket, p position) *bucket {
	if b.latest.less(p) {
		// Deadlines that come in order leave full buckets, and move nothing.
		return x.order.cut(b, position{b.latest.Priority, b.latest.slot + 1})
	}
	if !x.fitsInCache() {
		x.prefetchKeys(b)
	}

	// The median of a sample is near enough, and much cheaper than a sort.
	var sample [splitSamples]position
	for i := range sample {
		sample[i] = x.position(b.slots[i*(bucketSize/splitSamples)])
	}
	sortByInsertion(sample[:])
	upper := x.order.cut(b, sample[splitSamples/2])

	// Each key keeps its place, in one bucket or the other. So they are told apart
	// by setting bits, with no branch that depends on a key.
	copy(upper.slots, b.slots)
	for word := range b.used {
		var stay uint32
		for i, slot := range b.slots[word*32:][:32] {
			stay |= uint32(x.position(slot).below(upper.lo)) << i
		}
		b.setUsed(word, stay)
		upper.setUsed(word, ^stay)
	}
	for place, slot := range upper.keys {
		x.slab.at(slot).cell = upper.cell(place)
		upper.reach(x.position(slot))
	}
	b.latest = b.lo
	for _, slot := range b.keys {
		b.reach(x.position(slot))
	}
	if p.less(upper.lo) {
		return b
	}
	return upper
}

// merge moves the keys of the thin bucket b to a neighbour, if one has room.
func (x *Index[K, V]) merge(b *bucket) {
	if b.count == 0 && b.next == nil {
		return
	}
	if b.count > 0 && b.prev == nil {
		return // the first bucket is usually about to empty anyway
	}
	wasFirst := b.prev == nil
	neighbour := b.prev // or the next, if that has more room
	if neighbour == nil || b.next != nil && b.next.count < neighbour.count {
		neighbour = b.next
	}
	if b.count > 0 && b.count+neighbour.count > joinedCount {
		return
	}
	if !x.fitsInCache() {
		x.prefetchKeys(b)
	}
	for _, slot := range b.keys {
		x.slab.at(slot).cell = neighbour.add(slot)
	}
	neighbour.reach(b.latest)
	if renumbered := x.order.drop(b, neighbour); renumbered != nil {
		for place, slot := range renumbered.keys {
			x.slab.at(slot).cell = renumbered.cell(place)
		}
	}
	if wasFirst && !x.fitsInCache() {
		x.prefetchFirst()
	}
}
