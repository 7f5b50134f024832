package index

// Go has no prefetch instruction, but a load that nothing waits for does the
// same: the processor carries on, and several cache misses overlap where they
// would have come one after another. The functions here make such loads, and add
// them to Index.warmth only so that the compiler keeps them. None affects a result.

// cachedKeys is about as many keys as a core's own cache holds.
const cachedKeys = 1 << 14

// cached reports whether x is so small that warming would only add work.
func (x *Index[K, V]) cached() bool { return x.slab.live < cachedKeys }

// warm loads the words. A processor looks only a few hundred instructions ahead,
// so a loop that also worked out the addresses would overlap a third as many misses.
func (x *Index[K, V]) warm(words []*uint32) {
	var sum uint32
	for _, w := range words {
		sum += *w
	}
	x.warmth += sum
}

// warmHeads loads the three cache lines of each bucket.
func (x *Index[K, V]) warmHeads(buckets []*bucket) {
	var sum uint32
	for _, b := range buckets {
		sum += b.id + b.used[0] + b.top.slot
	}
	x.warmth += sum
}

// warmEntries overlaps the two cache lines that a change to the table may span.
func (x *Index[K, V]) warmEntries(hash uint32) {
	first, last := x.table.probe(hash)
	x.warmth += *first + *last
}

// warmSet overlaps the search of the table for hash with that of the order for at.
func (x *Index[K, V]) warmSet(hash uint32, at stamp) {
	x.warmEntries(hash)
	if at.hasDeadline() && x.order.tree != nil {
		x.warmth += *x.order.find(position{stamp: at}).nextPlace()
	}
}

// warmRecords loads the table entries of the changes' keys and then their
// records, and fills in each change's slot.
func (x *Index[K, V]) warmRecords(changes []change[K], hashes []uint32) {
	var words [2 * queueSize]*uint32
	for i, hash := range hashes {
		words[2*i], words[2*i+1] = x.table.probe(hash)
	}
	x.warm(words[:2*len(hashes)])

	for i, hash := range hashes {
		changes[i].slot = x.table.guess(hash)
		words[i] = &x.slab.at(changes[i].slot).cell
	}
	x.warm(words[:len(hashes)])
}

// warmBuckets loads the buckets that the changes' keys leave and enter, and then
// their places in the latter, and fills in each change's home.
func (x *Index[K, V]) warmBuckets(changes []change[K]) {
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
		if c.remove || o.recent.contains(position{stamp: c.to}) {
			continue
		}
		scattered[m] = c
		m++
		if b := o.hinted(c.to); b != nil {
			buckets[n] = b
			n++
		}
	}
	x.warmHeads(buckets[:n])

	for i, c := range scattered[:m] {
		c.home = o.find(position{stamp: c.to})
		words[i] = c.home.nextPlace()
	}
	x.warm(words[:m])
}

// warmFirst loads what deleting the keys of the first bucket will touch. They are
// next to go, whether they expire or are deleted in the order in which they came.
func (x *Index[K, V]) warmFirst() {
	var slots [bucketSize]uint32
	var words [2 * bucketSize]*uint32
	taken := x.order.first.taken(&slots)
	for i, slot := range taken {
		words[i] = &x.slab.at(slot).hash
	}
	x.warm(words[:len(taken)])
	for i, slot := range taken {
		words[2*i], words[2*i+1] = x.table.probe(x.slab.at(slot).hash)
	}
	x.warm(words[:2*len(taken)])
}

// warmTail loads all that points to the slots that dropTail is about to empty.
func (x *Index[K, V]) warmTail() {
	var words [2 * compactBatch]*uint32
	n := 0
	for i := range uint32(compactBatch) {
		r := x.slab.at(x.slab.size - 1 - i)
		if r.cell == vacant {
			continue
		}
		words[n], words[n+1] = x.table.probe(r.hash)
		if r.hasDeadline() {
			words[n+1] = &x.order.buckets[r.cell/bucketSize].slots[r.cell%bucketSize]
		}
		n += 2
	}
	x.warm(words[:n])
}

// probe returns words of the entry at which the search for hash starts, and of
// one by which it has usually ended. They may lie in different cache lines.
func (t *table) probe(hash uint32) (first, last *uint32) {
	p := t.part(hash)
	i := p.home(hash)
	return &p.entries[i].slot, &p.entries[min(i+6, len(p.entries)-1)].slot
}

// guess returns the slot of the first key that has this hash, or 0.
func (t *table) guess(hash uint32) uint32 {
	p := t.part(hash)
	for i := p.home(hash); ; i = p.after(i) {
		if e := p.entries[i]; e.hash == hash || e.slot == 0 {
			return e.slot
		}
	}
}

// nextPlace returns the word that add will write.
func (b *bucket) nextPlace() *uint32 { return &b.slots[b.firstFree()] }
