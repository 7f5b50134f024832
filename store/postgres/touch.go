package postgres

import (
	"context"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
)

// An object that is kept alive is touched again and again, and nothing else happens to it in
// between. So a Touch runs on the [guess] that the record is as the last one left it. In one
// round trip, the server then does what it would in two:
//
//   - It locks the row, unless that would mean waiting, and compares every byte of the record.
//   - A later statement checks the header and the time, and writes the new record.
//
// The guessed time is earlier than the lock. Others may have had the lock in between, so it must
// be certain that time has changed nothing that they saw: see [premise.holdsAt].

// touch is Update for a hint that Touches.
func (b *backend) touch(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	key := h.Keys[0]
	last := b.touched.take(key)
	var next *premise
	err := b.updateOn(ctx, h, fn, last, &b.outlook.touches, func(c *driver.Change) (right bool) {
		next = premiseAfter(&c.Record)
		return last != nil && last.changesAt == changesAt(&c.Was.Schedule) // which a Touch by another would have moved
	})
	if err == nil && next != nil {
		b.touched.keep(key, next)
	}
	return err
}

// premiseAfter returns the premise that r, which has just been touched, is stored. It returns nil
// if that is too large to keep, or if a guess on it would miss, and so cost other keys their credit:
// that is so for an object that is overdue, or whose group must be read.
func premiseAfter(r *record.Record) *premise {
	p, member := premise{changesAt: changesAt(&r.Schedule)}, r.Ties().Member
	if r.ValueBytes() > maxRecalledValue || !p.holdsAt(r.Marks.Get(retention.Touched)) || member != nil && member.Group != "" {
		return nil
	}
	p.stored = record.Append(make([]byte, 0, usualRowBytes), r)
	return &p
}

// changesAt returns when time alone next changes a record, or none.
func changesAt(s *record.Schedule) record.Instant { return record.Sooner(s.Wake, s.DueAt) }

// rewrite queues the changes of those of the calls for which g is right, and adds their keys to done.
func (s *session) rewrite(calls []*call, g *guess, done map[string]bool) {
	rows, was := newRecordColumns(len(calls)), make([][]byte, len(calls))
	for i, c := range calls {
		rows.add(&c.change.Record)
		was[i] = c.premise.stored
	}
	s.batch.Queue(s.sql.lockUnchanged, s.engine, rows.key, was)
	var key []byte
	s.query(s.sql.rewriteLocked, append(rows.arrays(s.engine), g.header, s.timeToCheck(g)), []any{&key, &s.began}, func() {
		done[string(key)] = true
	})
}

// confirmOnEngineClock checks the time of g behind the locks, as the server cannot. That
// costs the round trip that the guess would save, but has tests take the same path as services.
func (s *session) confirmOnEngineClock(g *guess) error {
	if err := s.flush(); err != nil {
		return err
	}
	if age := s.clock.Now().Sub(g.now.Time()); age < 0 || age > maxGuessAge {
		return errMissed
	}
	return nil
}

const (
	// lockUnchanged hands the places of the rows that it locks to rewriteLocked in a setting.
	// They are in the order of the keys, with NULL for a row that it has not locked.
	lockUnchanged = `SELECT set_config('lapse.places', ARRAY(
		SELECT (SELECT ctid` + thatKey + ` AND record = was FOR UPDATE SKIP LOCKED)
		FROM (SELECT unnest($2::bytea[]), unnest($3::bytea[])) AS given (k, was))::text, true) IS NULL`

	lockedPlaces = `current_setting('lapse.places')::tid[]`
)
