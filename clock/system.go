package clock

import (
	"math"
	"time"
)

// rereadEvery is the longest that an armed alarm goes without reading a clock
// that may step.
const rereadEvery = 10 * time.Second

// System returns the wall clock, with alarms on Go timers. An armed alarm reads
// the wall clock at least every 10 seconds, so a suspend or a step of the clock
// delays it by no more than that.
//
// Inside a [testing/synctest] bubble System follows the bubble's time, and
// waiting for years costs no more than waiting for a second.
func System() Clock { return system{} }

type system struct{}

func (system) Now() time.Time { return wallNow() }

func (system) NewAlarm(wake func()) Alarm { return newTimerAlarm(wake, wallNow) }

func wallNow() time.Time { return time.Now().Round(0) }

func newTimerAlarm(wake func(), now func() time.Time) Alarm {
	return newAlarm(wake, func(check func()) waiter { return newTimerWaiter(check, now) })
}

// A timerWaiter waits on one Go timer, for a clock that runs at its pace.
type timerWaiter struct {
	now     func() time.Time
	timer   *time.Timer
	bubbled bool // the timer belongs to a synctest bubble, whose clock never steps
}

func newTimerWaiter(check func(), now func() time.Time) *timerWaiter {
	return &timerWaiter{now: now, timer: stoppedTimer(check), bubbled: inBubble()}
}

func (w *timerWaiter) wait(at time.Time) bool {
	d := at.Sub(w.now()) // saturates, so a far deadline is reached in stages
	switch {
	case d <= 0:
		w.timer.Stop()
		return false
	case !w.bubbled:
		w.timer.Reset(min(d, rereadEvery))
	case d <= time.Until(endOfBubble):
		w.timer.Reset(d)
	default:
		// The time never comes. A timer would fire at the bubble's last
		// instant, again and again.
		w.timer.Stop()
	}
	return true
}

func (w *timerWaiter) release() { w.timer.Stop() }

// stoppedTimer returns a timer that calls f, once it has been Reset.
func stoppedTimer(f func()) *time.Timer {
	t := time.AfterFunc(math.MaxInt64, f)
	t.Stop()
	return t
}
