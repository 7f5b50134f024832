package fuzz

import (
	"slices"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// The model keeps no histories: after every change it asks Keep.Apply about each member.

func (m *model) hasKeep(class string) bool { return m.classes[class].Keep != retention.Keep{} }

// placed reports whether o takes a place in a history. One that does not keeps its mark as it is.
func (m *model) placed(o *modelObject) bool {
	return o.Group != "" && m.hasKeep(o.Class) && o.forced.IsZero() && o.doomed.IsZero() && !o.attempted && !o.draining
}

// keeps reports whether Keep keeps o, or another member of the same Created.
func (m *model) keeps(o *modelObject) bool {
	zone, err := time.LoadLocation(m.classes[o.Class].Zone)
	if err != nil {
		panic(err)
	}
	var times []time.Time
	for _, p := range m.where(func(p *modelObject) bool { return p.Class == o.Class && p.Group == o.Group && m.placed(p) }) {
		times = append(times, p.Marks[retention.Created].In(zone))
	}
	verdicts, err := m.classes[o.Class].Keep.Apply(m.now, times)
	if err != nil {
		panic(err)
	}
	for i, v := range verdicts {
		if v.Keep && times[i].Equal(o.Marks[retention.Created]) {
			return true
		}
	}
	return false
}

// judge sets and clears the mark Superseded.
func (m *model) judge() {
	for _, o := range m.where(m.placed) {
		switch _, marked := o.Marks[retention.Superseded]; {
		case marked && m.keeps(o):
			m.change(o, func() { delete(o.Marks, retention.Superseded) })
		case !marked && !m.keeps(o):
			m.change(o, func() { o.Marks[retention.Superseded] = m.now })
		}
	}
}

// arrivals returns the Created of those members that are in the future, in order.
func (m *model) arrivals() (times []time.Time) {
	for _, o := range m.where(m.placed) {
		times = append(times, o.Marks[retention.Created])
	}
	slices.SortFunc(times, time.Time.Compare)
	return slices.DeleteFunc(times, m.reached)
}

// passTime moves to t. On the way, members arrive, and the pauses of revisions end.
func (m *model) passTime(t time.Time) {
	for _, at := range m.arrivals() {
		if !at.After(t) {
			m.now = at
			m.judge()
		}
	}
	m.now = t
	m.classPauses = slices.DeleteFunc(m.classPauses, func(p expiry.Pause) bool { return m.reached(p.Until) })
	m.lagging = m.lagging || len(m.classes) > 0
}
