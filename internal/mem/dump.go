package mem

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// A copied is all that the index holds of one record.
type copied struct {
	key  string
	wake time.Time
	rank uint64
	entry
}

// Dump implements [driver.Backend]. Other calls wait only while it makes a copy.
func (s *Store) Dump(ctx context.Context, v driver.Visitor) (lastID uint64, err error) {
	notes, records, lastID := s.copyAll()
	for _, n := range notes {
		if err := cmp.Or(ctx.Err(), v.Note(n)); err != nil {
			return 0, err
		}
	}
	slices.SortFunc(records, func(a, b copied) int { return cmp.Compare(a.key, b.key) })
	for i := range records {
		c := &records[i]
		r := record.Record{Key: c.key}
		c.unpack(&r, c.wake, c.rank)
		if err := cmp.Or(ctx.Err(), v.Record(&r)); err != nil {
			return 0, err
		}
	}
	return lastID, nil
}

func (s *Store) copyAll() (notes []driver.Note, records []copied, lastID uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	notes, _ = (*source)(s).Notes("", driver.AfterAllNotes, math.MaxInt)
	records = make([]copied, 0, s.records.Len())
	for cursor, more := uint64(0), true; more; more = cursor != 0 {
		cursor = s.records.Scan(cursor, func(key string, e *entry, wake time.Time, rank uint64) {
			c := copied{key, wake, rank, *e}
			if x := e.own(); x != nil { // which the store changes in place
				own := *x
				c.extra = &own
			} else {
				e.plainTies() // so that unpack need only read them
			}
			records = append(records, c)
		})
	}
	return notes, records, s.lastID
}

// SkipIDs implements [driver.Backend].
func (s *Store) SkipIDs(_ context.Context, through uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID = max(s.lastID, through)
	return nil
}
