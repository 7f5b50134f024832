package loop

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/clock"
)

// coarseLoop returns a running Loop on a manual clock that also has a cheap reading.
func coarseLoop(t *testing.T) (*Loop, *clock.Manual) {
	c := clock.NewManual(t0)
	l := New(c)
	l.wall.micros = func() int64 { return c.Now().UnixMicro() }
	go func() {
		if err := l.Run(t.Context(), func() time.Time { return time.Time{} }, nil); err != nil {
			t.Error(err)
		}
	}()
	synctest.Wait()
	return l, c
}

func TestFromNowIsNeverEarlyAndAtMostAMicrosecondLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, c := coarseLoop(t)
		rounded := 0
		for range 2000 {
			c.Advance(1)
			for _, d := range []time.Duration{-time.Hour, 0, 1, minRounded - 1, minRounded, time.Hour + 1, 1<<63 - 1} {
				late := l.FromNow(d).Sub(c.Now().Add(d))
				if late < 0 || late > time.Microsecond || d < minRounded && late != 0 {
					t.Fatalf("FromNow(%v) at %v is %v late", d, c.Now(), late)
				}
				if got := l.From(c.Now(), d); !got.Equal(l.FromNow(d)) {
					t.Fatalf("From(%v, %v) = %v, but FromNow = %v", c.Now(), d, got, l.FromNow(d))
				}
				if late > 0 {
					rounded++
				}
			}
		}
		if rounded == 0 {
			t.Error("the cheap reading was never used")
		}
	})
}

func TestRecheckSeesAStepBackOfANanosecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, c := coarseLoop(t)
		for _, then := range []time.Time{t0, t0.Add(1), t0.Add(999)} {
			for step := time.Duration(-2000); step <= 2000; step++ {
				c.Set(then.Add(step))
				if got, want := l.Recheck(then), then.Add(min(step, 0)); !got.Equal(want) {
					t.Fatalf("Recheck(%v) at %v = %v", then, c.Now(), got)
				}
			}
		}
	})
}

func TestTheSystemClockKeepsABubblesTime(t *testing.T) {
	l := New(clock.System())
	synctest.Test(t, func(t *testing.T) {
		running := New(clock.System())
		go func() {
			if err := running.Run(t.Context(), func() time.Time { return time.Time{} }, nil); err != nil {
				t.Error(err)
			}
		}()
		for _, wait := range []time.Duration{1, 200 * 365 * 24 * time.Hour} { // before and after the real time
			time.Sleep(wait)
			for _, l := range []*Loop{l, running} {
				if now := time.Now(); !l.FromNow(time.Hour).Equal(now.Add(time.Hour)) || !l.Recheck(now).Equal(now) {
					t.Errorf("at %v, FromNow = %v and Recheck = %v", now, l.FromNow(time.Hour), l.Recheck(now))
				}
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
		w := wallClock{micros: microsOf(c)}
		agrees := false
		for range 3 { // the clock may be set during one try
			agrees = agrees || w.agreesWith(c)
		}
		if !agrees {
			t.Errorf("%T has none, or it tells another time", c)
		}
	}
}
