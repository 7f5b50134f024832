package fuzz

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lapse/lapse/expiry"
)

// How far a brake looks ahead is only bounded. So the model knows the least that it
// must see, and the most that it may, and takes from the Engine whether it has tripped.

func (m *model) setBrake(b expiry.Brake) {
	if b != m.brake {
		m.watch()
		m.signLife()
		m.brake = b
		m.write(expiry.JournalEntry{Action: expiry.ActionConfigured})
	}
}

func (m *model) inForce() []expiry.Allowance {
	return slices.DeleteFunc(slices.Clone(m.allowances), func(a expiry.Allowance) bool { return !modelInForce(a, m.now) })
}

func (m *model) allow(a expiry.Allowance) error {
	if err := m.unknown(a.Class); err != nil && a.Class != "" {
		return err
	}
	old := m.inForce()
	others := slices.DeleteFunc(m.inForce(), func(b expiry.Allowance) bool { return b.Prefix == a.Prefix && b.Class == a.Class })
	if !slices.Contains(old, a) && (a.N > 0 || len(others) < len(old)) {
		m.allowances, m.lagging = append(others, a), m.lagging || len(m.classes) > 0
		slices.SortFunc(m.allowances, func(a, b expiry.Allowance) int { return cmp.Or(len(b.Prefix)-len(a.Prefix), len(b.Class)-len(a.Class)) })
		m.write(expiry.JournalEntry{Action: expiry.ActionConfigured, Class: a.Class, Prefix: a.Prefix})
	}
	return nil
}

func modelInForce(a expiry.Allowance, now time.Time) bool { return a.N > 0 && now.Before(a.Until) }

// brakeOf returns the class whose brake the events of o count against, or "" for the engine's.
func (m *model) brakeOf(o *modelObject) string {
	if m.classes[o.Class].Brake.Max > 0 {
		return o.Class
	}
	return ""
}

func (m *model) brakeNamed(class string) expiry.Brake {
	if class == "" {
		return m.brake
	}
	return m.classes[class].Brake
}

func (m *model) tripped(class string) bool {
	return (class == "" && m.hasPause(expiry.BrakePause)) || m.findClassPause(class, expiry.BrakePause) >= 0
}

// allows reports whether an event of key may draw on a.
func (m *model) allows(a expiry.Allowance, key string) bool {
	o := m.objects[key]
	return modelInForce(a, m.now) && strings.HasPrefix(key, a.Prefix) && (a.Class == "" || a.Class == o.Class) && (a.Prefix == "" || !m.tripped(m.brakeOf(o)))
}

// excuses reports whether there is an allowance that gets o past a tripped brake.
func (m *model) excuses(o *modelObject) bool {
	return slices.ContainsFunc(m.inForce(), func(a expiry.Allowance) bool { return a.Prefix == "" && (a.Class == "" || a.Class == o.Class) })
}

// A modelPer is the period in which a brake is counting.
type modelPer struct {
	began time.Time
	spent int
}

// per returns the period that is running, or else one that would begin now.
func (m *model) per(class string) modelPer {
	p, ok := m.pers[class]
	if !ok || m.reached(p.began.Add(m.brakeNamed(class).Per)) {
		return modelPer{began: m.now}
	}
	return modelPer{modelEarlier(p.began, m.now), p.spent}
}

// left returns how many more events a brake lets start.
func (m *model) left(class string) int { return max(m.brakeNamed(class).Max-m.per(class).spent, 0) }

// pay counts e against the narrowest allowance, or else the brake; or it says why the
// brake must trip first. The start of a cascade costs nothing, but is looked at.
func (m *model) pay(e modelEvent) (refusal string) {
	o := m.objects[e.key]
	try, class := o.tries[e.stage], m.brakeOf(o)
	i := slices.IndexFunc(m.allowances, func(a expiry.Allowance) bool { return m.allows(a, e.key) })
	switch least, left := m.leastDue(class), m.left(class); {
	case try.counted: // the brake may have looked ahead for an event that was to join its batch
		m.looked = m.looked || (m.batches && len(m.agenda()) > 1)
		return ""
	case !o.ended.IsZero() || (e.silent && e.stage != "") || (i < 0 && m.brakeNamed(class).Max == 0):
		return ""
	case i < 0 && ((!e.silent && left == 0) || (!m.looked && least > left)):
		return fmt.Sprintf("the brake must trip before %q: %d are due, and it has %d left", e.key, least, left)
	case e.silent:
	case i >= 0:
		m.allowances[i].N--
		m.allowances = m.inForce()
	default:
		p := m.per(class)
		m.pers[class] = modelPer{p.began, p.spent + 1}
	}
	if m.looked = true; !e.silent {
		try.counted = true
		o.tries[e.stage] = try
	}
	return ""
}

// takesAlong returns the direct dependents that the expiry of o has yet to reach.
func (m *model) takesAlong(o *modelObject) []*modelObject {
	if o.Cascade == expiry.Orphan {
		return nil
	}
	return m.uncascaded(o)
}

// leastDue counts the objects of a brake that are sure to have an event that no allowance covers.
func (m *model) leastDue(class string) int {
	var keys []string
	for _, e := range m.agenda() {
		o := m.objects[e.key]
		if !m.reached(e.latest) || o.tries[e.stage].counted || (e.silent && e.stage != "") || m.inUse(o) || !o.ended.IsZero() {
			continue
		}
		keys = append(keys, e.key)
		for _, d := range m.takesAlong(o) {
			if e.stage == "" && len(d.Owners) == 1 && !m.kept(d) && !m.pausedFor(d) && !d.draining && len(d.tries) == 0 {
				keys = append(keys, d.Key)
			}
		}
	}
	keys = m.under(class, modelSet(keys))
	n := len(keys)
	for _, a := range m.allowances {
		n -= min(a.N, m.matching(a, keys))
	}
	return n
}

// under returns those of keys whose events count against the brake of class.
func (m *model) under(class string, keys []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return m.brakeOf(m.objects[key]) != class })
}

func (m *model) matching(a expiry.Allowance, keys []string) int {
	return len(slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !m.allows(a, key) }))
}

// mayTrip reports whether, by the widest count, more is due than a brake has left.
func (m *model) mayTrip(class string) bool {
	if m.brakeNamed(class).Max == 0 || m.tripped(class) || m.paused() || m.inGrace() {
		return false
	}
	var keys []string
	unpaused := slices.DeleteFunc(m.all(), m.pausedFor)
	for _, o := range unpaused {
		for _, e := range m.next(o) {
			if e.stage != "" && m.reached(e.wake) && (!e.silent || m.foreign(o, e)) && !o.tries[e.stage].counted {
				keys = append(keys, e.key)
			}
		}
	}
	for _, o := range unpaused {
		if !m.due(o) || m.inUse(o) || o.running != nil || o.failed() {
			continue
		}
		if !o.tries[""].counted {
			keys = append(keys, o.Key)
		}
		for _, d := range m.takesAlong(o) {
			keys = append(keys, d.Key)
		}
	}
	uncovered := slices.DeleteFunc(m.under(class, keys), func(key string) bool {
		return slices.ContainsFunc(m.allowances, func(a expiry.Allowance) bool { return m.allows(a, key) && m.matching(a, keys) <= a.N })
	})
	return len(uncovered) > m.left(class)
}

func (m *model) trip(class string) {
	if class == "" {
		m.pause(expiry.BrakePause, "")
	} else {
		m.addClassPause(class, expiry.BrakePause, time.Time{})
	}
	m.beat()
}
