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
	// An insert waits for others of its key, so these go in order, as locks do. A load would be a sixth
	// quicker in the order of its generations, but a deadlock with it could fail a caller's transaction.
	// A short time-out is no cure: it ends a wait, but not the cycle that another may find meanwhile.
	slices.SortFunc(all, func(a, b *record.Record) int { return cmp.Compare(a.Key, b.Key) })
	switch {
	case s.impatient && len(all) > 0:
		// An insert has no SKIP LOCKED. The shortest time-out stands in for it.
		s.limitLockWaits(time.Millisecond)
		defer s.limitLockWaits(lateLockWait)
	case len(all) >= minLoad:
		return s.load(all)
	}
	s.writeRecords(&s.sql.insert, all)
	return nil
}

// load is insertRecords for a load.
func (s *session) load(all []*record.Record) (err error) {
	if s.outlook.far() && !s.joined() {
		if all, err = s.sendAlike(all); err != nil {
			return err
		}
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
