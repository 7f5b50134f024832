package conformance

import (
	"context"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
)

var onceSuperseded = retention.Since(retention.Superseded, time.Duration(0))

// backups returns the class "backups", whose members go a day after they are superseded.
func backups(revision int, k retention.Keep) class {
	return class{Name: "backups", Revision: revision, Keep: k, Policy: retention.Since(retention.Superseded, day), Wait: time.Hour}
}

func last(n int) retention.Keep { return retention.Keep{Last: n} }

// backup returns a member of the group "db" that was created d after t0.
func backup(key string, d time.Duration) object {
	return object{Key: key, Class: "backups", Group: "db", Marks: retention.Marks{retention.Created: at(d)}}
}

// backUp puts members of the group "db", and moves the clock on by an hour before each.
func (r *rig) backUp(keys ...string) {
	r.Helper()
	for _, key := range keys {
		r.clock.Set(r.clock.Now().Add(time.Hour))
		r.declare(object{Key: key, Class: "backups", Group: "db"})
	}
}

// large is the size of a group that puts off its verdicts.
const large = 130

// fillLargeGroup puts so many members in the group "db", the last created at t0.
func (r *rig) fillLargeGroup() (keys []string) {
	r.Helper()
	keys = numbered("k", large)
	r.update(func(tx *txn) {
		for i, key := range keys {
			r.must(tx.Put(backup(key, time.Duration(i+1-large))))
		}
	})
	return keys
}

// wantSuperseded checks which objects have that mark, as Get shows them.
func (r *rig) wantSuperseded(keys ...string) {
	r.Helper()
	var got []string
	for _, s := range r.list(expiry.Query{ByKey: true}) {
		if _, set := r.get(s.Key).Marks[retention.Superseded]; set {
			got = append(got, s.Key)
		}
	}
	equalSlices(r, "superseded", got, keys)
}

var groupCases = []testCase{
	{"ThePolicyCountsFromWhenKeepLetsGo", func(r *rig) {
		restart := r.restartable()
		r.define(backups(1, last(2)))
		r.backUp("a", "b")
		restart()
		r.backUp("c", "d")
		r.wantMark("a", retention.Superseded, at(3*time.Hour))
		r.explain("c", "last (#2)")
		r.wantFiresAt(at(day+3*time.Hour), "a")
		r.wantFiresAt(at(day+4*time.Hour), "b")
		r.wantNeverFires()
	}},
	{"ThirtyDaysButAlwaysTheLastThree", func(r *rig) {
		r.define(class{Name: "backups", Revision: 1, Keep: last(3), Policy: retention.Latest(days(30), onceSuperseded)})
		r.backUp("a", "b", "c", "d")
		r.wantFiresAt(at(30*day+time.Hour), "a")
		r.wantNeverFires()
		r.backUp("e")
		r.wantFires("b")
	}},
	{"EachGroupOfEachClassIsAHistoryOfItsOwn", func(r *rig) {
		other := backups(1, last(1))
		other.Name = "backupsd"
		r.define(other)
		r.define(backups(1, last(1)))
		r.backUp("a")
		r.goTo(day)
		r.declareAll(object{Key: "b", Class: "backups", Group: "db2"}, object{Key: "c", Class: "backupsd", Group: "db"},
			object{Key: "d", Class: "backupsd", Group: "b"}, object{Key: "e", Class: "backups"})
		r.wantNeverFires()
	}},
	{"SevenFailedNightsDisplaceNoGoodBackup", func(r *rig) {
		r.define(class{Name: "backups", Revision: 1, Keep: retention.Keep{Daily: 3}, Policy: onceSuperseded})
		nights := numbered("night", 11)
		for i, key := range nights {
			r.goTo(time.Duration(i) * day)
			r.declare(object{Key: key, Class: "backups", Policy: days(30)}) // in case it fails
			r.wantQuiet()
			if succeeded := i < 3 || i == 10; succeeded {
				r.declare(object{Key: key, Group: "db"})
			}
		}
		r.wantFires(nights[0])
		r.goTo(1000 * day)
		r.wantFires(nights[3:10]...)
		r.wantListed(expiry.Query{}, nights[1], nights[2], nights[10])
	}},
	{"AFullBackupStaysWhileAnIncrementalOneUsesIt", func(r *rig) {
		r.define(class{Name: "backups", Revision: 1, Keep: last(2), Policy: onceSuperseded})
		r.backUp("full1", "inc1", "inc2")
		r.declareAll(object{Key: "inc1", Uses: []string{"full1"}}, object{Key: "inc2", Uses: []string{"inc1"}})
		r.backUp("full2")
		r.wantQuiet()
		r.wantSuperseded("full1", "inc1")
		r.wantPhase("full1", expiry.Blocked)
		r.backUp("inc3")
		r.wantForecast(expiry.ForecastQuery{Until: at(day)}, "inc2", "inc1", "full1")
		r.wantFires("inc2", "inc1", "full1")
	}},
	{"WhenTheNewestLeavesTheOneBeforeIsSafe", func(r *rig) {
		for name, leave := range map[string]func(*rig){
			"Remove":     func(r *rig) { r.remove("b") },
			"Untrack":    func(r *rig) { r.untrack("b") },
			"Expire":     func(r *rig) { r.expire("b") },
			"OtherGroup": func(r *rig) { r.declare(object{Key: "b", Group: "other"}) },
			"OtherClass": func(r *rig) { r.join("logs", "b") },
			"Backdated":  func(r *rig) { r.declare(backup("b", 0)) },
		} {
			r.each(name, func(r *rig) {
				r.define(backups(1, last(1)))
				r.define(logs(1, days(1)))
				r.backUp("a", "b")
				r.goTo(9 * day)
				r.wantPhase("a", expiry.Due)
				leave(r)
				r.wantPhase("a", expiry.Live)
				r.goTo(99 * day)
				r.runDue()
				r.wantDeadline("a", none)
			})
		}
	}},
	{"OneThatGoesWithItsOwnerTakesNoPlaceUntilRescued", func(r *rig) {
		r.define(backups(1, last(1)))
		r.backUp("a", "b")
		r.declareAll(user("o"), held(object{Key: "b", Owners: []string{"o"}}))
		r.expire("o")
		r.wantQuiet()
		r.wantSuperseded()
		r.goTo(9 * day)
		r.rescue("o")
		r.wantFiresAt(at(10*day), "a")
	}},
	{"ARescueOfAnOwnerDoesNotPutOffAVerdictThatHasComeDue", func(r *rig) {
		r.define(backups(1, last(1)))
		r.backUp("a", "b")
		r.declareAll(user("o"), held(object{Key: "a", Owners: []string{"o"}}), backup("c", 3*time.Hour))
		r.expire("o")
		r.wantQuiet()
		r.goTo(9 * time.Hour)
		r.rescue("o")
		r.wantMark("b", retention.Superseded, at(3*time.Hour))
	}},
	{"OneWhoseExpiryHasBeenAttemptedTakesNoPlaceAndKeepsItsMark", func(r *rig) {
		r.define(class{Name: "backups", Revision: 1, Keep: last(1), Policy: onceSuperseded})
		r.backUp("good", "half deleted", "new")
		r.hold("good", "legal")
		r.answer(expiry.Snooze(day))
		r.wantFires("half deleted")
		r.remove("new")
		r.wantSuperseded("half deleted")
		r.release("good", "legal")
		r.answer(nil)
		r.goTo(9 * day)
		r.wantFires("half deleted")
	}},
	{"OneThatJoinsAfterItsExpiryWasAttemptedTakesNoPlace", func(r *rig) {
		const key = "half deleted"
		snooze := func(context.Context) error { return expiry.Snooze(day) }
		for name, attempt := range map[string]func(*rig){
			"Snoozed": func(r *rig) { r.on(key, snooze); r.wantFires(key) },
			"Retried": func(r *rig) { r.on(key, snooze); r.wantFires(key); r.must(r.e.Retry(r.ctx, key)) },
			"Forced":  func(r *rig) { r.fail(key, expiry.Permanent(errBoom)); r.wantFires(key); r.expire(key) },
			"HeldByItsHandler": func(r *rig) {
				r.on(key, func(ctx context.Context) error { return r.e.Hold(ctx, key, "legal") })
				r.wantFires(key)
			},
		} {
			r.each(name, func(r *rig) {
				r.put(key, days(1))
				r.goTo(day)
				attempt(r)
				r.define(backups(1, last(1)))
				r.declareAll(backup("good", -day), object{Key: key, Class: "backups", Group: "db", Policy: days(0)})
				r.wantSuperseded()
			})
		}
	}},
	{"OneThatJoinsWhileItIsDueButUntriedTakesItsPlace", func(r *rig) {
		r.define(backups(1, last(1)))
		r.declareAll(backup("old", -day), held(object{Key: "new", Class: "backups", Policy: days(0)}))
		r.declare(object{Key: "new", Group: "db", Policy: days(0)})
		r.wantSuperseded("old")
	}},
	{"RescueIsRefusedForOneThatWouldBeSupersededAndDue", func(r *rig) {
		r.define(class{Name: "backups", Revision: 1, Keep: last(1), Policy: onceSuperseded})
		r.backUp("a")
		r.expire("a")
		r.backUp("b")
		r.wantRefused(func() error { return r.tryRescue("a") }, expiry.ErrExpired, "superseded", `"db"`)
		r.must(r.e.Rescue(r.ctx, "a", dueAt(day)))
		r.wantFiresAt(at(day), "a")
	}},
	{"SoItIsInALargeGroup", func(r *rig) {
		r.define(class{Name: "backups", Revision: 1, Keep: last(large), Policy: onceSuperseded})
		r.declare(backup("a", -day))
		r.expire("a")
		r.fillLargeGroup()
		r.wantErr(r.tryRescue("a"), expiry.ErrExpired, "superseded")
	}},
	{"OneThatWasOnlyWarnedBeforeItJoinsTakesItsPlace", func(r *rig) {
		r.define(backups(1, last(1)))
		r.declare(object{Key: "new", Policy: days(9), Stages: []expiry.Stage{stageAt("s", 0)}})
		r.wantEvents("new:s")
		r.declareAll(backup("old", -day), held(object{Key: "new", Class: "backups", Group: "db", Policy: days(0)}))
		r.wantSuperseded("old")
	}},
	{"ANewerOneBringsOneBackIfAMonthBeforeItIsEarlier", func(r *rig) {
		const february28, march30, march31 = 58 * day, 88 * day, 89 * day
		r.define(backups(1, retention.Keep{Within: retention.Months(1)}))
		r.goTo(march31 + time.Hour)
		r.declareAll(backup("a", 0), backup("b", february28+10*time.Hour), backup("c", march30+20*time.Hour))
		r.wantSuperseded("a", "b")
		r.backUp("d")
		r.wantSuperseded("a")
	}},
	{"RescueSavesOneThatKeepKeepsAgain", func(r *rig) {
		r.define(class{Name: "backups", Revision: 1, Keep: last(1), Policy: onceSuperseded})
		r.backUp("a", "b")
		r.expire("a")
		r.remove("b")
		r.rescue("a")
		r.wantNeverFires()
	}},
	{"ANewKeepReachesMembersThatOnlyCallsOnOtherKeysHaveMet", func(r *rig) {
		r.define(backups(1, last(2)))
		r.backUp("a", "b")
		r.declareAll(user("o"), object{Key: "a", Owners: []string{"o"}}, object{Key: "b", Owners: []string{"o"}})
		r.define(backups(2, last(1)))
		r.untrack("o")
		r.wantFiresAt(at(day+2*time.Hour), "a")
	}},
	{"AHandlerThatRemovesTheNewestSavesTheNextInLine", func(r *rig) {
		r.define(class{Name: "backups", Revision: 1, Keep: last(1), Policy: onceSuperseded})
		r.backUp("a", "b", "c")
		r.on("a", func(ctx context.Context) error { return r.e.Remove(ctx, "c") })
		r.wantFires("a")
		r.wantSuperseded()
	}},
	{"OneThatItsOwnPolicyEndsMakesRoomBeforeTheNextIsClaimed", func(r *rig) {
		r.define(backups(1, last(1)))
		r.backUp("a", "b")
		r.setPolicy("b", dueAt(day))
		r.goTo(9 * day)
		r.wantFires("b")
		r.wantNeverFires()
	}},
	{"AHeldOneTakesItsPlace", func(r *rig) {
		r.define(backups(1, last(1)))
		r.backUp("a")
		r.declare(held(backup("b", time.Hour+1)))
		r.goTo(9 * day)
		r.wantFires("a")
	}},
	{"MembersWithEqualCreatedStayTogether", func(r *rig) {
		r.define(backups(1, last(1)))
		r.declareAll(backup("a", -day), backup("b", 0), backup("c", 0))
		r.wantSuperseded("a")
		r.backUp("d")
		r.wantSuperseded("a", "b", "c")
	}},
	{"ACreatedInTheFutureDisplacesNothingUntilItArrives", func(r *rig) {
		restart := r.restartable()
		r.define(backups(1, last(1)))
		r.declareAll(backup("a", 0), backup("b", 5*day), backup("c", 7*day))
		r.wantSuperseded()
		r.wantForecast(expiry.ForecastQuery{Until: at(7 * day)}, "a")
		restart()
		r.wantFiresAt(at(6*day), "a")
		r.wantFiresAt(at(8*day), "b")
	}},
	{"AClockThatWasAheadSupersedesNothingForGood", func(r *rig) {
		r.define(backups(1, last(1)))
		r.declareAll(backup("a", 0), backup("b", 300*day))
		r.goTo(300 * day)
		r.wantQuiet()
		r.goTo(day)
		r.wantSuperseded()
	}},
	{"DaysAreThoseOfTheZone", func(r *rig) {
		c := backups(1, retention.Keep{Daily: 2})
		r.define(c)
		r.goTo(day)
		r.declareAll(backup("a", -time.Hour), backup("b", 14*time.Hour), backup("c", 16*time.Hour))
		r.wantSuperseded("b")
		c.Revision, c.Zone = 2, "Asia/Tokyo"
		r.define(c)
		r.wantSuperseded("a")
	}},
	{"OnlyKeepSetsAndClearsTheMark", func(r *rig) {
		r.define(backups(1, last(1)))
		r.backUp("a", "b")
		r.declareAll(object{Key: "b", Marks: retention.Marks{retention.Superseded: t0}}, object{Key: "a", Marks: retention.Marks{retention.Superseded: t0}},
			object{Key: "no group", Class: "backups", Marks: retention.Marks{retention.Superseded: t0}})
		r.wantRefused(func() error { return r.e.Mark(r.ctx, "b", retention.Superseded) }, expiry.ErrInvalid, "Keep")
		r.wantRefused(func() error { return r.e.Unmark(r.ctx, "a", retention.Superseded) }, expiry.ErrInvalid, "Keep")
		r.wantSuperseded("a")
		r.wantMark("a", retention.Superseded, at(2*time.Hour))
	}},
	{"ChangingClassOrGroupClearsTheMarkEvenIfThePutRepeatsIt", func(r *rig) {
		r.define(backups(1, last(1)))
		r.define(logs(1, onceSuperseded))
		r.backUp("a", "b", "c")
		a, b := r.get("a").Object, r.get("b").Object
		a.Group, b.Class = "other", "logs"
		r.declareAll(a, b)
		r.wantSuperseded()
		r.mark("b", retention.Superseded) // there it is an ordinary name
		r.wantFires("b")
	}},
	{"AKeepThatCannotBeMeantIsRefused", func(r *rig) {
		useless := backups(1, last(1))
		useless.Policy = days(30)
		r.wantErr(r.tryDefine(useless), expiry.ErrInvalid, "superseded")
		r.wantErr(r.tryDefine(backups(1, retention.Keep{MonthlyWithin: retention.Exactly(6 * time.Minute)})), expiry.ErrInvalid, "MonthlyWithin", "mo")
		r.wantErr(r.tryDefine(backups(1, last(-2))), expiry.ErrInvalid, "Last")
		r.define(backups(1, retention.Keep{MonthlyWithin: retention.Months(1)}))
	}},
	{"AtMostTenThousandAreNotSuperseded", func(r *rig) {
		effort.OnlyLong(r)
		r.define(backups(1, last(retention.All)))
		r.update(func(tx *txn) {
			for i, key := range numbered("k", 10_000) {
				r.must(tx.Put(backup(key, -time.Duration(i))))
			}
		})
		r.wantErr(r.e.Put(r.ctx, backup("one more", -day)), expiry.ErrInvalid, "10000")
		r.wantGone("one more")
		r.define(backups(2, last(10_000)))
		r.wantQuiet()
		r.declare(backup("one more", -day))
		r.wantFiresAt(at(day), "one more")
	}},
}
