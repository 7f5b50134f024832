package mem

import (
	"slices"
	"time"

	"github.com/lapse/lapse/index"
	"github.com/lapse/lapse/internal/driver"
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
}

// times returns s's place in each of the orders.
func times(s *driver.Schedule) (at [3]driver.Instant) {
	if regular(s) {
		return at
	}
	at[0], at[2] = s.Deadline, s.Trying
	if s.Early != s.Late {
		at[1] = s.DueAt
	}
	return at
}

func (o *orders) move(c *driver.Change) {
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
func (s *Store) pageLocked(x *order, after driver.Position, until driver.Instant) (page []driver.Position, end driver.Position, more bool) {
	end = driver.Position{At: until, Generation: maxRank}
	visited := 0
	visit := func(key string, at time.Time, rank uint64, wanted bool) bool {
		p := driver.Position{At: driver.At(at), Generation: rank, Key: key}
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
		return visit(key, at, rank, e.extra == nil || regular(&e.extra.schedule))
	})
	visited = 0
	x.Ascend(after.At.Time(), after.Generation, func(key string, _ *struct{}, at time.Time, rank uint64) bool {
		return visit(key, at, rank, true)
	})
	page = slices.DeleteFunc(page, func(p driver.Position) bool { return p.Compare(end) > 0 })
	slices.SortFunc(page, driver.Position.Compare)
	return page, end, more
}

// maxRank is the greatest rank that an index takes.
const maxRank = 1<<59 - 1
