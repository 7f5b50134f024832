package mem

import (
	"context"
	"slices"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/index"
	"github.com/lapse/lapse/internal/record"
)

// pageSize is how many records of an order are visited in one hold of the lock.
const pageSize = 512

type order = index.Index[string, struct{}]

// orders sorts records by the times other than Wake. For a regular record those
// times equal its Wake, so it is left out, and costs nothing here.
type orders struct {
	deadline order
	turn     order // by DueAt, where that changes the phase
	trying   order
	flights  flights
}

// ordered reports whether s may have a place in the orders.
func ordered(s *record.Schedule) bool {
	return s.Early != record.Absent && !flying(s) && !s.Regular()
}

// times returns s's place in each of the orders.
func times(s *record.Schedule) (at [3]record.Instant) {
	if !ordered(s) {
		return at
	}
	at[0], at[2] = s.Deadline, s.Trying
	if s.Early != s.Late {
		at[1] = s.DueAt
	}
	return at
}

func (o *orders) move(c *driver.Change) {
	if !ordered(&c.Was.Schedule) && !ordered(&c.Schedule) {
		return
	}
	from, to := times(&c.Was.Schedule), times(&c.Schedule)
	for i, x := range [...]*order{&o.deadline, &o.turn, &o.trying} {
		switch {
		case !to[i].IsZero():
			x.Set(c.Key, to[i].Time(), c.Rank())
		case !from[i].IsZero():
			x.Delete(c.Key)
		}
	}
}

// pageLocked returns the next positions after the given one, up to a time, in the
// merger of x with the regular records. It also returns where the next page
// starts, and whether there can be one.
func (s *Store) pageLocked(x *order, after record.Position, until record.Instant) (page []record.Position, end record.Position, more bool) {
	end = record.Position{At: until, Generation: index.MaxRank}
	visited := 0
	visit := func(key string, at time.Time, rank uint64, wanted bool) bool {
		p := record.Position{At: record.At(at), Generation: rank, Key: key}
		if p.Compare(end) > 0 {
			return false
		}
		if wanted {
			page = append(page, p)
		}
		if visited++; visited == pageSize {
			end, more = p, true
		}
		return visited < pageSize
	}
	s.records.Ascend(after.At.Time(), after.Generation, func(key string, e *entry, at time.Time, rank uint64) bool {
		return visit(key, at, rank, e.regular())
	})
	visited = 0
	x.Ascend(after.At.Time(), after.Generation, func(key string, _ *struct{}, at time.Time, rank uint64) bool {
		return visit(key, at, rank, true)
	})
	if x == &s.orders.deadline {
		for _, x := range s.orders.flights {
			if p := (record.Position{At: x.schedule.Deadline, Generation: x.generation, Key: x.flight.key}); !p.At.IsZero() && p.Compare(after) > 0 {
				page = append(page, p)
			}
		}
	}
	page = slices.DeleteFunc(page, func(p record.Position) bool { return p.Compare(end) > 0 })
	slices.SortFunc(page, record.Position.Compare)
	return page, end, more
}

// Claimed implements [driver.ClaimLister].
func (s *Store) Claimed(context.Context) (keys []string, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, x := range s.orders.flights {
		keys = append(keys, x.flight.key)
	}
	s.orders.trying.Ascend(time.Time{}, 0, func(key string, _ *struct{}, _ time.Time, _ uint64) bool {
		if e, _, _ := s.records.Get(key); e.extra.delivery.Claim.Active() { // of a stage
			keys = append(keys, key)
		}
		return true
	})
	return keys, nil
}
