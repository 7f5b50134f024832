package conformance

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

type journalQuery = expiry.JournalQuery

var immediately = retention.Relative(retention.Period{})

func (r *rig) setJournal(keep retention.Policy) {
	r.Helper()
	r.must(r.e.SetJournal(r.ctx, keep))
}

// wantEntries checks the entries that match q, each as its action, key or prefix, and name.
func (r *rig) wantEntries(q journalQuery, want ...string) []expiry.JournalEntry {
	r.Helper()
	entries := r.journal(q)
	var got []string
	for _, e := range entries {
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(e.Action, " ", e.Key, e.Prefix, " ", e.Name)), " "))
	}
	equalSlices(r, "the journal", got, want)
	return entries
}

// follow switches the journal on. The function that it returns checks the entries that
// have been written since it was last called.
func (r *rig) follow() (wantNew func(...string) []expiry.JournalEntry) {
	r.Helper()
	r.setJournal(retention.Never())
	var q journalQuery
	wantNew = func(want ...string) []expiry.JournalEntry {
		r.Helper()
		entries := r.wantEntries(q, want...)
		if len(entries) > 0 {
			q.Cursor = entries[len(entries)-1].Cursor
		}
		return entries
	}
	wantNew("configured")
	return wantNew
}

func (r *rig) journalError(q journalQuery) (last error) {
	for _, err := range r.e.Journal(r.ctx, q) {
		last = err
	}
	return last
}

var journalCases = []testCase{
	{"ItIsOffAtFirstAndAfterImmediately", func(r *rig) {
		r.spend("a")
		r.setJournal(immediately)
		equal(r, "Controls.Journal", r.controls().Journal.String(), "immediately")
		r.wantEntries(journalQuery{})
		wantNew := r.follow()
		equal(r, "Controls.Journal", r.controls().Journal.String(), "never")
		r.setJournal(immediately)
		r.spend("a")
		wantNew("configured")
	}},
	{"AnExpiryTellsWhatWentAndWhyButNotItsValue", func(r *rig) {
		wantNew := r.follow()
		r.declare(object{Key: "a", Value: "secret", Policy: retention.Relative(time.Hour)})
		generation := r.get("a").Generation
		r.goTo(day)
		_, err := r.e.RunDue(expiry.WithActor(r.ctx, "cron"))
		r.must(err)
		got := wantNew("expired a")[0]
		equal(r, "the entry", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", expiry.JournalEntry{
			Cursor: got.Cursor, At: at(day), Action: expiry.ActionExpired, Key: "a", Generation: generation,
			Cause: expiry.DeadlinePassed, Policy: retention.Relative(time.Hour), Deadline: at(time.Hour),
		}))
	}},
	{"ADependentNamesTheOwnerThatTookIt", func(r *rig) {
		for _, c := range []expiry.Cascade{expiry.DependentsFirst, expiry.OwnerFirst} {
			r.open(config{})
			r.follow()
			r.declareAll(owner("a", -1, c), owner("o", day, c), dependent("d", "a", "o"))
			r.expire("o")
			r.runDue()
			d := r.wantEntries(journalQuery{Key: "d"}, "expired d")[0]
			o := r.wantEntries(journalQuery{Key: "o"}, "forced o", "expired o")[1]
			equal(r, "the causes and owners", [4]any{d.Cause, d.Via, o.Cause, o.Via}, [4]any{expiry.OwnerExpired, "o", expiry.Forced, ""})
		}
	}},
	{"EvenIfTheJournalWasOffWhenThatWent", func(r *rig) {
		r.holdPrefix("d", "legal")
		r.declareAll(owner("o", 0, expiry.OwnerFirst), dependent("d", "o"))
		r.wantFires("o")
		r.setJournal(retention.Never())
		r.releasePrefix("d", "legal")
		r.wantFires("d")
		equal(r, "Via", r.journal(expiry.JournalQuery{Key: "d"})[0].Via, "o")
	}},
	{"OnlyAHandlersLastWordIsEntered", func(r *rig) {
		wantNew := r.follow()
		r.declareAll(staged(retention.Never(), stageAt("s", 0)), owner("b", 0, expiry.Orphan))
		for _, err := range []error{errBoom, expiry.Snooze(time.Second), expiry.Permanent(errBoom)} {
			wantNew()
			r.answer(err)
			r.wantEvents("a:s", "b")
			r.clock.Advance(time.Minute)
		}
		wantNew("gave-up a s", "gave-up b")
		r.retry("a")
		r.retry("a")
		r.retry("b")
		r.on("b", func(ctx context.Context) error { return r.e.Hold(ctx, "b", "spared") })
		r.wantEvents("a:s", "b")
		wantNew("retried a", "retried b", "staged a s", "held b spared")
	}},
	{"ACallIsEnteredWithItsActorIfItChangesSomething", func(r *rig) {
		wantNew := r.follow()
		r.putAll(retention.Never(), "a", "b")
		r.ctx = expiry.WithActor(r.ctx, "operator")
		for _, c := range []struct {
			entry string
			call  func()
		}{
			{"forced a", func() { r.expire("a") }},
			{"rescued a", func() { r.rescue("a") }},
			{"held a legal", func() { r.hold("a", "legal") }},
			{"released a legal", func() { r.release("a", "legal") }},
			{"held a legal", func() { r.declare(held(user("a"))) }},
			{"policy-changed a", func() { r.setPolicy("a", dueAt(day)) }},
			{"policy-changed a", func() { r.put("a", dueAt(2*day)) }},
			{"policy-changed a", func() { r.declare(object{Key: "a", Policy: dueAt(2 * day), NotBefore: dueAt(day)}) }},
			{"untracked a", func() { r.untrack("a") }},
			{"held x/ audit", func() { r.holdPrefix("x/", "audit") }},
			{"paused ops", func() { r.pause("ops") }},
			{"configured", func() { r.setBrake(perHour(1)) }},
			{"configured x/", func() { r.allow("x/", 1) }},
			{"configured x/", func() { r.allow("x/", 0) }},
			{"configured", func() { r.setJournal(retention.Relative(day)) }},
		} {
			c.call()
			c.call()
			equal(r, "Actor", wantNew(c.entry)[0].Actor, "operator")
		}
		r.touch("b")
		r.mark("b", "seen")
		r.remove("b")
		r.releasePrefix("x/", "audit")
		r.resume("ops")
		wantNew("removed b", "released x/ audit", "resumed ops")
	}},
	{"TheEnginesOwnPausesAreEnteredWithTheirFigures", func(r *rig) {
		r.setBrake(expiry.Brake{Max: 1, Per: time.Hour, MaxGap: time.Hour})
		wantNew := r.follow()
		r.putAll(dueAt(0), "a", "b")
		r.wantTrip()
		r.goTo(day)
		r.wantQuiet()
		for i, e := range wantNew("paused brake", "paused gap") {
			equal(r, "Detail", e.Detail, r.controls().Pauses[i].Detail)
		}
	}},
	{"AnEntryCommitsWithItsChangeOrNotAtAll", func(r *rig) {
		wantNew := r.follow()
		r.put("a", retention.Never())
		r.wantErr(r.e.Update(r.ctx, func(tx *txn) error {
			r.must(tx.Expire("a"))
			return errBoom
		}), errBoom)
		r.wantDeclined(held(dependent("b", "absent")), expiry.ErrNotFound)
		r.hold("a", "legal")
		r.wantErr(r.e.Remove(r.ctx, "a"), expiry.ErrHeld)
		wantNew("held a legal")
	}},
	{"QueriesSelect", func(r *rig) {
		r.follow()
		r.declareAll(held(user("a")), held(user("a/1")), held(user("b")))
		r.goTo(time.Hour)
		r.release("a", "legal")
		r.goTo(day)
		r.holdPrefix("a/", "audit")
		r.wantEntries(journalQuery{Key: "a"}, "held a legal", "released a legal")
		r.wantEntries(journalQuery{Prefix: "a/"}, "held a/1 legal", "held a/ audit")
		r.wantEntries(journalQuery{Prefix: "a", Action: expiry.ActionReleased}, "released a legal")
		r.wantEntries(journalQuery{From: at(time.Hour), Until: at(time.Hour)}, "released a legal")
		r.wantEntries(journalQuery{From: at(time.Hour + 1)}, "held a/ audit")
	}},
	{"TheOrderIsTrueThoughTheClockGoesBack", func(r *rig) {
		wantNew := r.follow()
		r.goTo(day)
		r.declare(held(user("a")))
		r.goTo(0)
		r.release("a", "legal")
		equal(r, "At", wantNew("held a legal", "released a legal")[1].At, t0)
	}},
	{"AReaderGoesOnFromAnyCursorOfALargeUpdate", func(r *rig) {
		r.follow()
		r.declare(user("o"))
		keys := r.putHeld("k", "o")
		all := r.journal(journalQuery{Action: expiry.ActionHeld})
		for _, i := range []int{0, 254, 255, 256, len(keys) - 1} {
			var rest []string
			for _, e := range r.journal(journalQuery{Cursor: all[i].Cursor}) {
				rest = append(rest, e.Key)
			}
			equalSlices(r, "the entries after "+keys[i], rest, keys[i+1:])
		}
	}},
	{"OneReadingYieldsTheEntriesOfManyCommits", func(r *rig) {
		r.manyCommits()
		wantNew := r.follow()
		var want []string
		for _, key := range numbered("k", 150) {
			r.declare(held(user(key)))
			want = append(want, "held "+key+" legal")
		}
		wantNew(want...)
	}},
	{"TheLoopMayCallTheEngineAndStop", func(r *rig) {
		wantNew := r.follow()
		r.declareAll(held(user("a")), held(user("b")))
		for e, err := range r.e.Journal(r.ctx, journalQuery{Action: expiry.ActionHeld}) {
			r.must(err)
			r.release(e.Key, e.Name)
			break
		}
		wantNew("held a legal", "held b legal", "released a legal")
	}},
	{"ACursorHoldsOnOtherReplicas", func(r *rig) {
		cfg := config{Name: r.sharedName()}
		r.open(cfg)
		wantNew := r.follow()
		r.spend("a")
		r.open(cfg)
		r.spend("b")
		wantNew("expired a", "expired b")
	}},
	{"ACursorFromAnotherHistoryIsRefused", func(r *rig) {
		wantNew := r.follow()
		r.spend("a")
		q := journalQuery{Cursor: wantNew("expired a")[0].Cursor}
		r.open(config{})
		r.follow()
		r.wantErr(r.journalError(q), expiry.ErrInvalid, "restore")
		r.spend("a")
		r.spend("b")
		r.wantErr(r.journalError(q), expiry.ErrInvalid, "restore")
	}},
	{"EachEntryStaysAsLongAsWasSetWhenItWasWritten", func(r *rig) {
		q := journalQuery{Action: expiry.ActionExpired}
		r.setJournal(retention.Relative(day))
		r.spend("a day")
		r.wantEntries(q, "expired a day") // so it has its number, and the next has none
		r.setJournal(retention.Relative(time.Hour))
		r.spend("an hour")
		r.setJournal(retention.Never())
		r.spend("for ever")
		r.setJournal(immediately)
		r.goTo(day - 1)
		r.wantQuiet()
		after := r.wantEntries(q, "expired a day", "expired for ever")[0].Cursor
		r.goTo(day)
		r.wantQuiet()
		r.wantEntries(q, "expired for ever")
		r.wantNeverFires()
		q.Cursor = after // which is still good
		r.wantEntries(q, "expired for ever")
	}},
	{"NoneIsRemovedWhilePaused", func(r *rig) {
		r.setJournal(retention.Relative(time.Hour))
		r.pause("ops")
		r.wantNeverFires()
		r.wantEntries(journalQuery{}, "configured", "paused ops")
		r.resume("ops")
		r.wantQuiet()
		r.wantEntries(journalQuery{}, "resumed ops")
	}},
	{"AClockThatSetsOffTheBrakeRemovesNone", func(r *rig) {
		for name, b := range map[string]expiry.Brake{expiry.GapPause: hourGap, expiry.BrakePause: perHour(1)} {
			r.each(name, func(r *rig) {
				r.setBrake(b)
				r.setJournal(retention.Relative(day))
				r.putAll(dueAt(day), "a", "b")
				r.wantNeverFires()
				r.wantEntries(journalQuery{}, "configured", "paused "+name)
			})
		}
	}},
	{"RunRemovesMoreThanOneStepTakes", func(r *rig) {
		r.manyCommits()
		r.setJournal(retention.Relative(time.Hour))
		for _, key := range numbered("k", many) {
			r.declare(held(user(key)))
		}
		r.put("a", dueAt(0))
		r.start().next("a").finish(nil)
		r.eventually("the result of a", func() bool { return r.stats().Objects == many })
		r.goTo(day)
		r.eventually("an empty journal", func() bool { return len(r.journal(journalQuery{})) == 0 })
	}},
	{"BadInputIsRefused", func(r *rig) {
		for _, keep := range []retention.Policy{{}, dueAt(day), retention.Idle(day), retention.Latest(retention.Relative(day), dueAt(day))} {
			r.wantErr(r.e.SetJournal(r.ctx, keep), expiry.ErrInvalid)
		}
		r.wantEntries(journalQuery{})
		r.follow()
		cursor := r.journal(journalQuery{})[0].Cursor
		for _, q := range []journalQuery{{Action: "deleted"}, {Cursor: "1"}, {Cursor: "\x00"}, {Cursor: cursor + "0"}} {
			r.wantErr(r.journalError(q), expiry.ErrInvalid)
		}
		for _, keep := range []retention.Policy{retention.Relative(retention.Years(7)), retention.Relative(90 * time.Minute), retention.Relative(retention.Days(90))} {
			r.setJournal(keep)
			equal(r, "Controls.Journal", r.controls().Journal.String(), keep.String())
		}
	}},
}
