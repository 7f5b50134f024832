package fuzz

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// The model has no catch-up: a revision changes every member at once.

type modelClass struct {
	expiry.Class               // in force
	replaced     *expiry.Class // what Revert would bring back
	spent        *expiry.Class // what Revert has taken back
	undefined    bool
}

func modelDescribeClass(c expiry.Class) string {
	contents := modelDescribe(expiry.Object[int]{Key: c.Name, Policy: c.Policy, NotBefore: c.NotBefore, Stages: c.Stages})
	return fmt.Sprintf("class %s revision %d, keep %v in %q, brake %v, wait %v", contents, c.Revision, c.Keep, c.Zone, c.Brake, c.Wait)
}

func modelValidClass(c expiry.Class) bool {
	return modelValid(expiry.Object[int]{Key: c.Name, Policy: c.Policy, NotBefore: c.NotBefore, Stages: c.Stages}) &&
		(c.Revision == 1 || (c.Revision > 1 && c.Wait > 0)) &&
		(c.Keep == retention.Keep{} || (c.Policy.CountsFrom(retention.Superseded) &&
			!slices.ContainsFunc(c.Stages, func(s expiry.Stage) bool { return s.Name == retention.Superseded })))
}

// unknown returns the error of a call that names a class which there is not.
func (m *model) unknown(class string) error {
	_, ok := m.classes[class]
	return modelIf(!ok, expiry.ErrNotFound)
}

func (m *model) define(c expiry.Class) error {
	old, exists := m.classes[c.Name]
	same := func(d *expiry.Class) bool { return d != nil && modelDescribeClass(*d) == modelDescribeClass(c) }
	switch {
	case !modelValidClass(c), c.Revision == old.Revision && !same(&old.Class) && !same(old.spent):
		return expiry.ErrInvalid
	case !exists:
		m.configure(modelClass{Class: c})
	case c.Revision > old.Revision:
		m.replace(modelClass{Class: c, replaced: &old.Class})
	}
	return nil
}

func (m *model) revert(name string) error {
	c := m.classes[name]
	if err := m.unknown(name); err != nil {
		return err
	}
	if c.replaced == nil {
		return expiry.ErrInvalid
	}
	back := *c.replaced
	back.Revision, back.Wait = c.Revision, c.Wait
	m.replace(modelClass{Class: back, spent: &c.Class, undefined: c.undefined})
	return nil
}

func (m *model) undefine(name string) error {
	if c, ok := m.classes[name]; ok && !c.undefined {
		c.undefined = true
		m.configure(c)
	}
	return m.unknown(name)
}

func (m *model) configure(c modelClass) {
	m.classes[c.Name] = c
	m.write(expiry.JournalEntry{Action: expiry.ActionConfigured, Class: c.Name})
}

// replace puts c in force, for all its members.
func (m *model) replace(c modelClass) {
	hadKeep := m.hasKeep(c.Name)
	m.configure(c)
	until := m.now.Add(c.Wait)
	if i := m.findClassPause(c.Name, expiry.RevisionPause); i >= 0 {
		until = modelLater(until, m.classPauses[i].Until)
		m.classPauses = slices.Delete(m.classPauses, i, i+1)
	}
	m.addClassPause(c.Name, expiry.RevisionPause, until)

	members := m.where(func(o *modelObject) bool { return o.Class == c.Name })
	wasDue := slices.DeleteFunc(slices.Clone(members), func(o *modelObject) bool { return !m.due(o) })
	for _, o := range members {
		m.revise(o, hadKeep != m.hasKeep(c.Name))
	}
	for _, o := range wasDue {
		if !m.due(o) && !o.expiring() && o.ended.IsZero() {
			m.unwind(o)
		}
	}
	m.judge()
}

// revise is not a change like a call's: it leaves Expire and Enabled, and more of the stages.
func (m *model) revise(o *modelObject, clearVerdict bool) {
	old := o.clone()
	o.Object = m.resolve(o.declaration())
	if m.lull(o); clearVerdict {
		delete(o.Marks, retention.Superseded)
	}
	needs := m.resolve(expiry.Object[int]{Class: o.Class})
	if !o.ownPolicy.IsZero() {
		needs.Policy = retention.Never()
	}
	if o.Marks[retention.Enabled].IsZero() && modelCounts(needs, needs.Stages, retention.Enabled) {
		o.Marks[retention.Enabled] = m.now
	}
	o.restage(old, func(name retention.Mark, at time.Time) bool {
		done, ok := o.Marks[name]
		return (ok && !modelBefore(done, at)) || (o.running != nil && o.running.stage == name && m.reached(at))
	})
	m.startAfresh(o)
	m.noteLastSet(o)
}

// declaration returns o without what it takes from its class.
func (o *modelObject) declaration() expiry.Object[int] {
	d := o.Object
	d.Policy, d.NotBefore = o.ownPolicy, o.ownNotBefore
	if d.Class != "" {
		d.Stages = nil
	}
	return d
}

// resolve returns what is in force for an object that declares d.
func (m *model) resolve(d expiry.Object[int]) expiry.Object[int] {
	c, ok := m.classes[d.Class]
	if !ok {
		return d
	}
	if d.Stages = c.Stages; d.Policy.IsZero() {
		d.Policy = c.Policy
	}
	if d.NotBefore.IsZero() {
		d.NotBefore = c.NotBefore
	} else if !c.NotBefore.IsZero() {
		d.NotBefore = retention.Latest(d.NotBefore, c.NotBefore)
	}
	return d
}

// withPolicy returns what would be in force for o if it declared p.
func (m *model) withPolicy(o *modelObject, p retention.Policy) expiry.Object[int] {
	d := o.declaration()
	d.Policy = p
	return m.resolve(d)
}

// validPolicy reports whether o may declare p. Its own NotBefore is not looked at again,
// though a revision may have added a stage that is at odds with it.
func (m *model) validPolicy(o *modelObject, p retention.Policy) bool {
	d := m.withPolicy(o, p)
	d.NotBefore = retention.Policy{}
	return modelValid(d)
}

// admit returns the errors that classes give a Put of d in place of o.
func (m *model) admit(o *modelObject, d expiry.Object[int]) error {
	if d.Class == "" {
		return modelIf(d.Group != "", expiry.ErrInvalid)
	}
	return errors.Join(m.unknown(d.Class),
		modelIf(m.classes[d.Class].undefined && d.Class != o.Class, expiry.ErrNotFound),
		modelIf(len(d.Stages) > 0, expiry.ErrInvalid))
}

// evades reports whether a call has got an object round the minimum retention of its class.
func (m *model) evades(was, is *modelObject) bool {
	if was == nil || is == nil || m.classes[was.Class].NotBefore.IsZero() {
		return false
	}
	evades := is.Class != was.Class
	for mark, at := range was.lastSet {
		evades = evades || modelBefore(is.Marks[mark], at)
	}
	end, _ := m.classes[was.Class].NotBefore.Deadline(was.Marks)
	return evades && !m.reached(end)
}

// noteLastSet follows a change of o.
func (m *model) noteLastSet(o *modelObject) {
	last := retention.Marks{}
	maps.Copy(last, o.lastSet)
	maps.Copy(last, o.Marks)
	maps.DeleteFunc(last, func(mark retention.Mark, _ time.Time) bool { return !m.classes[o.Class].NotBefore.CountsFrom(mark) })
	o.lastSet = last
}

// heeded returns the marks of a Put of d in place of o that are not ignored.
func (m *model) heeded(o *modelObject, d expiry.Object[int]) retention.Marks {
	marks := maps.Clone(d.Marks)
	if m.hasKeep(o.Class) || m.hasKeep(d.Class) {
		delete(marks, retention.Superseded)
	}
	return marks
}
