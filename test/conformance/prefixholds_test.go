package conformance

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// The cases of holdCases run for a prefix hold too, as one of the keepers.

func (r *rig) holdPrefix(prefix, name string) {
	r.Helper()
	r.must(r.e.HoldPrefix(r.ctx, prefix, name))
}

func (r *rig) releasePrefix(prefix, name string) {
	r.Helper()
	r.must(r.e.ReleasePrefix(r.ctx, prefix, name))
}

func (r *rig) wantPrefixHolds(want ...expiry.PrefixHold) {
	r.Helper()
	var got []expiry.PrefixHold
	for h, err := range r.e.PrefixHolds(r.ctx) {
		r.must(err)
		got = append(got, h)
	}
	equalSlices(r, "the prefix holds", got, want)
}

var prefixHoldCases = []testCase{
	{"ItKeepsJustTheKeysThatStartWithItNowOrLater", func(r *rig) {
		r.putAll(dueAt(0), "a", "a/", "a/1", "A/1", "a0", "ba/")
		r.holdPrefix("a/", "legal")
		r.wantFires("a", "A/1", "a0", "ba/")
		r.put("a/2", dueAt(0))
		r.wantNeverFires()
		r.releasePrefix("a/", "legal")
		r.wantFires("a/", "a/1", "a/2")
		r.wantEmpty()
	}},
	{"OneThatComesAmidABacklogStopsTheNextClaim", func(r *rig) {
		r.putAll(dueAt(0), "a/1", "a/2", "b")
		r.on("a/1", func(context.Context) error { return r.e.HoldPrefix(r.ctx, "a/", "legal") })
		r.wantFires("a/1", "b")
		r.wantListed(expiry.Query{}, "a/2")
	}},
	{"EveryHoldOverAKeyMustBeReleased", func(r *rig) {
		holds := [][2]string{{"a/", "legal"}, {"a/", "audit"}, {"a/b/", "legal"}}
		for last := range holds {
			r.open(config{})
			r.put("a/b/1", dueAt(0))
			r.holdPrefix("z/", "of the same length")
			for _, h := range holds {
				r.holdPrefix(h[0], h[1])
			}
			r.releasePrefix("z/", "of the same length")
			for i := range holds {
				r.wantQuiet()
				h := holds[(last+1+i)%len(holds)]
				r.releasePrefix(h[0], h[1])
			}
			r.wantFires("a/b/1")
		}
	}},
	{"CallsSeeAHoldAndItsEndAtOnce", func(r *rig) {
		r.putLateNode("a/1")
		r.holdPrefix("a/", "legal")
		r.wantPhase("a/1", expiry.Blocked)
		r.update(func(tx *txn) {
			s, err := tx.Get("a/1")
			r.must(err)
			equal(r, "the phase in an Update", s.Phase, expiry.Blocked)
		})
		r.wantQuiet()
		r.releasePrefix("a/", "legal")
		r.wantPhase("a/1", expiry.Due)
		r.wantListed(expiry.Query{Phase: expiry.Due}, "a/1")
		r.wantErr(r.tryTouch("a/1"), expiry.ErrExpired)
		r.remove("a/1")
		r.wantQuiet()
		r.wantEmpty()
	}},
	{"AnObjectThatChangesWhileItIsHeldIsNeitherLostNorFreed", func(r *rig) {
		r.putAll(dueAt(0), "a/changed", "a/extended", "a/put anew")
		r.holdPrefix("a/", "legal")
		r.wantQuiet()
		r.mark("a/changed", "seen")
		r.setPolicy("a/extended", dueAt(day))
		r.untrack("a/put anew")
		r.put("a/put anew", dueAt(0))
		r.wantQuiet()
		r.releasePrefix("a/", "legal")
		r.wantFires("a/changed", "a/put anew")
		r.wantFiresAt(at(day), "a/extended")
	}},
	{"AHoldThatComesBackBeforeTheCatchUpStillKeeps", func(r *rig) {
		r.put("a/1", dueAt(0))
		r.holdPrefix("a/", "legal")
		r.wantQuiet()
		r.releasePrefix("a/", "legal")
		r.holdPrefix("a/", "legal")
		r.wantQuiet()
		r.releasePrefix("a/", "legal")
		r.wantFires("a/1")
	}},
	{"ItIsNotInHoldsAndReleasedMovesAsWithoutIt", func(r *rig) {
		r.declare(held(object{Key: "a/1", Policy: retention.Unused(time.Hour)}))
		r.holdPrefix("a/", "audit")
		equalSlices(r, "Holds", r.get("a/1").Holds, []string{"legal"})
		r.goTo(day)
		r.release("a/1", "legal")
		r.release("a/1", "audit")
		r.goTo(2 * day)
		r.wantQuiet()
		r.releasePrefix("a/", "audit")
		r.wantMark("a/1", retention.Released, at(day))
		r.wantFires("a/1")
	}},
	{"OnADrainingOwnerItStopsOnlyItsOwnHandler", func(r *rig) {
		r.manyCommits()
		r.declare(owner("o", 0, expiry.DependentsFirst))
		keys := r.putDependents(many, "o")
		r.on(keys[0], func(ctx context.Context) error { return r.e.HoldPrefix(ctx, "o", "legal") })
		r.wantFires(keys...)
		r.releasePrefix("o", "legal")
		r.wantFires("o")
	}},
	{"AHandlerSparesItsOwnObjectWithItAsWithHold", func(r *rig) {
		hold := func(ctx context.Context) error { return r.e.HoldPrefix(ctx, "a/", "legal") }
		for name, c := range map[string]struct {
			handle func(context.Context) error
			spared bool
		}{
			"Own":          {hold, true},
			"OtherContext": {func(context.Context) error { return hold(r.ctx) }, false},
			"OtherPrefix":  {func(ctx context.Context) error { return r.e.HoldPrefix(ctx, "b/", "legal") }, false},
			"TakenBack":    {func(ctx context.Context) error { return errors.Join(hold(ctx), r.e.ReleasePrefix(ctx, "a/", "legal")) }, false},
			"AfterItsOwnHoldEnds": {func(ctx context.Context) error {
				return errors.Join(hold(ctx), r.e.Hold(ctx, "a/1", "own"), r.e.Release(ctx, "a/1", "own"))
			}, true},
		} {
			r.open(config{})
			r.put("a/1", dueAt(0))
			r.on("a/1", c.handle)
			r.wantFires("a/1")
			equal(r, name+": spared", r.stats().Blocked == 1, c.spared)
			equal(r, name+": gone", r.stats().Objects == 0, !c.spared)
		}
	}},
	{"TheContextOfAnEarlierAttemptSparesNothing", func(r *rig) {
		var earlier context.Context
		r.put("a", dueAt(0))
		r.on("a", func(ctx context.Context) error {
			earlier = context.WithoutCancel(ctx)
			return expiry.Snooze(day)
		})
		r.wantFires("a")
		r.on("a", func(context.Context) error { return r.e.HoldPrefix(earlier, "a", "legal") })
		r.wantFiresAt(at(day), "a")
		r.wantEmpty()
	}},
	{"ABatchSparesThoseOfItsObjectsThatItCovers", func(r *rig) {
		hold := true
		r.open(config{OnExpireBatch: func(ctx context.Context, _ []event) error {
			if !hold {
				return nil
			}
			return r.e.HoldPrefix(ctx, "a/", "legal")
		}})
		r.putAll(dueAt(0), "b", "a/1", "a/2")
		r.wantFires("b", "a/1", "a/2")
		hold = false
		r.releasePrefix("a/", "legal")
		r.wantFires("a/1", "a/2")
	}},
	{"StatsCountWhatFallsDueUnderItOrSayThatTheyLag", func(r *rig) {
		r.holdPrefix("a/", "legal")
		r.putAll(dueAt(day), "b", "a/")
		n := r.pastOneStep()
		r.putAll(dueAt(2*day), numbered("a/", n)...)
		r.wantQuiet()
		r.goTo(day)
		s := r.stats()
		equal(r, "Behind, Due and Blocked", [3]any{s.Behind, s.Due, s.Blocked}, [3]any{false, 1, 1})
		r.goTo(2 * day)
		equal(r, "Behind", r.stats().Behind, true)
		r.wantFires("b")
		s = r.stats()
		equal(r, "Behind and Blocked", [2]any{s.Behind, s.Blocked}, [2]any{false, n + 1})
	}},
	{"QueriesAndExplainShowIt", func(r *rig) {
		r.declareAll(owner("a/due", 0, expiry.Orphan), user("a/b/live"), held(user("own")), owner("free", 0, expiry.Orphan))
		r.holdPrefix("a/", "legal")
		r.must(r.e.HoldPrefix(expiry.WithActor(r.ctx, "counsel"), "a/b/", "audit"))
		r.wantListed(expiry.Query{Held: true}, "a/due", "a/b/live", "own")
		r.wantListed(expiry.Query{Hold: "legal"}, "a/due", "a/b/live", "own")
		r.wantListed(expiry.Query{Hold: "audit"}, "a/b/live")
		r.wantListed(expiry.Query{Phase: expiry.Blocked}, "a/due")
		r.wantListed(expiry.Query{Phase: expiry.Due}, "free")
		equalSlices(r, "PrefixHolds", r.explain("a/b/live", `"legal"`, `"audit"`, `"a/b/"`).PrefixHolds,
			[]expiry.PrefixHold{{Prefix: "a/", Name: "legal", Since: t0}, {Prefix: "a/b/", Name: "audit", Actor: "counsel", Since: t0}})
		equal(r, "the phase in Explain", r.explain("a/due").Phase, expiry.Blocked)
	}},
	{"StatsCatchUpAlsoWhilePaused", func(r *rig) {
		n := r.pastOneStep()
		r.putAll(dueAt(0), numbered("a/", n)...)
		r.pause("ops")
		wantCaughtUp := func(due, blocked int) {
			r.Helper()
			equal(r, "Behind before", r.stats().Behind, true)
			r.wantQuiet()
			s := r.stats()
			equal(r, "Behind, Due and Blocked", [3]any{s.Behind, s.Due, s.Blocked}, [3]any{false, due, blocked})
		}
		r.holdPrefix("a/", "legal")
		wantCaughtUp(0, n)
		r.releasePrefix("a/", "legal")
		wantCaughtUp(n, 0)
	}},
	{"RunPassesManyThatAreHeldAndComesBackForThem", func(r *rig) {
		r.open(config{Workers: 1})
		keys := numbered("a/", r.pastOneStep())
		r.putAll(dueAt(0), append(keys, "b")...)
		r.holdPrefix("a/", "legal")
		run := r.start()
		busy := run.next("b")
		r.releasePrefix("a/", "legal")
		r.eventually("the catch-up", func() bool { return r.stats().Due == len(keys) })
		busy.finish(nil)
		run.next(keys[0])
	}},
	{"ItBindsOtherReplicasAndARestartFinishesTheCatchUp", func(r *rig) {
		cfg := config{Name: r.sharedName()}
		other := r.replica(cfg, true)
		r.holdPrefix("z/", "legal")
		r.spend("a/0") // so it has learnt that a/ is free
		operator := r.replica(cfg, true)
		r.holdPrefix("a/", "legal")
		r.e = other
		r.put("a/1", dueAt(0))
		r.wantQuiet()
		r.must(operator.ReleasePrefix(r.ctx, "a/", "legal"))
		r.open(cfg)
		r.wantFires("a/1")
	}},
	{"TheyAreListedInOrderWithTheFirstActorAndTime", func(r *rig) {
		r.holdPrefix("b", "legal")
		r.must(r.e.HoldPrefix(expiry.WithActor(r.ctx, "counsel"), "a", "legal"))
		r.goTo(day)
		r.holdPrefix("a", "legal")
		r.holdPrefix("a", "audit")
		r.wantPrefixHolds(expiry.PrefixHold{Prefix: "a", Name: "audit", Since: at(day)},
			expiry.PrefixHold{Prefix: "a", Name: "legal", Actor: "counsel", Since: t0}, expiry.PrefixHold{Prefix: "b", Name: "legal", Since: t0})
	}},
	{"ALoopMayReleaseMoreThanAPageOfThem", func(r *rig) {
		r.manyCommits()
		for _, prefix := range numbered("p", many) {
			r.holdPrefix(prefix, "legal")
		}
		for h, err := range r.e.PrefixHolds(r.ctx) {
			r.must(err)
			r.releasePrefix(h.Prefix, h.Name)
		}
		r.wantPrefixHolds()
	}},
	{"AnyBytesAreAPrefix", func(r *rig) {
		for _, prefix := range []string{"%", "_", `\`, "\x00", "\xff", "\xc3", strings.Repeat("\xff", 1024)} {
			key := (prefix + "\xa9")[:min(len(prefix)+1, 1024)]
			r.putAll(dueAt(0), key, "other")
			r.holdPrefix(prefix, "legal")
			r.wantPrefixHolds(expiry.PrefixHold{Prefix: prefix, Name: "legal", Since: t0})
			r.wantFires("other")
			r.releasePrefix(prefix, "legal")
			r.wantFires(key)
		}
	}},
	{"BadInputIsRefused", func(r *rig) {
		r.holdPrefix("a/", "legal")
		long := strings.Repeat("n", 1025)
		for _, h := range [][2]string{{"", "legal"}, {"a/", ""}, {long, "legal"}, {"a/", long}} {
			r.wantErr(r.e.HoldPrefix(r.ctx, h[0], h[1]), expiry.ErrInvalid)
			r.wantErr(r.e.ReleasePrefix(r.ctx, h[0], h[1]), expiry.ErrInvalid)
		}
		r.wantErr(r.e.ReleasePrefix(r.ctx, "a", "legal"), expiry.ErrNotFound)
		r.wantErr(r.e.ReleasePrefix(r.ctx, "a/b", "legal"), expiry.ErrNotFound)
		r.wantErr(r.e.ReleasePrefix(r.ctx, "a/", "audit"), expiry.ErrNotFound, `"legal"`)
		r.wantPrefixHolds(expiry.PrefixHold{Prefix: "a/", Name: "legal", Since: t0})
	}},
}
