package fuzz

import (
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// The inputs that only runs with classes draw.

var (
	modelClasses = []string{"c", "c", "c", "d"}
	modelGroups  = []string{"p", "p", "p", "p", "q"}
	modelKeeps   = []retention.Keep{
		{}, {}, {}, {Last: 1}, {Last: 1}, {Last: 2}, {Hourly: 2}, {Daily: 2},
		{Within: retention.Exactly(2 * time.Minute)}, {HourlyWithin: retention.Exactly(time.Hour)},
	}
	// A run starts on the hour in UTC, at midnight in the second, and on the half hour in the third.
	modelZones = []string{"", "Pacific/Tarawa", "Asia/Kolkata"}
)

func (d modelDraw) className() string {
	if d.oneIn(50) {
		return "unknown"
	}
	if d.backups && !d.oneIn(4) {
		return modelClasses[0]
	}
	return modelPick(d, modelClasses...)
}

// class is mostly the next revision, which often changes only a part.
func (d modelDraw) class(name string) expiry.Class {
	old, exists := d.m.classes[name]
	c := expiry.Class{Name: name, Revision: old.Revision + modelPick(d, 1, 1, 1, 1, 1, 2, 0, -1), Wait: d.length()}
	var from []retention.Mark
	c.Stages, from = d.stages()
	c.Policy, c.Keep = d.policy(from...), modelPick(d, modelKeeps...)
	if d.backups && !d.oneIn(4) {
		c.Keep = retention.Keep{Last: 1 + d.intn(3)}
	}
	if c.Keep != (retention.Keep{}) && !d.oneIn(20) {
		superseded := retention.Since(retention.Superseded, d.length())
		c.Policy = modelPick(d, superseded, superseded, retention.Latest(c.Policy, superseded), retention.Earliest(c.Policy, superseded))
	}
	if d.oneIn(2) {
		c.Zone = modelPick(d, modelZones...)
	}
	if d.oneIn(4) {
		c.NotBefore = d.policy(from...)
	}
	if d.oneIn(4) {
		c.Brake = expiry.Brake{Max: modelPick(d, 1, 1, 2, 3), Per: modelPick(d, time.Minute, 5*time.Minute, time.Hour)}
	}
	if exists && d.oneIn(2) {
		c.Stages = old.Stages
	}
	if exists && d.oneIn(4) {
		c.Policy = old.Policy
	}
	if exists && c.Policy.CountsFrom(retention.Superseded) && d.oneIn(3) {
		c.Keep, c.Zone = old.Keep, old.Zone
	}
	switch {
	case old.spent != nil && d.oneIn(4): // as a replica would that restarts
		return *old.spent
	case exists && d.oneIn(12):
		return old.Class
	}
	return c
}

// member turns o into a member, mostly one that leaves all to its class.
func (d modelDraw) member(o expiry.Object[int]) expiry.Object[int] {
	if d.m.objects[o.Key] == nil || d.oneIn(2) {
		o.Class = d.className()
	}
	if !d.oneIn(3) {
		o.Group = modelPick(d, modelGroups...)
	}
	if d.backups && !d.oneIn(4) {
		o.Group, o.NotBefore, o.Uses = modelGroups[0], retention.Policy{}, nil
	}
	if !d.oneIn(30) {
		o.Stages = nil
	}
	if !d.oneIn(5) {
		o.Policy = retention.Policy{}
	}
	if d.oneIn(2) {
		o.Marks = retention.Marks{retention.Created: d.instant()}
	}
	return o
}

// classControl often ends the pauses that there are, so that delivery goes on.
func (d modelDraw) classControl() modelControl {
	c := modelControl{actor: d.actor(), name: d.hold(), class: expiry.Class{Name: d.className()}}
	c.verb = modelPick(d, "Define", "Define", "Define", "Define", "Define", "Define", "Revert", "Revert", "PauseClass", "ResumeClass", "Undefine")
	leavers := d.m.where(func(o *modelObject) bool { return o.Class != "" && (o.drained || o.attempted) })
	switch {
	case len(leavers) > 0 && d.oneIn(2): // which a revision may save
		c.verb, c.class = "Define", d.class(modelPick(d, leavers...).Class)
	case len(d.m.classPauses) > 0 && d.oneIn(3):
		p := modelPick(d, d.m.classPauses...)
		c.verb, c.class.Name, c.name = "ResumeClass", p.Class, p.Name
	case c.verb == "Define":
		c.class = d.class(modelPick(d, modelClasses...))
	case d.oneIn(10):
		c.name = modelPick(d, modelOwnPauses...)
	}
	return c
}
