package index

import (
	"math/bits"

	"github.com/google/btree"
)

// Each time that a key gets a deadline, its bucket has to be found among thousands. The
// B-tree always has the answer, but a descent is slow, so two guesses come first. One is
// the bucket found last, which is right when deadlines come in order, as when all keys
// have the same time to live. The other is a hint: time is cut into equal steps, and a
// small array remembers the bucket that was last found for each step.
//
// A guess is checked before it is used, so neither has to be kept right.

const (
	treeDegree = 32
	maxBuckets = vacant / bucketSize // so that record.cell can name any of them

	hintsPerBucket = 4
	votesToChange  = 16
)

// An order is the buckets, and the means to find the one for a position. One
// tree item a key would be simpler, but is slower than a binary heap.
type order struct {
	tree         *btree.BTreeG[item] // nil until there is a second bucket, as are the hints
	buckets      []*bucket           // by id; nil where an id is free
	lowestFreeID uint32              // no lower id is free
	first        *bucket
	spares       []*bucket // emptied, and kept so that a steady state does not allocate

	recent *bucket  // found last
	hints  []uint32 // a bucket's id for each step of time; distant steps share one
	shift  int      // a step is 1<<shift ticks
	votes  int      // for a larger shift, less those for a smaller
}

// An item repeats its bucket's lower bound, so that a descent touches no bucket.
type item struct {
	lo     position
	bucket *bucket
}

func (o *order) init() {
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

// search is find without the first guess. A step of time may reach over the end of a
// bucket, so the neighbour of a hinted bucket is worth a try too.
func (o *order) search(p position) *bucket {
	if b := o.hinted(p.Priority); b != nil {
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
	*o.hint(p.Priority) = b.id
	o.tuneHints(b)
	return b
}

func (o *order) hint(at Priority) *uint32 {
	return &o.hints[at.ticks()>>o.shift&uint64(len(o.hints)-1)]
}

// hinted returns the bucket that the hint for at names, or nil.
func (o *order) hinted(at Priority) *bucket {
	if id := *o.hint(at); int(id) < len(o.buckets) {
		return o.buckets[id]
	}
	return nil
}

// tuneHints is called when a hint has failed to lead to b. Hints work best if a step
// of time is about half the span of a bucket, but spans may be microseconds or years.
// So each bucket that is missed votes for longer or shorter steps, and a clear majority
// changes them. A vote, unlike a mean, ignores outliers.
func (o *order) tuneHints(b *bucket) {
	want := max(bits.Len64(b.hi.ticks()-b.lo.ticks())-2, 0)
	switch {
	case want > o.shift+1:
		o.votes++
	case want < o.shift-1:
		o.votes--
	default:
		o.votes /= 2
	}
	if o.votes > votesToChange || o.votes < -votesToChange {
		o.shift, o.votes = want, 0
	}
}

// cut ends b at the position at, and returns an empty bucket for the rest of
// its span. The caller must move there the keys that belong there.
func (o *order) cut(b *bucket, at position) *bucket {
	if o.tree == nil {
		o.tree = btree.NewG(treeDegree, func(a, b item) bool { return a.lo.less(b.lo) })
		o.tree.ReplaceOrInsert(item{b.lo, b})
	}
	upper := o.newBucket(span{at, b.hi})
	o.tree.ReplaceOrInsert(item{at, upper})
	o.fitHints()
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
	o.assignID(b)
	return b
}

// assignID gives b the lowest free id.
func (o *order) assignID(b *bucket) {
	for int(o.lowestFreeID) < len(o.buckets) && o.buckets[o.lowestFreeID] != nil {
		o.lowestFreeID++
	}
	if o.lowestFreeID == maxBuckets {
		panic("index: too many keys")
	}
	if int(o.lowestFreeID) == len(o.buckets) {
		o.buckets = append(o.buckets, nil)
	}
	b.id, o.buckets[o.lowestFreeID] = o.lowestFreeID, b
}

// freeID gives back an id, and with it the free end of the list of buckets.
func (o *order) freeID(id uint32) {
	o.buckets[id], o.lowestFreeID = nil, min(o.lowestFreeID, id)
	for o.buckets[len(o.buckets)-1] == nil {
		o.buckets = pop(o.buckets)
	}
}

// drop gives the span of b, whose keys have gone, to a neighbour.
//
// One high id would keep the list of buckets long. So if most ids are then free, drop
// gives the bucket with the highest a lower one, and returns that bucket: the caller
// must correct the cells of its keys.
func (o *order) drop(b, neighbour *bucket) (renumbered *bucket) {
	if neighbour == b.prev {
		o.tree.Delete(item{lo: b.lo})
		neighbour.hi = b.hi
	} else {
		o.tree.Delete(item{lo: neighbour.lo})
		neighbour.lo = b.lo
		o.tree.ReplaceOrInsert(item{neighbour.lo, neighbour})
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
		o.recent = neighbour
	}

	o.freeID(b.id)
	if last := len(o.buckets) - 1; last > 8*o.tree.Len() {
		renumbered = o.buckets[last]
		o.assignID(renumbered)
		o.freeID(uint32(last))
	}
	o.fitHints()

	*b = bucket{slots: b.slots}
	o.spares = append(o.spares, b)
	for len(o.spares) > 8+o.tree.Len()/32 {
		o.spares = pop(o.spares)
	}
	return renumbered
}

// fitHints keeps the number of hints a power of two, in step with the buckets.
func (o *order) fitHints() {
	if want := hintsPerBucket * o.tree.Len(); len(o.hints) < want || len(o.hints) > 8*want+256 {
		o.hints = make([]uint32, 1<<bits.Len(uint(want)))
	}
}
