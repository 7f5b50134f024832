package mem

import (
	"context"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// Scan implements [driver.Backend].
func (s *Store) Scan(ctx context.Context, f *driver.Filter, c *driver.Cursor) (page driver.Page, err error) {
	page.Now, err = s.scan(ctx, f, c, func(r record.Record) { page.Records = append(page.Records, r) })
	return page, err
}

// Count implements [driver.Backend].
func (s *Store) Count(ctx context.Context, f *driver.Filter) (int, error) {
	if _, _, hasTarget := f.Target(); hasTarget || f.Only(driver.OnPhase) {
		return driver.Count(ctx, s, f)
	}
	unordered := *f
	unordered.ByKey = false
	return driver.SumPages(func(c *driver.Cursor) (n int, err error) {
		_, err = s.scan(ctx, &unordered, c, func(record.Record) { n++ })
		return n, err
	})
}

// A visitor is called with what the index holds of a record.
type visitor = func(key string, e *entry, wake time.Time, rank uint64)

// scan calls each with the records of the next page, and returns the time of that page.
func (s *Store) scan(ctx context.Context, f *driver.Filter, c *driver.Cursor, each func(record.Record)) (record.Instant, error) {
	if err := ctx.Err(); err != nil {
		return record.Instant{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.nowLocked()
	matchesPlain := !f.Held && f.Hold == "" && (f.Phase == record.Absent || f.Phase == record.Live || f.Phase == record.Due)
	visit := func(key string, e *entry, wake time.Time, rank uint64) {
		// A search rules most records out without unpacking them.
		if !f.MatchKey(key) || !matchesPlain && e.own() == nil {
			return
		}
		r := record.Record{Key: key}
		e.unpack(&r, wake, rank)
		if f.Match(&r, now) {
			each(r)
		}
	}
	switch {
	case !f.DueBy.IsZero():
		s.byDeadlineLocked(f, c, visit)
	case f.ByKey || f.Prefix != "":
		s.byKeyLocked(f, c, visit)
	default:
		c.After.Generation = s.records.Scan(c.After.Generation, visit)
		c.Done = c.After.Generation == 0
	}
	return now, nil
}

func (s *Store) byDeadlineLocked(f *driver.Filter, c *driver.Cursor, visit visitor) {
	positions, end, more := s.pageLocked(&s.orders.deadline, c.After, f.DueBy)
	for _, p := range positions {
		e, wake, rank := s.records.Get(p.Key)
		visit(p.Key, e, wake, rank)
	}
	c.After, c.Done = end, !more
}

// byKeyLocked gives empty pages until the order of keys has been built.
func (s *Store) byKeyLocked(f *driver.Filter, c *driver.Cursor, visit visitor) {
	s.sortKeysLocked()
	if !s.keys.complete {
		return
	}
	visited := 0
	s.keys.tree.From(f.FirstKey(c))(func(key string) bool {
		if !f.MatchKey(key) {
			return false
		}
		e, wake, rank := s.records.Get(key)
		visit(key, e, wake, rank)
		c.After.Key = key
		visited++
		return visited < pageSize
	})
	c.Done = visited < pageSize
}
