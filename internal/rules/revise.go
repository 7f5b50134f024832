package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
)

// A revision must seem to change all of a class's members at once, though it touches
// none. So each member says which edition it has, and whenever the rules fetch one that
// is behind, they first apply every edition that it has missed, each as of its own time.
// A task fetches those that nobody else does, so that their wake-ups are right too.

// fetch returns the record under key, with its class up to date. The rules get every
// record that they may change this way.
func (t *Tx) fetch(key string) *record.Record {
	r := t.store.Get(key)
	if r.Tied != nil && r.Tied.Member != nil && t.isBehind(r) {
		t.refreshGroupOf(r, false) // its verdicts come between the editions
		if t.isBehind(r) {
			t.revise(r)
		}
	}
	return r
}

// isBehind reports whether r is a member that has missed an edition.
func (t *Tx) isBehind(r *record.Record) bool {
	m := memberOf(r)
	if m == nil {
		return false
	}
	class := t.class(m.Class)
	return class != nil && m.Edition < t.currentEdition(class)
}

// currentEdition returns the number of the edition that the members of a class should have.
// That is an old one while a group is given the verdicts of its past.
func (t *Tx) currentEdition(class *record.Class) uint64 { return cmp.Or(t.judgingBy, class.Number) }

// revise brings r up to date, and saves it.
func (t *Tx) revise(r *record.Record) {
	old, wasUnwinding := *memberOf(r), unwinding(r)
	t.applyEditions(r)
	if unwinding(r) && !wasUnwinding {
		t.addTask(record.Task{Kind: record.Unwind, Key: r.Key, Generation: r.Generation})
	}
	if old.Listed != (record.Listing{}) && old.Edition < t.class(old.Class).KeepEdition {
		// It was committed late, maybe after its group had been judged by the new Keep.
		if work := t.workOn(groupOf(&old)); work != nil {
			work.joined++
		}
	}
	t.save(r)
}

// applyEditions applies those that r has missed. It changes nothing but r.
func (t *Tx) applyEditions(r *record.Record) {
	now := t.now
	defer func() { t.now = now }()
	m := memberOf(r)
	previous := t.edition(m.Class, m.Edition)
	for number := m.Edition + 1; number <= t.currentEdition(t.class(m.Class)); number++ {
		e := t.edition(m.Class, number)
		t.now = e.Since
		t.applyEdition(r, previous, e)
		previous = e
	}
}

func (t *Tx) applyEdition(r *record.Record, previous, e *record.Edition) {
	wasDue := r.DueAt.Reached(t.now)
	m := editMember(r)
	m.Edition, m.NotBefore = e.Number, e.NotBefore
	if m.Inherits {
		r.Policy = e.Policy
	}
	declareStages(r, r.Tied, e.Stages)
	if previous.HasGroups() != e.HasGroups() {
		r.Marks.Set(retention.Superseded, record.Instant{})
	}
	if r.Marks.Builtin[record.Enabled].IsZero() && needsEnabled(&e.Contents, m.Inherits) {
		r.Marks.Builtin[record.Enabled] = e.Since
	}
	t.revising = true
	t.reschedule(r, nil)
	t.revising = false
	if wasDue && !r.DueAt.Reached(t.now) && hasDrained(r) && !expiring(r) {
		startUnwinding(r, t.now)
	}
}

// needsEnabled reports whether what a member takes from c counts from Enabled.
func needsEnabled(c *record.Contents, inheritsPolicy bool) bool {
	return inheritsPolicy && c.Policy.CountsFrom(retention.Enabled) || c.NotBefore.CountsFrom(retention.Enabled) ||
		slices.ContainsFunc(c.Stages, countsFromEnabled)
}

// reviseSome does a piece of a Revise task.
func (t *Tx) reviseSome(task *record.Task, p *Progress) (progressed bool) {
	catchUp := func(_, key string) { t.fetchJudged(key, true) }
	roster := t.store.Roster()
	if roster == nil {
		from, before := t.oldMembers(task.Class)
		return t.workOffList(task, p, from, before, catchUp)
	}
	keys := roster.MembersBefore(task.Class, t.editionInForce(task.Class), notesPage)
	for _, key := range keys {
		catchUp("", key)
		t.judgeChangedGroups()
	}
	if len(keys) == 0 {
		t.endTask(task)
	}
	return true
}

// oldMembers returns the range of the notes that list the members that are behind.
func (t *Tx) oldMembers(class string) (from, before string) {
	return record.MembersOf(class), record.MembersAt(class, t.editionInForce(class))
}

func (t *Tx) editionInForce(class string) uint64 {
	return cmp.Or(t.class(class), new(record.Class)).Number
}

// A call does not exclude a change of controls. One in an application's transaction may
// read a class, and commit a member of that edition hours after a revision's task has
// finished. No one can tell when the last such transaction has ended. So for a while
// after a revision, delivery patrols the class: it looks whether any member is behind.

const (
	watchFor      = 7 * 24 * time.Hour
	watchesAtOnce = 64
)

// Watched reports whether delivery should patrol.
func (t *Tx) Watched() bool { return t.header.Watched }

// patrol looks at the next few classes that are watched.
func (t *Tx) patrol(p *Progress) {
	page := t.store.Notes(max(record.Watches, p.after+"\x00"), driver.After(record.Watches), watchesAtOnce)
	for _, n := range page {
		var watch record.Watch
		t.decodeNote(n, &watch)
		class := n.Name[len(record.Watches):]
		from, before := t.oldMembers(class)
		switch {
		case len(t.store.Notes(from, before, 1)) > 0:
			t.addTask(record.Task{Kind: record.Revise, Class: class})
		case time.Since(watch.Since.Time()) > watchFor:
			t.store.SetNote(n.Name, nil)
		}
		p.after = n.Name
	}
	if len(page) < watchesAtOnce {
		p.after = ""
	}
}
