package expiry_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// wantDelivered checks the successes so far, a moment after they were to come.
func (b *bubble) wantDelivered(n uint64) {
	b.Helper()
	b.pass(time.Microsecond)
	if got := b.stats().Succeeded; got != n {
		b.Fatalf("%d events were delivered after %v, want %d", got, b.now().Sub(b.start), n)
	}
}

func TestRateSpacesEventsEvenly(t *testing.T) {
	for rate, gap := range map[float64]time.Duration{1000: time.Millisecond, 4: time.Second / 4, 0.1: 10 * time.Second, 1.0 / 259200: 72 * time.Hour} {
		inBubble(t, config{Rate: rate}, func(b *bubble) {
			b.put(0, numbered(20)...)
			b.run()
			for i := range uint64(19) {
				b.wantDelivered(i + 1)
				b.pass(gap * 9 / 10)
				b.wantDelivered(i + 1)
				b.pass(gap / 10)
			}
		})
	}
}

func TestRateLeavesWaitingObjectsUnclaimed(t *testing.T) {
	inBubble(t, config{Rate: 1}, func(b *bubble) {
		b.put(0, "a", "b")
		b.run()
		b.wantStatus("b", expiry.Due, 0, "")
		b.put(time.Minute, "b")
		b.pass(time.Hour)
		b.wantCalls("a@0s", "b@1m0s")
	})
}

func TestRateGivesIdleTimeNoBurst(t *testing.T) {
	inBubble(t, config{Rate: 100}, func(b *bubble) {
		keys := numbered(200)
		b.put(0, keys[:100]...)
		b.put(time.Hour, keys[100:]...)
		b.run()
		b.pass(time.Hour)
		b.wantDelivered(101)
	})
}

func TestRateGivesIdleTimeNoBurstAfterABacklogOnOneWorker(t *testing.T) {
	inBubble(t, config{Rate: 100, Workers: 1}, func(b *bubble) {
		b.put(0, "a", "b")
		b.run()
		b.pass(time.Hour)
		b.put(0, numbered(100)...)
		b.wantDelivered(3)
	})
}

func TestRateGivesAClosedWindowNoBurst(t *testing.T) {
	window, err := retention.ParseWindow("00:00-00:01 UTC")
	if err != nil {
		t.Fatal(err)
	}
	inBubble(t, config{Rate: 5, Window: window}, func(b *bubble) {
		b.put(0, numbered(400)...)
		b.run()
		b.pass(24 * time.Hour)
		b.wantDelivered(301)
	})
}

func TestRateCountsTheEventsOfABatch(t *testing.T) {
	inBubble(t, config{Rate: 10, OnExpireBatch: succeedBatch}, func(b *bubble) {
		b.put(0, numbered(35)...)
		b.run()
		for _, n := range []uint64{10, 20, 30} {
			b.wantDelivered(n)
			b.pass(900 * time.Millisecond)
			b.wantDelivered(n)
			b.pass(100 * time.Millisecond)
		}
		b.wantDelivered(35)
	})
}

func TestRateCountsRetries(t *testing.T) {
	snooze := func(context.Context, event) error { return expiry.Snooze(0) }
	inBubble(t, config{Rate: 2, OnExpire: snooze}, func(b *bubble) {
		b.put(0, "a", "b")
		b.run()
		b.pass(10*time.Second + time.Millisecond)
		if n := len(b.take()); n != 21 {
			b.Errorf("%d calls in 10 s, want 21", n)
		}
	})
}

func TestRateMakesUpForASecondAtMostWhenTheClockSteps(t *testing.T) {
	m := clock.NewManual(t0)
	inBubble(t, config{Rate: 10, Clock: m}, func(b *bubble) {
		b.put(-24*time.Hour, numbered(100)...)
		b.run()
		b.wantDelivered(1)
		m.Advance(time.Hour)
		b.wantDelivered(11)
		m.Advance(-2 * time.Hour)
		b.put(-24*time.Hour, "wakes the loop")
		synctest.Wait()
		m.Advance(100 * time.Millisecond)
		b.wantDelivered(12)
	})
}
