package rules

import (
	"cmp"
	"fmt"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/retention"
)

// Rescue undoes Expire, sets the policy unless p is zero, and starts to unwind the
// object's cascade. Continue must follow until the Unwinding that it returns is done.
//
// Whether a member of a group stays due shows only once it has its place again. So after
// an error, the transaction must not commit.
func (t *Tx) Rescue(key string, p retention.Policy) (Unwinding, error) {
	r, err := t.Get(key)
	if err != nil {
		return Unwinding{}, err
	}
	if expiring(r) {
		return Unwinding{}, errHandlerRunning
	}
	if err := t.mayHold(r); err != nil {
		return Unwinding{}, err
	}
	doom := t.checkOwners(r)
	was, next := *r, *r
	next.Forced = record.Instant{}
	if !p.IsZero() {
		if err := t.declarePolicy(r, &next, p); err != nil {
			return Unwinding{}, err
		}
	}
	if doom != nil {
		return Unwinding{}, doom
	}
	hadCascade := hasDrained(r)
	if hadCascade {
		startUnwinding(&next, t.now)
	}
	if err := t.replace(r, &next, nil); err != nil {
		return Unwinding{}, err
	}
	if !was.Forced.IsZero() || hadCascade && !unwinding(&was) || !was.Policy.Equal(r.Policy) {
		t.enterFor(r, record.ActionRescued, "")
	}
	var left Unwinding
	if hadCascade {
		left = t.Continue(newUnwinding(record.Unwind, r))
	}
	return left, t.checkRescued(r)
}

// checkRescued refuses a Rescue that has left r due by its own policy.
func (t *Tx) checkRescued(r *record.Record) error {
	t.judgeChangedGroups()
	t.refreshGroupOf(r, true)
	if err := t.store.Err(); err != nil || !r.Deadline.Reached(t.now) || awaitsStage(r) {
		return err
	}
	why := fmt.Sprintf("its policy, %q, gives the deadline %v", r.Policy, r.Deadline)
	if IsGrouped(r) && !r.Marks.Get(retention.Superseded).IsZero() {
		why = fmt.Sprintf("it is superseded in group %q, and %s", memberOf(r).Group, why)
	}
	return fmt.Errorf("%w: %s; rescue it with a longer one", refusal.ErrExpired, why)
}

// checkOwners refuses the Rescue of an object that goes with its owner.
func (t *Tx) checkOwners(r *record.Record) error {
	search := doomSearch{t: t, takes: make(map[string]*record.Record)}
	owner := search.takerOf(r, 0)
	if owner == nil {
		if ties := r.Ties(); !ties.OwnerExpired.IsZero() && len(ties.Edges[record.Owns]) == 0 {
			return fmt.Errorf("%w: its owner has gone, and takes it along; to keep it, put it with another owner", refusal.ErrExpired)
		}
		return nil
	}
	root := owner
	for range maxLevels {
		root = cmp.Or(search.takerOf(root, 0), root)
	}
	if root == owner {
		return fmt.Errorf("%w: it goes with its owner %q; rescue that", refusal.ErrExpired, owner.Key)
	}
	return fmt.Errorf("%w: it goes with its owner %q, which goes with %q; rescue that", refusal.ErrExpired, owner.Key, root.Key)
}

// maxLevels is how far up a search follows owners.
const maxLevels = 64

// A doomSearch finds the cascades that will take an object along if no call comes: those
// that have begun, and those that wait only for delivery.
type doomSearch struct {
	t     *Tx
	takes map[string]*record.Record // what takerOf has found, by key
}

// takerOf returns the owner that takes r along, or nil.
func (s *doomSearch) takerOf(r *record.Record, level int) (taker *record.Record) {
	if known, ok := s.takes[r.Key]; ok || level == maxLevels {
		return known
	}
	defer func() { s.takes[r.Key] = taker }()
	var last, waiting *record.Record // of the owners that drain, and of those that will
	for _, key := range r.Ties().Edges[record.Owns] {
		switch o := s.t.fetchJudged(key, true); {
		case going(o):
			if last == nil || o.Tied.Drain.Order > last.Tied.Drain.Order {
				last = o
			}
		case !s.willGo(o, level+1):
			return nil
		case waiting == nil || waiting.Tied.Cascade == record.Orphan: // any of them may be the last
			waiting = o
		}
	}
	if last = cmp.Or(waiting, last); last == nil || last.Tied.Cascade == record.Orphan {
		return nil
	}
	return last
}

// willGo reports whether nothing keeps r, and it is due or goes with its owner.
func (s *doomSearch) willGo(r *record.Record, level int) bool {
	now := s.t.now
	if !r.Exists() || s.t.kept(r) || !notBefore(r, new(record.Instant)).Reached(now) {
		return false
	}
	return r.DueAt.Reached(now) || s.takerOf(r, level) != nil
}
