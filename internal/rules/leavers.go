package rules

import (
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// A revision changes most members without regard to any other object, so each can catch up
// when it is next fetched. Not so a leaver: a member whose expiry has been attempted, or
// whose cascade has begun. If it is no longer due, it takes its place in its group again,
// and its dependents are reprieved. Calls on those other objects must see that, so leavers
// are listed: by group for the first, and by class for the second.

// leaverNotes returns the names of the notes that list a record. One whose handler is
// running needs none, since its result will fetch it.
func leaverNotes(key string, ties *record.Ties, phase record.Phase) (names [2]string) {
	if ties == nil || ties.Member == nil || phase == record.Expiring {
		return names
	}
	m, drained := ties.Member, ties.Drain.Order != 0 && !ties.Drain.Ended
	if drained {
		names[0] = record.Group{Class: m.Class}.LeaversAt(m.Edition) + key
	}
	if m.Group != "" && (drained || m.Attempted) {
		names[1] = groupOf(m).LeaversAt(m.Edition) + key
	}
	return names
}

// listLeaver keeps those lists in step with a change.
func (t *Tx) listLeaver(c *driver.Change) {
	was, is := leaverNotes(c.Key, c.Was.Tied, c.Was.Late), leaverNotes(c.Key, c.Tied, c.Late)
	for i := range was {
		if was[i] != is[i] && was[i] != "" {
			t.store.SetNote(was[i], nil)
		}
		if was[i] != is[i] && is[i] != "" {
			t.writePointer(is[i], c.Key)
		}
	}
}

// leavers returns the notes that list the first n leavers of g that are behind an edition.
func (t *Tx) leavers(g record.Group, edition uint64, n int) []driver.Note {
	if edition == 1 {
		return nil
	}
	return t.store.Notes(g.LeaversAt(1), g.LeaversAt(edition), n)
}

// reviseLeavers brings those of a group up to an edition, and reports whether that has given
// any its place back.
func (t *Tx) reviseLeavers(leavers []driver.Note, e *record.Edition) (returned bool) {
	keys := t.pointees(leavers)
	t.store.PrefetchRecords(keys)
	t.judgingBy = e.Number
	for i, key := range keys {
		r := t.store.Get(key)
		if IsGrouped(r) && t.isBehind(r) {
			t.store.SetNote(leavers[i].Name, nil) // now, so that the group is no longer stale
			t.revise(r)
			returned = returned || memberOf(r).Listed != record.Listing{}
		}
	}
	t.judgingBy = 0
	return returned
}

// rescueSomeOwners unwinds the cascades of the members of a class that its new edition has
// left no longer due, as far as one transaction should go. The catch-up does the rest, and
// all if a record is locked; meanwhile delivery claims nothing for a cascade.
func (t *Tx) rescueSomeOwners(class string, edition uint64) {
	keys := t.pointees(t.leavers(record.Group{Class: class}, edition, sweepSize))
	if len(keys) == 0 {
		return
	}
	t.store.PrefetchRecords(keys)
	t.Checkpoint()
	t.revised = class
	for _, key := range keys {
		t.fetch(key)
	}
	for i := 0; i < len(keys) && !t.Full(); i++ {
		t.unwindSome(&walk{key: keys[i]})
	}
	t.revised, t.edges = "", nil // restoreEdge has checked each edge that it added
	t.UndoIfLocked()
}
