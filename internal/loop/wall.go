package loop

import (
	"time"

	"github.com/lapse/lapse/clock"
)

// Reading the system's clock is nearly half of the cost of delivering a key. time.Now reads
// it twice, for the wall time and for a monotonic time that lapse drops. Some systems give
// the wall time alone for half the price, but only in whole microseconds. That is too coarse
// for a deadline, and enough to see that the clock has not stepped back.

// microsOf returns a cheap reading of c, in Unix microseconds and rounded down, or nil.
func microsOf(c clock.Clock) func() int64 {
	if c != clock.System() && c != clock.Precise() {
		return nil
	}
	return systemMicros()
}

// Recheck returns then, which the caller has had from the clock or from Recheck, or the
// time if the clock has stepped back before that.
func (l *Loop) Recheck(then time.Time) time.Time {
	// In a testing/synctest bubble this compares two clocks, but there the answer is always then.
	if l.micros != nil && l.micros() > then.UnixMicro() {
		return then
	}
	// Round(0) strips the monotonic reading, which would hide a step.
	if now := l.clock.Now().Round(0); now.Before(then) {
		return now
	}
	return then
}
