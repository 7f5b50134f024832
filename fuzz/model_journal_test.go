package fuzz

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

var modelActions = []expiry.Action{
	expiry.ActionExpired, expiry.ActionStaged, expiry.ActionGaveUp, expiry.ActionForced, expiry.ActionRemoved,
	expiry.ActionUntracked, expiry.ActionRescued, expiry.ActionRetried, expiry.ActionHeld, expiry.ActionReleased,
	expiry.ActionPolicyChanged, expiry.ActionPaused, expiry.ActionResumed, expiry.ActionConfigured,
}

// A modelEntry is an entry of the journal.
type modelEntry struct {
	expiry.JournalEntry
	maybe bool      // the Engine need not write it
	until time.Time // it must stay so long
	over  bool      // it may have been removed
	gone  bool      // it must have been
}

func (c modelControls) journaling() bool {
	return !c.keep.IsZero() && !c.keep.Equal(retention.Relative(time.Duration(0)))
}

func (m *model) setJournal(keep retention.Policy) error {
	if keep.IsZero() || keep.CountsFrom(retention.Touched) {
		return expiry.ErrInvalid
	}
	if keep.Equal(m.keep) || (!m.journaling() && !(modelControls{keep: keep}).journaling()) {
		return nil
	}
	// Switching the journal off is its last entry.
	if (modelControls{keep: keep}).journaling() {
		m.keep = keep
	}
	m.write(expiry.JournalEntry{Action: expiry.ActionConfigured})
	m.keep = keep
	return nil
}

func (m *model) write(e expiry.JournalEntry) {
	m.controlled = m.controlled || e.Key == ""
	if m.journaling() {
		e.At, e.Actor = m.now, m.actor
		until, _ := m.keep.Deadline(retention.Marks{retention.Created: m.now})
		m.journal = append(m.journal, modelEntry{JournalEntry: e, until: until})
	}
}

func (o *modelObject) entry(action expiry.Action, name string) expiry.JournalEntry {
	deadline, _ := o.deadline()
	return expiry.JournalEntry{Action: action, Key: o.Key, Generation: o.generation, Class: o.Class, Name: name, Policy: o.Policy, Deadline: deadline}
}

// record writes the entry of a call that has changed o.
func (m *model) record(action expiry.Action, o *modelObject, name string) {
	m.write(o.entry(action, name))
}

// recordHaste writes the entry of an Expire or a Retry, if that has changed o. Only the
// Engine knows whether it has cut a lull short.
func (m *model) recordHaste(action expiry.Action, o, old *modelObject) {
	changed := !old.forced.Equal(o.forced) || !maps.Equal(old.tries, o.tries)
	if m.journaling() && (changed || !old.lulls[""].IsZero()) {
		m.record(action, o, "")
		m.journal[len(m.journal)-1].maybe = !changed
	}
}

// recordResult writes the entry of a handler's result.
func (m *model) recordResult(action expiry.Action, o *modelObject, ev modelEvent) {
	e := o.entry(action, string(ev.stage))
	if e.Cause = ev.cause; e.Cause == expiry.OwnerExpired {
		e.Via = ev.via
	}
	m.write(e)
}

func modelDescribeEntry(e expiry.JournalEntry) string {
	if e.Key == "" { // what else the entry of a control holds is for people
		e.Policy = retention.Policy{}
	}
	if e.Action == expiry.ActionConfigured {
		e.Name = ""
	}
	return fmt.Sprintf("%s %s %q%q of %q #%d %s by %q, %s via %q, {%v} %s",
		modelTime(e.At), e.Action, e.Key, e.Prefix, e.Class, e.Generation, e.Name, e.Actor, e.Cause, e.Via, e.Policy, modelTime(e.Deadline))
}

func (x *modelMachine) entries(q expiry.JournalQuery) (entries []expiry.JournalEntry) {
	for e, err := range x.engine.Journal(x.ctx, q) {
		x.noError("Journal", err)
		entries = append(entries, e)
	}
	return entries
}

// readJournal goes on from the last cursor, and must find for each key just what the
// model has written since.
func (x *modelMachine) readJournal() {
	if !x.controls {
		return
	}
	var q expiry.JournalQuery
	if len(x.read) > 0 {
		q.Cursor = x.read[len(x.read)-1].Cursor
	}
	for _, got := range x.entries(q) {
		x.tally.seen[got.Action]++
		i := slices.IndexFunc(x.m.journal, func(e modelEntry) bool {
			// Brakes that trip together do so in any order.
			return e.Key == got.Key && (e.Key != "" || e.Class == got.Class) && (!e.maybe || (e.Action == got.Action && e.Actor == got.Actor))
		})
		if i < 0 {
			x.failf("the model has not written %s", modelDescribeEntry(got))
			return
		}
		want := x.m.journal[i]
		want.Generation = cmp.Or(want.Generation, got.Generation)
		if g, w := modelDescribeEntry(got), modelDescribeEntry(want.JournalEntry); g != w {
			x.failf("the journals differ:\nEngine: %s\nmodel:  %s", g, w)
		}
		want.JournalEntry = got
		x.read, x.m.journal = append(x.read, want), slices.Delete(x.m.journal, i, i+1)
	}
	for _, e := range x.m.journal {
		if !e.maybe {
			x.failf("the Engine has not written %s", modelDescribeEntry(e.JournalEntry))
		}
	}
	x.m.journal = nil
}

// ageJournal follows a RunDue. That removes old entries, but not while it is paused.
func (x *modelMachine) ageJournal(pausedThroughout bool) {
	for i, e := range x.read {
		if x.m.reached(e.until) && !pausedThroughout {
			x.read[i].over, x.read[i].gone = true, e.gone || !x.m.paused()
		}
	}
}

// compareJournal checks that a query finds, in the order in which they were first read,
// all the entries that must stay.
func (x *modelMachine) compareJournal(q expiry.JournalQuery) {
	x.tally.operations++
	x.readJournal()
	got := x.entries(q)
	for _, e := range x.read {
		matches := (q.Key == "" || q.Key == e.Key) && (q.Action == "" || q.Action == e.Action) &&
			strings.HasPrefix(cmp.Or(e.Key, e.Prefix), q.Prefix) && !e.At.Before(q.From) && !modelBefore(q.Until, e.At)
		if matches && !e.gone && len(got) > 0 && got[0].Cursor == e.Cursor {
			got = got[1:]
		} else if matches && !e.over {
			x.failf("Journal %+v misses %s", q, modelDescribeEntry(e.JournalEntry))
		}
	}
	for _, e := range got {
		x.failf("Journal %+v yields %s", q, modelDescribeEntry(e))
	}
}

func (d modelDraw) journalQuery() expiry.JournalQuery {
	return modelPick(d, []expiry.JournalQuery{
		{}, {Key: d.key()}, {Prefix: "a/"}, {Action: modelPick(d, modelActions...)}, {From: d.instant()}, {Until: d.instant()},
	}...)
}
