package conformance

import (
	"strings"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// untilReady is backups, whose members also go the given time after they are Ready.
func untilReady(revision int, k retention.Keep, most time.Duration) class {
	c := backups(revision, k)
	c.Policy = retention.Earliest(retention.Since(retention.Ready, most), retention.Since(retention.Superseded, 9*day))
	return c
}

// groupRevisionCases are about groups whose class is revised.
var groupRevisionCases = []testCase{
	{"AKeepThatIsAddedOrDroppedStartsFromNoMarks", func(r *rig) {
		r.eagerAndLazy(func(r *rig, catchUp func()) {
			r.define(backups(1, retention.Keep{}))
			r.backUp("a", "b")
			r.mark("a", retention.Superseded)
			r.mark("b", retention.Superseded)
			r.goTo(3 * time.Hour)
			r.define(backups(2, last(1)))
			catchUp()
			r.goTo(4 * time.Hour)
			r.wantSuperseded("a")
			r.wantMark("a", retention.Superseded, at(3*time.Hour))
			r.define(backups(3, retention.Keep{}))
			catchUp()
			r.wantSuperseded()
			r.goTo(5 * time.Hour)
			r.define(backups(4, last(1)))
			r.wantFiresAt(at(day+5*time.Hour), "a")
			r.wantNeverFires()
		})
	}},
	{"OneThatARevisionKeptForAWhileGetsItsFullTimeAgain", func(r *rig) {
		r.eagerAndLazy(func(r *rig, catchUp func()) {
			r.define(backups(1, last(1)))
			r.backUp("a", "b", "c")
			r.define(backups(2, last(2)))
			catchUp()
			r.goTo(9 * time.Hour)
			r.must(r.e.Revert(r.ctx, "backups"))
			r.wantFiresAt(at(day+2*time.Hour), "a")
			r.wantFiresAt(at(day+9*time.Hour), "b")
		})
	}},
	{"OneThatARevisionGivesItsPlaceBackTakesItAtOnce", func(r *rig) {
		r.eagerAndLazy(func(r *rig, catchUp func()) {
			r.define(untilReady(1, last(1), 0))
			r.backUp("a", "b", "c", "tried")
			r.mark("tried", retention.Ready)
			r.answer(expiry.Permanent(errBoom))
			r.wantFires("tried")
			r.wantSuperseded("a", "b")
			r.goTo(day)
			r.define(untilReady(2, last(2), 99*day))
			catchUp()
			r.goTo(2 * day)
			r.wantMark("b", retention.Superseded, at(3*time.Hour)) // never cleared in between
			r.wantSuperseded("a", "b")
		})
	}},
	{"SoItDoesUnderTheSameKeepThoughALaterRevisionMakesItDueAgain", func(r *rig) {
		r.eagerAndLazy(func(r *rig, catchUp func()) {
			c := backups(1, last(1))
			r.define(c)
			r.backUp("a")
			r.goTo(2 * time.Hour)
			r.declare(object{Key: "tried", Class: "backups", Group: "db", Policy: days(0)})
			r.answer(expiry.Permanent(errBoom))
			r.wantFires("tried")
			r.goTo(day)
			c.Revision, c.NotBefore = 2, days(9)
			r.define(c)
			catchUp()
			r.goTo(day + 1)
			r.must(r.e.Revert(r.ctx, "backups"))
			r.wantMark("a", retention.Superseded, at(day))
		})
	}},
	{"AnArrivalBeforeARevisionIsJudgedByTheKeepOfItsTime", func(r *rig) {
		r.eagerAndLazy(func(r *rig, catchUp func()) {
			r.define(backups(1, last(2)))
			r.declareAll(backup("a", -day), backup("b", 0), backup("c", time.Hour))
			r.goTo(2 * time.Hour)
			catchUp()
			r.define(backups(2, last(1)))
			r.wantFiresAt(at(day+time.Hour), "a")
			r.wantFiresAt(at(day+2*time.Hour), "b")
		})
	}},
	{"ANewKeepCountsTheDependentsThatItsRevisionRescues", func(r *rig) {
		r.define(untilReady(1, last(1), 0))
		r.backUp("a", "b", "c")
		r.declareAll(object{Key: "o", Class: "backups"}, held(object{Key: "c", Owners: []string{"o"}}))
		r.mark("o", retention.Ready)
		r.wantQuiet()
		r.wantSuperseded("a")
		r.goTo(day)
		r.define(untilReady(2, last(2), 99*day))
		r.wantMark("a", retention.Superseded, at(2*time.Hour))
	}},
	{"AnOwnerThatIsLeftToTheCatchUpHasItsPlaceAtOnce", func(r *rig) {
		r.manyCommits()
		c := backups(1, last(1))
		r.define(c)
		r.update(func(tx *txn) {
			for _, key := range append(numbered("k", 128), "new") { // more than Define itself rescues
				r.must(tx.Put(object{Key: key, Class: "backups", Policy: days(0)}))
				r.must(tx.Put(held(dependent(key+"/d", key))))
			}
		})
		r.declareAll(backup("old", -day), object{Key: "new", Group: "db", Policy: days(0)})
		r.wantQuiet()
		r.wantMark("old", retention.Superseded, none)
		r.goTo(day)
		c.Revision, c.NotBefore = 2, days(9)
		r.define(c)
		r.goTo(day + 1)
		r.wantMark("old", retention.Superseded, at(day))
	}},
	{"ACallOnAnotherKeyThatMeetsAMemberDoesNotMoveItsVerdict", func(r *rig) {
		r.define(backups(1, last(2)))
		r.backUp("a", "b")
		r.declareAll(user("o"), object{Key: "a", Owners: []string{"o"}})
		r.define(backups(2, last(1)))
		r.goTo(9 * time.Hour)
		r.untrack("o")
		r.wantMark("a", retention.Superseded, at(2*time.Hour))
	}},
	{"AVerdictThatALargeGroupHasPutOffComesBeforeTheRevision", func(r *rig) {
		r.define(backups(1, last(large)))
		keys := r.fillLargeGroup()
		r.backUp("a")
		r.define(backups(2, last(large)))
		r.backUp("b")
		r.wantMark(keys[0], retention.Superseded, at(time.Hour))
	}},
	{"AKeepThatIsDroppedLeavesNothingOfItsGroups", func(r *rig) {
		exportsAGroup := func() bool {
			var out strings.Builder
			r.must(r.e.Export(r.ctx, &out))
			return strings.Contains(out.String(), `"group":{`)
		}
		r.define(backups(1, last(1)))
		r.backUp("a")
		equal(r, "a group is exported", exportsAGroup(), true)
		r.define(backups(2, retention.Keep{}))
		r.wantQuiet()
		equal(r, "a group is exported", exportsAGroup(), false)
	}},
}
