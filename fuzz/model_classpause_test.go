package fuzz

import (
	"errors"
	"slices"
	"time"

	"github.com/lapse/lapse/expiry"
)

func (m *model) findClassPause(class, name string) int {
	return slices.IndexFunc(m.classPauses, func(p expiry.Pause) bool { return p.Class == class && p.Name == name })
}

// covers reports whether p covers o. An allowance gets it past only its own brake.
func (m *model) covers(p expiry.Pause, o *modelObject) bool {
	excused := p.Name == expiry.BrakePause && p.Class == m.brakeOf(o) && m.excuses(o)
	return (p.Class == "" || p.Class == o.Class) && !excused
}

// pausedFor reports whether any pause covers o.
func (m *model) pausedFor(o *modelObject) bool {
	return slices.ContainsFunc(slices.Concat(m.pauses, m.classPauses), func(p expiry.Pause) bool { return m.covers(p, o) })
}

func (m *model) addClassPause(class, name string, until time.Time) {
	m.classPauses = append(m.classPauses, expiry.Pause{Class: class, Name: name, Actor: m.actor, Since: m.now, Until: until})
	m.write(expiry.JournalEntry{Action: expiry.ActionPaused, Class: class, Name: name})
	m.lagging = true
}

func (m *model) pauseClass(class, name string) error {
	err := errors.Join(m.unknown(class), modelIf(name == "" || slices.Contains(modelOwnPauses, name), expiry.ErrInvalid))
	if err == nil && m.findClassPause(class, name) < 0 {
		m.addClassPause(class, name, time.Time{})
	}
	return err
}

func (m *model) resumeClass(class, name string) error {
	i := m.findClassPause(class, name)
	if i < 0 {
		return errors.Join(expiry.ErrNotFound, modelIf(name == "", expiry.ErrInvalid))
	}
	m.classPauses, m.lagging = slices.Delete(m.classPauses, i, i+1), true
	if name == expiry.BrakePause {
		delete(m.pers, class)
	}
	m.write(expiry.JournalEntry{Action: expiry.ActionResumed, Class: class, Name: name})
	return nil
}
