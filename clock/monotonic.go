package clock

import "time"

// Monotonic returns a clock that starts at the wall time and never steps. It
// suits heartbeats and leases, which a correction of the wall clock must not
// end all at once.
//
// It parts from the wall clock with every step of that clock, and on some
// systems with every suspend. Each call starts a new clock, so compare its
// times only with each other, and do not store them.
func Monotonic() Clock {
	start := time.Now()
	return &monotonic{wall: start.Round(0), start: start}
}

type monotonic struct {
	wall  time.Time
	start time.Time // wall, with its monotonic reading
}

func (c *monotonic) Now() time.Time { return c.wall.Add(time.Since(c.start)) }

func (c *monotonic) NewAlarm(wake func()) Alarm { return newTimerAlarm(wake, c.Now) }
