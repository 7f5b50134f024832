package driver

import (
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/lapse/lapse/internal/record"
)

const (
	// fewSlots is how many records a Tx searches without a map.
	fewSlots = 8

	// keptSlots is the largest buffer that is kept for the next transaction.
	keptSlots = 1024
)

// A Tx buffers the reads and writes of a transaction over a Source. The zero Tx
// is ready for Begin, and can be used again after End. It is not safe for
// concurrent use.
//
// An error from the Source sticks: reads then find nothing, Err returns it, and
// the store does not commit.
type Tx struct {
	src      Source
	now      record.Instant
	err      error
	slots    []*Change // those beyond len are zero, and are re-used
	byKey    map[string]*Change
	dirty    bool
	earliest record.Instant
	bytes    int // in the values that have been read
	queue    queue
	notes    noteBuffer
	fences   bool
	discards []string
	undo     undoLog
}

// A Change is a record in the buffer, with what a store needs to know of its
// stored state to update its indexes.
type Change struct {
	record.Record
	Was   Footprint
	saved bool
	bytes int // in the value that was read
	epoch int // that of the undo log when it last took a copy
}

// A Footprint is the part of a record that stores index.
type Footprint struct {
	Stored  bool
	Claimed bool
	Rank    uint64
	Tied    *record.Ties
	record.Schedule
}

// Begin starts a transaction at the given time.
func (t *Tx) Begin(src Source, now record.Instant) { t.src, t.now = src, now }

// End empties the buffer. Records from Get must not be used afterwards.
func (t *Tx) End() {
	if len(t.slots) > keptSlots || cap(t.slots) > 2*keptSlots { // append leaves less room than that
		*t = Tx{}
		return
	}
	for _, c := range t.slots {
		*c = Change{}
	}
	if len(t.byKey) > 0 {
		clear(t.byKey)
	}
	t.queue.close()
	t.slots = t.slots[:0]
	t.src, t.err, t.dirty, t.earliest, t.bytes = nil, nil, false, record.Instant{}, 0
	t.notes.reset()
	t.fences, t.discards = false, nil
	if t.undo.epoch > 0 {
		t.undo = undoLog{}
	}
}

// Now returns the time of the transaction.
func (t *Tx) Now() record.Instant { return t.now }

// Err returns the first error from the Source, or from Fail.
func (t *Tx) Err() error { return t.err }

// Fail gives the transaction an error, unless it has one.
func (t *Tx) Fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// Len returns how many keys have been read.
func (t *Tx) Len() int { return len(t.slots) }

// Bytes returns the size of the encoded values that have been read.
func (t *Tx) Bytes() int { return t.bytes }

// Dirty reports whether there may be anything to commit.
func (t *Tx) Dirty() bool { return t.dirty }

// Earliest returns the least Wake with which a record has been saved, or none.
func (t *Tx) Earliest() record.Instant { return t.earliest }

// Get returns the transaction's own copy of the record under key, the same one
// each time. If nothing is stored, the record is empty but for its key.
func (t *Tx) Get(key string) *record.Record {
	if c := t.find(key); c != nil {
		t.undo.keep(c)
		return &c.Record
	}
	c := t.add(key)
	if t.err == nil {
		t.err = t.src.Load(&c.Record)
	}
	c.bytes, c.epoch = c.ValueBytes(), t.undo.epoch
	t.bytes += c.bytes
	c.Was = Footprint{Stored: c.Stored(), Claimed: c.Claim.Active(), Rank: c.Rank(), Tied: c.Tied, Schedule: c.Schedule}
	return &c.Record
}

// Save makes r, which came from Get, part of the commit. A record that is not
// Stored is deleted, and one that is Unreadable is left as it is.
func (t *Tx) Save(r *record.Record) {
	if r.Unreadable != nil {
		*r = record.Record{Key: r.Key, Unreadable: r.Unreadable}
		return
	}
	t.find(r.Key).saved = true
	t.dirty = true
	t.earliest = record.Sooner(t.earliest, r.Wake)
	if p, added := t.queue.saved(r); added && t.undo.epoch > 0 {
		t.undo.queued = append(t.undo.queued, p)
	}
}

// Discard deletes r, which came from Get and is Unreadable. It returns the edges that
// r had. The key is then free, and r is empty. Undo does not take it back.
func (t *Tx) Discard(r *record.Record) (edges []Edge) {
	if t.err == nil {
		edges, t.err = t.src.EdgesOf(r.Key)
	}
	*r = record.Record{Key: r.Key}
	t.discards, t.dirty = append(t.discards, r.Key), true
	return edges
}

// Discards returns the keys under which the store must delete whatever it has, in
// every index and count, before it applies the Changes.
func (t *Tx) Discards() []string { return t.discards }

// NextID returns a new generation.
func (t *Tx) NextID() (id uint64) {
	if t.err == nil {
		id, t.err = t.src.NextID()
	}
	return id
}

// DropStaleIDs is that of the Source, if that is an [IDHoarder].
func (t *Tx) DropStaleIDs() {
	if src, ok := t.src.(IDHoarder); ok {
		src.DropStaleIDs()
	}
}

// Referrers is that of the Source: it does not see the transaction's changes.
func (t *Tx) Referrers(key string, kind record.Kind, after uint64, n int) (page []Referrer) {
	if t.err == nil {
		page, t.err = t.src.Referrers(key, kind, after, n)
	}
	return page
}

// PrefetchBelow is that of the Source, if that is a [BelowFetcher].
func (t *Tx) PrefetchBelow(keys []string, n int) (fetched bool) {
	if src, ok := t.src.(BelowFetcher); ok && t.err == nil {
		fetched, t.err = src.PrefetchBelow(keys, n)
	}
	return fetched
}

// NthWake is that of the Source: it does not see the transaction's changes.
func (t *Tx) NthWake(from record.Position, n int) (at record.Instant) {
	if t.err == nil {
		at, t.err = t.src.NthWake(from, n)
	}
	return at
}

// Changes yields what the store must write or delete.
func (t *Tx) Changes() iter.Seq[*Change] {
	return func(yield func(*Change) bool) {
		for _, c := range t.slots {
			if c.changed() && !yield(c) {
				return
			}
		}
	}
}

// Writes reports whether Changes yields the record under key.
func (t *Tx) Writes(key string) bool {
	c := t.find(key)
	return c != nil && c.changed()
}

func (c *Change) changed() bool { return c.saved && (c.Was.Stored || c.Stored()) }

func (t *Tx) find(key string) *Change {
	if n := len(t.slots); n > fewSlots {
		if c := t.slots[n-1]; c.Key == key { // a Save mostly follows its Get
			return c
		}
		return t.byKey[key]
	}
	for _, c := range t.slots {
		if c.Key == key {
			return c
		}
	}
	return nil
}

// PrefetchMany is PrefetchRecords for keys of which about n differ. For a load, it makes room
// for their records while it waits for the Source, so that the Source need not wait for that later.
func (t *Tx) PrefetchMany(keys []string, n int) {
	var making sync.WaitGroup
	defer making.Wait()
	if n > keptSlots {
		making.Go(func() { t.makeRoom(n) })
	}
	t.PrefetchRecords(keys)
}

func (t *Tx) makeRoom(n int) {
	t.slots = slices.Grow(t.slots, n)
	for spare := t.slots[len(t.slots):][:n]; len(spare) > 0; spare = spare[1:] {
		spare[0] = new(Change)
	}
	if n > len(t.byKey) {
		byKey := make(map[string]*Change, len(t.byKey)+n)
		maps.Copy(byKey, t.byKey)
		t.byKey = byKey
	}
}

func (t *Tx) add(key string) *Change {
	n := len(t.slots)
	if n < cap(t.slots) && t.slots[:n+1][n] != nil {
		t.slots = t.slots[:n+1]
	} else {
		t.slots = append(t.slots, new(Change))
	}
	c := t.slots[n]
	c.Key = key
	if n >= fewSlots {
		if t.byKey == nil {
			t.byKey = make(map[string]*Change)
		}
		for _, c := range t.slots[len(t.byKey):] {
			t.byKey[c.Key] = c
		}
	}
	return c
}
