package conformance

import (
	"context"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

func (r *rig) pauseLogs(name string) {
	r.Helper()
	r.must(r.e.PauseClass(r.ctx, "logs", name))
}

func (r *rig) resumeLogs(name string) {
	r.Helper()
	r.must(r.e.ResumeClass(r.ctx, "logs", name))
}

// defineBraked defines "logs", whose members are due at once, with a brake of its own.
func (r *rig) defineBraked(perHourAtMost int) {
	r.Helper()
	c := logs(1, days(0))
	c.Brake = perHour(perHourAtMost)
	r.define(c)
}

var classPauseCases = []testCase{
	{"ExplainNamesTheOneThatHoldsUpTheCascadeOfAnOwnerThatHasEnded", func(r *rig) {
		r.define(logs(1, days(0)))
		r.declareAll(object{Key: "o", Class: "logs", Cascade: expiry.OwnerFirst}, dependent("d", "o"))
		r.on("o", func(ctx context.Context) error { return r.e.PauseClass(ctx, "logs", "ops") })
		r.wantFires("o")
		r.explain("o", "Its life is over", `the pause "ops"`)
	}},
	{"OnlyItsMembersWaitUntilTheLastPauseEnds", func(r *rig) {
		restart := r.restartable()
		r.define(logs(1, days(1), stageAt("s", 0)))
		r.define(class{Name: "logs2", Revision: 1, Policy: days(1)})
		r.join("logs", "a")
		r.join("logs2", "b")
		r.put("plain", days(1))
		r.pauseLogs("ops")
		r.pauseLogs("deploy")
		r.wantEventsAt(day, "b", "plain")
		restart()
		r.wantPauses("ops", "deploy")
		r.explain("a", "ops", "logs")
		r.resumeLogs("deploy")
		r.wantQuiet()
		r.resumeLogs("ops")
		r.wantEvents("a:s", "a")
	}},
	{"ABacklogDelaysNoOtherAndComesBackInOrder", func(r *rig) {
		keys := numbered("k", r.pastOneStep())
		r.define(logs(1, days(0)))
		r.join("logs", keys...)
		r.put("plain", days(0))
		r.pauseLogs("ops")
		r.wantFires("plain")
		equal(r, "due", r.stats().Due, len(keys))
		r.resumeLogs("ops")
		r.wantFires(keys...)
	}},
	{"WrongNamesAreRefused", func(r *rig) {
		r.wantErr(r.e.PauseClass(r.ctx, "logs", "ops"), expiry.ErrNotFound)
		r.define(logs(1, days(1)))
		r.wantErr(r.e.PauseClass(r.ctx, "", "ops"), expiry.ErrInvalid)
		r.wantErr(r.e.PauseClass(r.ctx, "logs", expiry.RevisionPause), expiry.ErrInvalid)
		r.pauseLogs("ops")
		r.wantErr(r.e.ResumeClass(r.ctx, "logs", "deploy"), expiry.ErrNotFound, "ops")
		r.wantErr(r.e.ResumeClass(r.ctx, "", "ops"), expiry.ErrInvalid)
		r.wantErr(r.e.Resume(r.ctx, "ops"), expiry.ErrNotFound, "ResumeClass")
		r.wantPauses("ops")
	}},
	{"TheEndOfARevisionsWaitLiftsNoOtherPause", func(r *rig) {
		r.define(logs(1, days(1)))
		r.join("logs", "a")
		r.define(logs(2, days(0)))
		r.pauseLogs("ops")
		r.wantNeverFires()
		r.wantPauses("ops")
		r.resumeLogs("ops")
		r.wantFires("a")
	}},
	{"ALateTouchSavesAMemberAndAMoveFreesOne", func(r *rig) {
		r.define(logs(1, retention.Idle(day)))
		r.define(class{Name: "scratch", Revision: 1, Policy: days(1)})
		r.join("logs", "touched", "moved")
		r.pauseLogs("ops")
		r.goTo(2 * day)
		r.wantQuiet()
		equal(r, "the deadline", r.touch("touched"), at(3*day))
		r.join("scratch", "moved")
		r.wantFires("moved")
		r.resumeLogs("ops")
		r.wantFiresAt(at(3*day), "touched")
	}},
	{"AMembersCascadeDoesNotBegin", func(r *rig) {
		r.define(logs(1, days(0)))
		r.declareAll(object{Key: "o", Class: "logs"}, dependent("d", "o"))
		r.pauseLogs("ops")
		r.wantQuiet()
		r.wantPhase("d", expiry.Live)
		r.resumeLogs("ops")
		r.wantFires("d", "o")
	}},
	{"AnOwnerWaitsForAPausedDependent", func(r *rig) {
		r.define(logs(1, retention.Never()))
		r.declareAll(owner("o", 0, expiry.DependentsFirst), object{Key: "d", Class: "logs", Owners: []string{"o"}})
		r.pauseLogs("ops")
		r.wantQuiet()
		r.resumeLogs("ops")
		r.wantFires("d", "o")
	}},
	{"APrefixHoldAndAPauseMustBothEnd", func(r *rig) {
		r.define(logs(1, days(0)))
		r.join("logs", "a", "b")
		r.pauseLogs("ops")
		r.holdPrefix("a", "legal")
		r.wantQuiet()
		r.releasePrefix("a", "legal")
		r.holdPrefix("b", "legal")
		r.wantQuiet()
		r.resumeLogs("ops")
		r.wantFires("a")
		r.releasePrefix("b", "legal")
		r.wantFires("b")
	}},
}

var classBrakeCases = []testCase{
	{"ItTripsBeforeAnyMemberGoesAndPausesOnlyTheClass", func(r *rig) {
		r.defineBraked(2)
		r.join("logs", "a", "b", "c")
		r.put("plain", days(0))
		r.wantFires("plain")
		p := r.controls().Pauses[0]
		equal(r, "the pause", p.Class+" "+p.Name, "logs "+expiry.BrakePause)
		r.resumeLogs(expiry.BrakePause)
		r.wantQuiet()
		r.wantPauses(expiry.BrakePause)
		r.remove("c")
		r.resumeLogs(expiry.BrakePause)
		r.wantFires("a", "b")
	}},
	{"ItCountsInPlaceOfTheEngines", func(r *rig) {
		r.setBrake(perHour(1))
		r.defineBraked(3)
		r.define(class{Name: "unbraked", Revision: 1, Policy: days(0)})
		r.join("logs", "a", "b", "c")
		r.join("unbraked", "x")
		r.wantFires("a", "b", "c", "x")
		r.join("unbraked", "y")
		r.wantQuiet()
		equal(r, "the class of the pause", r.controls().Pauses[0].Class, "")
	}},
	{"MaxIsExactAcrossRestartsUntilPerHasPassed", func(r *rig) {
		restart := r.restartable()
		r.defineBraked(2)
		r.join("logs", "a", "b")
		r.wantFires("a", "b")
		r.goTo(time.Hour)
		for _, key := range []string{"c", "d"} {
			r.join("logs", key)
			r.wantFires(key)
			restart()
		}
		r.join("logs", "e")
		r.wantQuiet()
		r.wantPauses(expiry.BrakePause)
	}},
	{"ItCatchesATypoThatNobodyTookBack", func(r *rig) {
		c := logs(1, days(1000))
		c.Brake = perHour(2)
		r.define(c)
		r.join("logs", "a", "b", "c")
		r.goTo(30 * day)
		c.Revision, c.Policy = 2, days(3)
		r.define(c)
		r.wantQuiet()
		r.goTo(31 * day)
		r.wantQuiet()
		r.wantPauses(expiry.BrakePause)
	}},
	{"AnAllowanceForTheClassLetsSomePastItsTrip", func(r *rig) {
		r.defineBraked(1)
		r.join("logs", "a", "b", "c", "d")
		r.wantQuiet()
		r.wantErr(r.e.Allow(r.ctx, expiry.Allowance{Class: "lgos", N: 2, Until: at(day)}), expiry.ErrNotFound)
		r.must(r.e.Allow(r.ctx, expiry.Allowance{Class: "logs", N: 2, Until: at(day)}))
		r.wantFires("a", "b")
		r.wantPauses(expiry.BrakePause)
		r.must(r.e.Allow(r.ctx, expiry.Allowance{N: 1, Until: at(day)}))
		r.wantFires("c")
	}},
	{"NoAllowanceLetsItsMembersPastTheEnginesTrip", func(r *rig) {
		c := logs(1, days(1))
		c.Brake = expiry.Brake{Max: 9, Per: day}
		r.define(c)
		r.must(r.e.SetBrake(r.ctx, expiry.Brake{Max: 1, Per: day}))
		r.join("logs", "member")
		r.putAll(dueAt(0), "a", "b")
		r.wantQuiet()
		r.goTo(day)
		r.must(r.e.Allow(r.ctx, expiry.Allowance{Class: "logs", N: 9, Until: at(9 * day)}))
		r.wantQuiet()
		r.must(r.e.SetBrake(r.ctx, expiry.Brake{}))
		r.must(r.e.Resume(r.ctx, expiry.BrakePause))
		r.wantFires("a", "b", "member")
	}},
	{"AnAllowanceForTheClassIsDrawnOnBeforeOneForAll", func(r *rig) {
		r.define(logs(1, days(0)))
		forAll := expiry.Allowance{N: 1, Until: at(day)}
		r.must(r.e.Allow(r.ctx, forAll))
		r.must(r.e.Allow(r.ctx, expiry.Allowance{Class: "logs", N: 1, Until: at(day)}))
		r.join("logs", "a")
		r.wantFires("a")
		equalSlices(r, "the allowances", r.controls().Allowances, []expiry.Allowance{forAll})
	}},
	{"AnAllowanceForTheClassCoversNoOther", func(r *rig) {
		r.define(logs(1, days(0)))
		r.setBrake(perHour(1))
		r.must(r.e.Allow(r.ctx, expiry.Allowance{Class: "logs", N: 9, Until: at(day)}))
		r.putAll(days(0), "x", "y")
		r.join("logs", "a", "b")
		r.wantFires("a", "b")
		r.wantPauses(expiry.BrakePause)
	}},
	{"AnOwnersDependentsCountAgainstTheirOwnClass", func(r *rig) {
		r.defineBraked(1)
		r.declare(owner("o", 0, expiry.DependentsFirst))
		for _, key := range []string{"a", "b"} {
			r.declare(object{Key: key, Class: "logs", Policy: retention.Never(), Owners: []string{"o"}})
		}
		r.wantQuiet()
		r.wantPauses(expiry.BrakePause)
	}},
}
