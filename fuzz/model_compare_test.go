package fuzz

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// How the machine holds what the Engine shows against the model.

// modelFailure finds the kind of outcome in a LastError, to which the Engine may add words.
func modelFailure(text string) string {
	for _, kind := range []string{"permanent", "panic", "fail"} {
		if strings.Contains(text, kind) {
			return kind
		}
	}
	return text
}

func modelDescribeStatus(s expiry.Status[int]) string {
	return fmt.Sprintf("%s: #%d %s, deadline %s, %d dependents, %d users, %d attempts %q", modelDescribe(s.Object),
		s.Generation, s.Phase, modelTime(s.Deadline), s.Dependents, s.Users, s.Attempts, modelFailure(s.LastError))
}

// A modelView is what the Engine shows of itself.
type modelView struct {
	statuses map[string]expiry.Status[int]
	controls modelControls
	behind   bool
}

// differ describes how the view differs from m.
func (m *model) differ(v modelView) (diff string) {
	if g, w := v.controls.describe(m.now), m.describe(m.now); g != w {
		diff = "\nEngine: " + g + "\nmodel:  " + w
	}
	got := v.statuses
	for _, key := range modelSet(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(m.objects))) {
		g, w := "absent", "absent"
		if s, ok := got[key]; ok {
			g = modelDescribeStatus(s)
		}
		if o := m.objects[key]; o != nil {
			w = modelDescribeStatus(m.status(o, got[key]))
		}
		if g != w {
			diff += "\nEngine: " + g + "\nmodel:  " + w
		}
	}
	return diff
}

func (m *model) matches(q expiry.Query, s expiry.Status[int]) bool {
	for _, h := range m.covering(s.Key) {
		s.Holds = modelSet(s.Holds, []string{h.Name})
	}
	has := func(list []string, name string) bool { return name == "" || slices.Contains(list, name) }
	return strings.HasPrefix(s.Key, q.Prefix) && has(s.Owners, q.Owner) && has(s.Uses, q.Uses) && has(s.Holds, q.Hold) &&
		(q.Class == "" || q.Class == s.Class) && (q.Group == "" || q.Group == s.Group) &&
		(!q.Held || len(s.Holds) > 0) && (q.Phase == "" || q.Phase == s.Phase) && !modelBefore(q.DueBy, s.Deadline)
}

func (x *modelMachine) noError(what string, err error) {
	if err != nil {
		x.failf("%s: %v", what, err)
	}
}

func (x *modelMachine) listed(q expiry.Query) map[string]expiry.Status[int] {
	got := map[string]expiry.Status[int]{}
	var last time.Time
	ordered := !q.DueBy.IsZero() && (!x.classes || !x.behind())
	for s, err := range x.engine.List(x.ctx, q) {
		if _, twice := got[s.Key]; err != nil || twice || (ordered && s.Deadline.Before(last)) {
			x.failf("List %+v: %q comes twice, out of order or with an error: %v", q, s.Key, err)
		}
		got[s.Key], last = s, s.Deadline
	}
	return got
}

// behind reports whether the Engine says so, at a time when it may.
func (x *modelMachine) behind() bool {
	if !x.m.lagging && !x.defers {
		return false
	}
	s, err := x.engine.Stats(x.ctx)
	x.noError("Stats", err)
	return s.Behind || x.m.raced
}

// observe looks at the Engine, and learns the generations of new objects. List may
// lag while Stats says so, but Get never does.
func (x *modelMachine) observe() (v modelView) {
	v.behind = x.behind()
	if v.statuses = x.listed(expiry.Query{}); v.behind {
		for key := range v.statuses {
			s, err := x.engine.Get(x.ctx, key)
			x.noError("Get", err)
			v.statuses[key] = s
		}
	}
	for _, s := range v.statuses {
		x.tally.seen[s.Phase]++
		if !s.Marks[retention.Superseded].IsZero() && x.m.hasKeep(s.Class) {
			x.tally.seen[retention.Superseded]++
		}
	}
	x.learnGenerations(v.statuses)
	if x.controls {
		v.controls = x.observeControls()
	}
	return v
}

func (x *modelMachine) learnGenerations(statuses map[string]expiry.Status[int]) {
	for _, s := range statuses {
		if o := x.m.objects[s.Key]; o != nil && o.generation == 0 {
			if _, used := x.claims[s.Generation]; used {
				x.failf("%q has generation %d, which was used before", s.Key, s.Generation)
			}
			o.generation, x.claims[s.Generation] = s.Generation, 0
		}
	}
}

func (x *modelMachine) observeControls() modelControls {
	shown, err := x.engine.Controls(x.ctx)
	x.noError("Controls", err)
	c := modelControls{pauses: shown.Pauses, brake: shown.Brake, allowances: shown.Allowances, keep: shown.Journal}
	for _, p := range c.pauses {
		x.tally.seen[p.Name]++
		x.tally.seen[expiry.Pause{Class: p.Class, Name: p.Name}]++
	}
	for h, err := range x.engine.PrefixHolds(x.ctx) {
		x.noError("PrefixHolds", err)
		c.prefixHolds = append(c.prefixHolds, h)
	}
	c.classes = map[string]modelClass{}
	for class, err := range x.engine.Classes(x.ctx) {
		x.noError("Classes", err)
		c.classes[class.Name] = modelClass{Class: class}
	}
	return c
}

// compare returns what the Engine shows, after holding it against the model.
func (x *modelMachine) compare() modelView {
	v := x.observe()
	if diff := x.m.differ(v); diff != "" {
		x.failf("they differ:%s", diff)
	}
	return v
}

func (x *modelMachine) list(q expiry.Query) {
	x.tally.operations++
	got, v := x.listed(q), x.compare()
	want := v.statuses
	maps.DeleteFunc(want, func(_ string, s expiry.Status[int]) bool { return !x.m.matches(q, s) })
	if !v.behind && !maps.EqualFunc(got, want, func(a, b expiry.Status[int]) bool { return modelDescribeStatus(a) == modelDescribeStatus(b) }) {
		x.failf("List %+v:\nEngine: %v\nmodel:  %v", q, got, want)
	}
}

// explain checks that Explain names the controls that keep an object.
func (x *modelMachine) explain(key string) {
	if x.m.objects[key] == nil {
		return
	}
	x.tally.operations++
	got, err := x.engine.Explain(x.ctx, key)
	x.noError("Explain", err)
	g, w := modelControls{prefixHolds: got.PrefixHolds}, modelControls{prefixHolds: x.m.covering(key)}
	named := func(p expiry.Pause) bool { return strings.Contains(got.String(), strconv.Quote(p.Name)) }
	o := x.m.objects[key]
	unnamed := slices.ContainsFunc(slices.Concat(x.m.pauses, x.m.classPauses), func(p expiry.Pause) bool { return x.m.covers(p, o) && !named(p) })
	if g.describe(x.m.now) != w.describe(x.m.now) || got.Class != o.Class || unnamed {
		x.failf("Explain: %v\n%v\nmodel: %s", got, got.PrefixHolds, x.m.describe(x.m.now))
	}
}

func (x *modelMachine) stats() {
	x.tally.operations++
	s, err := x.engine.Stats(x.ctx)
	got := []int{s.Live, s.Due, s.Retrying, s.Blocked, s.Failed, s.Draining, s.Expiring}
	want := make([]int, len(modelPhases))
	var wake, latest time.Time
	for _, s := range x.compare().statuses {
		want[slices.Index(modelPhases, s.Phase)]++
	}
	for _, o := range x.m.objects {
		for _, e := range x.m.next(o) {
			wake, latest = modelEarlier(wake, e.wake), modelEarlier(latest, e.latest)
		}
	}
	if x.m.inGrace() {
		wake, latest = modelLater(wake, x.m.graceEnd()), modelLater(latest, x.m.graceEnd())
	}
	// With classes it may wake sooner, for a verdict or for the end of a pause.
	wakes := x.m.paused() || len(x.m.classPauses) > 0 || ((x.classes || !modelBefore(s.NextWake, wake)) && !modelBefore(latest, s.NextWake))
	// A prefix hold does not wake an object that waits for a retry, or for its class.
	for _, o := range x.m.where(func(o *modelObject) bool { return len(x.m.covering(o.Key)) > 0 }) {
		if wakes = true; len(o.tries)+len(o.lulls) > 0 || (o.Class != "" && x.m.pausedFor(o)) {
			got, want = modelMergeWaiting(got), modelMergeWaiting(want)
			break
		}
	}
	counts := x.m.raced || (s.Behind && (x.m.lagging || x.defers)) || (!s.Behind && slices.Equal(got, want) && wakes)
	if err != nil || !s.Now.Equal(x.m.now) || s.Objects != len(x.m.objects) || s.Pauses != len(x.m.pauses)+len(x.m.classPauses) || !counts {
		x.failf("Stats: %+v, %v; the model has %v of %v, and wakes at %v", s, err, want, modelPhases, wake)
	}
	if n := x.outcomes; s.Succeeded != n["succeed"] || s.Snoozed != n["snooze"] || s.Errored+s.GaveUp != n["fail"]+n["panic"]+n["permanent"] {
		x.failf("Stats: %+v after the outcomes %v", s, n)
	}
}

// modelMergeWaiting adds up the first four phases, which a hold chooses between.
func modelMergeWaiting(counts []int) []int {
	return append([]int{counts[0] + counts[1] + counts[2] + counts[3]}, counts[4:]...)
}
