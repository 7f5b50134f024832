package loop

import (
	"sync/atomic"
	"time"

	"github.com/lapse/lapse/clock"
)

// Reading the system's clock is nearly half of the cost of scheduling or delivering a key.
// time.Now reads it twice, for the wall time and for a monotonic time that lapse drops. Some
// systems give the wall time alone for half the price, but only in whole microseconds, and
// with no regard for a testing/synctest bubble. The methods here use that reading where
// neither can make anything early, and otherwise the Loop's clock.

// minRounded is the least duration that FromNow rounds up. What is due at once must be so.
const minRounded = time.Millisecond

// A wallClock is the cheap reading of a Loop's clock.
type wallClock struct {
	micros  func() int64 // Unix microseconds, rounded down; nil if there is no such reading
	current atomic.Bool  // Run is running, and not in a bubble
}

// microsOf returns the cheap reading of c, or nil.
func microsOf(c clock.Clock) func() int64 {
	if c != clock.System() && c != clock.Precise() {
		return nil
	}
	return systemMicros()
}

// agreesWith reports whether w tells the same time as c does on this goroutine.
func (w *wallClock) agreesWith(c clock.Clock) bool {
	if w.micros == nil {
		return false
	}
	before, now, after := w.micros(), c.Now().UnixMicro(), w.micros()
	return before <= now && now <= after
}

// FromNow returns the time that is d from now, or up to a microsecond later.
func (l *Loop) FromNow(d time.Duration) time.Time {
	if l.rounds(d) {
		return time.UnixMicro(l.wall.micros() + 1).Add(d)
	}
	return l.clock.Now().Add(d)
}

// From is FromNow for a caller that has read the clock. It rounds alike, so that of two
// calls with one duration the later never gives the earlier time.
func (l *Loop) From(now time.Time, d time.Duration) time.Time {
	if l.rounds(d) {
		now = time.UnixMicro(now.UnixMicro() + 1)
	}
	return now.Add(d)
}

func (l *Loop) rounds(d time.Duration) bool { return d >= minRounded && l.wall.current.Load() }

// Recheck returns then, which the caller has had from the clock or from Recheck, or the
// time if the clock has stepped back before that.
func (l *Loop) Recheck(then time.Time) time.Time {
	// In a bubble this compares two different clocks, but there the answer is always then.
	if l.wall.micros != nil && l.wall.micros() > then.UnixMicro() {
		return then
	}
	// Round(0) strips the monotonic reading, which would hide a step.
	if now := l.clock.Now().Round(0); now.Before(then) {
		return now
	}
	return then
}
