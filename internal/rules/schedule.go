package rules

import (
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/retention"
)

// reschedule derives r's Schedule from the rest of it. A time after year 9999
// never comes: reschedule treats it as none, and returns it.
func (t *Tx) reschedule(r *driver.Record) (outOfRange driver.Instant) {
	s := &r.Schedule
	*s = driver.Schedule{}
	if !r.Exists() {
		return outOfRange
	}
	s.Deadline = deadline(r.Policy, &r.Marks, &outOfRange)
	s.DueAt = driver.Sooner(s.Deadline, r.Forced)
	if !expiring(r) && !s.DueAt.Reached(t.now) {
		r.Try = driver.Try{} // no longer due, so it starts afresh
	}

	s.Early, s.Late = driver.Live, driver.Due
	switch {
	case expiring(r):
		s.Early, s.Late, s.Trying = driver.Expiring, driver.Expiring, s.DueAt
	case r.Try.GaveUp:
		s.Early, s.Late = driver.Failed, driver.Failed
		return outOfRange
	case !r.Try.RetryAt.IsZero():
		s.Early, s.Late, s.Trying = driver.Retrying, driver.Retrying, s.DueAt
	}
	if !r.Claim.Active() {
		s.Wake = notUntil(s.DueAt, r.Try.RetryAt)
	}
	return outOfRange
}

// deadline returns the time that p gives, or none. It reports one after year
// 9999 in outOfRange instead.
func deadline(p retention.Policy, marks *driver.Marks, outOfRange *driver.Instant) driver.Instant {
	when, ok := p.DeadlineFunc(func(name retention.Mark) time.Time { return marks.Get(name).Time() })
	if !ok {
		return driver.Instant{}
	}
	at := driver.At(when)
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

// expiring reports whether r's OnExpire is running.
func expiring(r *driver.Record) bool {
	return r.Exists() && r.Claim.Life == r.Generation
}
