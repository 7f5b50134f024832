package expiry

import (
	"time"

	"github.com/lapse/lapse/clock"
)

// Reading the system clock stalls the processor, and is a quarter of the cost of a
// mass expiry. So while readings come within schedQuick of each other, each serves
// for schedReuses more of the keys that were due when their round began.
const (
	schedQuick  = 20 * time.Microsecond
	schedReuses = 15
)

// A schedTime is what a round knows of the time.
type schedTime struct {
	limit  time.Time // the earliest of its readings
	last   time.Time
	quick  bool
	reused int
}

func (t *schedTime) read(c clock.Clock) {
	now := c.Now().Round(0) // a monotonic reading would hide a step
	if t.last.IsZero() || now.Before(t.limit) {
		t.limit = now
	}
	t.quick = now.Sub(t.last).Abs() < schedQuick
	t.last, t.reused = now, 0
}

// reuse reports whether the last reading may serve for one more key.
func (t *schedTime) reuse() bool {
	t.reused++
	return t.quick && t.reused <= schedReuses
}
