package index

// After a mass expiry the keys that remain are scattered through a slab that is mostly
// free, and a single one keeps a whole chunk in memory. So deletions also move records
// from the end of the slab to free slots further down, a few at a time, and give the end
// back. The table and the order both know a record by its slot, and must be told.

// compactBatch is how many slots one compaction gives back: enough for their
// cache misses to overlap, and few enough to take only microseconds.
const compactBatch = 64

// compact shrinks the slab until it is not sparse. Each key removed lowers the
// limit by maxSlotsPerKey, so even a queue full of removals takes only two batches.
func (x *Index[K, V]) compact() {
	for x.slab.sparse() {
		x.dropTail()
	}
}

// dropTail gives back the last slots, moving their keys to free slots further down.
func (x *Index[K, V]) dropTail() {
	if !x.fitsInCache() {
		x.prefetchTail()
	}
	for range compactBatch {
		from := x.slab.size - 1
		if old := x.slab.at(from); old.cell != vacant {
			to, r := x.slab.alloc()
			*r = *old
			x.relink(from, to, r)
			x.table.redirect(entry{r.hash, from}, to)
			x.slab.free(from, old)
		}
		x.slab.dropLast()
	}
}

// relink tells the order that the record r has changed slots.
func (x *Index[K, V]) relink(from, to uint32, r *record[K, V]) {
	if !r.hasDeadline() {
		return
	}
	// The slot is part of the position, so the key moves among those of equal priority.
	// That matters only if it leaves its bucket's span, or is in a sorted window.
	p, q := position{r.Priority, from}, position{r.Priority, to}
	if b := x.order.buckets[r.cell/bucketSize]; b.contains(q) && !x.inWindow(p) && !x.inWindow(q) {
		b.slots[r.cell%bucketSize] = to
		b.reach(q)
		return
	}
	x.unlink(from, r)
	x.link(to, r)
}

func (x *Index[K, V]) inWindow(p position) bool {
	return x.front.contains(p) || x.lookahead.contains(p)
}
