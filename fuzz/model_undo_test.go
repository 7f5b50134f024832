package fuzz

import (
	"errors"
	"slices"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// The three ways back: Retry, Rescue and Untrack.

func (m *model) retry(o *modelObject) {
	old := o.clone()
	for name, try := range o.tries {
		if try.gaveUp || !try.retry.IsZero() {
			m.change(o, func() { o.tries[name] = modelTry{counted: try.counted} })
		}
	}
	m.recordHaste(expiry.ActionRetried, o, old)
}

// rescue may leave m changed when it fails.
func (m *model) rescue(o *modelObject, p retention.Policy) error {
	old, valid := o.clone(), p.IsZero() || m.validPolicy(o, p)
	if p.IsZero() {
		p = o.ownPolicy
	}
	if err := errors.Join(modelIf(!valid, expiry.ErrInvalid), modelIf(o.expiring() || !o.ended.IsZero(), expiry.ErrExpiring)); err != nil {
		return err
	}
	taken := !o.doomed.IsZero() || m.takenAlong(o)
	m.change(o, func() { o.forced, o.Policy, o.ownPolicy = time.Time{}, m.withPolicy(o, p).Policy, p })
	if !old.ownPolicy.Equal(p) {
		m.record(expiry.ActionPolicyChanged, o, "")
	}
	if old.drained || !old.forced.IsZero() || !old.Policy.Equal(o.Policy) {
		m.record(expiry.ActionRescued, o, "")
	}
	m.unwind(o)
	m.judge()
	return modelIf(taken || m.due(o), expiry.ErrExpired)
}

// takenAlong reports whether all the owners of o go, and one that may be the last takes it along.
func (m *model) takenAlong(o *modelObject) bool {
	var waiting, ended []*modelObject
	for _, key := range o.Owners {
		switch p := m.objects[key]; {
		case p.draining:
			ended = append(ended, p)
		case m.kept(p) || (!m.due(p) && !m.takenAlong(p)):
			return false
		default:
			waiting = append(waiting, p)
		}
	}
	if len(waiting) == 0 && len(ended) > 0 { // a pause has kept their ends from reaching o
		waiting = append(waiting, slices.MaxFunc(ended, func(a, b *modelObject) int { return a.ending - b.ending }))
	}
	return slices.ContainsFunc(waiting, func(p *modelObject) bool { return p.Cascade != expiry.Orphan })
}

// unwind takes back the cascade of o, and those that it alone has begun.
func (m *model) unwind(o *modelObject) {
	if !o.drained {
		return
	}
	o.draining, o.drained = false, false
	for _, d := range m.all() {
		m.restoreEdge(d, o)
		if slices.Contains(d.Owners, o.Key) && !d.doomed.IsZero() {
			spared := d.expiring() && d.running.spared
			m.change(d, func() { d.doomed = time.Time{} })
			if slices.Contains(m.own, d.Key) { // to be due for a later cause is no extension
				m.spare(d, spared || !m.goes(d))
			}
			if !m.due(d) && d.ended.IsZero() {
				m.unwind(d)
			}
		}
	}
}

// restoreEdge gives d back an edge that the cascade of o took, unless that breaks a
// rule of edges, or d has done without owners since.
func (m *model) restoreEdge(d, o *modelObject) {
	lost, doomed := slices.Contains(d.lost, o.Key), !d.doomed.IsZero()
	d.lost = modelWithout(d.lost, o.Key)
	if !lost || (len(d.Owners) == 0 && !doomed) || !d.ended.IsZero() || slices.Contains(d.Uses, o.Key) || m.leads(o, d.Key, len(m.objects)) {
		return
	}
	moved := []string{o.Key}
	m.change(d, func() {
		if doomed { // the owner that took it along is no longer its last
			moved = append(moved, d.Owners...)
			d.lost, d.Owners = modelSet(d.lost, d.Owners), nil
		}
		d.Owners = modelSet(d.Owners, []string{o.Key})
	})
	m.stir(moved)
}

func (m *model) untrack(o *modelObject) {
	if !o.ended.IsZero() { // what it owned keeps its fate
		m.bury(o)
		return
	}
	m.record(expiry.ActionUntracked, o, "")
	if o.draining {
		m.unwind(o)
	}
	for _, d := range m.users(o.Key) {
		m.change(d, func() { d.Uses = modelWithout(d.Uses, o.Key) })
	}
	m.orphan(o)
}

// orphan forgets o, whose dependents stay. Owners that ended before it cannot take them
// along, though a pause may have kept their cascades from saying so.
func (m *model) orphan(o *modelObject) {
	for _, d := range m.dependents(o.Key) {
		left := modelWithout(d.Owners, o.Key)
		if !slices.ContainsFunc(left, func(key string) bool { return m.objects[key] == nil || m.objects[key].ended.IsZero() }) {
			left = nil
		}
		m.change(d, func() { d.Owners = left })
	}
	m.forget(o)
}
