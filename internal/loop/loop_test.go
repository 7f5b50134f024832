package loop

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/clock"
)

var t0 = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A rig is a Loop that runs until the end of a bubble, and counts its steps.
type rig struct {
	*Loop
	t     *testing.T
	time  *clock.Manual
	steps atomic.Int64
}

func start(t *testing.T, step func(*rig) time.Time) *rig {
	c := clock.NewManual(t0)
	r := &rig{Loop: New(c), t: t, time: c}
	go func() {
		if err := r.Run(t.Context(), func() time.Time { r.steps.Add(1); return step(r) }, nil); err != nil {
			t.Error(err)
		}
	}()
	return r
}

func (r *rig) wantSteps(want int64) {
	r.t.Helper()
	synctest.Wait()
	if got := r.steps.Swap(0); got != want {
		r.t.Fatalf("%d steps, want %d", got, want)
	}
}

func TestLoopSleepsUntilTheTimeThatStepReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, func(r *rig) time.Time { return r.time.Now().Add(time.Hour) })
		r.wantSteps(1)
		r.time.Advance(time.Hour - 1)
		r.wantSteps(0)
		r.time.Advance(1)
		r.wantSteps(1)
		r.Wake()
		r.wantSteps(1)
	})
}

func TestNotifyWakesTheLoopOnlyForEarlierWork(t *testing.T) {
	last := time.Date(9999, 12, 31, 23, 59, 59, 999999999, time.UTC)
	for _, next := range []time.Time{t0.Add(time.Hour), t0.Add(time.Hour + 1), t0.Add(time.Hour + 999), last} {
		synctest.Test(t, func(t *testing.T) {
			r := start(t, func(*rig) time.Time { return next })
			r.wantSteps(1)
			r.Notify(next.Add(time.Microsecond))
			r.wantSteps(0)
			for _, at := range []time.Time{next.Add(-1), time.Time{}.Add(1)} {
				r.Notify(at)
				r.wantSteps(1)
			}
		})
	}
}

func TestLoopWithoutWorkSleepsUntilAnyNotify(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, func(*rig) time.Time { return time.Time{} })
		r.wantSteps(1)
		r.time.Set(t0.AddDate(100, 0, 0))
		r.wantSteps(0)
		r.Notify(t0.AddDate(7000, 0, 0))
		r.wantSteps(1)
	})
}

func TestNotifyDuringAStepIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		r := start(t, func(r *rig) time.Time {
			if calls++; calls == 2 { // later than the last sleep, but before the next
				r.Notify(t0.Add(90 * time.Minute))
			}
			return r.time.Now().Add(time.Hour)
		})
		r.wantSteps(1)
		r.time.Advance(time.Hour)
		r.wantSteps(2)
	})
}

func TestNotifyDuringAStepOfLaterWorkCostsNoStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		r := start(t, func(r *rig) time.Time {
			if calls++; calls == 1 {
				r.Notify(t0.Add(2 * time.Hour))
			}
			return t0.Add(time.Hour)
		})
		r.wantSteps(1)
		r.Notify(t0.Add(time.Minute))
		r.wantSteps(1)
	})
}

// Each piece of work is earlier than the last, and comes as the step that saw the last ends.
func TestNoNotifyIsLostBetweenAStepAndTheSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var given, seen atomic.Int64
		due := func(n int64) time.Time { return t0.Add(time.Hour - time.Duration(n)*time.Millisecond) }
		stepped := make(chan struct{}, 1)
		r := start(t, func(*rig) time.Time {
			seen.Store(given.Load())
			select {
			case stepped <- struct{}{}:
			default:
			}
			return due(seen.Load())
		})
		for range 5000 {
			n := given.Add(1)
			r.Notify(due(n))
			for spins := 0; seen.Load() != n; spins++ {
				if spins > 100 {
					<-stepped // a lost Notify leaves the bubble in a deadlock here
				}
			}
		}
	})
}

func TestRunRefusesAnotherUntilItHasDrained(t *testing.T) {
	l := New(clock.NewManual(t0))
	for range 2 {
		ctx, cancel := context.WithCancel(t.Context())
		refusals := 0
		overlap := func() {
			if errors.Is(l.Run(ctx, nil, nil), ErrRunning) {
				refusals++
			}
		}
		err := l.Run(ctx, func() time.Time {
			cancel()
			overlap()
			return time.Time{}
		}, overlap)
		if err != nil || refusals != 2 {
			t.Errorf("Run = %v after %d refusals, want nil after 2", err, refusals)
		}
	}
}
