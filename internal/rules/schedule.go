package rules

import (
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/retention"
)

// reschedule derives r's Schedule, and the times of its stages, from the rest of
// it and the marks that a Put declared. A time after year 9999 never comes:
// reschedule treats it as none, and returns it.
func (t *Tx) reschedule(r *driver.Record, declared retention.Marks) (outOfRange driver.Instant) {
	r.Schedule = driver.Schedule{}
	if r.Tied != nil && r.Tied.IsZero() {
		r.Tied = nil
	}
	if !r.Exists() {
		r.Wake = r.Claim.Lease
		return outOfRange
	}
	if r.Tied == nil {
		r.Deadline = deadline(r.Policy, &r.Marks, &outOfRange)
		r.DueAt = driver.Sooner(r.Deadline, r.Forced)
	} else {
		t.timeTied(r, declared, &outOfRange)
	}
	if !expiring(r) && !r.DueAt.Reached(t.now) {
		r.Try = driver.Try{} // no longer due, so it starts afresh
	}
	plan(r)
	return outOfRange
}

// timeTied sets the Deadline, DueAt and stage times of a record with ties.
func (t *Tx) timeTied(r *driver.Record, declared retention.Marks, outOfRange *driver.Instant) {
	var stages []driver.Stage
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
			if s.Required && done(r, s) {
				notice := inRange(s.Before.AddTo(r.Marks.Get(s.Name).Time()), outOfRange)
				r.Deadline = later(r.Deadline, notice)
			}
		}
	}
	at, _ := cause(r)
	r.DueAt = later(at, floor)
}

// cause returns the earliest reason for which r expires, and its time.
func cause(r *driver.Record) (at driver.Instant, why Cause) {
	if !awaitsStage(r) {
		at = r.Deadline
	}
	if sooner := driver.Sooner(at, r.Ties().OwnerExpired); sooner != at {
		at, why = sooner, OwnerExpired
	}
	if sooner := driver.Sooner(at, r.Forced); sooner != at {
		at, why = sooner, Forced
	}
	return at, why
}

// plan sets r's phases, and when it wakes.
func plan(r *driver.Record) {
	r.Early, r.Late = driver.Live, driver.Due
	if !r.Try.RetryAt.IsZero() && !guarded(r) {
		r.Early, r.Late, r.Trying = driver.Retrying, driver.Retrying, r.DueAt
	}
	r.Wake = notUntil(expiresAt(r), r.Try.RetryAt)
	failed := r.Try.GaveUp
	if r.Tied != nil {
		planTied(r)
		failed = failed || failedStage(r) != nil
	}
	if failed {
		r.Early, r.Late, r.Wake, r.Trying = driver.Failed, driver.Failed, driver.Instant{}, driver.Instant{}
	}
	if draining(r) {
		r.Early, r.Late = driver.Draining, driver.Draining
	}
	if expiring(r) {
		r.Early, r.Late, r.Trying = driver.Expiring, driver.Expiring, r.DueAt
	}
	if r.Claim.Active() || r.Ties().Drain.Ended {
		r.Wake = r.Claim.Lease
	}
	if sweeping(r) { // a hold stops only the owner's own handler
		r.Wake = r.Tied.Drain.Since
	}
}

// planTied amends the plan for holds, dependents and stages.
func planTied(r *driver.Record) {
	if draining(r) && awaitsDependents(r) {
		r.Wake = driver.Instant{} // until the last one goes
	}
	if s, at := nextStage(r); s != nil {
		r.Wake = at
	}
	for i := range r.Tied.Stages {
		s := &r.Tied.Stages[i]
		retrying := !s.Try.RetryAt.IsZero() && !runsAt(r, s).IsZero()
		if retrying {
			r.Early, r.Late = driver.Retrying, driver.Retrying
		}
		if retrying || s.Name == r.Claim.Stage {
			r.Trying = driver.Sooner(r.Trying, s.At)
		}
	}
	if guarded(r) {
		r.Late = driver.Blocked
	}
}

// notBefore returns the end of r's minimum retention, which is none if it has no
// end yet.
func notBefore(r *driver.Record, outOfRange *driver.Instant) driver.Instant {
	if p := r.Ties().NotBefore; !p.IsZero() {
		return deadline(p, &r.Marks, outOfRange)
	}
	return driver.First
}

// deadline returns the time that p gives, or none.
func deadline(p retention.Policy, marks *driver.Marks, outOfRange *driver.Instant) driver.Instant {
	at, ok := p.DeadlineFunc(func(name retention.Mark) time.Time { return marks.Get(name).Time() })
	if !ok {
		return driver.Instant{}
	}
	return inRange(at, outOfRange)
}

// inRange returns the instant of t, unless it is after year 9999: then it reports
// it in outOfRange, and returns none.
func inRange(t time.Time, outOfRange *driver.Instant) driver.Instant {
	at := driver.At(t)
	if driver.Last.Before(at) {
		*outOfRange = at
		return driver.Instant{}
	}
	return at
}

// notUntil postpones at, if it ever comes, to floor, if there is one.
func notUntil(at, floor driver.Instant) driver.Instant {
	if at.IsZero() {
		return at
	}
	return driver.Max(at, floor)
}

// later returns whichever of a and b comes last. None never comes.
func later(a, b driver.Instant) driver.Instant {
	if b.IsZero() {
		return b
	}
	return notUntil(a, b)
}

// expiring reports whether r's OnExpire is running.
func expiring(r *driver.Record) bool {
	return r.Claim.Life == r.Generation && r.Exists() && r.Claim.Stage == ""
}
