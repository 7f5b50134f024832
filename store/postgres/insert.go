package postgres

import (
	"cmp"
	"slices"
	"time"

	"github.com/lapse/lapse/internal/record"
)

// minLoad is from how many new records on they count as a load, for which COPY is worth its round trips.
const minLoad = 500

// insertRecords queues the insertion of new records, or sends it at once.
func (s *source) insertRecords(all []*record.Record) error {
	// An insert waits for others of its key, so these go in order, as locks do. But a load is a
	// sixth quicker in the order of its generations, which is that of two indexes in three. It risks
	// that once: if it then meets another, lateLockWait ends the wait, and one had to run again anyway.
	isLoad := len(all) >= minLoad && !s.impatient
	if !isLoad || s.joined() || s.repeated {
		slices.SortFunc(all, func(a, b *record.Record) int { return cmp.Compare(a.Key, b.Key) })
	}
	switch {
	case isLoad:
		return s.load(all)
	case s.impatient && len(all) > 0:
		// An insert has no SKIP LOCKED. The shortest time-out stands in for it.
		s.limitLockWaits(time.Millisecond)
		defer s.limitLockWaits(lateLockWait)
	}
	s.writeRecords(&s.sql.insert, all)
	return nil
}

// load is insertRecords for a load.
func (s *session) load(all []*record.Record) error {
	if s.outlook.far() {
		all = s.insertAlike(all)
	}
	if len(all) >= minLoad {
		if may, err := s.mayCopy(); err != nil {
			return err
		} else if may {
			return s.copyRecords(all)
		}
	}
	s.writeRecords(&s.sql.insert, all)
	return nil
}
