package index

// A Ref is the result of a search for a key, found or not. With it a caller reads a key and
// then changes it for the price of one search, where Get and then Set take two. It is valid
// until the Index next changes, which after Queue may be in any call.
type Ref[K comparable, V any] struct {
	record     *record[K, V] // nil if the key is absent
	slot, hash uint32
}

// Found reports whether the key is present, as Key and Priority require.
func (f Ref[K, V]) Found() bool { return f.record != nil }

// Key returns the key.
func (f Ref[K, V]) Key() K { return f.record.key }

// Priority returns the key's deadline and rank.
func (f Ref[K, V]) Priority() Priority { return f.record.Priority }

// Value returns the key's value, or nil if the key is absent.
func (f Ref[K, V]) Value() *V {
	if f.record == nil {
		return nil
	}
	return &f.record.value
}

// Find searches for key. Like Get, it counts as a read.
func (x *Index[K, V]) Find(key K) Ref[K, V] { return x.FinishFind(key, x.BeginFind(key)) }

// BeginFind is the first half of Find, for a caller that has other work to do while memory
// fetches the key's part of the table. The Index must not change before the second.
func (x *Index[K, V]) BeginFind(key K) (hash uint32) {
	if x.table.parts == nil {
		return 0
	}
	hash = x.hash(key)
	if !x.fitsInCache() {
		first, last := x.table.searchBounds(hash)
		request(first)
		request(last)
	}
	return hash
}

// FinishFind is the second half of Find.
func (x *Index[K, V]) FinishFind(key K, hash uint32) Ref[K, V] {
	if x.table.parts == nil {
		return Ref[K, V]{}
	}
	if x.queued > 0 && x.lastChange(key, hash) != nil {
		x.applyQueue() // changes to other keys can go on waiting
	}
	slot, r := x.find(key, hash)
	return Ref[K, V]{r, slot, hash}
}

// First finds the first key of the order, if any key has a deadline.
func (x *Index[K, V]) First() Ref[K, V] {
	x.fillFront()
	if x.front.empty() {
		return Ref[K, V]{}
	}
	slot := x.front.sorted()[0].slot
	r := x.slab.at(slot)
	return Ref[K, V]{r, slot, r.hash}
}

// Put is Set, given the result of a search for key.
func (x *Index[K, V]) Put(f Ref[K, V], key K, at Priority) *V {
	if x.table.parts == nil {
		x.init()
		f.hash = x.hash(key)
	}
	return x.put(f.slot, f.record, key, f.hash, at)
}

// Remove deletes a key that was found.
func (x *Index[K, V]) Remove(f Ref[K, V]) {
	x.remove(f.slot, f.record)
	x.compact()
}
