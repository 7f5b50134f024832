package inspect

import (
	"maps"
	"slices"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// An entry is a point on an object's timeline. One without a time still waits for it.
type entry struct {
	Kind   string `json:"kind"` // mark, stage, minimum, deadline or now
	Name   string `json:"name"`
	At     moment `json:"at,omitzero"`
	Detail string `json:"detail,omitempty"`
}

// Past reports whether the entry's time has come.
func (e entry) Past() bool { return !e.At.IsZero() && !e.At.at.After(e.At.now) }

// timeline returns an object's entries in order of time.
func timeline(s *status, x *expiry.Explanation) []entry {
	var entries []entry
	add := func(kind, name string, at time.Time, detail string) {
		entries = append(entries, entry{kind, name, moment{at, x.Now}, detail})
	}
	marks := maps.Clone(s.Marks)
	for _, name := range x.WaitsFor {
		if marks != nil && marks[name].IsZero() {
			marks[name] = time.Time{}
		}
	}
	for _, stage := range s.Stages {
		delete(marks, stage.Name)
	}
	if len(s.Holds)+s.Users > 0 {
		delete(marks, retention.Released) // it would read as if the object had been let go
	}
	for _, name := range slices.Sorted(maps.Keys(marks)) {
		add("mark", string(name), marks[name], "mark")
	}
	for _, stage := range s.Stages {
		if done := s.Marks[stage.Name]; !done.IsZero() {
			add("stage", string(stage.Name), done, "stage, done")
		} else {
			at, rule := stageTime(s, &stage)
			add("stage", string(stage.Name)+" (not done)", at, "stage: "+rule)
		}
	}
	if !s.NotBefore.IsZero() {
		at, _ := s.NotBefore.Deadline(s.Marks)
		add("minimum", "not before", at, "minimum retention: "+s.NotBefore.String())
	}
	add("deadline", "deadline", x.Deadline, x.Policy.String())
	if !x.At.IsZero() && x.Cause != expiry.DeadlinePassed {
		add("deadline", "due", x.At, string(x.Cause))
	}
	add("now", "now", x.Now, "")
	slices.SortStableFunc(entries, func(a, b entry) int { return compareTimes(a.At.at, b.At.at) })
	return entries
}

// stageTime returns when a stage falls due, if it has a time yet, and its rule in words.
func stageTime(s *status, stage *expiry.Stage) (at time.Time, rule string) {
	if !stage.Policy.IsZero() {
		at, _ = stage.Policy.Deadline(s.Marks)
		return at, stage.Policy.String()
	}
	rule = stage.Before.String() + " before the deadline"
	if stage.Required {
		rule += ", required"
	}
	if s.Deadline.IsZero() {
		return at, rule
	}
	// Status.Deadline includes the delay of Required stages, which Before does not.
	at, _ = s.Policy.Deadline(s.Marks)
	if floor, _ := s.NotBefore.Deadline(s.Marks); floor.After(at) {
		at = floor
	}
	return stage.Before.SubtractFrom(at), rule
}
