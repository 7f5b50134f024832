package conformance

import (
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// eagerAndLazy runs f twice. In one run, its catchUp has delivery bring all members up to
// date; in the other it only restarts the Engine. No call may tell them apart.
func (r *rig) eagerAndLazy(f func(r *rig, catchUp func())) {
	r.each("Eager", func(r *rig) { f(r, r.wantQuiet) })
	r.each("Lazy", func(r *rig) { f(r, r.restartable()) })
}

func (r *rig) revert() {
	r.Helper()
	r.must(r.e.Revert(r.ctx, "logs"))
}

var revisionCases = []testCase{
	{"ATypoIsForeseenAndTakenBackUnharmed", func(r *rig) {
		keys := numbered("k", r.pastOneStep())
		r.define(logs(1, retention.Relative(retention.Years(3))))
		r.join("logs", keys...)
		r.goTo(30 * day)
		typo := logs(2, days(3))
		r.wantForecast(expiry.ForecastQuery{Until: at(31 * day), With: []class{typo}}, keys...)
		r.define(typo)
		r.wantPhase(keys[0], expiry.Due)
		r.wantQuiet()
		r.wantForecast(expiry.ForecastQuery{Until: at(31 * day)}, keys...)
		r.revert()
		r.goTo(31 * day)
		r.wantQuiet()
		equal(r, "live", r.stats().Live, len(keys))
		r.wantPauses()
		r.wantFiresAt(t0.AddDate(3, 0, 0), keys...)
	}},
	{"AnOldReplicaCannotUndoOne", func(r *rig) {
		restart := r.restartable()
		r.define(logs(1, days(3)))
		r.join("logs", "a")
		old := r.e
		restart()
		r.define(logs(2, days(5)))
		r.e = old
		inForce, err := r.e.Define(r.ctx, logs(1, days(3)))
		r.must(err)
		equal(r, "the revision that Define returns", inForce.Revision, 2)
		r.join("logs", "a", "b")
		r.wantFiresAt(at(5*day), "a", "b")
	}},
	{"TheSameNumberChangesNothingAndMustSayTheSame", func(r *rig) {
		r.define(logs(2, days(3)))
		r.define(logs(2, days(3)))
		r.wantPauses()
		r.wantErr(r.tryDefine(logs(2, days(4))), expiry.ErrInvalid, "higher")
		r.wantErr(r.tryDefine(logs(2, days(3), warning(2*day))), expiry.ErrInvalid, "higher")
		r.wantClass(2, days(3))
	}},
	{"ALongerPolicyProtectsAtOnce", func(r *rig) {
		r.define(logs(1, days(1)))
		r.join("logs", "a", "b")
		r.goTo(2 * day)
		r.define(logs(2, days(5)))
		r.must(r.e.ResumeClass(r.ctx, "logs", expiry.RevisionPause))
		r.wantPhase("a", expiry.Live)
		equal(r, "behind", r.stats().Behind, true)
		r.wantQuiet()
		equal(r, "behind", r.stats().Behind, false)
		r.wantListed(expiry.Query{Phase: expiry.Live}, "a", "b")
		r.wantFiresAt(at(5*day), "a", "b")
	}},
	{"AShorterOneWaitsAndALaterOneNeverEndsThatSooner", func(r *rig) {
		r.eagerAndLazy(func(r *rig, catchUp func()) {
			r.define(logs(1, days(9)))
			r.join("logs", "a")
			r.goTo(5 * day)
			r.define(logs(2, days(2)))
			catchUp()
			hasty := logs(3, days(1))
			hasty.Wait = time.Second
			r.define(hasty)
			p := r.controls().Pauses[0]
			equal(r, "the pause", p.Class+" "+p.Name, "logs "+expiry.RevisionPause)
			equal(r, "its end", p.Until, at(5*day+time.Hour))
			r.wantFiresAt(p.Until, "a")
			r.wantPauses()
		})
	}},
	{"RunGoesOnByItselfWhenTheWaitIsOver", func(r *rig) {
		r.define(logs(1, days(9), stageAt("s", 9*day)))
		r.join("logs", "a", "held/a")
		r.holdPrefix("held/", "legal")
		r.put("other", dueAt(5*day))
		r.goTo(5 * day)
		r.define(logs(2, days(2), stageAt("s", 3*day)))
		run := r.start()
		run.next("other").finish(nil)
		r.eventually("the catch-up", func() bool { s := r.stats(); return s.Objects == 2 && !s.Behind })
		r.goTo(5*day + time.Hour)
		seen := make(map[string]bool)
		for range 2 {
			c := receive(r, run.calls, "an event of the class")
			seen[label(c.event)] = true
			c.finish(nil)
		}
		equal(r, "both came", seen["a"] && seen["held/a:s"], true)
	}},
	{"TheCatchUpGoesOnWhileTheEngineIsPaused", func(r *rig) {
		r.define(logs(1, days(9)))
		r.join("logs", "a", "b")
		r.pause("ops")
		r.goTo(5 * day)
		r.define(logs(2, days(2)))
		r.wantQuiet()
		equal(r, "due", r.stats().Due, 2)
	}},
	{"RevertSpendsTheNumberAndWaitsAnew", func(r *rig) {
		restart := r.restartable()
		r.wantErr(r.e.Revert(r.ctx, "logs"), expiry.ErrNotFound)
		r.define(class{Name: "logs", Revision: 1, Policy: days(1)})
		r.wantErr(r.e.Revert(r.ctx, "logs"), expiry.ErrInvalid)
		r.join("logs", "a")
		r.define(logs(2, days(9)))
		r.goTo(5 * day)
		r.revert()
		restart()
		r.define(logs(2, days(9)))
		r.wantClass(2, days(1))
		r.wantErr(r.e.Revert(r.ctx, "logs"), expiry.ErrInvalid, "already")
		r.wantFiresAt(at(5*day+time.Hour), "a")

		r.define(logs(3, days(7)))
		r.revert()
		r.wantClass(3, days(1))
	}},
	{"ItDoesNotUndoExpire", func(r *rig) {
		r.define(logs(1, days(1)))
		r.join("logs", "a")
		r.expire("a")
		r.define(logs(2, retention.Never()))
		r.join("logs", "a")
		equal(r, "the cause", r.wantFiresAt(at(time.Hour), "a")[0].Cause, expiry.Forced)
	}},
	{"ItSetsEnabledToItsOwnTimeAndNeverClearsIt", func(r *rig) {
		r.eagerAndLazy(func(r *rig, catchUp func()) {
			r.define(logs(1, retention.Never()))
			r.declareAll(object{Key: "a", Class: "logs"}, object{Key: "own", Class: "logs", Policy: retention.Never()})
			for i, p := range []retention.Policy{retention.OnEnable(9 * day), retention.Never(), retention.OnEnable(7 * day)} {
				r.goTo(time.Duration(i+1) * day)
				r.define(logs(i+2, p))
				catchUp()
			}
			r.goTo(4 * day)
			r.wantMark("own", retention.Enabled, none)
			r.wantFiresAt(at(8*day), "a")
		})
	}},
	{"NobodyIsWarnedTwiceForNothing", func(r *rig) {
		r.eagerAndLazy(func(r *rig, catchUp func()) {
			r.define(logs(1, days(10), warning(2*day)))
			r.join("logs", "a")
			r.wantEventsAt(8*day, "a:warned")
			r.define(logs(2, days(3), warning(2*day)))
			catchUp()
			r.revert()
			r.wantMark("a", "warned", at(8*day))
			r.wantEventsAt(10*day, "a")
		})
	}},
	{"AStageThatMovesPastItsMarkOrGoesRunsAgain", func(r *rig) {
		for name, between := range map[string]class{"Later": logs(2, days(11), warning(2*day)), "Gone": logs(2, days(10))} {
			r.each(name, func(r *rig) {
				r.eagerAndLazy(func(r *rig, catchUp func()) {
					r.define(logs(1, days(10), warning(2*day)))
					r.join("logs", "a")
					r.wantEventsAt(8*day, "a:warned")
					r.define(between)
					catchUp()
					r.revert()
					r.wantMark("a", "warned", none)
					r.wantEventsAt(8*day+time.Hour, "a:warned")
				})
			})
		}
	}},
	{"ANewRequiredStageGivesItsFullNotice", func(r *rig) {
		r.define(logs(1, days(10)))
		r.join("logs", "a")
		r.goTo(9 * day)
		r.define(logs(2, days(3), expiry.Stage{Name: "warned", Before: retention.Days(2), Required: true}))
		r.wantEventsAt(9*day+time.Hour, "a:warned")
		r.wantEventsAt(11*day+time.Hour, "a")
	}},
	{"AFailedMemberThatIsNoLongerDueStartsAfresh", func(r *rig) {
		r.eagerAndLazy(func(r *rig, catchUp func()) {
			r.define(logs(1, days(0)))
			r.join("logs", "a")
			r.answer(expiry.Permanent(errBoom))
			r.wantFires("a")
			r.answer(nil)
			r.define(logs(2, days(1)))
			catchUp()
			r.goTo(2 * day)
			r.wantTries("a", expiry.Due, 0, "")
			r.wantFires("a")
		})
	}},
	{"ADrainingOwnerThatIsNoLongerDueIsRescued", func(r *rig) {
		restart := r.restartable()
		r.define(logs(1, days(0)))
		r.declareAll(object{Key: "o", Class: "logs"}, user("other"),
			dependent("child", "o"), held(dependent("grandchild", "child")), dependent("shared", "o", "other"))
		r.wantQuiet()
		r.wantPhase("child", expiry.Draining)
		r.define(logs(2, days(9)))
		restart()
		r.release("grandchild", "legal")
		r.wantQuiet()
		equal(r, "live", r.stats().Live, 5)
		equalSlices(r, "owners", r.get("shared").Owners, []string{"o", "other"})
		r.wantFiresAt(at(9*day), "grandchild", "child", "o")
	}},
	{"CallsSeeThatAtOnce", func(r *rig) {
		r.define(logs(1, days(0)))
		r.define(backups(1, last(1)))
		r.declareAll(object{Key: "o", Class: "logs"}, user("other"), dependent("child", "o"), dependent("shared", "o", "other"),
			backup("old", -day), backup("new", 0), held(object{Key: "new", Owners: []string{"child"}}))
		r.wantQuiet()
		r.wantSuperseded()
		r.define(logs(2, days(9)))
		r.goTo(time.Hour)
		r.wantPhase("o", expiry.Live)
		r.touch("child")
		r.wantOwners("shared", "o", "other")
		r.wantMark("old", retention.Superseded, t0)
	}},
	{"NoDescendantOfSuchAnOwnerGoesWhileTheCatchUpIsOnItsWay", func(r *rig) {
		r.define(logs(1, retention.Never()))
		r.declare(object{Key: "large", Class: "logs", Policy: days(0)})
		r.putHeld("k", "large") // more than Define itself rescues
		r.declareAll(object{Key: "z", Class: "logs", Policy: days(0)}, dependent("child", "z"), held(dependent("grandchild", "child")))
		r.wantQuiet()
		r.release("grandchild", "legal")
		longer := logs(2, retention.Never())
		longer.NotBefore = days(9)
		r.define(longer)
		run := r.start()
		r.eventually("the catch-up", func() bool { return !r.stats().Behind })
		r.put("last", dueAt(0))
		run.next("last")
		r.wantPhase("grandchild", expiry.Live)
	}},
	{"ANewMinimumRescuesWhatADoomedMemberOwns", func(r *rig) {
		r.define(logs(1, retention.Never()))
		r.declareAll(owner("o", 0, expiry.DependentsFirst), object{Key: "m", Class: "logs", Owners: []string{"o"}}, held(dependent("d", "m")))
		r.wantQuiet()
		r.release("d", "legal")
		longer := logs(2, retention.Never())
		longer.NotBefore = days(9)
		r.define(longer)
		r.wantFiresAt(at(9*day), "d", "m", "o")
	}},
}
