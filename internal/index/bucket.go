package index

import (
	"math/bits"
	"slices"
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

	splitSamples = 32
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

// add puts the key at p in b, which must have room, and returns its cell.
func (b *bucket) add(p position) uint32 {
	place := b.firstFree()
	word := &b.used[place/32]
	*word |= 1 << (place % 32)
	b.full |= (uint64(*word) + 1) >> 32 << (place / 32) // the carry spares a branch that is hard to predict
	b.count++
	b.put(place, p)
	return b.cell(place)
}

// put writes the key at p in a place that is marked as used.
func (b *bucket) put(place uint32, p position) {
	b.slots[place] = p.slot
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

// usedSlots returns, in buf, the slots of b's keys, by place.
func (b *bucket) usedSlots(buf *[bucketSize]uint32) []uint32 {
	slots := buf[:0]
	for word, used := range &b.used {
		for ; used != 0; used &= used - 1 {
			slots = append(slots, b.slots[word*32+bits.TrailingZeros32(used)])
		}
	}
	return slots
}

// link puts the record r of slot in the order, if it has a deadline.
func (x *Index[K, V]) link(slot uint32, r *record[K, V]) {
	if !r.hasDeadline() {
		return
	}
	if x.order.tree == nil {
		x.order.init()
	}
	p := position{r.Priority, slot}
	b := x.order.find(p)
	if b.count == bucketSize {
		b = x.split(b, p)
	}
	r.cell = b.add(p)
	if x.front.follow(p) {
		x.front.insert(p)
	}
	if x.lookahead.follow(p) {
		x.lookahead.insert(p)
	}
}

// unlink undoes link.
func (x *Index[K, V]) unlink(slot uint32, r *record[K, V]) {
	if !r.hasDeadline() {
		return
	}
	p := position{r.Priority, slot}
	if x.front.follow(p) {
		x.front.remove(p)
	}
	if x.lookahead.follow(p) {
		x.lookahead.remove(p)
	}
	b := x.order.buckets[r.cell/bucketSize]
	b.remove(r.cell)
	if b.count <= thinCount && b.count%mergeStep == 0 {
		x.merge(b)
	}
}

// positions returns, in buf, the positions of b's keys, by place.
func (x *Index[K, V]) positions(buf *[bucketSize]position, b *bucket) []position {
	var slots [bucketSize]uint32
	var priorities [bucketSize]*Priority
	ps := buf[:b.count]
	for i, slot := range b.usedSlots(&slots) {
		ps[i].slot, priorities[i] = slot, &x.slab.at(slot).Priority
	}
	// The loop that misses the cache does nothing else, as in prefetch.
	for i, at := range priorities[:len(ps)] {
		ps[i].Priority = *at
	}
	return ps
}

// split divides the full bucket b, and returns the part in which p belongs.
func (x *Index[K, V]) split(b *bucket, p position) *bucket {
	if b.latest.less(p) {
		// Deadlines that come in order leave full buckets, and move nothing.
		return x.order.cut(b, position{b.latest.Priority, b.latest.slot + 1})
	}
	var buf [bucketSize]position
	ps := x.positions(&buf, b)

	// The median of a sample is near enough, and much cheaper than a sort.
	var sample [splitSamples]position
	for i := range sample {
		sample[i] = ps[i*(bucketSize/splitSamples)]
	}
	slices.SortFunc(sample[:], position.compare)
	upper := x.order.cut(b, sample[splitSamples/2])

	b.latest = b.lo
	for place, q := range ps {
		if !q.less(upper.lo) {
			b.remove(b.cell(uint32(place)))
			x.slab.at(q.slot).cell = upper.add(q)
		} else if b.latest.less(q) {
			b.latest = q
		}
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
	var buf [bucketSize]position
	for _, p := range x.positions(&buf, b) {
		x.slab.at(p.slot).cell = neighbour.add(p)
	}
	if renumbered := x.order.drop(b, neighbour); renumbered != nil {
		for _, p := range x.positions(&buf, renumbered) {
			r := x.slab.at(p.slot)
			r.cell = renumbered.cell(r.cell % bucketSize)
		}
	}
	if wasFirst && !x.fitsInCache() {
		x.prefetchFirst()
	}
}
