package rules

import (
	"math"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// A prefix hold or a paused class may cover a million objects that are due. Left in the
// queue, they would be in the way of all others. So when delivery meets one, it sets
// it aside: the record no longer wakes, and a note lists it under that control. When
// the control ends, a task brings back what is on its list.
//
// Only delivery sets aside, since only its steps exclude a change of controls. A call
// could commit after the task had finished, and the object would be forgotten for
// ever. So every other change of a record brings it back, for delivery to meet again.

// asideOf returns why r should be set aside, if it should.
func (t *Tx) asideOf(r *record.Record) record.Aside {
	if held := t.heldAside(r); held.Kind != 0 || len(t.classPausesOver(r)) == 0 {
		return held
	}
	return record.Aside{Kind: record.ClassPaused, Name: classOf(r)}
}

// heldAside is asideOf for prefix holds alone.
func (t *Tx) heldAside(r *record.Record) record.Aside {
	if prefix := t.heldPrefix(r.Key); prefix != "" && !r.Ties().Drain.Ended { // or there is nothing left to hold
		return record.Aside{Kind: record.HeldByPrefix, Name: prefix}
	}
	return record.Aside{}
}

func isAside(r *record.Record) bool { return r.Tied != nil && r.Tied.Aside.Kind != 0 }

// Unscreened reports whether r, which has woken, may need Screen.
func (t *Tx) Unscreened(r *record.Record) bool {
	return t.Controlled() || r.Tied != nil && !r.Tied.OwnerExpired.IsZero()
}

// Screen brings r, which has woken, into line with the controls and with a Rescue of
// its owner. It reports whether that has changed r, which must then be judged anew.
func (t *Tx) Screen(r *record.Record) (changed bool) {
	if !r.Exists() || r.Claim.Active() {
		return false
	}
	if was := r.Tied; was != nil && was.Member != nil {
		t.fetchJudged(r.Key, true)
		if r.Tied != was {
			return true
		}
	}
	if t.ownerIsUnwinding(r) {
		t.reprieve(r)
		return true
	}
	aside := t.asideOf(r)
	if aside == r.Ties().Aside {
		return false
	}
	t.reschedule(r, nil)
	putAside(r, aside)
	t.write(r)
	return true
}

// putAside changes the plan of r, whose times are up to date.
func putAside(r *record.Record, aside record.Aside) {
	if aside.Kind != 0 {
		r.EditTies().Aside = aside
		r.Trying = record.Instant{}
		plan(r)
	}
}

// AsSeen returns a record as a caller should see it under the controls. That is r
// itself, or else a copy.
func (t *Tx) AsSeen(r *record.Record) *record.Record {
	if !t.Controlled() || !r.Exists() {
		return r
	}
	held, behind := t.heldAside(r), t.isBehind(r)
	if held == r.Ties().Aside && !behind {
		return r
	}
	seen := *r
	if behind {
		t.applyEditions(&seen)
	}
	t.reschedule(&seen, nil)
	putAside(&seen, held)
	return &seen
}

// RecountHeld corrects a census for the objects at the front of the queue that have fallen
// due under a prefix hold, and that delivery has yet to meet. It reports whether it found
// some, and there may be more than it could read.
func (t *Tx) RecountHeld(c *driver.Census) (behind bool) {
	if !t.HasPrefixHolds() || !c.NextWake.Reached(c.Now) {
		return false
	}
	t.store.OpenQueue(record.Position{}, t.rules.Traits.StepSize, c.Now)
	t.PrefetchControls()
	found := false
	for !t.Full() {
		r, next := t.store.Head()
		if r == nil {
			return found && next.Reached(c.Now)
		}
		if r.Exists() && t.heldAside(r) != r.Ties().Aside {
			was, is := r.Phase(c.Now), t.AsSeen(r).Phase(c.Now)
			if was != is && c.Phases[was] > 0 { // the census is a moment older
				c.Phases[was]--
				c.Phases[is]++
				found = true
			}
		}
		t.store.Pass()
	}
	return found
}

// listAside keeps the lists of what is set aside in step with a change.
func (t *Tx) listAside(c *driver.Change) {
	var was record.Aside
	if c.Was.Tied != nil {
		was = c.Was.Tied.Aside
	}
	is := c.Ties().Aside
	if was != is && was.Kind != 0 {
		t.store.SetNote(was.Notes()+c.Key, nil)
	}
	if was != is && is.Kind != 0 {
		t.writePointer(is.Notes()+c.Key, c.Key)
	}
}

// askToSetAside has what is already due set aside, even while delivery does not come
// to it, so that counts by phase are right. One task serves all who ask, and it comes
// after the others.
func (t *Tx) askToSetAside() {
	t.writeTask(&record.Task{Kind: record.SetAside, ID: math.MaxUint64, Stamp: t.header.Stamp})
}

// setAsideSome does a piece of a SetAside task.
func (t *Tx) setAsideSome(task *record.Task, p *Progress) {
	if p.stamp == 0 {
		p.stamp = task.Stamp
	}
	t.store.OpenQueue(p.Position, t.rules.Traits.StepSize, t.now)
	t.PrefetchControls()
	for !t.Full() {
		r, next := t.store.Head()
		if r == nil && next.Reached(t.now) {
			break
		}
		if r == nil {
			if p.stamp == task.Stamp { // otherwise it was asked for again meanwhile
				t.endTask(task)
			}
			*p = Progress{}
			return
		}
		t.Checkpoint()
		changed := r.Unreadable == nil && t.Screen(t.store.Get(r.Key))
		if t.UndoIfLocked() != "" || !changed {
			t.store.Pass()
		}
	}
	p.Position = t.store.Bookmark()
}

// bringBackSome does a piece of a BringBack task.
func (t *Tx) bringBackSome(task *record.Task, p *Progress) (progressed bool) {
	list := task.Aside.Notes()
	return t.workOffList(task, p, list, driver.After(list), func(name, key string) {
		if r := t.fetch(key); isAside(r) && r.Tied.Aside.Notes()+r.Key == name {
			t.save(r)
		}
	})
}
