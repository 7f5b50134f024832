package rules

import (
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// A group's verdicts also change when none of its members does: a Created arrives, or a
// revision changes the Keep or gives a member its place back. Nothing is done then. But
// before the group or a member is next used, all that it has missed is replayed, in order
// and each as of its own time. So nobody can tell when that was.

// refreshGroupOf is refreshGroup for r's, if it has one. It may change r.
func (t *Tx) refreshGroupOf(r *record.Record, pendingToo bool) {
	if IsGrouped(r) {
		t.refreshGroup(groupOf(memberOf(r)), pendingToo)
	}
}

// fetchJudged is fetch, after refreshGroup for the record's group.
func (t *Tx) fetchJudged(key string, pendingToo bool) *record.Record {
	t.refreshGroupOf(t.store.Get(key), pendingToo)
	return t.fetch(key)
}

// refreshGroup replays what g has missed. If pendingToo is set, that includes the verdicts
// that a large group has put off.
func (t *Tx) refreshGroup(g record.Group, pendingToo bool) {
	class := t.class(g.Class)
	if class == nil || class.KeepEdition == 0 || t.judgingBy != 0 || t.groupWork[g] != nil ||
		!t.isStale(g, class, pendingToo) || !t.seizeGroup(g) {
		return
	}
	head, leavers := t.readHead(g), t.leavers(g, class.Number, everyNote)
	e := t.lastJudgedBy(g, class, head)
	for e.Number < class.Number && t.store.Err() == nil {
		next := t.edition(g.Class, e.Number+1)
		head = t.replayDue(g, head, e, record.Sooner(next.Since, t.now))
		head = t.replayEdition(g, head, e, next, leavers)
		e = next
	}
	if e.HasGroups() && t.steppedBack(head.Newest) {
		head = t.judgeGroup(g, head, judgement{by: e, at: t.now, all: true})
	}
	t.replayDue(g, head, e, record.Max(t.now, head.Pending))
}

// isStale reports whether g has missed anything.
func (t *Tx) isStale(g record.Group, class *record.Class, pendingToo bool) bool {
	head := t.readHead(g)
	revised := head.Edition < class.Number
	switch {
	case !class.HasGroups():
		return head.Edition != 0 && revised
	case head.Edition == 0: // no member has a place, unless the class had no Keep
		if len(t.store.Notes(g.History(false), driver.After(g.History(true)), 1)) > 0 {
			return true
		}
	case head.Edition < class.KeepEdition, t.steppedBack(head.Newest), head.Arrival.Reached(t.now),
		!head.Pending.IsZero() && (pendingToo || revised):
		return true
	}
	return revised && len(t.leavers(g, class.Number, 1)) > 0
}

// lastJudgedBy returns the edition that a replay starts from. For a group that has no head
// it is the last without a Keep, which has cleared all marks, or else an empty one.
func (t *Tx) lastJudgedBy(g record.Group, class *record.Class, head record.GroupHead) *record.Edition {
	if head.Edition != 0 {
		return t.edition(g.Class, min(head.Edition, class.Number))
	}
	for n := class.Number; n > 0; n-- {
		if e := t.edition(g.Class, n); !e.HasGroups() {
			return e
		}
	}
	return new(record.Edition)
}

// replayDue gives g the verdicts that came due by the given time, while e was in force.
func (t *Tx) replayDue(g record.Group, head record.GroupHead, e *record.Edition, until record.Instant) record.GroupHead {
	for e.HasGroups() && t.store.Err() == nil {
		due := record.Sooner(head.Pending, head.Arrival)
		if !due.Reached(until) {
			break
		}
		head = t.judgeGroup(g, head, judgement{by: e, at: due})
	}
	return head
}

// replayEdition gives g the verdicts that came when e replaced the previous edition.
func (t *Tx) replayEdition(g record.Group, head record.GroupHead, previous, e *record.Edition, leavers []driver.Note) record.GroupHead {
	newKeep, returned := !e.KeepsLike(&previous.Contents), t.reviseLeavers(leavers, e)
	switch {
	case !e.HasGroups():
		t.store.SetNote(g.HeadNote(), nil)
		return record.GroupHead{}
	case !newKeep && !returned:
		return head
	case g.Class == t.revised && e.Number == t.class(g.Class).Number:
		if work := t.workOn(g); work != nil {
			work.all = true
		}
		return head
	}
	return t.judgeGroup(g, head, judgement{by: e, at: record.Sooner(e.Since, t.now), all: true, newKeep: newKeep})
}
