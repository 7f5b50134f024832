package postgres

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/refusal"
)

// Replicas change the same records at once, and a transaction learns which records
// it needs only as it runs. It must still be serializable, and should not deadlock:
// the server takes a second to notice that.
//
// So an update runs at READ COMMITTED and locks every row that it reads. A key that
// it finds absent has no row to lock, and is checked at the end. It waits only for
// the keys of its hint, which it locks first and in order. If a later key turns out
// to be locked, the attempt ends, and the next one locks first all the keys that
// this one came to know of.
//
// An impatient update waits for none of these, and needs no second attempt for
// them: it tells its function which records are locked, and goes on.

// Update implements [driver.Backend].
func (b *backend) Update(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	if h.Gate != driver.Ungated && !h.Own && ctx.Value(txKey{}) != nil {
		// It would hold the gate for as long as the caller pleases.
		return refusal.Invalidf("a control cannot be part of a transaction: call it with a context that is not from postgres.WithTx")
	}
	switch {
	case !h.Shareable || ctx.Value(txKey{}) != nil:
		return b.updateAlone(ctx, h, fn)
	case h.Puts && b.noNotes == nil:
		return b.put(ctx, h, fn)
	case h.Touches && b.noNotes == nil:
		return b.touch(ctx, h, fn)
	}
	return b.updateShared(ctx, h, fn, nil)
}

// updateAlone is Update in a transaction of its own, or in the caller's.
func (b *backend) updateAlone(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	u := update{backend: b, hint: h, fn: fn, keys: slices.Clone(h.Keys), awaits: h.Impatient && h.Await != "" && h.Patience > 0}
	return retry(ctx, u.attempt)
}

// eagerAttempts is how many attempts follow each other at once, and wait for no
// lock out of order. Later ones do, in case fn reads other keys every time.
const eagerAttempts = 4

// retry calls attempt until that does not ask for another call.
func retry(ctx context.Context, attempt func(ctx context.Context, n int) (again bool, err error)) error {
	for n := 1; ; n++ {
		if again, err := attempt(ctx, n); !again {
			return err
		}
		if n >= eagerAttempts {
			select {
			case <-time.After(rand.N(time.Duration(min(n, 50)) * time.Millisecond)):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

// An update is a call of Update, with what its attempts have learned.
type update struct {
	*backend
	hint driver.Hint
	fn   func(*driver.Tx) error

	keys      []string // to lock first
	notes     []string // to wait for before those, since another transaction had seized them
	awaits    bool     // Hint.Await is still worth waiting for
	contested []string // absent keys, of which another transaction is inserting some
}

// buffers are used again, since a record in one takes five times the bytes that it is stored in.
var buffers = sync.Pool{New: func() any { return new(driver.Tx) }}

// attempt makes the nth attempt, and reports whether another should follow.
func (u *update) attempt(ctx context.Context, n int) (again bool, err error) {
	s, err := u.begin(ctx, locking, u.hint)
	if err != nil {
		return false, err
	}
	defer s.close()
	src := newSource(s, &u.sql.tryLock, u.hint)
	if n > eagerAttempts && !u.hint.Impatient {
		src.lateRead = &u.sql.lock
	}

	err = u.lockFirst(src)
	if code(err) == lockNotAvailable {
		// Either Hint.Patience has run out, and the next attempt goes on without
		// waiting, or the user's own lock_timeout has.
		again, u.awaits = u.awaits, false
		return again, err
	}
	if err != nil {
		return s.mayRetry(err), err
	}

	tx := buffers.Get().(*driver.Tx)
	defer buffers.Put(tx)
	defer tx.End()
	tx.Begin(src, s.now)
	answer := u.fn(tx)
	if !u.hint.Impatient {
		u.keys = append(u.keys, src.late...)
	}

	// In a caller's transaction even a call that changes nothing commits, to keep its locks.
	commits := answer == nil && (tx.Dirty() || s.joined())
	switch {
	case tx.Locked() != "" && !u.hint.Impatient: // another transaction has seized a note
		u.notes = append(u.notes, tx.Locked())
		err = errConflict
	case tx.Err() != nil:
		err = tx.Err()
	case commits:
		err = u.commit(src, tx)
	default:
		// Nothing is written, but the answer must be that of one moment.
		src.recheck(src.absent)
		err = s.finish(ctx, s.bracket.rollback...)
		if answer != nil && !errors.Is(err, errConflict) {
			return false, answer
		}
	}
	return s.mayRetry(err), err
}

// lockFirst is the first round trip of an attempt. Each statement sees what was
// committed before it began, so the notes and the time come after all locks.
func (u *update) lockFirst(src *source) error {
	src.tune()
	u.passGate(src.session)
	u.awaitNotes(src.session)
	if u.awaits {
		src.limitLockWaits(u.hint.Patience)
		src.fetch(&u.sql.lock, []string{u.hint.Await})
	}

	slices.Sort(u.keys)
	u.keys = slices.Compact(u.keys)
	if u.hint.Impatient {
		src.fetch(&u.sql.tryLock, u.keys)
	} else {
		src.fetch(&u.sql.lock, u.keys)
	}
	for _, key := range u.contested {
		src.locked[key] = true
	}
	if u.hint.Queue > 0 {
		src.fetchFront(u.hint.From, frontLength(u.hint))
	}

	src.trySeize(u.hint.Seize)
	src.fetchNotes(slices.Concat(u.hint.Notes, u.hint.Seize))
	src.fetchFirsts(u.hint.First)
	return src.endLocking(src.idsFor(u.keys))
}

// awaitNotes queues the wait for the notes that earlier attempts could not seize. Were they
// only tried again, two callers' transactions could wait for each other for ever: the
// server would not see that they do.
func (u *update) awaitNotes(s *session) {
	slices.Sort(u.notes)
	for _, name := range u.notes {
		s.batch.Queue(lockExclusive, u.schema.lockID(u.engine, "note", name))
	}
}

// endLocking sends the first round trip, which last reads the header and the time, and draws n IDs.
func (s *source) endLocking(n int) error {
	columns := s.headerColumn()
	if n == 1 {
		s.ids.left = make([]int64, 1)
		columns = append(columns, column{sql: s.sql.nextID, into: &s.ids.left[0]})
	} else {
		s.drawIDs(n)
	}
	s.readTime(columns...)
	sent := time.Now()
	if err := s.flush(); err != nil || s.joined() {
		return err
	}
	s.outlook.sawHeader(s.header)
	s.outlook.saw(sent, s.began, s.ids.last())
	return nil
}

// passGate queues the wait at the gate, which is an advisory lock. The server grants
// those in order of arrival, so a stream of steps cannot starve a control.
func (u *update) passGate(s *session) {
	switch u.hint.Gate {
	case driver.Shared:
		s.batch.Queue(lockShared, u.schema.lockID(u.engine, "gate"))
	case driver.Exclusive:
		s.batch.Queue(lockExclusive, u.schema.lockID(u.engine, "gate"))
	case driver.Ungated:
	}
}

// commit is the last round trip of an attempt that writes.
func (u *update) commit(src *source, tx *driver.Tx) error {
	w := new(writeSet)
	w.add(tx, src.absent)
	if u.noNotes != nil && (len(w.notes) > 0 || tx.Fences()) {
		return u.noNotes
	}
	src.discard(tx.Discards())
	if err := src.write(w); err != nil {
		return err
	}
	if tx.Fences() {
		// This comes last: those who wait for its lock hold locks on rows.
		src.batch.Queue(u.sql.lockFence, u.engine)
		src.batch.Queue(u.sql.fence, u.engine)
	}
	if u.hint.Gate == driver.Exclusive {
		src.batch.Queue(notifyAlways, u.payload())
	}

	err := src.commit()
	switch {
	case code(err) == lockNotAvailable && u.hint.Impatient:
		for _, r := range w.inserted {
			u.contested = append(u.contested, r.Key)
		}
	case code(err) == uniqueViolation && !src.readCommitted:
		// The row is newer than the caller's snapshot, and will stay so.
		return &pgconn.PgError{Severity: "ERROR", Code: serializationFailure, Message: "could not serialize access due to concurrent insert"}
	}
	return err
}

// The codes with which the server says that it has rolled back because of another
// transaction.
const (
	uniqueViolation      = "23505"
	serializationFailure = "40001"
	deadlockDetected     = "40P01"
	lockNotAvailable     = "55P03"
)

func code(err error) string {
	var e interface{ SQLState() string } // the errors of pgx and of lib/pq
	if errors.As(err, &e) {
		return e.SQLState()
	}
	return ""
}

// mayRetry reports whether err means that nothing was committed, and that another
// attempt can do better. In the caller's transaction the old locks and snapshot
// would cause the same failure again.
func (s *session) mayRetry(err error) bool {
	switch code(err) {
	case uniqueViolation:
		return true
	case serializationFailure, deadlockDetected, lockNotAvailable:
		return !s.joined()
	}
	return errors.Is(err, errConflict)
}
