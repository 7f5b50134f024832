package clock

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestMonotonicStartsAtWallTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Hour)
		if got, want := Monotonic().Now(), time.Now(); !got.Equal(want) {
			t.Errorf("Now = %v, want %v", got, want)
		}
	})
}

func TestMonotonicIgnoresTheWallClock(t *testing.T) {
	// As if the wall clock had stepped from t0 to today just after the start.
	start := time.Now()
	c := &monotonic{wall: t0, start: start}
	if got, most := c.Now().Sub(t0), time.Since(start); got < 0 || got > most {
		t.Errorf("moved by %v in %v", got, most)
	}

	a, b := newBellAlarm(t, c)
	a.Set(t0.Add(time.Hour))
	b.wantSilence(t)
	a.Set(c.Now().Add(time.Millisecond))
	b.wantRing(t)
}
