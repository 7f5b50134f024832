package rules

import (
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// Most expiries are of a plain object, and succeed. Copying its record into the buffer and
// back, for the claim and again for the result, costs more than all the rest of delivery.
// So in memory a step begins with what it can do in place, and leaves the first thing that
// is out of the ordinary, and all after it, to the general rules. A test holds the two
// ways to the same results.

func (t *Tx) inPlace() driver.InPlace {
	if !t.rules.InPlace {
		return nil
	}
	return t.store.InPlace()
}

// onlyBraked reports whether r, which is plain, has woken by the given time, and no control
// but a brake has a say in its expiry.
func (t *Tx) onlyBraked(r *record.Record, by record.Instant) bool {
	return r.Wake.Reached(by) && (!t.Controlled() || len(t.header.Pauses) == 0 && t.asideOf(r).Kind == 0)
}

// FirstPlain returns the first record in the queue if ClaimPlain may follow, once a brake
// has admitted it. Otherwise it returns nil.
func (t *Tx) FirstPlain(by record.Instant) *record.Record {
	if store := t.inPlace(); store != nil {
		if r := store.FirstPlain(); r != nil && t.onlyBraked(r, by) {
			return r
		}
	}
	return nil
}

// ClaimPlain is Claim, for what FirstPlain has just returned. A claim changes none of its times.
func (t *Tx) ClaimPlain(r *record.Record, run uint64) Event {
	ev := t.claim(r, run)
	plan(r)
	t.inPlace().SaveClaim()
	t.store.ChangedInPlace()
	return ev
}

// settlePlain is Settle for the success that ends a plain object, and reports whether res is one.
func (t *Tx) settlePlain(res *Result) bool {
	store := t.inPlace()
	if store == nil || res.Outcome != Succeeded {
		return false
	}
	r := store.Expiring(res.Key)
	if r == nil || r.Ticket() != res.Ticket || r.Claim.Void || r.Tied != nil && (!r.Tied.ArePlain() || t.isBehind(r)) {
		return false
	}
	t.enterResult(r, record.ActionExpired, "", res.Why)
	store.DeleteExpiring()
	t.store.ChangedInPlace()
	return true
}

// plainPage is how many plain records a look-ahead reads while other calls wait.
const plainPage = 4096

// lookAheadPlain takes a past the plain records that come next, and reports whether it has
// read a page of them or is done.
func (t *Tx) lookAheadPlain(a *LookAhead) bool {
	store, left := t.inPlace(), plainPage
	if store == nil {
		return false
	}
	store.AscendPlain(a.from, func(r *record.Record) bool {
		if !t.onlyBraked(r, a.until) || r.Tied != nil && t.isTripped(r) {
			return false
		}
		t.addUp(a, r, 1)
		a.from.At, a.from.Generation = r.Wake, r.Generation+1
		left--
		return left > 0 && !a.Done
	})
	return left == 0 || a.Done
}
