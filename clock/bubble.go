package clock

import (
	"math"
	"time"
)

var (
	// A time.Time has room for a monotonic reading from 1885 until 2157.
	// These bounds lie safely within that span.
	monotonicFrom  = time.Date(1886, 1, 1, 0, 0, 0, 0, time.UTC)
	monotonicUntil = time.Date(2157, 1, 1, 0, 0, 0, 0, time.UTC)

	// endOfBubble, in 2262, is the last instant that a bubble's clock can show.
	endOfBubble = time.Unix(0, math.MaxInt64)

	// processStart is on the real clock: packages are initialized outside bubbles.
	processStart = time.Now()
)

// inBubble reports whether the caller runs in a testing/synctest bubble.
//
// The runtime offers no way to ask, but time.Now gives it away: it omits the
// monotonic reading in a bubble, and on a real clock only if the date leaves no
// room for one. Should a later Go change that, the answer becomes false, which
// makes a long wait in a bubble slow and harms nothing else.
func inBubble() bool {
	return isBubbleTime(time.Now(), func() time.Duration {
		if !hasMonotonic(processStart) {
			return 0
		}
		return time.Since(processStart)
	})
}

// isBubbleTime reports whether now, a result of time.Now, came from a bubble.
// Uptime tells how long the process appears to have run, which no step of a real
// clock changes.
func isBubbleTime(now time.Time, uptime func() time.Duration) bool {
	const longerThanAnyProcess = 50 * 365 * 24 * time.Hour
	switch {
	case hasMonotonic(now):
		return false
	case now.After(monotonicFrom) && now.Before(monotonicUntil):
		return true
	default:
		// A bubble that has waited for centuries, or a real clock set wrong.
		return uptime() > longerThanAnyProcess
	}
}

func hasMonotonic(t time.Time) bool {
	return t != t.Round(0) // unlike Equal, != sees the reading
}
