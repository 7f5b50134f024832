package forecast

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/index"
	"github.com/lapse/lapse/internal/record"
)

// A sketch is a store as a forecast has changed it: a [driver.Source] that keeps what it
// has read and what has been written, and asks the real store for the rest. Each question
// is a view of its own, so no lock is held in between.
type sketch struct {
	ctx   context.Context
	store driver.Backend
	until record.Instant

	records map[string]*record.Record // nil: there is none any more
	added   map[target][]driver.Referrer
	notes   notes
	lastID  uint64

	// queue holds the records above by Wake. The store's own queue has been read into it
	// up to from.
	queue   index.Index[string, struct{}]
	from    record.Position
	readAll bool
}

type target struct {
	key  string
	kind record.Kind
}

// queuePage is how many records of the store's queue one view reads.
const queuePage = 256

func newSketch(ctx context.Context, b driver.Backend, until record.Instant) *sketch {
	return &sketch{
		ctx: ctx, store: b, until: until, notes: newNotes(),
		records: make(map[string]*record.Record), added: make(map[target][]driver.Referrer),
		lastID: math.MaxInt64 / 2, // later than any that the store has given
	}
}

func (s *sketch) view(h driver.Hint, fn func(*driver.Tx)) error {
	return s.store.View(s.ctx, h, func(tx *driver.Tx) error {
		fn(tx)
		return tx.Err()
	})
}

// open returns the store's time, and the keys whose handlers may be running.
func (s *sketch) open() (now record.Instant, claimed []string, err error) {
	err = s.view(driver.Hint{}, func(tx *driver.Tx) { now = tx.Now() })
	if lister, ok := s.store.(driver.ClaimLister); ok && err == nil {
		claimed, err = lister.Claimed(s.ctx)
	}
	// Where claims are leases, their records wake when those end.
	lease := s.store.Traits().Lease
	for from, done := (record.Position{At: now}), lease == 0; !done && err == nil; {
		var page []record.Record
		page, from, done, err = s.readQueue(from, now.Add(2*lease))
		for i := range page {
			if page[i].Claim.Active() {
				claimed = append(claimed, page[i].Key)
			}
		}
	}
	slices.Sort(claimed)
	return now, claimed, err
}

// readQueue reads a page of the store's queue.
func (s *sketch) readQueue(from record.Position, by record.Instant) (page []record.Record, next record.Position, done bool, err error) {
	err = s.view(driver.Hint{From: from, Queue: queuePage}, func(tx *driver.Tx) {
		page = page[:0]
		tx.OpenQueue(from, queuePage, by)
		r, at := tx.Head()
		for ; r != nil; r, at = tx.Head() {
			page = append(page, *r)
			tx.Pass()
		}
		next, done = tx.Bookmark(), !at.Reached(by)
	})
	return page, next, done, err
}

// first returns the place of the record that wakes first. Beyond the forecast's end it
// may return any, or none.
func (s *sketch) first() (p record.Position, err error) {
	for {
		key, at, rank, ok := s.queue.Min()
		p = record.Position{At: record.At(at), Generation: rank, Key: key}
		if s.readAll || ok && p.Compare(s.from) < 0 {
			return p, nil
		}
		var page []record.Record
		page, s.from, s.readAll, err = s.readQueue(s.from, s.until)
		if err != nil {
			return p, err
		}
		s.learn(page)
	}
}

// learn keeps those of the store's records that are not yet known.
func (s *sketch) learn(stored []record.Record) {
	for i := range stored {
		if _, known := s.records[stored[i].Key]; !known {
			s.keep(&stored[i])
		}
	}
}

func (s *sketch) keep(r *record.Record) {
	s.records[r.Key] = nil
	if r.Stored() || r.Unreadable != nil {
		kept := *r
		s.records[r.Key] = &kept
	}
	if r.Wake.IsZero() {
		s.queue.Delete(r.Key)
	} else {
		s.queue.Set(r.Key, r.Wake.Time(), r.Rank())
	}
}

// commit takes the changes of a transaction.
func (s *sketch) commit(tx *driver.Tx) {
	for c := range tx.Changes() {
		s.keep(&c.Record)
		for edge, added := range c.Edges() {
			if to := (target{edge.Target, edge.Kind}); added {
				s.added[to] = append(s.added[to], driver.Referrer{Generation: edge.Generation, Key: c.Key})
			}
		}
	}
	for _, n := range tx.NoteChanges() {
		s.notes.write(n)
	}
}

func (s *sketch) Load(r *record.Record) error {
	err := s.PrefetchRecords([]string{r.Key})
	if known := s.records[r.Key]; known != nil {
		*r = *known
	}
	return err
}

func (s *sketch) PrefetchRecords(keys []string) error {
	var missing []string
	for _, key := range keys {
		if _, known := s.records[key]; !known {
			missing = append(missing, key)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	stored := make([]record.Record, len(missing))
	err := s.view(driver.Hint{Keys: missing}, func(tx *driver.Tx) {
		for i, key := range missing {
			stored[i] = *tx.Get(key)
		}
	})
	if err == nil {
		s.learn(stored)
	}
	return err
}

// Referrers may give some whose edges the forecast has removed. The rules allow for that,
// as they do within one transaction.
func (s *sketch) Referrers(key string, kind record.Kind, after uint64, n int) (page []driver.Referrer, err error) {
	err = s.view(driver.Hint{BareReferrers: true}, func(tx *driver.Tx) { page = tx.Referrers(key, kind, after, n) })
	for _, ref := range s.added[target{key, kind}] {
		if ref.Generation > after {
			page = append(page, ref)
		}
	}
	slices.SortFunc(page, func(a, b driver.Referrer) int { return cmp.Compare(a.Generation, b.Generation) })
	page = slices.Compact(page)
	page = page[:min(len(page), n)]
	keys := make([]string, len(page))
	for i, ref := range page {
		keys[i] = ref.Key
	}
	return page, cmp.Or(err, s.PrefetchRecords(keys))
}

func (s *sketch) NextID() (uint64, error) {
	s.lastID++
	return s.lastID, nil
}

func (s *sketch) Seize(string) (bool, error) { return true, nil }

// errNoQueue answers the questions that only a dispatcher or a damaged record asks.
var errNoQueue = errors.New("a forecast keeps its own queue")

func (s *sketch) Queue([]record.Position, record.Position, int, record.Instant) ([]record.Position, error) {
	return nil, errNoQueue
}

func (s *sketch) NthWake(record.Position, int) (record.Instant, error) {
	return record.Instant{}, errNoQueue
}

func (s *sketch) EdgesOf(string) ([]driver.Edge, error) { return nil, errNoQueue }
