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

// setsAside reports whether a control would set r aside.
func (t *Tx) setsAside(r *record.Record) bool {
	return (t.HasPrefixHolds() || t.header.PausedClasses > 0) && t.asideOf(r).Kind != 0
}

// FirstPlain returns the first record in the queue if ClaimPlain may follow, once a brake
// has admitted it. Otherwise it returns nil.
func (t *Tx) FirstPlain(by record.Instant) *record.Record {
	if store := t.inPlace(); store != nil && len(t.header.Pauses) == 0 {
		if r := store.FirstPlain(); r != nil && r.Wake.Reached(by) && !t.setsAside(r) {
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
	if r == nil || r.Ticket() != res.Ticket || r.Claim.Void || !r.Tied.ArePlain() || t.isBehind(r) {
		return false
	}
	t.enterResult(r, record.ActionExpired, "", res.Why)
	store.DeleteExpiring()
	t.store.ChangedInPlace()
	return true
}

// plainStretches is how many times a look-ahead visits plain records while other calls wait.
const plainStretches = 16

// lookAheadPlain takes a past the plain records that come next, and reports whether that is
// enough for one page. It takes them in no order, so it is of no use with an allowance,
// which goes to the events that come first.
func (t *Tx) lookAheadPlain(a *LookAhead) bool {
	store := t.inPlace()
	if store == nil || len(t.header.Pauses) > 0 || len(a.allowances) > 0 {
		return false
	}
	if !t.HasPrefixHolds() {
		if n, ok := store.CountUntied(a.from, a.until); ok {
			t.addUp(a, new(record.Record), n)
			a.Done = true
			return true
		}
	}
	visit := func(r *record.Record) {
		if !t.setsAside(r) && (r.Tied == nil || !t.isTripped(r)) {
			t.addUp(a, r, 1)
		}
	}
	for i := 0; i < plainStretches && !a.Done; i++ {
		next, ok := store.VisitPlain(a.from, a.until, visit)
		if !ok {
			return false
		}
		a.from = next
	}
	return true
}
