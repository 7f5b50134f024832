package clock

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestBubbleIsToldFromRealTime(t *testing.T) {
	if inBubble() {
		t.Error("real time is taken for a bubble")
	}
	synctest.Test(t, func(t *testing.T) {
		for range 26 {
			if !inBubble() {
				t.Errorf("a bubble at %v is taken for real time", time.Now())
			}
			time.Sleep(10 * year)
		}
	})
}

func TestNoSettingOfARealClockIsTakenForABubble(t *testing.T) {
	uptime := func() time.Duration { return 20 * year }
	now := time.Now()
	for d := -250 * year; d < 250*year; d += year / 12 {
		// Like time.Now, Add keeps the reading just where there is room for it.
		if at := now.Add(d); isBubbleTime(at, uptime) {
			t.Fatalf("a real clock at %v is taken for a bubble", at)
		}
	}
}
