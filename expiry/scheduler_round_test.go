package expiry_test

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/seeded"
)

func TestSchedulerHonoursChangesMadeByAnEarlierCallback(t *testing.T) {
	r := newSchedRig(t)
	for _, key := range []string{"a", "cancelled", "moved", "b"} {
		r.After(key, 0)
	}
	r.on["a"] = func() {
		if !r.Cancel("cancelled") {
			t.Error("Cancel = false")
		}
		r.After("moved", time.Minute)
	}
	r.wantDue("a", "b")
	r.wantDueExactlyAt(schedT0.Add(time.Minute), "moved")
}

func TestSchedulerHonoursAMoveMadeWhileACallbackBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newSchedRig(t)
		release := make(chan struct{})
		r.on["a"] = func() { <-release }
		r.After("a", 0)
		r.After("b", 0)
		defer schedStart(t, r.Scheduler)()
		synctest.Wait()
		r.After("b", time.Minute)
		close(release)
		synctest.Wait()
		r.wantFired("a")
		r.clock.Advance(time.Minute)
		synctest.Wait()
		r.wantFired("b")
	})
}

func TestSchedulerWaitsWhenTheClockStepsBackInABacklog(t *testing.T) {
	r := newSchedRig(t)
	r.After("a", 0)
	r.After("b", 0)
	r.on["a"] = func() { r.clock.Advance(-time.Hour) }
	r.wantDue("a")
	r.wantDueExactlyAt(schedT0, "b")
}

// An overtakenClock calls a function once, between a reading and its return.
type overtakenClock struct {
	*clock.Manual
	once func()
}

func (c *overtakenClock) Now() time.Time {
	now := c.Manual.Now()
	if f := c.once; f != nil {
		c.once = nil
		f()
	}
	return now
}

func TestSchedulerJudgesNoKeyByAReadingFromBeforeItWasScheduled(t *testing.T) {
	c := &overtakenClock{Manual: clock.NewManual(schedT0)}
	var s *expiry.Scheduler[int]
	s = schedNew(t, c, func(int, time.Time) {
		c.once = func() {
			c.Advance(-time.Hour)
			s.After(2, time.Hour-time.Second)
		}
	})
	s.After(1, -time.Minute)
	if n := s.RunDue(); n != 1 || s.Len() != 1 {
		t.Errorf("%d keys were delivered and %d are left, want 1 and 1", n, s.Len())
	}
}

func TestSchedulerRunDueInsideOnExpireReturnsAtOnce(t *testing.T) {
	r := newSchedRig(t)
	r.After("a", 0)
	r.After("b", 0)
	r.on["a"] = func() {
		if n := r.RunDue(); n != 0 {
			t.Errorf("the inner RunDue = %d", n)
		}
	}
	r.wantDue("a", "b")
}

func TestSchedulerRunTakesOverFromRunDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newSchedRig(t)
		release := make(chan struct{})
		r.on["a"] = func() { <-release }
		r.After("a", 0)
		r.After("b", time.Second)
		go r.RunDue()
		synctest.Wait()
		defer schedStart(t, r.Scheduler)()
		r.clock.Advance(time.Second)
		synctest.Wait()
		r.wantFired("a") // one call at a time
		close(release)
		synctest.Wait()
		r.wantFired("b")
	})
}

func TestSchedulerSurvivesAPanicInOnExpire(t *testing.T) {
	r := newSchedRig(t)
	r.on["bad"] = func() { panic("bad") }
	run := func() { t.Errorf("Run returned %v", r.Run(t.Context())) }
	for _, deliver := range []func(){run, run, func() { r.RunDue() }} {
		r.After("bad", 0)
		r.After("good", 0)
		if !schedPanics(deliver) {
			t.Error("the panic did not reach the caller")
		}
		r.wantFired("bad")
		r.wantDue("good")
	}
}

func TestSchedulerKeyScheduledByACallbackTakesItsTurn(t *testing.T) {
	r := newSchedRig(t)
	r.After("a", -3*time.Second)
	r.After("c", -time.Second)
	r.on["a"] = func() {
		r.After("b", -2*time.Second)
		r.After("missed", -4*time.Second)
	}
	r.wantDue("a", "b", "c")
	r.wantDue("missed")
}

func TestSchedulerDeliversASelfReschedulingKeyOnceARound(t *testing.T) {
	for _, d := range []time.Duration{-time.Hour, -time.Minute, -time.Second, 0} {
		r := newSchedRig(t)
		r.on["greedy"] = func() { r.After("greedy", d) }
		r.After("greedy", -time.Minute)
		r.After("other", 0)
		r.wantDue("greedy", "other")
		r.wantDue("greedy")
	}
}

func TestSchedulerRunDueReturnsThoughKeysRescheduleEachOther(t *testing.T) {
	r := newSchedRig(t)
	r.on["ping"] = func() { r.After("pong", 0) }
	r.on["pong"] = func() { r.After("ping", 0) }
	r.After("ping", 0)
	r.wantDue("ping", "pong", "ping")
	r.wantDue("pong", "ping", "pong")
}

func TestSchedulerKeepsAChainOfOverdueKeysInOrder(t *testing.T) {
	r := newSchedRig(t)
	r.After("a", -4*time.Second)
	r.After("d", -time.Second)
	r.on["a"] = func() { r.After("b", -3*time.Second) }
	r.on["b"] = func() { r.After("c", -2*time.Second) }
	r.wantDue("a", "b", "c", "d")
}

func TestSchedulerRunDueReturnsThoughAChainOfNewKeysIsEndless(t *testing.T) {
	var s *expiry.Scheduler[int]
	s = schedNew(t, clock.NewManual(schedT0), func(key int, _ time.Time) { s.After(key+1, 0) })
	s.After(0, 0)
	n := s.RunDue()
	if _, ok := s.Deadline(n); n < 1000 || !ok {
		t.Errorf("RunDue delivered %d keys, and the next is scheduled: %v", n, ok)
	}
}

func TestSchedulerRunDueReturnsThoughTimePasses(t *testing.T) {
	r := newSchedRig(t)
	r.on["a"] = func() { r.clock.Advance(time.Second) }
	r.After("a", 0)
	r.After("b", time.Second)
	r.wantDue("a")
	r.wantDue("b")
}

func TestSchedulerReachesAKeyBehindManySelfReschedulingOnes(t *testing.T) {
	r := newSchedRig(t)
	var want []string
	for i := range 5000 {
		key := strconv.Itoa(i)
		r.on[key] = func() { r.After(key, -time.Second) }
		r.After(key, -time.Minute)
		want = append(want, key)
	}
	r.After("last", 0)
	r.wantDue(append(want, "last")...)
	r.wantDue(want...)
}

func TestSchedulerRunLetsNoGreedyKeyStarveALaterOne(t *testing.T) {
	r := newSchedRig(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	turns := 0
	r.on["greedy"] = func() {
		r.After("greedy", -time.Hour)
		r.clock.Advance(time.Second)
		if turns++; turns == 100 {
			cancel()
		}
	}
	r.on["later"] = cancel
	r.After("greedy", 0)
	r.After("later", 2*time.Second)
	if err := r.Run(ctx); err != nil {
		t.Error(err)
	}
	r.wantFired("greedy", "greedy", "greedy", "later")
}

// Whatever the callbacks do, a round delivers in order, delivers only what is
// scheduled and due, and leaves nothing that was due and was not rescheduled.
func TestSchedulerRoundsAgreeWithAMap(t *testing.T) {
	type entry struct {
		deadline time.Time
		order    int
	}
	compare := func(a, b entry) int { return cmp.Or(a.deadline.Compare(b.deadline), a.order-b.order) }
	seeded.Check(t, func(rt *rapid.T) {
		c, model, order := clock.NewManual(schedT0), map[int]entry{}, 0
		var s *expiry.Scheduler[int]
		change := func(most int) {
			for range rapid.IntRange(0, most).Draw(rt, "changes") {
				key, d := rapid.IntRange(0, 15).Draw(rt, "key"), time.Duration(rapid.IntRange(-4, 4).Draw(rt, "d"))
				old, had := model[key]
				got, want := true, true
				switch rapid.IntRange(0, 3).Draw(rt, "call") {
				case 0:
					if got := s.Cancel(key); got != had {
						rt.Fatalf("Cancel(%d) = %v", key, got)
					}
					delete(model, key)
					continue
				case 1:
					got, want = s.Renew(key, d), had && old.deadline.After(c.Now())
				default:
					s.After(key, d)
				}
				if got != want {
					rt.Fatalf("Renew(%d) = %v", key, got)
				}
				if order++; want {
					model[key] = entry{c.Now().Add(d), order}
				}
			}
		}
		var last entry
		s = schedNew(t, c, func(key int, deadline time.Time) {
			e, ok := model[key]
			if !ok || !e.deadline.Equal(deadline) || deadline.After(c.Now()) || compare(last, e) >= 0 {
				rt.Fatalf("key %d fired for %v after %v; the model has %v", key, deadline, last, e)
			}
			last = e
			delete(model, key)
			change(3)
		})
		for range 10 {
			change(20)
			c.Advance(time.Duration(rapid.IntRange(-1, 3).Draw(rt, "advance")))
			last = entry{}
			before := order
			s.RunDue()
			for _, key := range slices.Sorted(maps.Keys(model)) {
				e := model[key]
				if got, _ := s.Deadline(key); !got.Equal(e.deadline) || e.order <= before && !e.deadline.After(c.Now()) {
					rt.Fatalf("key %d is left with the deadline %v; the model has %v", key, got, e)
				}
			}
			if s.Len() != len(model) {
				rt.Fatalf("Len = %d, want %d", s.Len(), len(model))
			}
		}
	})
}
