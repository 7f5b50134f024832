package expiry_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
)

func TestTimeoutEndsEachAttemptsContext(t *testing.T) {
	handle := func(ctx context.Context, ev event) error {
		if deadline, ok := ctx.Deadline(); !ok || time.Until(deadline) != time.Minute {
			t.Errorf("the context's deadline is %v, %v; want one in a minute", deadline, ok)
		}
		return untilDone(ctx, ev)
	}
	inBubble(t, config{Timeout: time.Minute, MaxAttempts: 2, OnExpire: handle}, func(b *bubble) {
		b.put(0, "a")
		b.run()
		b.pass(time.Hour)
		b.wantCalls("a@0s", "a@1m1s")
		b.wantStatus("a", expiry.Failed, 2, "deadline exceeded")
	})
}

func TestTimeoutAppliesInRunDue(t *testing.T) {
	inBubble(t, config{Timeout: time.Minute, OnExpire: untilDone}, func(b *bubble) {
		b.put(0, "a", "b")
		_, err := b.e.RunDue(b.Context())
		must(b.T, err)
		b.wantCalls("a@0s", "b@1m0s")
	})
}

func TestTimeoutFollowsAManualClock(t *testing.T) {
	derived := func(ctx context.Context, ev event) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		return untilDone(ctx, ev)
	}
	for name, handle := range map[string]func(context.Context, event) error{"own": untilDone, "derived": derived} {
		t.Run(name, func(t *testing.T) {
			m := clock.NewManual(t0)
			inBubble(t, config{Clock: m, Timeout: time.Minute, OnExpire: handle}, func(b *bubble) {
				b.put(0, "a")
				b.run()
				synctest.Wait()
				m.Advance(time.Minute - 1)
				b.wantStatus("a", expiry.Expiring, 1, "")
				m.Advance(1)
				b.wantStatus("a", expiry.Retrying, 1, "deadline exceeded")
			})
		})
	}
}

func TestTimeoutSurvivesAClockThatStepsBackAfterTheWakeUp(t *testing.T) {
	m := clock.NewManual(t0)
	c := &watchedClock{Clock: m, beforeWake: sync.OnceFunc(func() { m.Set(t0) })}
	inBubble(t, config{Clock: c, Timeout: time.Minute, OnExpire: untilDone}, func(b *bubble) {
		b.put(0, "a")
		b.run()
		synctest.Wait()
		m.Advance(time.Minute)
		b.wantStatus("a", expiry.Expiring, 1, "")
		m.Advance(time.Minute)
		b.wantStatus("a", expiry.Retrying, 1, "deadline exceeded")
	})
}

func TestTimeoutAlsoRunsOutWhileAManualClockStands(t *testing.T) {
	inBubble(t, config{Clock: clock.NewManual(t0), Timeout: time.Minute, OnExpire: untilDone}, func(b *bubble) {
		b.put(0, "a")
		b.run()
		b.pass(time.Minute)
		b.wantStatus("a", expiry.Retrying, 1, "deadline exceeded")
	})
}

func TestTimeoutLeavesNothingBehindAHandlerThatReturned(t *testing.T) {
	c := &watchedClock{Clock: clock.NewManual(t0)}
	var kept context.Context
	keep := func(ctx context.Context, _ event) error { kept = ctx; return nil }
	inBubble(t, config{Clock: c, Timeout: time.Hour, OnExpire: keep}, func(b *bubble) {
		b.put(0, "a")
		b.run()
		b.wantObjects(0)
		if n := c.armed.Load(); n != 0 || !errors.Is(kept.Err(), context.Canceled) {
			b.Errorf("%d alarms are armed and the context has error %v; want none, and a cancelled one", n, kept.Err())
		}
	})
}
