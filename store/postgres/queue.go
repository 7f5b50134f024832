package postgres

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// Replicas share one queue: the records in order of Wake. Each step of delivery locks
// the first few that no other has, and so they never wait for each other.

// A front is the start of the order by Wake, without the records that other
// transactions have locked.
type front struct {
	from  record.Position
	limit int               // how many were asked for; 0: none yet
	due   []record.Position // locked
	next  record.Instant    // the first Wake that had not come, or none
}

// cutoffArgs returns the arguments of [cutoff]: NULL, if the time is the database's.
func (b *backend) cutoffArgs() (sec pgtype.Int8, nsec pgtype.Int4) {
	if !b.engineClock {
		return sec, nsec
	}
	now := record.At(b.clock.Now())
	return pgtype.Int8{Int64: now.Time().Unix(), Valid: true}, pgtype.Int4{Int32: now.Nsec, Valid: true}
}

// fetchFront queues the locking of up to n records that have woken.
func (s *source) fetchFront(from record.Position, n int) {
	sec, nsec := s.cutoffArgs()
	s.front = front{from: from, limit: n}
	args := []any{s.engine, sec, nsec, n, from.At.Time().Unix(), from.At.Nsec, int64(from.Generation), !s.impatient}
	s.positions(s.sql.queue, args, func(p record.Position, data []byte) {
		if p.Key == "" {
			s.front.next = p.At
			return
		}
		if data != nil { // otherwise it is large, and left to Load
			s.rows[p.Key] = data
			s.places.keep(p.Key)
		}
		delete(s.locked, p.Key)
		s.front.due = append(s.front.due, p)
	}, s.placeColumn())
}

// frontLength returns how many records to lock for a hint. A step that first reads
// many keys has room for fewer claims, and a lock is a write.
func frontLength(h driver.Hint) int {
	if len(h.Keys) == 0 {
		return h.Queue
	}
	return min(h.Queue, max(stepSize-len(h.Keys), 1))
}

// Queue implements [driver.Source].
func (s *source) Queue(dst []record.Position, from record.Position, n int, now record.Instant) ([]record.Position, error) {
	f := &s.front
	if f.limit == 0 || f.from != from {
		s.fetchFront(from, n)
		if err := s.flush(); err != nil {
			return dst, err
		}
	}
	// A row that changed just before it was locked comes in its old place.
	slices.SortFunc(f.due, record.Position.Compare)
	for _, p := range f.due {
		dst = append(dst, p)
		n--
		if n == 0 || !p.At.Reached(now) {
			return dst, nil
		}
	}
	switch {
	case len(f.due) == f.limit: // more may be due
		last := f.due[len(f.due)-1]
		dst = append(dst, record.Position{At: last.At, Generation: last.Generation + 1})
	case !f.next.IsZero():
		dst = append(dst, record.Position{At: f.next})
	}
	return dst, nil
}
