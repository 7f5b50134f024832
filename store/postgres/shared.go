package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// The calls in a shared transaction have distinct keys, and each may read only its own
// record and the header. It may write notes, but has seized none, so those belong to its
// record or bear an ID of its own. No call can thus see or overwrite what another does,
// and every order of them is a serial history.
//
// Whatever might hold the others up sends a call away, to run alone afterwards: a record
// that is locked or large, a read of anything else, a panic. Like a step of delivery, a
// shared transaction waits for no record. If the server refuses it, as when a new key has
// been taken meanwhile, all its calls run alone, and only the one at fault can fail.

// errAlone says that a call has changed nothing, and needs a transaction of its own.
var errAlone = errors.New("postgres: the call cannot share a transaction")

// A sharedTx is one transaction for several calls.
type sharedTx struct {
	*backend
	calls []*call

	// ctx has the values of the first call's, for the hooks of the pool.
	ctx       context.Context
	cancel    func()
	withdrawn int // of the calls; the queue's mutex guards it
}

// run answers all the calls, once their records are no longer locked.
func (t *sharedTx) run() {
	defer func() {
		if v := recover(); v != nil {
			t.passOn(v)
		}
		t.cancel()
		for _, c := range t.calls {
			close(c.done)
		}
	}()
	if slices.ContainsFunc(t.calls, func(c *call) bool { return !c.guesses() }) {
		t.runOnLocks()
	} else {
		t.runOnGuess()
	}
}

// passOn deals with a panic of a tracer of the pool, which on this goroutine would end the process.
// It goes to the call whose context the tracer was given. The others start again, if they safely can.
func (t *sharedTx) passOn(v any) {
	t.calls[0].panicked = v
	for _, c := range t.calls {
		if c.committing {
			c.answer = fmt.Errorf("postgres: the outcome of the commit is unknown, after a panic: %v", v)
		}
	}
}

// runOnLocks takes two round trips: one locks and reads the records, and one commits.
func (t *sharedTx) runOnLocks() {
	s, err := t.begin(t.ctx, locking, driver.Hint{Own: true})
	if err != nil {
		answer(t.calls, err)
		return
	}
	defer s.close()
	src := newSource(s, nil, driver.Hint{Impatient: true})
	if err := t.lock(src); err != nil {
		answer(t.calls, err)
		return
	}

	var changers []*call
	for _, c := range t.calls {
		if c.apply(src) {
			changers = append(changers, c)
		}
	}
	var committers []*call
	w := new(writeSet)
	for _, c := range changers {
		if c.beginCommit() {
			committers = append(committers, c)
			w.add(&c.tx, c.absent)
		}
	}
	if len(committers) == 0 {
		return
	}
	if err = src.write(w); err == nil {
		err = src.commit()
	}
	answer(committers, err)
}

// lock is the first round trip.
func (t *sharedTx) lock(src *source) error {
	keys, creators := make([]string, len(t.calls)), 0
	for i, c := range t.calls {
		keys[i] = c.key
		if c.creates {
			creators++
		}
	}
	src.tune()
	src.fetch(&t.sql.tryLockSmall, keys)
	return src.endLocking(creators)
}

// rolledBack reports whether err is an error of the server's, short of ending the session.
// Then it is sure that nothing was committed.
func rolledBack(err error) bool {
	var e *pgconn.PgError
	return errors.As(err, &e) && e.SeverityUnlocalized == "ERROR"
}

// answer gives calls the outcome of their transaction.
func answer(calls []*call, err error) {
	if rolledBack(err) {
		err = errAlone
	}
	for _, c := range calls {
		c.answer = err
	}
}

// apply runs the function of c, and reports whether that has left something to commit.
// An answer that changes nothing needs no check: it rests on a single read.
func (c *call) apply(src *source) (changes bool) {
	ran, err := c.run(callSource{call: c, all: src}, src.now)
	switch {
	case !ran || src.noNotes != nil && len(c.tx.NoteChanges()) > 0:
		return false
	case err == nil && c.tx.Dirty():
		return true
	}
	c.answer = err
	return false
}

// run calls the function of c, and reports whether src was enough for that to finish.
func (c *call) run(src driver.Source, now record.Instant) (ran bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false, nil
	}
	defer func() { _ = recover() }() // it will panic again, when it runs alone
	c.tx.Begin(src, now)
	err = c.fn(&c.tx)
	return c.tx.Err() == nil, err
}

// beginCommit reports whether the caller still wants c, and if so makes it wait.
func (c *call) beginCommit() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.committing = c.ctx.Err() == nil
	return c.committing
}

// A callSource is a [driver.Source] with the part of a shared transaction that one call may see.
type callSource struct {
	narrowSource
	call *call
	all  *source
}

func (s callSource) Load(r *record.Record) error {
	switch data, fetched := s.all.rows[r.Key]; {
	case r.Key != s.call.key || !fetched:
		return errAlone
	case data == nil:
		s.call.absent = []string{r.Key}
	default:
		s.all.decoder.Decode(r, data)
	}
	return nil
}

func (s callSource) Note(name string) ([]byte, error) {
	if value, known := s.all.knownNote(name); known {
		return value, nil
	}
	return nil, errAlone
}

func (s callSource) NextID() (uint64, error) { return s.all.NextID() }

// A narrowSource sends away a call that reads more than one record and the header.
type narrowSource struct{}

func (narrowSource) Prefetch([]string) error                          { return errAlone }
func (narrowSource) PrefetchRecords([]string) error                   { return errAlone }
func (narrowSource) Seize(string) (bool, error)                       { return false, errAlone }
func (narrowSource) Notes(string, string, int) ([]driver.Note, error) { return nil, errAlone }
func (narrowSource) EdgesOf(string) ([]driver.Edge, error)            { return nil, errAlone }

func (narrowSource) Referrers(string, record.Kind, uint64, int) ([]driver.Referrer, error) {
	return nil, errAlone
}

func (narrowSource) Queue(dst []record.Position, _ record.Position, _ int, _ record.Instant) ([]record.Position, error) {
	return dst, errAlone
}

func (narrowSource) NthWake(record.Position, int) (record.Instant, error) {
	return record.Instant{}, errAlone
}
