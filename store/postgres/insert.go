package postgres

import (
	"cmp"
	"slices"
	"time"

	"github.com/lapse/lapse/internal/record"
)

// minLoad is from how many new records on they count as a load, for which COPY is worth its round trips.
const minLoad = 500

// An insert waits for others of its key, so records go in the order of their keys, as locks do. But
// two of the table's three indexes are by time, and a load in that order is a sixth quicker. So a
// load first tries that order, and takes its rows back if it has to wait for more than a moment.
//
// Such a wait may close a cycle. The server looks for one only after a second of waiting, and then
// fails the transaction that has waited so long, which may be a caller's. So the try has to be
// over well before that.
const (
	maxUnsorted = 16384

	// A shorter time-out would also end the usual waits of loads for their turn to extend the table.
	unsortedLockWait = 50 * time.Millisecond
)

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
		// An insert has no SKIP LOCKED. The shortest time-out stands in for it.
		s.limitLockWaits(time.Millisecond)
		defer s.limitLockWaits(lateLockWait)
	}
	s.writeRecords(&s.sql.insert, all)
	return nil
}

// tryLoadByWake inserts all the records, or none if it meets a lock. The savepoint spares the
// caller's function another run.
func (s *session) tryLoadByWake(all []*record.Record) (done bool, err error) {
	s.batch.Queue("SAVEPOINT lapse_load")
	s.limitLockWaits(unsortedLockWait)
	if err := s.flush(); err != nil { // of an earlier statement, which the savepoint does not cover
		return false, err
	}
	slices.SortFunc(all, byWake)
	if err = s.load(all); err == nil && s.batch.Len() > 0 {
		err = s.flush()
	}
	done = err == nil
	// If a lock is granted just as its wait times out, the server may report a cancellation instead.
	const queryCanceled = "57014"
	if c := code(err); c == lockNotAvailable || c == queryCanceled && s.ctx.Err() == nil {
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
