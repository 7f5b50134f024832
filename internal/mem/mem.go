// Package mem is the store that keeps records in memory.
package mem

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/index"
	"github.com/lapse/lapse/internal/record"
)

// A Store is a [driver.Backend]. Its methods may be called concurrently: one
// mutex makes transactions serial.
type Store struct {
	clock clock.Clock

	mu      sync.Mutex
	tx      driver.Tx    // re-used, so that a transaction allocates nothing
	plain   record.Plain // likewise, for EditPlain
	lent    lent
	claims  uint // how many have been made in place
	lastID  uint64
	records index.Index[string, entry] // all of them, by Wake
	orders  orders
	keys    keyOrder
	edges   edges
	tally   tally
	notes   notes
	cohorts cohorts
	extras  int // how many entries have their own
	spare   []*extra
}

// New returns an empty Store that takes the time from c.
func New(c clock.Clock) *Store { return &Store{clock: c, cohorts: make(cohorts)} }

// Traits implements [driver.Backend].
func (s *Store) Traits() driver.Traits { return driver.Traits{StepSize: 256} }

// Watch implements [driver.Backend]. A Store has one engine, so nothing happens.
func (s *Store) Watch(ctx context.Context, _ func(), _ func(error)) { <-ctx.Done() }

// Update implements [driver.Backend].
func (s *Store) Update(ctx context.Context, _ driver.Hint, fn func(*driver.Tx) error) error {
	return s.transact(ctx, fn, true)
}

// View implements [driver.Backend].
func (s *Store) View(ctx context.Context, _ driver.Hint, fn func(*driver.Tx) error) error {
	return s.transact(ctx, fn, false)
}

func (s *Store) transact(ctx context.Context, fn func(*driver.Tx) error, commit bool) error {
	for {
		err := s.attempt(ctx, fn, commit)
		if err == nil {
			return nil
		}
		var unsorted unsortedError
		if !errors.As(err, &unsorted) {
			return err
		}
		s.sortCohort(ctx, unsorted.cohort)
	}
}

func (s *Store) attempt(ctx context.Context, fn func(*driver.Tx) error, commit bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tx.Begin((*source)(s), s.nowLocked())
	defer s.endLocked()
	if err := fn(&s.tx); err != nil || !commit {
		return err
	}
	for c := range s.tx.Changes() {
		s.writeLocked(c)
	}
	for _, n := range s.tx.NoteChanges() {
		s.notes.write(n)
		s.cohorts.follow(n)
	}
	return nil
}

func (s *Store) endLocked() {
	s.tx.End()
	if s.lent.Key != "" {
		s.lent = lent{}
	}
}

// nowLocked reads the clock. The lock keeps transactions in order of time.
func (s *Store) nowLocked() record.Instant { return record.At(s.clock.Now()) }

func (s *Store) writeLocked(c *driver.Change) {
	s.tally.add(&c.Was.Schedule, c.Was.Rank, -1)
	s.tally.add(&c.Schedule, c.Rank(), +1)
	s.orders.move(c)
	if c.Tied != nil || c.Was.Tied != nil {
		s.edges.apply(c)
	}
	if !c.Stored() {
		s.deleteLocked(s.records.Find(c.Key))
		return
	}
	if !c.Was.Stored {
		s.keys.add(c.Key)
	}
	s.packLocked(s.records.Set(c.Key, c.Wake.Time(), c.Rank()), &c.Record)
}

// deleteLocked deletes a record that is out of the tally, the orders and the edges.
func (s *Store) deleteLocked(ref index.Ref[string, entry]) {
	s.keys.remove(ref.Key())
	if e := ref.Value(); e.extra != nil {
		s.leaveLocked(e)
		s.dropExtraLocked(e)
	}
	s.records.Remove(ref)
}

// A source is a locked Store as a [driver.Source].
type source Store

func (s *source) Load(r *record.Record) error {
	if e, wake, rank := s.records.Get(r.Key); e != nil {
		e.unpack(r, wake, rank)
	}
	return nil
}

func (s *source) NextID() (uint64, error) {
	s.lastID++
	return s.lastID, nil
}

// ascend visits the records in order of Wake, from the given position on.
func (s *source) ascend(from record.Position, visit func(key string, e *entry, wake time.Time, rank uint64) bool) {
	after := from.At.Time()
	if from.Generation == 0 && !from.At.IsZero() {
		s.records.Ascend(after.Add(-1), index.MaxRank, visit)
		return
	}
	s.records.Ascend(after, max(from.Generation, 1)-1, visit)
}

func (s *source) Queue(dst []record.Position, from record.Position, n int, now record.Instant) ([]record.Position, error) {
	s.ascend(from, func(key string, _ *entry, wake time.Time, rank uint64) bool {
		at := record.At(wake)
		dst = append(dst, record.Position{At: at, Generation: rank, Key: key})
		n--
		return n > 0 && at.Reached(now)
	})
	return dst, nil
}

func (s *source) NthWake(from record.Position, n int) (at record.Instant, _ error) {
	s.ascend(from, func(_ string, _ *entry, wake time.Time, _ uint64) bool {
		if n--; n == 0 {
			at = record.At(wake)
		}
		return n > 0
	})
	return at, nil
}
