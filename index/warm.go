package index

// Go has no prefetch instruction, but a load that nothing waits for does the
// same: the processor carries on, and several cache misses overlap where they
// would have come one after another. The functions here make such loads, and add
// them to Index.warmth only so that the compiler keeps them. None affects a result.

// warmSet overlaps the search of the table for hash with that of the order for at.
func (x *Index[K, V]) warmSet(hash uint32, at stamp) {
	x.warmth += x.table.peek(hash)
	if at.hasDeadline() && x.order.tree != nil {
		b := x.order.find(position{stamp: at})
		x.warmth += b.slots[b.firstFree()]
	}
}

// warmFront loads the table entries of the first keys, which are next to go.
func (x *Index[K, V]) warmFront() {
	var sum uint32
	for _, p := range x.front.sorted() {
		sum += x.table.peek(x.slab.at(p.slot).hash)
	}
	x.warmth += sum
}

// warmTail loads all that points to the slots that compact is about to empty.
func (x *Index[K, V]) warmTail() {
	var sum uint32
	for slot := x.slab.size - compactBatch; slot < x.slab.size; slot++ {
		r := x.slab.at(slot)
		if r.cell == vacant {
			sum += x.slab.at(uint32(r.upper)).cell + x.slab.at(uint32(r.lower)).cell
			continue
		}
		sum += x.table.peek(r.hash)
		if r.hasDeadline() {
			sum += x.order.buckets[r.cell/bucketSize].slots[r.cell%bucketSize]
		}
	}
	x.warmth += sum
}

// peek loads the entry at which the search for hash starts.
func (t *table) peek(hash uint32) uint32 {
	p := t.part(hash)
	return p.entries[p.home(hash)].slot
}
