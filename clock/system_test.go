package clock

import (
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A steppingWall is a wall clock that a test can step while timers stand still.
type steppingWall struct {
	offset atomic.Int64
	reads  atomic.Int64
}

func (c *steppingWall) now() time.Time {
	c.reads.Add(1)
	return wallNow().Add(time.Duration(c.offset.Load()))
}

func (c *steppingWall) step(d time.Duration) { c.offset.Add(int64(d)) }

// realAlarm returns an alarm on c that behaves as it would outside a bubble.
func (c *steppingWall) realAlarm(wake func()) Alarm {
	return newAlarm(wake, func(check func()) waiter {
		w := newTimerWaiter(check, c.now)
		w.bubbled = false
		return w
	})
}

func TestSystemNoticesASuspendWithinTenSeconds(t *testing.T) {
	for _, after := range []time.Duration{0, time.Second, 10 * time.Second, 25 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			var wall steppingWall
			b := newBell()
			wall.realAlarm(b.ring).Set(wall.now().Add(time.Hour))
			sleepInBubble(after)
			b.wantSilence(t)

			wall.step(2 * time.Hour)
			sleepInBubble(10 * time.Second)
			if len(b) != 1 {
				t.Errorf("suspended after %v: %d wake-ups 10s later, want 1", after, len(b))
			}
		})
	}
}

func TestSystemWaitsOnWhenTheClockStepsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var wall steppingWall
		b := newBell()
		wall.realAlarm(b.ring).Set(wall.now().Add(time.Second))
		wall.step(-time.Hour)
		sleepInBubble(time.Hour + time.Second - 1)
		b.wantSilence(t)
		sleepInBubble(1)
		if len(b) != 1 {
			t.Errorf("%d wake-ups when the time returned, want 1", len(b))
		}
	})
}

func TestStoppedAlarmReadsNoClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var wall steppingWall
		a := wall.realAlarm(func() {})
		a.Set(time.Now().Add(time.Hour))
		a.Stop()
		wall.reads.Store(0)
		sleepInBubble(2 * time.Hour)
		if n := wall.reads.Load(); n != 0 {
			t.Errorf("%d readings after Stop", n)
		}
	})
}

func TestLongWaitInABubbleTakesTwoReadings(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The last alarm is made in 2210, when no time has a monotonic reading.
		for _, d := range []time.Duration{10 * year, 200 * year, 10 * year} {
			var wall steppingWall
			b := newBell()
			newTimerAlarm(b.ring, wall.now).Set(time.Now().Add(d))
			sleepInBubble(d)
			if wakes, reads := len(b), wall.reads.Load(); wakes != 1 || reads != 2 {
				t.Errorf("waiting %v: %d wake-ups and %d readings, want 1 and 2", d, wakes, reads)
			}
		}
	})
}

func TestAlarmBeyondTheEndOfABubbleIsIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := newBellAlarm(t, System())
		a.Set(time.Now().AddDate(1000, 0, 0))
		sleepInBubble(math.MaxInt64)
		if now := time.Now(); !now.Equal(endOfBubble) {
			t.Errorf("the bubble ended at %v, want %v", now, endOfBubble)
		}
		b.wantSilence(t)
	})
}

func TestSetAndStopDoNotAllocate(t *testing.T) {
	for _, c := range []Clock{System(), Monotonic(), NewManual(t0)} {
		a, _ := newBellAlarm(t, c)
		now := c.Now()
		allocs := testing.AllocsPerRun(1000, func() {
			a.Set(now.Add(time.Hour))
			a.Set(now)
			a.Set(now.Add(time.Minute))
			a.Stop()
		})
		if allocs != 0 {
			t.Errorf("%T: %v allocations", c, allocs)
		}
	}
}
