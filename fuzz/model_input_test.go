package fuzz

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// Keys, names and lengths are few, so that calls collide and times tie.
var (
	modelStart = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	modelKeys  = []string{"g", "h", "a/1", "a/2", "a/3", "b/1"}
	modelHolds = []string{"x", "y"}
	modelNames = []retention.Mark{"s", "t", "u"} // of stages, and of plain marks where there is no such stage
)

// A modelCall is a call on a key. Engine and Tx share all but Rescue.
type modelCall struct {
	verb   string
	key    string
	object expiry.Object[int]
	policy retention.Policy
	mark   retention.Mark
	hold   string
}

type modelResult struct {
	err      error
	status   expiry.Status[int]
	deadline time.Time
}

// valid reports whether the arguments are right, whatever the object is like.
func (c modelCall) valid() bool {
	switch c.verb {
	case "SetPolicy":
		return c.key != "" && c.policy.Validate() == nil
	case "Mark", "Unmark":
		return c.key != "" && modelValidMark(c.mark) && (c.verb == "Mark" || !slices.Contains(modelLasting, c.mark))
	case "Hold", "Release":
		return c.key != "" && c.hold != ""
	}
	return c.key != ""
}

func (c modelCall) String() string {
	if c.verb == "Put" {
		return "Put " + modelDescribe(c.object)
	}
	return fmt.Sprintf("%s %q %v%s%s", c.verb, c.key, c.policy, c.mark, c.hold)
}

// modelTime prints t as its distance from the start.
func modelTime(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.Sub(modelStart).String()
}

// modelDescribe prints all of o, and prints equal objects alike.
func modelDescribe(o expiry.Object[int]) string {
	var marks, stages []string
	for mark, at := range o.Marks {
		marks = append(marks, string(mark)+"@"+modelTime(at))
	}
	for _, s := range o.Stages {
		if s.Before == (retention.Period{}) && !s.Required {
			stages = append(stages, fmt.Sprintf("%s: %v", s.Name, s.Policy))
		} else {
			stages = append(stages, fmt.Sprintf("%s: %v%v before, required %t", s.Name, s.Policy, s.Before, s.Required))
		}
	}
	text := fmt.Sprintf("%q=%d {%v} %v", o.Key, o.Value, o.Policy, o.Cascade)
	if o.Class+o.Group != "" {
		text += " in " + o.Class + ":" + o.Group
	}
	if !o.NotBefore.IsZero() {
		text += " notBefore{" + o.NotBefore.String() + "}"
	}
	for i, list := range [][]string{modelSet(marks), stages, o.Holds, o.Owners, o.Uses} {
		if len(list) > 0 {
			text += " " + []string{"marks", "stages", "holds", "owners", "uses"}[i] + "[" + strings.Join(list, "; ") + "]"
		}
	}
	return text
}

// A modelWrite is a call of the Engine, or an Update of several calls.
type modelWrite struct {
	calls []modelCall
	actor string
	end   string // of the Update's fn: "commit", "strict" (at the first error), "fail" or "panic"; "" for a plain call
}

// A modelOutcome is what a handler returns for one event.
type modelOutcome struct {
	kind   string // "succeed", "fail", "panic", "snooze" or "permanent"
	snooze time.Duration
}

// A modelReaction is what a handler does with one event.
type modelReaction struct {
	modelOutcome
	callbacks   []modelCallback
	controls    []modelControl // that are called meanwhile
	ownControls bool           // by the handler, with its ctx
}

// A modelCallback is a write by a handler.
type modelCallback struct {
	modelWrite
	ownCtx bool
	ownKey bool // its first call goes to the key of the event
}

var modelBits = rapid.Uint64()

// A modelDraw draws inputs. It looks at the model only to make likely what would
// be rare, such as an edge whose target exists.
type modelDraw struct {
	t        *rapid.T
	m        *model
	families bool // the run is mostly about cascades
	controls bool // the run uses them

	// The run uses prefix holds too, and its clock never steps back. When
	// delivery sets an object aside is open, and so from when waits would be corrected.
	prefixes bool
	backups  bool // the run is mostly about one group, whose members' handlers often fail
	classes  bool // the run uses them and groups, and for the same reason its clock never steps back
}

// intn is even, where rapid's integers favour small values, and still shrinks to 0.
func (d modelDraw) intn(n int) int {
	var h uint64
	for range 3 {
		h = (h ^ modelBits.Draw(d.t, "")) * 0x9e3779b97f4a7c15
		h ^= h >> 29
	}
	return int(h >> 8 % uint64(n))
}

func (d modelDraw) oneIn(n int) bool { return d.intn(n) == n-1 }

func modelPick[T any](d modelDraw, from ...T) T { return from[d.intn(len(from))] }

func (d modelDraw) length() time.Duration {
	return time.Duration(modelPick(d, 0, 1, 1, 2, 2, 3, 5, 8)) * time.Minute
}

func (d modelDraw) instant() time.Time { return d.m.now.Add(d.length()).Add(-d.length()) }

func (d modelDraw) key() string {
	if d.oneIn(200) {
		return ""
	}
	if all := d.m.all(); len(all) > 0 && !d.oneIn(8) {
		return modelPick(d, all...).Key
	}
	return modelPick(d, modelKeys...)
}

func (d modelDraw) hold() string {
	if d.oneIn(100) {
		return ""
	}
	return modelPick(d, modelHolds...)
}

func (d modelDraw) mark() retention.Mark {
	if d.oneIn(100) {
		return "Not a name"
	}
	if d.classes && d.oneIn(10) {
		return retention.Superseded
	}
	return modelPick(d, slices.Concat(modelBuiltIn, modelNames, modelNames[:1], modelBuiltIn[3:])...)
}

// policy mostly counts from built-in marks, or from the given ones.
func (d modelDraw) policy(from ...retention.Mark) retention.Policy {
	switch d.intn(12) {
	case 1:
		return retention.Never()
	case 2:
		return retention.Absolute(d.instant())
	case 3:
		return retention.Earliest(d.policy(from...), d.policy(from...))
	case 4:
		return retention.Latest(d.policy(from...), d.policy(from...))
	case 5:
		if mark := d.mark(); modelValidMark(mark) {
			return retention.Since(mark, d.length())
		}
	}
	return retention.Since(modelPick(d, slices.Concat(modelBuiltIn, modelLasting[:2], from, from, from)...), d.length())
}

// stages also returns the names that a policy may count from.
func (d modelDraw) stages() (stages []expiry.Stage, from []retention.Mark) {
	for _, name := range modelNames[:modelPick(d, 0, 0, 0, 0, 1, 1, 2, 3)] {
		s := expiry.Stage{Name: name}
		if d.oneIn(2) {
			s.Before, s.Required = retention.Exactly(d.length()+time.Minute), d.oneIn(2)
		} else {
			s.Policy = d.policy(from...)
			from = append(from, name)
		}
		if d.oneIn(60) {
			s.Name, s.Required = d.mark(), d.oneIn(2)
		}
		stages = append(stages, s)
	}
	return stages, from
}

// edges mostly lead to objects that exist, in scope, and earlier in modelKeys.
func (d modelDraw) edges(from string, n int, but []string) (keys []string) {
	likely := d.m.where(func(o *modelObject) bool {
		return slices.Index(modelKeys, o.Key) < slices.Index(modelKeys, from) && (from != "b/1" || modelScope(o.Key) == "") &&
			!slices.Contains(but, o.Key)
	})
	for range n {
		if d.oneIn(12) {
			keys = append(keys, modelPick(d, modelKeys...))
		} else if len(likely) > 0 {
			keys = append(keys, modelPick(d, likely...).Key)
		}
	}
	return keys
}

func (d modelDraw) object() expiry.Object[int] {
	o := expiry.Object[int]{Key: modelPick(d, modelKeys...), Value: d.intn(10), Marks: retention.Marks{}}
	var from []retention.Mark
	o.Stages, from = d.stages()
	o.Policy = d.policy(from...)
	o.Owners = d.edges(o.Key, modelPick(d, 0, 1, 1, 1, 2), nil)
	o.Uses = d.edges(o.Key, modelPick(d, 0, 0, 0, 0, 1, 1, 2), o.Owners)
	o.Cascade = modelPick(d, expiry.DependentsFirst, expiry.DependentsFirst, expiry.OwnerFirst, expiry.Orphan)
	if old := d.m.objects[o.Key]; old != nil && d.oneIn(2) { // as a reconciler would: the same again, or nearly
		if !d.oneIn(4) {
			o.Policy, o.Stages = old.Policy, old.Stages
		}
		if !d.oneIn(4) {
			o.Owners, o.Uses, o.Cascade = old.Owners, old.Uses, old.Cascade
		}
	}
	if d.oneIn(8) {
		o.NotBefore = d.policy(from...)
	}
	for range modelPick(d, 0, 0, 0, 1, 2) {
		o.Marks[d.mark()] = d.instant()
	}
	if d.oneIn(10) {
		o.Holds = []string{d.hold(), d.hold()}
	}
	if d.oneIn(100) {
		o.Policy = retention.Policy{}
	}
	if old := d.m.objects[o.Key]; d.classes && ((old != nil && old.Class != "") || !d.oneIn(5)) {
		return d.member(o)
	}
	return o
}

func (d modelDraw) call() modelCall {
	c := modelCall{verb: modelPick(d, "Put", "Put", "Put", "Put", "Put", "Put", "Put", "Get", "SetPolicy", "Mark", "Unmark",
		"Touch", "Touch", "Hold", "Release", "Release", "Expire", "Expire", "Remove", "Retry", "Untrack")}
	if c.verb == "Put" || len(d.m.objects) == 0 {
		return modelCall{verb: "Put", object: d.object()}
	}
	c.key = d.key()
	switch c.verb {
	case "SetPolicy":
		if !d.oneIn(50) && (!d.classes || d.oneIn(2)) {
			c.policy = d.policy()
		}
	case "Mark", "Unmark":
		c.mark = d.mark()
	case "Hold", "Release":
		c.hold = d.hold()
	}
	return c
}

// family puts all keys at once, most of them owned, many twice, and some held. So
// cascades are deep, and stay unfinished for long enough to be taken back.
func (d modelDraw) family() modelWrite {
	w := modelWrite{end: "commit"}
	for i, key := range modelKeys {
		o := expiry.Object[int]{Key: key, Policy: modelPick(d, retention.Never(), retention.Never(), d.policy())}
		o.Cascade = modelPick(d, expiry.DependentsFirst, expiry.DependentsFirst, expiry.DependentsFirst, expiry.OwnerFirst, expiry.Orphan)
		for _, owner := range modelKeys[:i] {
			if (modelScope(owner) == "" || modelScope(owner) == modelScope(key)) && d.oneIn(2) {
				o.Owners = append(o.Owners, owner)
			}
		}
		if i > 1 && d.oneIn(3) {
			o.Holds = modelHolds[:1]
		}
		if d.classes && d.oneIn(2) {
			o = d.member(o)
		}
		w.calls = append(w.calls, modelCall{verb: "Put", object: o})
	}
	return w
}

// regret mostly expires an owner, or takes back a cascade or a failure.
func (d modelDraw) regret() modelCall {
	c := modelCall{verb: modelPick(d, "Expire", "Expire", "Expire", "Rescue", "Rescue", "Rescue", "Untrack", "Retry"), key: d.key()}
	likely := d.m.where(func(o *modelObject) bool {
		return map[string]bool{
			"Expire": !o.draining && len(d.m.dependents(o.Key)) > 0, "Rescue": o.drained, "Untrack": o.drained, "Retry": len(o.tries) > 0,
		}[c.verb]
	})
	if len(likely) > 0 && !d.oneIn(6) {
		c.key = modelPick(d, likely...).Key
	}
	if c.verb == "Rescue" {
		c.policy = modelPick(d, retention.Policy{}, retention.Never(), d.policy())
	}
	return c
}

func (d modelDraw) actor() string { return modelPick(d, "", "ann", "bob") }

// control mostly ends the pauses and holds that there are, so that delivery goes on.
func (d modelDraw) control() modelControl {
	if d.classes && !d.oneIn(4) {
		return d.classControl()
	}
	c := modelControl{actor: d.actor(), name: d.hold(), prefix: modelPick(d, "a/", "a/", "a/1", "g", "h", "b", "")}
	c.verb = modelPick(d, "Pause", "Resume", "SetBrake", "SetBrake", "Allow", "Allow", "SetJournal")
	if d.prefixes && d.oneIn(2) {
		c.verb = modelPick(d, "HoldPrefix", "ReleasePrefix")
	}
	if d.m.paused() && d.oneIn(2) {
		c.verb = "Resume"
	}
	switch c.verb {
	case "Pause":
		if d.oneIn(10) {
			c.name = modelPick(d, modelOwnPauses...)
		}
	case "Resume":
		if d.m.paused() && !d.oneIn(8) {
			c.name = modelPick(d, d.m.pauses...).Name
		}
	case "ReleasePrefix":
		if len(d.m.prefixHolds) > 0 && !d.oneIn(8) {
			h := modelPick(d, d.m.prefixHolds...)
			c.prefix, c.name = h.Prefix, h.Name
		}
	case "SetBrake":
		if c.brake.Max = modelPick(d, 0, 1, 2, 2, 3, 5); c.brake.Max > 0 {
			c.brake.Per = modelPick(d, time.Minute, 5*time.Minute, time.Hour)
		}
		c.brake.MaxGap = modelPick(d, 0, 0, 0, 5*time.Minute)
	case "Allow":
		c.allowance = expiry.Allowance{Prefix: modelPick(d, "", "", "a/", "g"), N: d.intn(4), Until: d.m.now.Add(time.Minute + 2*d.length())}
		if d.classes && d.oneIn(2) {
			c.allowance.Class = d.className()
		}
	case "SetJournal":
		c.keep = modelPick(d, retention.Never(), retention.Relative(time.Minute), retention.Relative(10*time.Minute),
			retention.Relative(time.Duration(0)), retention.Idle(time.Minute), retention.Policy{})
	}
	return c
}

func (d modelDraw) write() modelWrite {
	if d.families && len(d.m.objects) < 4 {
		return d.family()
	}
	if d.oneIn(10) || (d.families && d.oneIn(2)) {
		return modelWrite{calls: []modelCall{d.regret()}, actor: d.actor()}
	}
	w := modelWrite{calls: []modelCall{d.call()}, actor: d.actor()}
	if d.oneIn(5) {
		w.end = modelPick(d, "commit", "commit", "commit", "commit", "strict", "fail", "panic")
		for range d.intn(5) {
			w.calls = append(w.calls, d.call())
		}
	}
	return w
}

// reactions are for the first events of a RunDue. Any others succeed.
func (d modelDraw) reactions() []modelReaction {
	reactions := make([]modelReaction, d.intn(4))
	for i := range reactions {
		r := &reactions[i]
		r.kind = modelPick(d, "succeed", "succeed", "succeed", "fail", "fail", "panic", "snooze", "permanent")
		if d.backups && d.oneIn(2) {
			r.kind = modelPick(d, "fail", "snooze", "permanent")
		}
		if r.kind == "snooze" {
			r.snooze = d.length()
		}
		if d.controls && d.oneIn(6) {
			r.controls, r.ownControls = append(r.controls, d.control()), d.oneIn(2)
		}
		for range modelPick(d, 0, 0, 0, 1, 2) {
			r.callbacks = append(r.callbacks, modelCallback{d.write(), !d.oneIn(3), d.oneIn(2)})
		}
	}
	return reactions
}

func (d modelDraw) query() (q expiry.Query) {
	if d.classes && d.oneIn(2) {
		return modelPick(d, []expiry.Query{{Class: "c"}, {Class: "d"}, {Group: "p"}, {Class: "c", Group: "q"}, {Class: "c", Phase: expiry.Due}}...)
	}
	for range 1 + d.intn(2) {
		switch d.intn(7) {
		case 0:
			q.Prefix = modelPick(d, "a/", "a/1", "g", "z")
		case 1:
			q.Owner = d.key()
		case 2:
			q.Uses = d.key()
		case 3:
			q.Hold = d.hold()
		case 4:
			q.Held = true
		case 5:
			q.Phase = modelPick(d, modelPhases...)
		case 6:
			q.DueBy = d.moment()
		}
	}
	return q
}

// moment is mostly on the next times at which something changes, or just short of one.
func (d modelDraw) moment() time.Time {
	moments := d.m.moments()
	if !d.oneIn(8) {
		moments = slices.DeleteFunc(moments, d.m.reached)
		moments = moments[:min(len(moments), 2)]
	}
	switch {
	case d.oneIn(10):
		return d.m.now.Add(-d.length())
	case len(moments) == 0 || d.oneIn(4):
		return d.m.now.Add(d.length())
	}
	return modelPick(d, moments...).Add(modelPick[time.Duration](d, 0, 0, -1))
}
