package index

// A large Index spends most of its time waiting for memory, though it often knows early
// which words it will need. Go has no portable prefetch, but a load that nothing
// waits for does the same: the processor carries on, and several cache misses overlap
// where they would have come one after another. The functions here make such loads, and
// add them to Index.sink only so that the compiler keeps them. None affects a result.
// Where a load will not do, [request] uses the processor's own instruction.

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

// prefetchEnds loads both ends of each record, which often lie in different cache lines.
func (x *Index[K, V]) prefetchEnds(records []*record[K, V]) {
	var sum uint32
	for _, r := range records {
		sum += uint32(r.upper) + r.hash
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

// prefetchSet overlaps the search of the table for hash with that of the order for at.
func (x *Index[K, V]) prefetchSet(hash uint32, at Priority) {
	first, last := x.table.searchBounds(hash)
	x.sink += *first + *last
	if at.hasDeadline() && x.order.first != nil {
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

	var records [queueSize]*record[K, V]
	for i, hash := range hashes {
		changes[i].slot = x.table.guessSlot(hash)
		records[i] = x.slab.at(changes[i].slot)
	}
	x.prefetchEnds(records[:len(hashes)])
}

// prefetchBuckets loads the buckets that the changes' keys leave and enter, and then
// their places in the latter, and fills in each change's bucket.
func (x *Index[K, V]) prefetchBuckets(changes []change[K]) {
	o := &x.order
	if o.first == nil {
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

// prefetchKeys loads the records of b's keys.
func (x *Index[K, V]) prefetchKeys(b *bucket) {
	var buf [bucketSize]*record[K, V]
	records := buf[:0]
	for _, slot := range b.keys {
		records = append(records, x.slab.at(slot))
	}
	x.prefetchEnds(records)
}

// prefetchFirst loads what deleting the keys of the first bucket will touch. They are
// next to go, whether they expire or are deleted in the order in which they came.
func (x *Index[K, V]) prefetchFirst() {
	x.prefetchKeys(x.order.first)
	var buf [2 * bucketSize]*uint32
	words := buf[:0]
	for _, slot := range x.order.first.keys {
		first, last := x.table.searchBounds(x.slab.at(slot).hash)
		words = append(words, first, last)
	}
	x.prefetch(words)
}

// PrefetchedKeys is how many keys PrefetchFront loads.
const PrefetchedKeys = 16

// PrefetchFront loads what taking the next few keys of the order, and then searching for
// them, will touch.
func (x *Index[K, V]) PrefetchFront() {
	var buf [PrefetchedKeys]*record[K, V]
	var words [PrefetchedKeys]*uint32
	records := buf[:min(len(buf), len(x.front.sorted()))]
	for i := range records {
		records[i] = x.slab.at(x.front.sorted()[i].slot)
	}
	x.prefetchEnds(records)
	for i, r := range records {
		words[i], _ = x.table.searchBounds(r.hash)
	}
	x.prefetch(words[:len(records)])
	for _, r := range records {
		x.sink += x.hash(r.key) // for what it points to, such as a string's bytes
	}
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
		words[n], _ = x.table.searchBounds(r.hash)
		n++
		if r.hasDeadline() {
			words[n] = &x.order.buckets[r.cell/bucketSize].slots[r.cell%bucketSize]
			n++
		}
	}
	x.prefetch(words[:n])
}

// searchBounds returns words of the group at which the search for hash starts, and of
// the next, by which it has nearly always ended.
func (t *table) searchBounds(hash uint32) (first, last *uint32) {
	p := t.part(hash)
	i := p.home(hash)
	return &p.groups[i].entries[0].slot, &p.groups[min(i+1, len(p.groups)-1)].entries[0].slot
}

// guessSlot returns the slot of a key that has this hash, if the first two groups
// have one, or 0.
func (t *table) guessSlot(hash uint32) uint32 {
	p := t.part(hash)
	i := p.home(hash)
	for range 2 {
		g := &p.groups[i]
		for c := g.matching(hash); c != 0; c = c.rest() {
			if e := g.entries[c.first()]; e.hash == hash {
				return e.slot
			}
		}
		i = p.after(i)
	}
	return 0
}

// nextPlace returns the word that add will write.
func (b *bucket) nextPlace() *uint32 { return &b.slots[b.firstFree()] }
