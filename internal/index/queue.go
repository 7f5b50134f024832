package index

// In a large Index, moving a key is a chain of cache misses, each waiting for the last:
// the table's entry, the record, the bucket. The chains of different keys are independent,
// and can be followed side by side at little more than the cost of one. So Queue saves up
// changes, and applyQueue prefetches for all of them before it makes any.
//
// No caller may notice the delay: a method first makes the changes that it would see.

// queueSize changes are enough to keep the memory busy, and take about ten
// microseconds to make.
const queueSize = 32

// keysToQueue is the size from which the queue pays. That is below keysInCache, since
// the caller's own data takes its share of the cache, and a change that waits in the queue
// also holds the caller's lock for less time.
const keysToQueue = 1 << 13

// A queue holds changes that are yet to be made, oldest first.
type queue[K comparable] struct {
	hashes  [queueSize]uint32 // apart from the rest, to be searched quickly
	changes [queueSize]change[K]
}

// A change moves a key, adding it if need be. Delete may turn it into a removal.
type change[K comparable] struct {
	key    K
	to     Priority
	remove bool

	// Guesses, which spare a second search and are checked before use.
	slot   uint32  // of the key, or 0
	bucket *bucket // for the priority, or nil
}

// Queue is [Index.Set] for a caller that has no use for the value. In an Index on which
// it is called, every method counts as a write.
func (x *Index[K, V]) Queue(key K, to Priority) {
	if x.slab.live < keysToQueue {
		x.flush()
		x.Put(x.Find(key), key, to)
		return
	}
	x.enqueue(key, to)
}

func (x *Index[K, V]) enqueue(key K, to Priority) {
	if x.queue == nil {
		x.queue = new(queue[K])
	}
	x.queue.hashes[x.queued] = x.hash(key)
	c := &x.queue.changes[x.queued]
	c.key, c.to = key, to
	x.queued++
	if x.queued == queueSize {
		x.applyQueue()
	}
}

// lastChange returns the newest queued change to key, or nil.
func (x *Index[K, V]) lastChange(key K, hash uint32) *change[K] {
	q := x.queue
	for i := x.queued - 1; i >= 0; i-- {
		if q.hashes[i] == hash && q.changes[i].key == key {
			return &q.changes[i]
		}
	}
	return nil
}

// flush makes the queued changes, if there are any.
func (x *Index[K, V]) flush() {
	if x.queued > 0 {
		x.applyQueue()
	}
}

func (x *Index[K, V]) applyQueue() {
	changes, hashes := x.queue.changes[:x.queued], x.queue.hashes[:x.queued]
	x.queued = 0
	x.prefetchRecords(changes, hashes)
	x.prefetchBuckets(changes)
	for i := range changes {
		x.apply(&changes[i], hashes[i])
	}
	clear(changes)
	x.compact() // last, since it would outdate the guesses
}

// apply makes one change. Those before it in the queue may have added or removed its
// key since the slot was guessed.
func (x *Index[K, V]) apply(c *change[K], hash uint32) {
	slot, r := c.slot, x.slab.at(c.slot)
	if slot == 0 || r.cell == vacant || r.key != c.key {
		slot, r = x.find(c.key, hash)
	}
	if c.bucket != nil {
		x.order.recent = c.bucket
	}
	switch {
	case !c.remove:
		x.put(slot, r, c.key, hash, c.to)
	case r != nil:
		x.remove(slot, r)
	}
}
