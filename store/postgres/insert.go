package postgres

import (
	"cmp"
	"slices"

	"github.com/lapse/lapse/internal/record"
)

// minLoad is from how many new records on they count as a load, for which COPY is worth its round trips.
const minLoad = 500

// An insert waits for others of its key, so records go in the order of their keys, as locks do.
// But two of the table's three indexes are by time, and a load in that order is a sixth quicker.
// So a load first tries that order without waiting, and takes its rows back if it meets a lock.

// maxUnsorted bounds such a try. It should be over before a transaction that waits for one of
// its rows looks for a deadlock, a second later: even the shortest wait would then count as one.
const maxUnsorted = 16384

func byKey(a, b *record.Record) int { return cmp.Compare(a.Key, b.Key) }

func byWake(a, b *record.Record) int {
	return record.Position{At: a.Wake, Generation: a.Rank()}.Compare(record.Position{At: b.Wake, Generation: b.Rank()})
}

// insertRecords queues the insertion of new records, or sends it at once.
func (s *source) insertRecords(all []*record.Record) error {
	isLoad := len(all) >= minLoad && !s.impatient
	if isLoad && len(all) <= maxUnsorted && !s.joined() && !slices.IsSortedFunc(all, byKey) {
		if done, err := s.tryLoadByWake(all); done || err != nil {
			return err
		}
	}
	slices.SortFunc(all, byKey)
	switch {
	case isLoad:
		return s.load(all)
	case s.impatient && len(all) > 0:
		s.limitLockWaits(shortestLockWait)
		defer s.limitLockWaits(lateLockWait)
	}
	s.writeRecords(&s.sql.insert, all)
	return nil
}

// tryLoadByWake inserts all the records, or none if that would wait for a lock. The savepoint
// spares the caller's function another run.
func (s *session) tryLoadByWake(all []*record.Record) (done bool, err error) {
	slices.SortFunc(all, byWake)
	s.batch.Queue("SAVEPOINT lapse_load")
	s.limitLockWaits(shortestLockWait)
	if err = s.load(all); err == nil && s.batch.Len() > 0 {
		err = s.flush()
	}
	done = err == nil
	if code(err) == lockNotAvailable {
		err = s.line.exec(s.ctx, "ROLLBACK TO lapse_load")
	}
	s.batch.Queue("RELEASE lapse_load")
	s.limitLockWaits(lateLockWait)
	return done, err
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
