package rules

import (
	"time"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
)

// A store knows one time for each record, its Wake, and delivery looks at nothing
// before that. So after every change the rules must work out again what happens
// next to the object, and when. They do it in two passes.
//
// The first finds the times: those of the stages, the object's own Deadline, and
// DueAt, the earliest time at which any cause makes it go. The second, plan, weighs
// these against what is in the way (holds, retries, a running handler, dependents)
// to give the Wake and the phases. In plan, each case overrides those above it.
//
// The zero Instant, "none", is a time that never comes: an object whose Wake is none
// sleeps until a call changes it. So later(a, none) is none, and Sooner(a, none) is a.
// Only record.Max and notUntil take none for "no lower bound".

// reschedule derives r's Schedule, and the times of its stages, from the rest of
// it and the marks that a Put declared. A time after year 9999 never comes:
// reschedule treats it as none, and returns it so that a call can refuse it. If r was
// set aside (aside.go), it no longer is.
func (t *Tx) reschedule(r *record.Record, declared retention.Marks) (outOfRange record.Instant) {
	r.Schedule = record.Schedule{}
	if isAside(r) {
		r.EditTies().Aside = record.Aside{}
	}
	if r.Tied != nil && r.Tied.IsZero() {
		r.Tied = nil
	}
	if !r.Exists() { // at most the claim of a removed object is left
		r.Wake = r.Claim.Lease
		return outOfRange
	}
	if r.Tied == nil {
		r.Deadline = deadline(r.Policy, &r.Marks, &outOfRange)
		r.DueAt = record.Sooner(r.Deadline, r.Forced)
	} else {
		t.timeTied(r, declared, &outOfRange)
	}
	if !expiring(r) && !r.DueAt.Reached(t.now) {
		r.Try = record.Try{} // no longer due, so it starts afresh
		if m := memberOf(r); m != nil && m.Attempted {
			editMember(r).Attempted = false
		}
	}
	plan(r)
	return outOfRange
}

// timeTied sets the Deadline, DueAt and stage times of a record with ties: one that has
// more than a policy and marks.
func (t *Tx) timeTied(r *record.Record, declared retention.Marks, outOfRange *record.Instant) {
	var stages []record.Stage
	if len(r.Tied.Stages) > 0 {
		stages = editStages(r)
	}
	// A stage counts only from earlier ones, the policies from any of these, and
	// Before stages from the policies. So one pass over each settles all times.
	for i := range stages {
		if s := &stages[i]; !isBefore(s) {
			t.retime(r, s, deadline(s.Policy, &r.Marks, outOfRange), declared)
		}
	}
	floor := notBefore(r, outOfRange)
	base := later(deadline(r.Policy, &r.Marks, outOfRange), floor)
	r.Deadline = base
	for i := range stages {
		if s := &stages[i]; isBefore(s) {
			t.retime(r, s, timeBefore(s, base), declared)
			if s.Required && done(r, s) { // a late warning still gives its full notice
				notice := inRange(s.Before.AddTo(r.Marks.Get(s.Name).Time()), outOfRange)
				r.Deadline = later(r.Deadline, notice)
			}
		}
	}
	at, _ := cause(r)
	r.DueAt = later(at, floor)
	if r.Tied.Member != nil {
		noteLastSet(r)
	}
}

// cause returns the earliest reason for which r expires, and its time.
func cause(r *record.Record) (at record.Instant, why record.Cause) {
	why = record.DeadlinePassed
	if !awaitsStage(r) {
		at = r.Deadline
	}
	if sooner := record.Sooner(at, r.Ties().OwnerExpired); sooner != at {
		at, why = sooner, record.OwnerExpired
	}
	if sooner := record.Sooner(at, r.Forced); sooner != at {
		at, why = sooner, record.Forced
	}
	return at, why
}

// plan sets when r wakes, and its phases: Early is the one before DueAt, and Late the one
// from then on.
func plan(r *record.Record) {
	r.Early, r.Late = record.Live, record.Due
	if !r.Try.RetryAt.IsZero() && !guarded(r) {
		r.Early, r.Late, r.Trying = record.Retrying, record.Retrying, r.DueAt
	}
	r.Wake = notUntil(expiresAt(r), r.Try.RetryAt)
	failed := r.Try.GaveUp
	if r.Tied != nil {
		planTied(r)
		failed = failed || failedStage(r) != nil
	}
	if failed {
		r.Early, r.Late, r.Wake, r.Trying = record.Failed, record.Failed, record.Instant{}, record.Instant{}
	}
	if draining(r) {
		r.Early, r.Late = record.Draining, record.Draining
	}
	if expiring(r) {
		r.Early, r.Late, r.Trying = record.Expiring, record.Expiring, r.DueAt
	}
	// From here on, waking at the end of the lease means never if there is no lease.
	if r.Claim.Active() || r.Ties().Drain.Ended {
		r.Wake = r.Claim.Lease
	}
	if sweeping(r) { // a hold stops only the owner's own handler
		r.Wake = r.Tied.Drain.Since
	}
	if r.Ties().Aside.Kind == record.ClassPaused {
		r.Wake = r.Claim.Lease
	}
}

// planTied amends the plan for holds, dependents and stages.
func planTied(r *record.Record) {
	if draining(r) && awaitsDependents(r) {
		r.Wake = record.Instant{} // until the last one goes
	}
	if s, at := nextStage(r); s != nil {
		r.Wake = at
	}
	for i := range r.Tied.Stages {
		s := &r.Tied.Stages[i]
		retrying := !s.Try.RetryAt.IsZero() && !runsAt(r, s).IsZero()
		if retrying {
			r.Early, r.Late = record.Retrying, record.Retrying
		}
		if retrying || s.Name == r.Claim.Stage {
			r.Trying = record.Sooner(r.Trying, s.At)
		}
	}
	if guarded(r) {
		r.Late = record.Blocked
	}
}

// notBefore returns the end of r's minimum retention. That is the first instant if r
// has no minimum, and none if it has one that has no end yet.
func notBefore(r *record.Record, outOfRange *record.Instant) record.Instant {
	end := record.First
	for _, p := range [...]retention.Policy{r.Ties().NotBefore, classMinimum(r)} {
		if !p.IsZero() {
			end = later(end, deadline(p, &r.Marks, outOfRange))
		}
	}
	return end
}

// classMinimum returns the NotBefore of r's class, which applies beside its own.
func classMinimum(r *record.Record) retention.Policy {
	if m := memberOf(r); m != nil {
		return m.NotBefore
	}
	return retention.Policy{}
}

// minimum returns whichever of r's own NotBefore and its class's ends later.
func minimum(r *record.Record) retention.Policy {
	own, theirs := r.Ties().NotBefore, classMinimum(r)
	if own.IsZero() || !theirs.IsZero() && deadline(theirs, &r.Marks, new(record.Instant)) == notBefore(r, new(record.Instant)) {
		return theirs
	}
	return own
}

// deadline returns the time that p gives, or none.
func deadline(p retention.Policy, marks *record.Marks, outOfRange *record.Instant) record.Instant {
	return deadlineBy(p, func(name retention.Mark) time.Time { return marks.Get(name).Time() }, outOfRange)
}

func deadlineBy(p retention.Policy, mark func(retention.Mark) time.Time, outOfRange *record.Instant) record.Instant {
	at, ok := p.DeadlineFunc(mark)
	if !ok {
		return record.Instant{}
	}
	return inRange(at, outOfRange)
}

// inRange returns the instant of t, unless it is after year 9999: then it reports
// it in outOfRange, and returns none.
func inRange(t time.Time, outOfRange *record.Instant) record.Instant {
	at := record.At(t)
	if record.Last.Before(at) {
		*outOfRange = at
		return record.Instant{}
	}
	return at
}

// notUntil postpones at, if it ever comes, to floor, if there is one.
func notUntil(at, floor record.Instant) record.Instant {
	if at.IsZero() {
		return at
	}
	return record.Max(at, floor)
}

// later returns whichever of a and b comes last. None never comes.
func later(a, b record.Instant) record.Instant {
	if b.IsZero() {
		return b
	}
	return notUntil(a, b)
}

// expiring reports whether r's OnExpire is running.
func expiring(r *record.Record) bool {
	return r.Claim.Life == r.Generation && r.Exists() && r.Claim.Stage == ""
}
