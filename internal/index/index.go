// Package index keeps keys in order of deadline. It implements the public package of
// that name, and gives the rest of lapse a quicker way in: see [Ref].
//
// It is built for millions of keys, where the cost of a call is its cache
// misses. An [Index] has four parts:
//
//   - a slab of records, one a key, addressed by slot number;
//   - a hash table from key to slot;
//   - a B-tree of buckets, each holding, unsorted, the slots of up to 512 keys
//     from one range of the order;
//   - two windows, which are sorted copies of the ranges being read.
//
// With pos(k) = (deadline, rank, slot) of a key k that has a deadline, and
// buckets b[0] to b[m-1], the invariant is
//
//	b[0].lo = -∞,  b[i].lo < b[i].hi = b[i+1].lo,  b[m-1].hi = +∞
//	k ∈ b[i]  ⇔  b[i].lo ≤ pos(k) < b[i].hi
//	w.sorted = sort{pos(k) : w.lo ≤ pos(k) < w.hi}  for each window w
//
// Every part grows and shrinks in small steps, so memory follows the number of
// keys and no call pauses for long.
package index

import (
	"hash/maphash"
	"math"
	"slices"
	"time"
)

// An Index maps keys to values, and orders the keys by [Priority]. The zero Index is
// empty and ready to use. The public Index states the contract of the methods that the
// two share.
type Index[K comparable, V any] struct {
	seed  maphash.Seed
	table table
	slab  slab[K, V]
	order order

	front     window // starts at -∞, for Min
	lookahead window // wherever Ascend last went beyond front

	queue  *queue[K] // nil until it is needed
	queued int       // how many changes it holds

	sink uint32 // see prefetch.go
}

// Len returns the number of keys, with or without a deadline.
func (x *Index[K, V]) Len() int {
	x.flush()
	return x.slab.live
}

// Set adds key, or moves it, to (deadline, rank), and returns its value.
func (x *Index[K, V]) Set(key K, deadline time.Time, rank uint64) *V {
	if x.table.parts == nil {
		x.init()
	}
	at, hash := NewPriority(deadline, rank), x.hash(key)
	x.flush()
	if !x.fitsInCache() {
		x.prefetchSet(hash, at)
	}
	slot, r := x.find(key, hash)
	return x.put(slot, r, key, hash, at)
}

func (x *Index[K, V]) init() {
	x.seed = maphash.MakeSeed()
	x.table.init()
}

// put moves key to the priority at, given the slot and record that find returns.
func (x *Index[K, V]) put(slot uint32, r *record[K, V], key K, hash uint32, at Priority) *V {
	switch {
	case r == nil:
		if key != key { // a NaN
			return new(V)
		}
		slot, r = x.slab.alloc()
		r.key, r.hash = key, hash
		x.table.insert(entry{hash, slot})
	case r.Priority == at:
		return &r.value
	case x.staysInBucket(slot, r, at):
		r.Priority = at
		x.order.recent.reach(position{at, slot})
		return &r.value
	default:
		x.unlink(slot, r)
	}
	r.Priority = at
	x.link(slot, r)
	return &r.value
}

// Get returns the value, deadline and rank of key. The value is nil if key is absent.
func (x *Index[K, V]) Get(key K) (value *V, deadline time.Time, rank uint64) {
	r := x.Find(key).record
	if r == nil {
		return nil, time.Time{}, 0
	}
	return &r.value, r.Deadline(), r.Rank()
}

// Delete removes key and reports whether it was there.
func (x *Index[K, V]) Delete(key K) bool {
	if x.table.parts == nil {
		return false
	}
	// Whoever takes keys in order deletes the first, which needs no search.
	slot, r := x.findFirst(key)
	if r == nil {
		hash := x.hash(key)
		if c := x.lastChange(key, hash); c != nil {
			// A key that is deleted this soon never has to enter the order.
			present := !c.remove
			c.remove = true
			return present
		}
		slot, r = x.find(key, hash)
		if r == nil {
			return false
		}
	}
	x.remove(slot, r)
	x.compact()
	return true
}

func (x *Index[K, V]) remove(slot uint32, r *record[K, V]) {
	x.unlink(slot, r)
	x.table.remove(entry{r.hash, slot})
	x.slab.free(slot, r)
}

// Min returns the first key of the order, if any key has a deadline.
func (x *Index[K, V]) Min() (key K, deadline time.Time, rank uint64, ok bool) {
	r := x.First().record
	if r == nil {
		return key, time.Time{}, 0, false
	}
	return r.key, r.Deadline(), r.Rank(), true
}

// Ascend visits in order the keys that come strictly after (deadline, rank), or all
// if the deadline is zero, until yield returns false.
func (x *Index[K, V]) Ascend(deadline time.Time, rank uint64, yield func(key K, value *V, deadline time.Time, rank uint64) bool) {
	x.fillFront()
	if x.front.empty() {
		return
	}
	var from position
	if !deadline.IsZero() {
		from = position{NewPriority(deadline, rank), math.MaxUint32}
	}
	for from != end {
		w := x.windowAt(from)
		for _, p := range w.sorted()[w.search(from):] {
			r := x.slab.at(p.slot)
			if !yield(r.key, &r.value, r.Deadline(), r.Rank()) {
				return
			}
		}
		from = w.hi
	}
}

// Count returns how many keys there are from one priority through another. It reads only
// those in the first and the last bucket.
func (x *Index[K, V]) Count(from, through Priority) (n int) {
	x.flush()
	lo, hi := position{from, 0}, position{through, math.MaxUint32}
	for at := lo; x.order.first != nil && at.less(hi); {
		b := x.order.find(at)
		at = b.hi
		if !b.lo.less(lo) && !hi.less(b.hi) {
			n += int(b.count)
			continue
		}
		for _, slot := range b.keys {
			if p := x.position(slot); !p.less(lo) && p.less(hi) {
				n++
			}
		}
	}
	return n
}

// Stretch visits the first few hundred keys from one priority through another, and returns
// the last of their priorities. It visits them in no particular order, which spares it the
// sort of Ascend. It reports false, and visits none, if there are none or ok refuses one.
func (x *Index[K, V]) Stretch(from, through Priority, ok func(*V) bool, visit func(K, *V)) (last Priority, visited bool) {
	x.flush()
	if x.order.first == nil {
		return last, false
	}
	var found [bucketSize]*record[K, V]
	records := found[:0]
	lo, hi := position{from, 0}, position{through, math.MaxUint32}
	for at := lo; len(records) == 0 && at.less(hi); {
		b := x.order.find(at)
		x.prefetchKeys(b)
		for _, slot := range b.keys {
			if p := x.position(slot); !p.less(lo) && p.less(hi) {
				records = append(records, x.slab.at(slot))
			}
		}
		at = b.hi
	}
	if len(records) == 0 || slices.ContainsFunc(records, func(r *record[K, V]) bool { return !ok(&r.value) }) {
		return last, false
	}
	for _, r := range records {
		visit(r.key, &r.value)
		if (position{Priority: last}).less(position{Priority: r.Priority}) {
			last = r.Priority
		}
	}
	return last, true
}

// Scan visits one page of all the keys, in no particular order, and returns the cursor
// of the next. The cursor before the first page and after the last is 0.
func (x *Index[K, V]) Scan(cursor uint64, yield func(key K, value *V, deadline time.Time, rank uint64)) (next uint64) {
	if x.Len() == 0 || cursor > math.MaxUint32 {
		return 0
	}
	// The cursor is the lowest hash not yet visited, which keeps its meaning
	// however the parts split and merge.
	from := uint32(cursor)
	p := x.table.part(from)
	for e := range p.all {
		if e.hash >= from {
			r := x.slab.at(e.slot)
			yield(r.key, &r.value, r.Deadline(), r.Rank())
		}
	}
	return uint64((from | math.MaxUint32>>p.depth) + 1)
}

func (x *Index[K, V]) hash(key K) uint32 {
	return uint32(maphash.Comparable(x.seed, key) >> 32)
}

// findFirst is find for the first key of the order, if that is known and is key.
func (x *Index[K, V]) findFirst(key K) (uint32, *record[K, V]) {
	if ps := x.front.sorted(); len(ps) > 0 && x.queued == 0 {
		if r := x.slab.at(ps[0].slot); r.key == key {
			return ps[0].slot, r
		}
	}
	return 0, nil
}

// find returns the slot and record of key, or a nil record.
func (x *Index[K, V]) find(key K, hash uint32) (uint32, *record[K, V]) {
	p := x.table.part(hash)
	i := p.home(hash)
	for range p.groups {
		g := &p.groups[i]
		for c := g.matching(hash); c != 0; c = c.rest() {
			if e := g.entries[c.first()]; e.hash == hash {
				if r := x.slab.at(e.slot); r.key == key {
					return e.slot, r
				}
			}
		}
		if g.passed() == 0 {
			break
		}
		i = p.after(i)
	}
	return 0, nil
}
