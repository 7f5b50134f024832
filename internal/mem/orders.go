package mem

import (
	"context"
	"maps"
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

	// expiring stands in for the orders while a record's handler runs. Such
	// records are few, so they are sorted only when someone asks; every delivery
	// would otherwise enter two orders and leave them.
	expiring map[string]flight
	peak     int // of expiring, since a map does not shrink
}

type flight struct {
	deadline, trying record.Instant
	rank             uint64
}

// ordered reports whether s may have a place in the orders.
func ordered(s *record.Schedule) bool {
	return s.Early != record.Absent && !flying(s) && !s.Regular()
}

func flying(s *record.Schedule) bool { return s.Early == record.Expiring && s.Late == record.Expiring }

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
	switch {
	case flying(&c.Schedule):
		if o.expiring == nil {
			o.expiring = make(map[string]flight)
		}
		o.expiring[c.Key] = flight{c.Deadline, c.Trying, c.Rank()}
		o.peak = max(o.peak, len(o.expiring))
	case flying(&c.Was.Schedule):
		if delete(o.expiring, c.Key); len(o.expiring) == 0 && o.peak > pageSize {
			o.expiring, o.peak = nil, 0
		}
	}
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
	end = record.Position{At: until, Generation: maxRank}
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
		return visit(key, at, rank, e.extra == nil || e.extra.schedule.Regular())
	})
	visited = 0
	x.Ascend(after.At.Time(), after.Generation, func(key string, _ *struct{}, at time.Time, rank uint64) bool {
		return visit(key, at, rank, true)
	})
	if x == &s.orders.deadline {
		for key, f := range s.orders.expiring {
			if p := (record.Position{At: f.deadline, Generation: f.rank, Key: key}); !p.At.IsZero() && p.Compare(after) > 0 {
				page = append(page, p)
			}
		}
	}
	page = slices.DeleteFunc(page, func(p record.Position) bool { return p.Compare(end) > 0 })
	slices.SortFunc(page, record.Position.Compare)
	return page, end, more
}

// maxRank is the greatest rank that an index takes.
const maxRank = 1<<59 - 1

// Claimed implements [driver.ClaimLister].
func (s *Store) Claimed(context.Context) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys := slices.Collect(maps.Keys(s.orders.expiring))
	s.orders.trying.Ascend(time.Time{}, 0, func(key string, _ *struct{}, _ time.Time, _ uint64) bool {
		if e, _, _ := s.records.Get(key); e.extra.delivery.Claim.Active() { // of a stage
			keys = append(keys, key)
		}
		return true
	})
	return keys, nil
}
