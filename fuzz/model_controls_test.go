package fuzz

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// modelControls are the stored controls of a model.
type modelControls struct {
	pauses      []expiry.Pause // of the whole engine
	classPauses []expiry.Pause
	classes     map[string]modelClass
	prefixHolds []expiry.PrefixHold
	brake       expiry.Brake
	allowances  []expiry.Allowance
	keep        retention.Policy // of the journal

	pers    map[string]modelPer // by class; "" is the engine's
	looked  bool                // the brake has looked ahead in this RunDue
	lagging bool                // List and Stats may be behind, until the end of a RunDue
	raced   bool                // even if Stats does not say so
}

// A modelControl is a call that changes the controls.
type modelControl struct {
	verb, actor  string
	name, prefix string
	brake        expiry.Brake
	allowance    expiry.Allowance
	keep         retention.Policy
	class        expiry.Class // only Define has more than its name
}

var modelOwnPauses = []string{expiry.BrakePause, expiry.GapPause, expiry.RevisionPause, expiry.ImportPause}

func (c modelControl) String() string {
	return fmt.Sprint(c.verb, " ", map[string]any{
		"Pause": c.name, "Resume": c.name, "HoldPrefix": c.prefix + " " + c.name, "ReleasePrefix": c.prefix + " " + c.name,
		"SetBrake": c.brake, "Allow": modelDescribeAllowance(c.allowance), "SetJournal": c.keep,
		"Define": modelDescribeClass(c.class), "Revert": c.class.Name, "Undefine": c.class.Name,
		"PauseClass": c.class.Name + " " + c.name, "ResumeClass": c.class.Name + " " + c.name,
	}[c.verb])
}

func modelDescribeAllowance(a expiry.Allowance) string {
	return fmt.Sprintf("%d of %q in %q until %s", a.N, a.Prefix, a.Class, modelTime(a.Until))
}

func (c modelControls) clone() modelControls {
	c.pauses, c.prefixHolds, c.allowances = slices.Clone(c.pauses), slices.Clone(c.prefixHolds), slices.Clone(c.allowances)
	c.classPauses, c.classes = slices.Clone(c.classPauses), maps.Clone(c.classes)
	c.pers = maps.Clone(c.pers)
	return c
}

// describe prints the controls that are in force, and prints equal ones alike.
func (c modelControls) describe(now time.Time) string {
	lines := []string{fmt.Sprint("brake ", c.brake)}
	if c.journaling() {
		lines = append(lines, "journal "+c.keep.String())
	}
	for _, p := range slices.Concat(c.pauses, c.classPauses) {
		lines = append(lines, fmt.Sprintf("pause %s of %q by %q from %s to %s", p.Name, p.Class, p.Actor, modelTime(p.Since), modelTime(p.Until)))
	}
	for _, class := range c.classes {
		lines = append(lines, modelDescribeClass(class.Class))
	}
	for _, h := range c.prefixHolds {
		lines = append(lines, fmt.Sprintf("hold %s on %s by %q at %s", h.Name, h.Prefix, h.Actor, modelTime(h.Since)))
	}
	for _, a := range c.allowances {
		if modelInForce(a, now) {
			lines = append(lines, "allow "+modelDescribeAllowance(a))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

func (m *model) paused() bool { return len(m.pauses) > 0 }

func (m *model) hasPause(name string) bool {
	return slices.ContainsFunc(m.pauses, func(p expiry.Pause) bool { return p.Name == name })
}

// covering returns the prefix holds that keep key.
func (m *model) covering(key string) []expiry.PrefixHold {
	return slices.DeleteFunc(slices.Clone(m.prefixHolds), func(h expiry.PrefixHold) bool { return !strings.HasPrefix(key, h.Prefix) })
}

func (m *model) control(c modelControl) error {
	switch c.verb {
	case "Pause":
		if c.name == "" || slices.Contains(modelOwnPauses, c.name) {
			return expiry.ErrInvalid
		}
		m.pause(c.name, m.actor)
	case "Resume":
		return m.resume(c.name)
	case "HoldPrefix", "ReleasePrefix":
		err := m.holdPrefix(c.prefix, c.name, c.verb == "HoldPrefix")
		for _, key := range m.own { // it comes too late for any other handler
			if o := m.objects[key]; err == nil && o != nil && strings.HasPrefix(key, c.prefix) {
				m.spare(o, !m.goes(o))
			}
		}
		return err
	case "SetBrake":
		m.setBrake(c.brake)
	case "Allow":
		return m.allow(c.allowance)
	case "SetJournal":
		return m.setJournal(c.keep)
	case "Define":
		return m.define(c.class)
	case "Revert":
		return m.revert(c.class.Name)
	case "Undefine":
		return m.undefine(c.class.Name)
	case "PauseClass":
		return m.pauseClass(c.class.Name, c.name)
	case "ResumeClass":
		return m.resumeClass(c.class.Name, c.name)
	}
	return nil
}

func (m *model) pause(name, actor string) {
	if !m.hasPause(name) {
		m.pauses = append(m.pauses, expiry.Pause{Name: name, Actor: actor, Since: m.now})
		m.write(expiry.JournalEntry{Action: expiry.ActionPaused, Name: name})
	}
}

func (m *model) resume(name string) error {
	if !m.hasPause(name) {
		return errors.Join(expiry.ErrNotFound, modelIf(name == "", expiry.ErrInvalid))
	}
	m.pauses = slices.DeleteFunc(m.pauses, func(p expiry.Pause) bool { return p.Name == name })
	m.write(expiry.JournalEntry{Action: expiry.ActionResumed, Name: name})
	switch name {
	case expiry.BrakePause:
		delete(m.pers, "")
	case expiry.GapPause:
		m.signLife()
	}
	if !m.paused() && !m.now.Equal(m.resumed) { // replicas know a Resume by its time
		m.graceBegan, m.resumed = m.now, m.now
	}
	return nil
}

func (m *model) holdPrefix(prefix, name string, hold bool) error {
	i := slices.IndexFunc(m.prefixHolds, func(h expiry.PrefixHold) bool { return h.Prefix == prefix && h.Name == name })
	switch {
	case prefix == "" || name == "":
		return expiry.ErrInvalid
	case hold && i >= 0:
		return nil
	case hold:
		m.prefixHolds = append(m.prefixHolds, expiry.PrefixHold{Prefix: prefix, Name: name, Actor: m.actor, Since: m.now})
		m.write(expiry.JournalEntry{Action: expiry.ActionHeld, Prefix: prefix, Name: name})
	case i < 0:
		return expiry.ErrNotFound
	default:
		m.prefixHolds = slices.Delete(m.prefixHolds, i, i+1)
		m.write(expiry.JournalEntry{Action: expiry.ActionReleased, Prefix: prefix, Name: name})
	}
	m.lagging = true
	return nil
}
