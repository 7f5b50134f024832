package conformance

import (
	"context"
	"slices"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/store/bolt"
)

func (r *rig) controls() expiry.Controls {
	r.Helper()
	c, err := r.e.Controls(r.ctx)
	r.must(err)
	return c
}

func (r *rig) pauses() (names []string) {
	r.Helper()
	for _, p := range r.controls().Pauses {
		names = append(names, p.Name)
	}
	return names
}

// awaitPause waits until Run has made the named pause.
func (r *rig) awaitPause(name string) {
	r.Helper()
	r.eventually("the pause "+name, func() bool { return slices.Contains(r.pauses(), name) })
}

// pastOneStep returns more records than one transaction of delivery, or of a catch-up,
// takes on the rig's store. On a durable one, that is for the long run.
func (r *rig) pastOneStep() int {
	r.Helper()
	r.manyCommits()
	switch r.store.(type) {
	case nil:
		return many
	case *bolt.Store:
		return 1100
	}
	return 550
}

func (r *rig) journal(q expiry.JournalQuery) (all []expiry.JournalEntry) {
	r.Helper()
	for entry, err := range r.e.Journal(r.ctx, q) {
		r.must(err)
		all = append(all, entry)
	}
	return all
}

// controlCases show the controls at work together.
var controlCases = []testCase{
	{"ABacklogTripsTheBrakeAndACanaryGoesFirst", func(r *rig) {
		keys := numbered("k", 30)
		r.must(r.e.SetBrake(r.ctx, expiry.Brake{Max: 10, Per: time.Hour}))
		r.putAll(dueAt(0), keys...)
		r.wantQuiet()
		equalSlices(r, "pauses", r.pauses(), []string{expiry.BrakePause})
		r.must(r.e.Allow(r.ctx, expiry.Allowance{N: 20, Until: at(day)}))
		r.wantFires(keys[:20]...)
		r.must(r.e.Resume(r.ctx, expiry.BrakePause))
		r.wantFires(keys[20:]...)
		equalSlices(r, "pauses", r.pauses(), nil)
	}},
	{"AHeldTenantStaysWhileOthersGo", func(r *rig) {
		r.putAll(dueAt(0), "a/1", "b/1")
		r.must(r.e.HoldPrefix(r.ctx, "a/", "legal"))
		r.put("a/2", dueAt(0))
		r.wantPhase("a/2", expiry.Blocked)
		r.wantFires("b/1")
		equal(r, "blocked", r.stats().Blocked, 2)
		r.wantListed(expiry.Query{Hold: "legal"}, "a/1", "a/2")
		r.must(r.e.ReleasePrefix(r.ctx, "a/", "legal"))
		r.wantFires("a/1", "a/2")
		equal(r, "behind", r.stats().Behind, false)
	}},
	{"AMistakenExpireIsTakenBackAndTheJournalTellsOfIt", func(r *rig) {
		n := 1500 // more than one step takes, on any store
		if r.store != nil {
			n = effort.Pick(200, 200, n)
		}
		r.must(r.e.SetJournal(r.ctx, retention.Relative(day)))
		r.putAll(retention.Never(), "tenant", "other")
		r.declare(object{Key: "shared", Policy: retention.Never(), Owners: []string{"tenant", "other"}})
		r.update(func(tx *txn) {
			for _, key := range numbered("d", n) {
				r.must(tx.Put(object{Key: key, Policy: retention.Never(), Owners: []string{"tenant"}}))
			}
		})
		r.expire("tenant")
		r.answer(expiry.Snooze(time.Hour))
		equal(r, "events", len(r.runDue()), n)
		r.must(r.e.Rescue(r.ctx, "tenant", retention.Policy{}))
		equal(r, "live", r.stats().Live, n+3)
		equalSlices(r, "owners", r.get("shared").Owners, []string{"other", "tenant"})

		var actions []expiry.Action
		for _, entry := range r.journal(expiry.JournalQuery{Key: "tenant"}) {
			actions = append(actions, entry.Action)
		}
		equalSlices(r, "actions", actions, []expiry.Action{expiry.ActionForced, expiry.ActionRescued})
		r.must(r.e.Untrack(r.ctx, "tenant"))
		r.wantGone("tenant")
		r.goTo(day)
		r.wantQuiet()
		equal(r, "entries", len(r.journal(expiry.JournalQuery{})), 0)
	}},
	{"TheJournalKeepsTheCauseOfAHandlerThatARescueDidNotStop", func(r *rig) {
		r.must(r.e.SetJournal(r.ctx, retention.Never()))
		r.put("owner", dueAt(0))
		r.declare(object{Key: "d", Policy: retention.Never(), Owners: []string{"owner"}})
		r.on("d", func(context.Context) error { return r.e.Rescue(r.ctx, "owner", retention.Never()) })
		r.wantFires("d")
		r.wantGone("d")
		entry := r.journal(expiry.JournalQuery{Key: "d"})[0]
		equal(r, "cause", entry.Cause, expiry.OwnerExpired)
		equal(r, "via", entry.Via, "owner")
	}},
	{"AHandlerThatRescuesItsOwnerSparesItsObject", func(r *rig) {
		r.put("owner", dueAt(0))
		r.declare(object{Key: "d", Policy: retention.Never(), Owners: []string{"owner"}})
		r.on("d", func(ctx context.Context) error { return r.e.Rescue(ctx, "owner", retention.Never()) })
		r.wantFires("d")
		r.wantPhase("d", expiry.Live)
	}},
	{"AJumpOfTheClockDeletesNothing", func(r *rig) {
		r.must(r.e.SetBrake(r.ctx, expiry.Brake{MaxGap: time.Hour}))
		r.put("a", dueAt(day))
		r.goTo(365 * day)
		r.wantQuiet()
		r.goTo(time.Minute)
		r.must(r.e.Resume(r.ctx, expiry.GapPause))
		r.wantQuiet()
		r.wantPhase("a", expiry.Live)
	}},
}
