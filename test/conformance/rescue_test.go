package conformance

import (
	"context"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

func (r *rig) tryRescue(key string) error { return r.e.Rescue(r.ctx, key, retention.Policy{}) }

func (r *rig) rescue(key string) {
	r.Helper()
	r.must(r.tryRescue(key))
}

// doom expires the keys, one after the other, and lets their cascades run as far as they
// can while every handler asks for another hour.
func (r *rig) doom(keys ...string) {
	r.Helper()
	r.answer(expiry.Snooze(time.Hour))
	for _, key := range keys {
		r.expire(key)
		r.runDue()
	}
	r.answer(nil)
}

// putHeld puts held dependents, more than one step takes, and returns their keys. A
// cascade reaches them, and needs no commit for each.
func (r *rig) putHeld(prefix string, owners ...string) []string {
	r.Helper()
	keys := numbered(prefix, r.pastOneStep())
	r.update(func(tx *txn) {
		for _, key := range keys {
			r.must(tx.Put(held(dependent(key, owners...))))
		}
	})
	return keys
}

// wantAllLive checks that there are n objects, and none is on its way out.
func (r *rig) wantAllLive(n int) {
	r.Helper()
	s := r.stats()
	equal(r, "Objects, Live and Behind", [3]any{s.Objects, s.Live, s.Behind}, [3]any{n, n, false})
}

// cutOff dooms "o", and calls undo with a context that ends halfway through its many
// dependents. It returns those of the second half, which nothing holds.
func (r *rig) cutOff(undo func(context.Context) error) (rest []string) {
	r.Helper()
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	onEdge := func() {}
	r.open(config{Scope: func(string) string { onEdge(); return "" }})
	r.declareAll(user("o"), user("p"))
	r.putHeld("first", "o")
	r.declareAll(dependent("m", "o"), held(dependent("below", "m")), dependent("shared", "m", "p"))
	rest = r.putHeld("rest", "o")
	r.putHeld("last", "o")
	r.doom("o")
	r.update(func(tx *txn) {
		for _, key := range rest {
			r.must(tx.Release(key, "legal"))
		}
	})
	onEdge = cancel // when "shared" gets its edge back
	r.wantErr(undo(ctx), context.Canceled)
	equal(r, "Behind", r.stats().Behind, true)
	return rest
}

var rescueCases = []testCase{
	{"ItUndoesExpire", func(r *rig) {
		r.put("a", dueAt(day))
		r.doom("a")
		r.rescue("a")
		r.wantTries("a", expiry.Live, 0, "")
		equal(r, "Cause", r.wantFiresAt(at(day), "a")[0].Cause, expiry.DeadlinePassed)
	}},
	{"AnObjectThatWouldStayDueNeedsALongerPolicy", func(r *rig) {
		r.putDraining()
		r.wantRefused(func() error { return r.tryRescue("o") }, expiry.ErrExpired, "policy")
		r.wantRefused(func() error { return r.e.Rescue(r.ctx, "o", dueAt(-1)) }, expiry.ErrExpired, "policy")
		r.must(r.e.Rescue(r.ctx, "o", dueAt(day)))
		r.release("d", "legal")
		r.wantAllLive(2)
		r.wantFiresAt(at(day), "d", "o")
	}},
	{"AnObjectThatStillAwaitsItsWarningIsNotDue", func(r *rig) {
		r.declare(staged(dueAt(day), notice(time.Hour)))
		r.goTo(2 * day)
		r.expire("a")
		r.rescue("a")
		r.wantEvents("a:warned")
		r.wantEventsAt(2*day+time.Hour, "a")
	}},
	{"EveryDescendantIsAsItWas", func(r *rig) {
		r.declareAll(user("o"), user("p"), dependent("m", "o"), dependent("n", "m"), dependent("diamond", "o", "n"), dependent("shared", "n", "p"),
			object{Key: "timed", Policy: dueAt(day), Owners: []string{"n"}}, object{Key: "first", Policy: retention.Never(), Owners: []string{"o"}, Cascade: expiry.OwnerFirst})
		before := r.snapshot()
		for range 2 {
			r.doom("o")
			r.wantOwners("shared", "p")
			r.rescue("o")
			equalSlices(r, "the objects", r.snapshot(), before)
		}
		r.wantFiresAt(at(day), "timed")
		r.wantNeverFires()
	}},
	{"ACascadeOfManyStepsIsUnwoundWhenItReturns", func(r *rig) {
		r.declareAll(user("o"), user("p"), dependent("m", "o"))
		n := len(r.putHeld("d", "o"))
		r.putHeld("deep", "m")
		r.putHeld("shared", "o", "p")
		r.doom("o")
		equal(r, "Stats.Blocked", r.stats().Blocked, 2*n)
		r.pause("ops")
		r.rescue("o")
		r.wantAllLive(3*n + 3)
		r.wantReferrers("o", 2*n+1, 0)
	}},
	{"ItStopsASweepThatIsUnderWay", func(r *rig) {
		r.declare(user("o"))
		keys := r.putDependents(many, "o")
		r.expire("o")
		r.on(keys[0], func(context.Context) error { return r.tryRescue("o") })
		r.wantFires(keys[0])
		r.wantAllLive(many)
	}},
	{"ASharedDependentStaysWithWhicheverOwnerIsRescued", func(r *rig) {
		for saved, other := range map[string]string{"o": "p", "p": "o"} {
			r.each(saved, func(r *rig) {
				r.declareAll(user("o"), user("p"), held(dependent("of o", "o")), held(dependent("of p", "p")), dependent("shared", "o", "p"), dependent("below", "shared"))
				r.doom("o", "p")
				r.rescue(saved)
				r.wantOwners("shared", saved)
				r.wantPhase("shared", expiry.Live)
				r.wantPhase("below", expiry.Live)
				r.rescue(other)
				r.wantOwners("shared", "o", "p")
				r.wantReferrers("o", 2, 0)
				r.wantReferrers("p", 2, 0)
				r.wantNeverFires()
			})
		}
	}},
	{"ASharedDependentIsSavedThoughItsOtherOwnerHasGone", func(r *rig) {
		r.declareAll(user("o"), owner("p", time.Minute, expiry.OwnerFirst), held(dependent("shared", "o", "p")))
		r.doom("o")
		r.wantFiresAt(at(time.Minute), "p")
		r.rescue("o")
		r.release("shared", "legal")
		r.wantOwners("shared", "o")
		r.wantNeverFires()
	}},
	{"NoEdgeGoesToANewObjectUnderAnOldKeyOrClosesACycle", func(r *rig) {
		r.declareAll(user("o"), user("p"), dependent("renewed", "o", "p"), dependent("freed", "o", "p"), dependent("above", "o", "p"))
		r.doom("o")
		r.remove("renewed")
		r.declareAll(dependent("renewed", "p"), dependent("freed"), dependent("o", "above"))
		r.rescue("o")
		r.wantOwners("renewed", "p")
		r.wantOwners("freed")
		r.wantOwners("above", "p")
		r.wantReferrers("o", 0, 0)
	}},
	{"AFormerDependentThatNowUsesTheOwnerGetsNoSecondEdge", func(r *rig) {
		r.declareAll(user("o"), user("p"), dependent("d", "o", "p"))
		r.doom("o")
		r.declare(object{Key: "d", Policy: retention.Never(), Owners: []string{"p"}, Uses: []string{"o"}})
		r.rescue("o")
		r.wantReferrers("o", 0, 1)
	}},
	{"WhatHasGoneStaysGoneAndSoDoesTheFateOfWhatItOwned", func(r *rig) {
		m := dependent("m", "o")
		m.Cascade = expiry.OwnerFirst
		r.declareAll(user("o"), m, held(dependent("below", "m")), held(dependent("d", "o")))
		r.expire("o")
		r.wantFires("m")
		r.rescue("o")
		r.wantErr(r.tryRescue("m"), expiry.ErrNotFound)
		r.wantRefused(func() error { return r.tryRescue("below") }, expiry.ErrExpired, "has gone")
		r.release("d", "legal")
		r.release("below", "legal")
		r.wantFires("below")
	}},
	{"ADescendantThatIsDueItselfStillGoes", func(r *rig) {
		r.declareAll(user("o"), object{Key: "m", Policy: dueAt(time.Minute), Owners: []string{"o"}}, dependent("d", "m"))
		r.doom("o")
		r.goTo(time.Minute)
		r.rescue("o")
		r.wantPhase("m", expiry.Draining)
		r.wantFiresAt(at(time.Hour), "d", "m")
		r.wantAllLive(1)
	}},
	{"ADescendantWhoseRunningHandlerFailsHasItsEdgesAgain", func(r *rig) {
		r.declareAll(user("o"), user("p"), dependent("m", "o"), dependent("shared", "m", "p"))
		r.expire("o")
		r.on("m", func(context.Context) error {
			r.rescue("o")
			return errBoom
		})
		r.wantFires("m")
		r.wantAllLive(4)
		r.expire("p")
		r.wantFires("p")
		r.wantOwners("shared", "m")
	}},
	{"ADescendantWhoseRunningHandlerSucceedsGoes", func(r *rig) {
		r.declareAll(user("o"), user("p"), dependent("m", "o"), dependent("shared", "m", "p"))
		r.expire("o")
		r.on("m", func(context.Context) error { return r.tryRescue("o") })
		r.wantFires("m")
		r.wantAllLive(3)
		r.wantOwners("shared", "p")
	}},
	{"ADescendantIsRefusedWithTheOwnerToRescue", func(r *rig) {
		r.declareAll(user("top"), dependent("middle", "top"), dependent("d", "middle"))
		r.doom("top")
		r.wantRefused(func() error { return r.tryRescue("middle") }, expiry.ErrExpired, `"top"`)
		r.wantRefused(func() error { return r.e.Rescue(r.ctx, "d", dueAt(day)) }, expiry.ErrExpired, `"top"`)
	}},
	{"SoIsOneWhoseOwnerIsDueButHasYetToDrain", func(r *rig) {
		for _, cascade := range []expiry.Cascade{expiry.DependentsFirst, expiry.OwnerFirst} {
			r.each(cascade.String(), func(r *rig) {
				r.declareAll(owner("o", day, cascade), dependent("m", "o"), dependent("d", "m"))
				r.expire("o")
				r.wantRefused(func() error { return r.tryRescue("m") }, expiry.ErrExpired, `owner "o"; rescue`)
				r.wantRefused(func() error { return r.tryRescue("d") }, expiry.ErrExpired, `owner "m"`, `with "o"; rescue`)
				r.rescue("o")
				r.rescue("d")
			})
		}
	}},
	{"ButNotOneThatItsOwnersWillLeave", func(r *rig) {
		minimum := dependent("minimum", "due")
		minimum.NotBefore = dueAt(day)
		r.declareAll(owner("due", 0, expiry.DependentsFirst), owner("orphans", 0, expiry.Orphan), user("stays"), minimum,
			held(owner("held", 0, expiry.DependentsFirst)), owner("prefix", 0, expiry.DependentsFirst))
		r.holdPrefix("prefix", "legal")
		for _, owners := range [][]string{{"orphans"}, {"due", "stays"}, {"held"}, {"prefix"}, {"minimum"}} {
			r.declare(dependent("d", owners...))
			r.expire("d")
			r.rescue("d")
		}
	}},
	{"ItIsRefusedWhileTheHandlerRunsEvenFromThat", func(r *rig) {
		r.put("a", retention.Never())
		r.expire("a")
		r.on("a", func(ctx context.Context) error {
			r.wantErr(r.tryRescue("a"), expiry.ErrExpiring)
			r.wantErr(r.e.Rescue(ctx, "a", retention.Never()), expiry.ErrExpiring)
			return nil
		})
		r.wantFires("a")
		r.wantEmpty()
	}},
	{"AnotherReplicaCanDoIt", func(r *rig) {
		cfg := config{Name: r.sharedName()}
		r.open(cfg)
		r.declareAll(user("o"), user("p"), dependent("d", "o"), dependent("shared", "o", "p"))
		r.doom("o")
		r.open(cfg)
		r.rescue("o")
		r.wantOwners("shared", "o", "p")
		r.wantNeverFires()
	}},
	{"RunFinishesOneThatWasCutOffAndClaimsNoDependentMeanwhile", func(r *rig) {
		rest := r.cutOff(func(ctx context.Context) error { return r.e.Rescue(ctx, "o", retention.Policy{}) })
		r.put("behind them", dueAt(1))
		r.goTo(1)
		r.start().next("behind them").finish(nil)
		r.eventually("the end of it", func() bool { s := r.stats(); return !s.Behind && s.Expiring == 0 })
		r.wantAllLive(3*len(rest) + 5)
		r.wantOwners("shared", "m", "p")
	}},
	{"BadInputIsRefused", func(r *rig) {
		r.put("a", retention.Never())
		r.expire("a")
		r.wantErr(r.tryRescue(""), expiry.ErrInvalid)
		r.wantErr(r.tryRescue("absent"), expiry.ErrNotFound)
		r.wantRefused(func() error { return r.e.Rescue(r.ctx, "a", nested(100)) }, expiry.ErrInvalid)
	}},
}
