package mem

import (
	"context"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// A tally counts records by phase. Time alone changes phases, so the counts are
// those at a horizon, which a census moves up to the present. That way each
// record is visited once, however often a backlog is counted.
type tally struct {
	horizon record.Position       // records that are due up to here are in their Late phase
	early   [record.NumPhases]int // as if none were
	turned  [record.NumPhases]int // what to add for those that are
}

func (t *tally) add(s *record.Schedule, rank uint64, n int) {
	t.early[s.Early] += n
	if t.hasPassed(s.DueAt, rank) {
		t.turn(s, n)
	}
}

// addRegular is add for the regular schedule with the given deadline.
func (t *tally) addRegular(deadline record.Instant, rank uint64, n int) {
	t.early[record.Live] += n
	if t.hasPassed(deadline, rank) {
		t.turn(&record.Schedule{Early: record.Live, Late: record.Due}, n)
	}
}

// hasPassed reports whether the horizon has passed a record that is due at the given time.
func (t *tally) hasPassed(due record.Instant, rank uint64) bool {
	return due.Reached(t.horizon.At) && (due != t.horizon.At || rank <= t.horizon.Generation)
}

func (t *tally) turn(s *record.Schedule, n int) {
	t.turned[s.Early] -= n
	t.turned[s.Late] += n
}

// Census implements [driver.Backend].
func (s *Store) Census(ctx context.Context) (driver.Census, error) {
	for ctx.Err() == nil {
		if c, ok := s.censusStep(); ok {
			return c, nil
		}
	}
	return driver.Census{}, ctx.Err()
}

// censusStep moves the horizon by a page, and reports whether it has arrived.
func (s *Store) censusStep() (c driver.Census, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := &s.tally
	c.Now = s.nowLocked()
	if c.Now.Before(t.horizon.At) { // the clock stepped back
		*t = tally{early: t.early}
	}
	page, end, more := s.pageLocked(&s.orders.turn, t.horizon, c.Now)
	for _, p := range page {
		e, wake, _ := s.records.Get(p.Key)
		schedule := e.schedule(wake)
		t.turn(&schedule, +1)
	}
	t.horizon = end
	if more {
		return c, false
	}
	for p := record.Live; p < record.NumPhases; p++ {
		c.Phases[p] = t.early[p] + t.turned[p]
	}
	if _, at, _, ok := s.records.Min(); ok {
		c.NextWake = record.At(at)
	}
	if _, at, _, ok := s.orders.trying.Min(); ok {
		c.Trying = record.At(at)
	}
	for _, x := range s.orders.flights {
		c.Trying = record.Sooner(c.Trying, x.schedule.Trying)
	}
	return c, true
}
