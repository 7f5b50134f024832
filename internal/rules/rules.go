// Package rules is the life cycle of objects, written once for every store.
//
// The rules are pure: they take the time, the records and the notes from a
// [driver.Tx], and leave their changes in it. A method that returns an error has
// changed nothing.
package rules

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/retention"
)

// Rules holds the settings of one engine in one process. Its exported fields do not
// change once it is in use.
type Rules struct {
	MaxAttempts int                     // 0: no limit
	Scope       func(key string) string // nil: every key is global
	AutoStages  bool                    // this process has no handler for stages
	OldestMark  record.Instant          // none: no bound
	Window      retention.Window
	Traits      driver.Traits
	InPlace     bool // the store is the engine's own memory, where no step fails or runs twice

	// Whose is what this process opened the name as, if that is in a store. Found is
	// what the records showed then, for a name whose header does not say.
	Whose, Found record.Whose

	// GraceEnd returns when the grace period ends, or none if it has. It starts anew
	// when the engine is resumed. Nil means that there is none.
	GraceEnd func(now, resumed record.Instant) record.Instant

	// Delivering reports whether the call of Run or RunDue with the given number
	// is under way in this process, and so will settle its claims.
	Delivering func(run uint64) bool

	lastHeader atomic.Pointer[header]
	lastPulse  atomic.Pointer[pulse]
}

// A Tx applies the rules within one transaction.
type Tx struct {
	rules  *Rules
	ctx    context.Context // only for the claims and the actor that it carries
	store  *driver.Tx
	now    record.Instant
	header *header
	edges  *edgeLog // nil until a Put changes an edge
	counts *counts  // nil until a brake or an allowance is asked
	pulse  *pulse   // nil until it is asked for
	duty   record.Instant

	revising  bool   // the times that change are changed by an edition of a class
	judgingBy uint64 // the edition whose verdicts are changing marks, or 0
	revised   string // the class whose new edition is judged at the commit, by all that follows from it
	groupWork map[record.Group]*groupWork
	overfull  error // a Put has taken a group over its limit

	entries     []record.JournalEntry
	keptEntries int // how many there were at the last Checkpoint
}

// Begin returns a Tx for calls that were made with ctx. If the header cannot be
// read, the transaction has an error from the start.
func (rs *Rules) Begin(ctx context.Context, store *driver.Tx) Tx {
	return Tx{rules: rs, ctx: ctx, store: store, now: store.Now(), header: rs.readHeader(store)}
}

// Now returns the time of the transaction.
func (t *Tx) Now() record.Instant { return t.now }

// Err returns the store's first error, after which nothing is committed.
func (t *Tx) Err() error { return t.store.Err() }

// Prefetch fetches, in one go, the records that n calls are about to read.
func (t *Tx) Prefetch(keys []string, n int) { t.store.PrefetchMany(keys, n) }

// Full reports whether the transaction has read as much as one step should.
func (t *Tx) Full() bool { return t.store.Len() >= t.rules.Traits.StepSize || t.heavy() }

// heavy reports whether the transaction has read as many bytes as one step should.
func (t *Tx) heavy() bool {
	limit := t.rules.Traits.StepBytes()
	return limit > 0 && t.store.Bytes() >= limit
}

// load returns the record under key for a call on it, whether or not it holds an object.
func (t *Tx) load(key string) (*record.Record, error) {
	if t.header.Classes > 0 && CheckKey(key) == nil {
		t.fetchJudged(key, false)
	}
	return t.loadAlone(key)
}

// loadAlone is load, but leaves the other members of the record's group alone.
func (t *Tx) loadAlone(key string) (*record.Record, error) {
	if err := CheckKey(key); err != nil {
		return nil, err
	}
	r := t.fetch(key)
	if r.Unreadable != nil {
		return nil, r.Unreadable
	}
	if t.lapsed(r) {
		t.endLapsedClaim(r, 0)
	}
	if isAside(r) { // the control may have ended, so a call asks that itself
		t.reschedule(r, nil)
	}
	return r, t.store.Err()
}

// Get returns the object under key. The caller must not change it.
func (t *Tx) Get(key string) (*record.Record, error) {
	r, err := t.load(key)
	if err != nil {
		return nil, err
	}
	if !r.Exists() {
		return nil, refusal.ErrNotFound
	}
	t.finishUnlink(r)
	return r, nil
}

// Look returns the object under key as a caller should see it.
func (t *Tx) Look(key string) (*record.Record, error) {
	r, err := t.Get(key)
	if err != nil {
		return nil, err
	}
	t.judgeChangedGroups()
	t.refreshGroupOf(r, true)
	return t.AsSeen(r), t.store.Err()
}

// changeable returns the object under key if the caller may change it.
func (t *Tx) changeable(key string) (*record.Record, error) {
	r, err := t.Get(key)
	if err != nil {
		return nil, err
	}
	return r, t.mayChange(r)
}

// mayChange refuses a change, or a new edge, to an object on its way out.
func (t *Tx) mayChange(r *record.Record) error {
	err := t.mayHold(r)
	if err == nil && draining(r) {
		err = fmt.Errorf("%w: it is draining, and its dependents are going", refusal.ErrExpiring)
	}
	return err
}

// mayHold refuses a change that comes too late to stop r's handler.
func (t *Tx) mayHold(r *record.Record) error {
	switch {
	case r.Ties().Drain.Ended:
		return fmt.Errorf("%w: its life is over, and its edges are being cleared", refusal.ErrExpiring)
	case expiring(r) && !t.ownsClaim(r):
		return errHandlerRunning
	}
	return nil
}

var errHandlerRunning = fmt.Errorf("%w: its handler is running", refusal.ErrExpiring)

// replace saves next, a caller's edit of r that may declare marks, unless it would
// be over a limit.
func (t *Tx) replace(r, next *record.Record, declared retention.Marks) error {
	if at := t.reschedule(next, declared); !at.IsZero() {
		return refusal.Invalidf("the deadline would fall in year %d, after 9999; use retention.Never to keep the object", at.Time().Year())
	}
	if err := cmp.Or(checkMarkCount(next), t.checkMinimum(r, next)); err != nil {
		return err
	}
	if expiring(next) {
		t.spare(next, t.goes(r))
		// The handler asked for more time, even if that has passed as well.
		next.Claim.Void = next.Claim.Void || r.DueAt.Before(next.DueAt) && !r.DueAt.IsZero()
	}
	t.enterNewPolicy(r, next)
	if IsGrouped(r) && groupOf(memberOf(r)) != groupOf(memberOf(next)) {
		t.unlist(r)
	}
	*r = *next
	t.write(r)
	return nil
}

// save saves a change to r that cannot be refused.
func (t *Tx) save(r *record.Record) {
	t.reschedule(r, nil)
	t.write(r)
}

// write saves r, whose schedule is up to date.
func (t *Tx) write(r *record.Record) {
	if IsGrouped(r) {
		t.relist(r)
	}
	t.store.Save(r)
}

// spare decides, after a change by r's own handler, whether r outlives that
// handler. Deciding when it returns would lose an object that was extended and
// then fell due again. For the same reason, only a change that itself makes r go
// takes the decision back.
func (t *Tx) spare(r *record.Record, wasGoing bool) {
	if expiring(r) {
		r.Claim.Void = !t.goes(r) || r.Claim.Void && wasGoing
	}
}

// goes reports whether r is due, and nothing keeps it.
func (t *Tx) goes(r *record.Record) bool { return r.DueAt.Reached(t.now) && !t.kept(r) }
