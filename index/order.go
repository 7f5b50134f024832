package index

import (
	"math/bits"

	"github.com/google/btree"
)

const (
	treeDegree = 32
	maxBuckets = vacant / bucketSize // so that record.cell can name any of them

	hintsPerBucket = 4
	maxDrift       = 16
)

// An order is the buckets, and the means to find the one for a position. One
// tree item a key would be simpler, but is slower than a binary heap.
type order struct {
	tree    *btree.BTreeG[item]
	buckets []*bucket // by id; nil where an id is free
	lowID   uint32    // no lower id is free
	first   *bucket
	spares  []*bucket // emptied, and kept so that a steady state does not allocate

	// Two kinds of guess spare most descents of the tree. Both are checked
	// before use, so neither has to be kept right.
	recent *bucket  // found last: right for deadlines that come in order
	hints  []uint32 // bucket ids by ticks>>shift: right for scattered ones
	shift  int
	drift  int // votes for a larger shift, less those for a smaller
}

// An item repeats its bucket's lower bound, so that a descent touches no bucket.
type item struct {
	lo     position
	bucket *bucket
}

func (o *order) init() {
	o.tree = btree.NewG(treeDegree, func(a, b item) bool { return a.lo.less(b.lo) })
	o.first = o.newBucket(span{hi: end})
	o.recent = o.first
}

// find returns the bucket whose span contains p.
func (o *order) find(p position) *bucket {
	if !o.recent.contains(p) {
		o.recent = o.search(p)
	}
	return o.recent
}

func (o *order) search(p position) *bucket {
	if b := o.hinted(p.stamp); b != nil {
		switch {
		case p.less(b.lo):
			b = b.prev
		case !p.less(b.hi):
			b = b.next
		default:
			return b
		}
		if b.contains(p) {
			return b
		}
	}
	var b *bucket
	o.tree.DescendLessOrEqual(item{lo: p}, func(it item) bool {
		b = it.bucket
		return false
	})
	*o.hint(p.stamp) = b.id
	o.tune(b)
	return b
}

func (o *order) hint(at stamp) *uint32 {
	return &o.hints[at.ticks()>>o.shift&uint64(len(o.hints)-1)]
}

// hinted returns the bucket that the hint for at names, or nil.
func (o *order) hinted(at stamp) *bucket {
	if id := *o.hint(at); int(id) < len(o.buckets) {
		return o.buckets[id]
	}
	return nil
}

// tune steers each hint toward covering about half the span of the buckets that
// hints miss, of which b is one. A vote, unlike a mean, ignores outliers.
func (o *order) tune(b *bucket) {
	want := max(bits.Len64(b.hi.ticks()-b.lo.ticks())-2, 0)
	switch {
	case want > o.shift+1:
		o.drift++
	case want < o.shift-1:
		o.drift--
	default:
		o.drift /= 2
	}
	if o.drift > maxDrift || o.drift < -maxDrift {
		o.shift, o.drift = want, 0
	}
}

// cut ends b at the position at, and returns an empty bucket for the rest of
// its span. The caller must move there the keys that belong there.
func (o *order) cut(b *bucket, at position) *bucket {
	upper := o.newBucket(span{at, b.hi})
	upper.prev, upper.next = b, b.next
	if b.next != nil {
		b.next.prev = upper
	}
	b.hi, b.next = at, upper
	return upper
}

func (o *order) newBucket(s span) *bucket {
	var b *bucket
	if n := len(o.spares); n > 0 {
		b = o.spares[n-1]
		o.spares = pop(o.spares)
	} else {
		b = &bucket{slots: make([]uint32, bucketSize)}
	}
	b.span = s
	o.name(b)
	o.tree.ReplaceOrInsert(item{b.lo, b})
	o.fitHints()
	return b
}

// name gives b the lowest free id.
func (o *order) name(b *bucket) {
	for int(o.lowID) < len(o.buckets) && o.buckets[o.lowID] != nil {
		o.lowID++
	}
	if o.lowID == maxBuckets {
		panic("index: too many keys")
	}
	if int(o.lowID) == len(o.buckets) {
		o.buckets = append(o.buckets, nil)
	}
	b.id, o.buckets[o.lowID] = o.lowID, b
}

// unname frees the id.
func (o *order) unname(id uint32) {
	o.buckets[id], o.lowID = nil, min(o.lowID, id)
	for o.buckets[len(o.buckets)-1] == nil {
		o.buckets = pop(o.buckets)
	}
}

// drop gives the span of b, whose keys have gone, to its neighbour heir. If most
// ids are then free, it lowers the highest, and returns the bucket that had it:
// the caller must correct the cells of its keys.
func (o *order) drop(b, heir *bucket) (renamed *bucket) {
	if heir == b.prev {
		o.tree.Delete(item{lo: b.lo})
		heir.hi = b.hi
	} else {
		o.tree.Delete(item{lo: heir.lo})
		heir.lo = b.lo
		o.tree.ReplaceOrInsert(item{heir.lo, heir})
	}
	if b.prev != nil {
		b.prev.next = b.next
	} else {
		o.first = b.next
	}
	if b.next != nil {
		b.next.prev = b.prev
	}
	if o.recent == b {
		o.recent = heir
	}

	o.unname(b.id)
	if last := len(o.buckets) - 1; last > 8*o.tree.Len() {
		renamed = o.buckets[last]
		o.name(renamed)
		o.unname(uint32(last))
	}
	o.fitHints()

	*b = bucket{slots: b.slots}
	o.spares = append(o.spares, b)
	for len(o.spares) > 8+o.tree.Len()/32 {
		o.spares = pop(o.spares)
	}
	return renamed
}

// fitHints keeps the number of hints a power of two, in step with the buckets.
func (o *order) fitHints() {
	if want := hintsPerBucket * o.tree.Len(); len(o.hints) < want || len(o.hints) > 8*want+256 {
		o.hints = make([]uint32, 1<<bits.Len(uint(want)))
	}
}
