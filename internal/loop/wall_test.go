package loop

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/clock"
)

func TestRecheckSeesAStepBackOfANanosecond(t *testing.T) {
	c := clock.NewManual(t0)
	l := New(c)
	l.micros = func() int64 { return c.Now().UnixMicro() }
	for _, then := range []time.Time{t0, t0.Add(1), t0.Add(999)} {
		for step := time.Duration(-2000); step <= 2000; step++ {
			c.Set(then.Add(step))
			if got, want := l.Recheck(then), then.Add(min(step, 0)); !got.Equal(want) {
				t.Fatalf("Recheck(%v) at %v = %v", then, c.Now(), got)
			}
		}
	}
}

func TestTheSystemClockKeepsABubblesTime(t *testing.T) {
	l := New(clock.System())
	synctest.Test(t, func(t *testing.T) {
		for _, wait := range []time.Duration{1, 200 * 365 * 24 * time.Hour} { // before and after the real time
			time.Sleep(wait)
			if now := time.Now(); !l.Recheck(now).Equal(now) {
				t.Errorf("Recheck(%v) = %v", now, l.Recheck(now))
			}
		}
	})
}

func TestOnlyTheSystemsClocksHaveACheapReading(t *testing.T) {
	for _, c := range []clock.Clock{clock.Monotonic(), clock.NewManual(t0)} {
		if microsOf(c) != nil {
			t.Errorf("%T has one", c)
		}
	}
	if systemMicros() == nil {
		return
	}
	for _, c := range []clock.Clock{clock.System(), clock.Precise()} {
		micros, agrees := microsOf(c), false
		for range 3 { // the clock may be set during one try
			before, now, after := micros(), c.Now().UnixMicro(), micros()
			agrees = agrees || before <= now && now <= after
		}
		if !agrees {
			t.Errorf("that of %T tells another time", c)
		}
	}
}
