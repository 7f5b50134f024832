package rules

import (
	"fmt"
	"slices"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
)

// guarded reports whether r is held or used, or has been set aside for a prefix hold.
func guarded(r *record.Record) bool {
	return r.Tied != nil && (heldOrUsed(r) || r.Tied.Aside.Kind == record.HeldByPrefix)
}

func heldOrUsed(r *record.Record) bool {
	ties := r.Ties()
	return len(ties.Holds) > 0 || ties.Referrers[record.Uses] > 0
}

// kept is guarded, but asks the prefix holds themselves.
func (t *Tx) kept(r *record.Record) bool { return heldOrUsed(r) || t.heldPrefix(r.Key) != "" }

// expiresAt returns when r's expiry may go ahead, or none while something keeps
// it. Every route to OnExpire and to a cascade passes here; DueAt already
// includes NotBefore.
func expiresAt(r *record.Record) record.Instant {
	if guarded(r) {
		return record.Instant{}
	}
	return r.DueAt
}

// mayEnd refuses a call that would end an object that is held, used or short of
// its NotBefore.
func (t *Tx) mayEnd(r *record.Record) error {
	ties := r.Ties()
	if len(ties.Holds) > 0 {
		return fmt.Errorf("%w by %s; release first", refusal.ErrHeld, List(ties.Holds, len(ties.Holds)))
	}
	if t.HasPrefixHolds() {
		if holds := t.PrefixHoldsOver(r.Key); len(holds) > 0 {
			return fmt.Errorf("%w by %q, a hold of the prefix %q; call ReleasePrefix first", refusal.ErrHeld, holds[0].Name, holds[0].Prefix)
		}
	}
	if n := ties.Referrers[record.Uses]; n > 0 {
		return fmt.Errorf("%w: it is used by %s", refusal.ErrHeld, List(t.someReferrers(r, record.Uses), n))
	}
	switch floor := notBefore(r, new(record.Instant)); {
	case floor.IsZero():
		return fmt.Errorf("%w: its NotBefore, %q, has no deadline", refusal.ErrHeld, minimum(r))
	case t.now.Before(floor):
		return fmt.Errorf("%w: its NotBefore, %q, lasts until %v", refusal.ErrHeld, minimum(r), floor)
	}
	return nil
}

// Hold adds a hold, unless the object has it.
func (t *Tx) Hold(key, name string) error { return t.toggleHold(key, name, true) }

// Release removes a hold, if the object has it.
func (t *Tx) Release(key, name string) error { return t.toggleHold(key, name, false) }

func (t *Tx) toggleHold(key, name string, hold bool) error {
	if err := checkName("the hold's name", name); err != nil {
		return err
	}
	r, err := t.Get(key)
	if err != nil {
		return err
	}
	if err := t.mayHold(r); err != nil {
		return err
	}
	holds, wasGoing := r.Ties().Holds, t.goes(r)
	switch _, held := slices.BinarySearch(holds, name); {
	case held == hold:
		return nil
	case !hold:
		r.EditTies().Holds = without(holds, name)
		t.noteRelease(r)
	case len(holds) == maxEdges:
		return tooMany(len(holds)+1, "holds", maxEdges)
	default:
		r.EditTies().Holds = union(holds, []string{name})
	}
	t.save(r)
	t.spare(r, wasGoing)
	if hold {
		t.enterFor(r, record.ActionHeld, name)
	} else {
		t.enterFor(r, record.ActionReleased, name)
	}
	return nil
}

// noteRelease moves Released to now if r has lost its last hold or user.
func (t *Tx) noteRelease(r *record.Record) {
	if r.Exists() && !heldOrUsed(r) {
		advance(&r.Marks, record.Released, t.now)
	}
}
