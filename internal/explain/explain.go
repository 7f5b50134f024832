// Package explain says in sentences when an object goes, and why it is still here.
package explain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/retention"
)

// A Case is all that is known of one object at one moment.
type Case struct {
	Facts   *rules.Facts
	Now     record.Instant
	Opening rules.Opening
	Running bool // Run is, in this process
}

type discreetKey struct{}

// Discreetly returns a context under which an explanation is for an operator. It leaves out
// what may quote a value, and gives times in whole seconds, as the operator's tables do.
func Discreetly(ctx context.Context) context.Context {
	return context.WithValue(ctx, discreetKey{}, true)
}

// Discreet reports whether ctx comes from Discreetly.
func Discreet(ctx context.Context) bool { return ctx.Value(discreetKey{}) != nil }

// Text returns the sentences, one a line.
func (c *Case) Text(discreet bool) string {
	w := &wording{now: c.Now, discreet: discreet}
	w.object(c.Facts)
	switch waits := c.Now.Before(c.Opening.At); {
	case !c.Facts.Wake.Reached(c.Now), len(c.Facts.Pauses) > 0:
	case waits && c.Opening.Window:
		w.say("Nothing is delivered until %v, when the window opens.", c.Opening.At)
	case waits:
		w.say("Nothing is delivered until %v, when the grace period ends.", c.Opening.At)
	case !c.Running:
		w.say("Run is not running in this process.")
	}
	if blocker := c.Facts.Blocker; blocker != nil {
		w.say("It waits for %q:", blocker.Key)
		w.indent = "  "
		w.object(blocker)
	}
	return strings.Join(w.lines, "\n")
}

// wording puts facts into sentences. Users' text is quoted, so that it cannot
// pass for one.
type wording struct {
	now      record.Instant
	discreet bool
	indent   string
	lines    []string
}

func (w *wording) say(format string, args ...any) {
	for i, arg := range args {
		if at, ok := arg.(record.Instant); ok && w.discreet {
			args[i] = at.Time().Format(time.RFC3339)
		}
	}
	w.lines = append(w.lines, w.indent+fmt.Sprintf(format, args...))
}

func (w *wording) object(f *rules.Facts) {
	if f.Unreadable != nil {
		w.say("Of %q, %v.", f.Key, f.Unreadable)
		return
	}
	phase := f.Phase(w.now)
	if phase == record.Failed {
		w.say("%q has failed.", f.Key)
	} else {
		w.say("%q is %s.", f.Key, phase)
	}
	if f.Ties().Drain.Ended {
		w.say("Its life is over, and it goes once its dependents have lost their edges to it.")
		w.pauses(f)
		return
	}
	w.when(f)
	w.class(f)
	w.keepers(f)
	w.attempts(f, phase)
	w.pauses(f)
}

func (w *wording) when(f *rules.Facts) {
	falls := "falls"
	if f.DueAt.Reached(w.now) {
		falls = "fell"
	}
	switch {
	case f.Deadline.IsZero() && len(f.Unset) > 0:
		w.say("Its policy is %q, and it has no deadline while these marks are unset: %s.", f.Policy, list(f.Unset))
	case f.Deadline.IsZero():
		w.say("Its policy is %q, and it has no deadline.", f.Policy)
	case f.DueAt.IsZero() || f.Cause != record.DeadlinePassed || len(f.Owners) > 0 && w.now.Before(f.DueAt):
		w.say("Its policy is %q, and its own deadline is %v.", f.Policy, f.Deadline)
	default:
		w.say("Its policy is %q, and it %s due at %v.", f.Policy, falls, f.DueAt)
	}
	for _, name := range f.Set {
		w.say("Its mark %q was set at %v.", name, f.Marks.Get(name))
	}
	if !f.Forced.IsZero() {
		w.say("Expire was called on it at %v.", f.Forced)
	}
	w.owners(f)
	if f.Stage != "" {
		w.say("Its next stage is %q, at %v.", f.Stage, f.StageAt)
	}
	if len(f.Required) > 0 && f.DueAt.IsZero() {
		w.say("Its deadline waits for the full notice of these required stages: %s.", list(f.Required))
	}
}

func (w *wording) owners(f *rules.Facts) {
	ties := f.Ties()
	if !ties.OwnerExpired.IsZero() {
		w.say("Its last owner expired at %v, and takes it along.", ties.OwnerExpired)
		return
	}
	if n := len(ties.Edges[record.Owns]); n > 1 {
		w.say("It has %d owners, and only the last to go can take it along.", n)
	}
	for i := range f.Owners {
		switch o := &f.Owners[i]; {
		case o.Unreadable != nil:
			w.say("Of its owner %q, %v.", o.Key, o.Unreadable)
		case o.Ties().Cascade == record.Orphan:
			w.say("Its owner %q will leave it an orphan.", o.Key)
		case o.DueAt.IsZero():
			w.say("It can go with its owner %q, which has no deadline.", o.Key)
		default:
			w.say("It can go with its owner %q, which is %s, and due from %v.", o.Key, o.Phase(w.now), o.DueAt)
		}
	}
}

func (w *wording) class(f *rules.Facts) {
	m := f.Ties().Member
	switch {
	case m == nil:
		return
	case m.Inherits:
		w.say("Its policy is that of its class %q.", m.Class)
	default:
		w.say("Its policy is its own, and overrides that of its class %q.", m.Class)
	}
	switch {
	case !f.HasKeep:
	case m.Group == "":
		w.say("It is in no group, and so is never superseded.")
	case m.Listed == record.Listing{}:
		w.say("It is on its way out, and takes no place in its group %q.", m.Group)
	case m.Listed.Superseded:
		w.say("In its group %q, no rule of the class's Keep keeps it.", m.Group)
	case len(f.KeptFor) > 0:
		w.say("In its group %q, the class's Keep keeps it as %s.", m.Group, strings.Join(f.KeptFor, ", "))
	}
}

func (w *wording) keepers(f *rules.Facts) {
	ties := f.Ties()
	switch {
	case f.Floor.IsZero():
		w.say("Its minimum retention, %q, has no end yet.", f.Minimum)
	case w.now.Before(f.Floor):
		w.say("Its minimum retention, %q, keeps it until %v.", f.Minimum, f.Floor)
	}
	if len(ties.Holds) > 0 {
		w.say("It is held by %s.", list(ties.Holds))
	}
	for _, h := range f.PrefixHolds {
		w.say("It is held by %q, a hold of the prefix %q.", h.Name, h.Prefix)
	}
	if n := ties.Referrers[record.Uses]; n > 0 {
		w.say("It is used by %s.", rules.List(f.Users, n))
	}
	if len(ties.Holds)+ties.Referrers[record.Uses] > 0 && slices.Contains(f.Set, retention.Released) {
		w.say("The time since %q starts anew when its last hold or user goes.", retention.Released)
	}
	if n := ties.Referrers[record.Owns]; n > 0 {
		fate := [...]string{record.DependentsFirst: "go before it", record.OwnerFirst: "go after it", record.Orphan: "outlive it"}
		w.say("Its dependents %s: %s.", fate[ties.Cascade], rules.List(f.Dependents, n))
	}
	if len(f.Ring) > 0 {
		w.say("These wait for each other in a ring, which only a call can break: %s.", rules.Path(f.Ring))
	}
}

func (w *wording) attempts(f *rules.Facts, phase record.Phase) {
	try, stage := rules.CurrentTry(&f.Record)
	handler := "Its handler"
	if stage != "" {
		handler = fmt.Sprintf("The handler of its stage %q", stage)
	}
	switch {
	case f.Claim.Active() && f.Claim.Stage == stage && try.Attempts > 0:
		w.say("%s is running, in attempt %d.", handler, try.Attempts)
	case f.Claim.Active():
		w.say("A handler of its key is running.")
	case try.GaveUp:
		w.say("%s gave up after attempt %d.", handler, try.Attempts)
	case phase == record.Retrying && try.LastError == "":
		w.say("%s was put off until %v.", handler, try.RetryAt)
	case phase == record.Retrying:
		w.say("%s failed in attempt %d, and is tried again at %v.", handler, try.Attempts, try.RetryAt)
	}
	if text := try.LastError; text != "" {
		if w.discreet {
			text = refusal.Discreet(refusal.Restored(text))
		}
		w.say("The last error was %q.", text)
	}
	switch {
	case phase != record.Failed:
	case stage == "":
		w.say("It stays until Retry is called on it.")
	default:
		w.say("It stays until Mark is called for that stage, its time changes, or Retry is called on the object.")
		if f.Floor.Reached(w.now) { // otherwise Expire is refused
			w.say("Expire would skip the stage, and make the object due now, whatever its policy.")
		}
	}
}

func (w *wording) pauses(f *rules.Facts) {
	for _, p := range f.Pauses {
		what := "the engine"
		if p.Class != "" {
			what = fmt.Sprintf("its class %q", p.Class)
		}
		if p.Until.IsZero() {
			w.say("Nothing of it is delivered while %s has the pause %q, which began at %v.", what, p.Name, p.Since)
		} else {
			w.say("Nothing of it is delivered while %s has the pause %q, which ends at %v.", what, p.Name, p.Until)
		}
	}
}

func list[S ~string](names []S) string { return rules.List(names, len(names)) }
