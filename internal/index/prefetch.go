package index

// A large Index spends most of its time waiting for memory, though it often knows early
// which words it will need. Go has no prefetch instruction, but a load that nothing
// waits for does the same: the processor carries on, and several cache misses overlap
// where they would have come one after another. The functions here make such loads, and
// add them to Index.sink only so that the compiler keeps them. None affects a result.

// keysInCache is about as many keys as a core's own cache holds.
const keysInCache = 1 << 14

// fitsInCache reports whether x is so small that prefetching would only add work.
func (x *Index[K, V]) fitsInCache() bool { return x.slab.live < keysInCache }

// prefetch loads the words. A processor looks only a few hundred instructions ahead,
// so a loop that also worked out the addresses would overlap a third as many misses.
func (x *Index[K, V]) prefetch(words []*uint32) {
	var sum uint32
	for _, w := range words {
		sum += *w
	}
	x.sink += sum
}

// prefetchBucketFields loads the three cache lines of each bucket.
func (x *Index[K, V]) prefetchBucketFields(buckets []*bucket) {
	var sum uint32
	for _, b := range buckets {
		sum += b.id + b.used[0] + b.latest.slot
	}
	x.sink += sum
}

// prefetchEntries overlaps the two cache lines that a change to the table may span.
func (x *Index[K, V]) prefetchEntries(hash uint32) {
	first, last := x.table.searchBounds(hash)
	x.sink += *first + *last
}

// prefetchSet overlaps the search of the table for hash with that of the order for at.
func (x *Index[K, V]) prefetchSet(hash uint32, at Priority) {
	x.prefetchEntries(hash)
	if at.hasDeadline() && x.order.tree != nil {
		x.sink += *x.order.find(position{Priority: at}).nextPlace()
	}
}

// prefetchRecords loads the table entries of the changes' keys and then their
// records, and fills in each change's slot.
func (x *Index[K, V]) prefetchRecords(changes []change[K], hashes []uint32) {
	var words [2 * queueSize]*uint32
	for i, hash := range hashes {
		words[2*i], words[2*i+1] = x.table.searchBounds(hash)
	}
	x.prefetch(words[:2*len(hashes)])

	for i, hash := range hashes {
		changes[i].slot = x.table.guessSlot(hash)
		words[i] = &x.slab.at(changes[i].slot).cell
	}
	x.prefetch(words[:len(hashes)])
}

// prefetchBuckets loads the buckets that the changes' keys leave and enter, and then
// their places in the latter, and fills in each change's bucket.
func (x *Index[K, V]) prefetchBuckets(changes []change[K]) {
	o := &x.order
	if o.tree == nil {
		return
	}
	var buckets [2 * queueSize]*bucket
	var words [queueSize]*uint32
	var scattered [queueSize]*change[K]
	n, m := 0, 0
	for i := range changes {
		c := &changes[i]
		// Comparing the keys loads what they point to, such as a string's bytes.
		if r := x.slab.at(c.slot); c.slot != 0 && r.key == c.key && r.hasDeadline() {
			buckets[n] = o.buckets[r.cell/bucketSize]
			n++
		}
		if c.remove || o.recent.contains(position{Priority: c.to}) {
			continue
		}
		scattered[m] = c
		m++
		if b := o.hinted(c.to); b != nil {
			buckets[n] = b
			n++
		}
	}
	x.prefetchBucketFields(buckets[:n])

	for i, c := range scattered[:m] {
		c.bucket = o.find(position{Priority: c.to})
		words[i] = c.bucket.nextPlace()
	}
	x.prefetch(words[:m])
}

// prefetchFirst loads what deleting the keys of the first bucket will touch. They are
// next to go, whether they expire or are deleted in the order in which they came.
func (x *Index[K, V]) prefetchFirst() {
	var slots [bucketSize]uint32
	var words [2 * bucketSize]*uint32
	taken := x.order.first.usedSlots(&slots)
	for i, slot := range taken {
		words[i] = &x.slab.at(slot).hash
	}
	x.prefetch(words[:len(taken)])
	for i, slot := range taken {
		words[2*i], words[2*i+1] = x.table.searchBounds(x.slab.at(slot).hash)
	}
	x.prefetch(words[:2*len(taken)])
}

// prefetchTail loads all that points to the slots that dropTail is about to empty.
func (x *Index[K, V]) prefetchTail() {
	var words [2 * compactBatch]*uint32
	n := 0
	for i := range uint32(compactBatch) {
		r := x.slab.at(x.slab.size - 1 - i)
		if r.cell == vacant {
			continue
		}
		words[n], words[n+1] = x.table.searchBounds(r.hash)
		if r.hasDeadline() {
			words[n+1] = &x.order.buckets[r.cell/bucketSize].slots[r.cell%bucketSize]
		}
		n += 2
	}
	x.prefetch(words[:n])
}

// searchBounds returns words of the entry at which the search for hash starts, and of
// one by which it has usually ended. They may lie in different cache lines.
func (t *table) searchBounds(hash uint32) (first, last *uint32) {
	p := t.part(hash)
	i := p.home(hash)
	return &p.entries[i].slot, &p.entries[min(i+6, len(p.entries)-1)].slot
}

// guessSlot returns the slot of the first key that has this hash, or 0.
func (t *table) guessSlot(hash uint32) uint32 {
	p := t.part(hash)
	for i := p.home(hash); ; i = p.after(i) {
		if e := p.entries[i]; e.hash == hash || e.slot == 0 {
			return e.slot
		}
	}
}

// nextPlace returns the word that add will write.
func (b *bucket) nextPlace() *uint32 { return &b.slots[b.firstFree()] }
