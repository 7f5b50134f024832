package expiry_test

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	benclock "github.com/benbjohnson/clock"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
)

func TestRunIsOnTimeOnTheDefaultClock(t *testing.T) {
	inBubble(t, config{Grace: time.Minute}, func(b *bubble) {
		b.put(10*8760*time.Hour, "decade")
		b.run()
		b.put(72*time.Hour+1, "days")
		b.put(time.Second, "graced")
		b.pass(11 * 8760 * time.Hour)
		b.wantCalls("graced@1m0s", "days@72h0m0.000000001s", "decade@87600h0m0s")
		b.wantObjects(0)
	})
}

func TestRunRefusesASecondRunUntilItsHandlersHaveReturned(t *testing.T) {
	inBubble(t, config{OnExpire: takes(time.Hour)}, func(b *bubble) {
		stop := b.run()
		synctest.Wait()
		wantInvalid(b.T, b.e.Run(b.Context()), "already running")
		b.put(time.Second, "a")
		b.put(time.Hour, "b")
		b.pass(time.Second)
		b.wantCalls("a@1s")

		go stop()
		b.pass(time.Hour - 1)
		wantInvalid(b.T, b.e.Run(b.Context()), "already running")
		b.pass(1)
		b.wantObjects(1)
		b.wantCalls()

		b.run()
		b.wantCalls("b@1h0m1s")
	})
}

func TestRunStartsAndStopsWithoutATrace(t *testing.T) {
	// The bubble fails the test if a goroutine is left.
	c := &watchedClock{Clock: clock.System()}
	inBubble(t, config{Clock: c}, func(b *bubble) {
		b.put(1, "a")
		for i := range 1000 {
			stop := b.run()
			if i%2 == 0 {
				synctest.Wait()
			}
			stop()
		}
		b.wantCalls()
		b.wantStatus("a", expiry.Live, 0, "")
		if n := c.armed.Load(); n != 0 {
			b.Errorf("%d alarms are left armed", n)
		}
	})
}

func TestRunLosesNoObjectAndCountsNoAttemptWhenStoppedInABacklog(t *testing.T) {
	objects := effort.Pick(1000, 1000, 3000)
	for name, cfg := range map[string]config{"single": {}, "batch": {OnExpireBatch: succeedBatch, BatchSize: 300}} {
		t.Run(name, func(t *testing.T) {
			c := &watchedClock{Clock: clock.System()}
			cfg.Clock = c
			inBubble(t, cfg, func(b *bubble) {
				b.put(0, numbered(objects)...)
				for reads := int64(1); b.stats().Objects > 0; reads++ {
					ctx, cancel := context.WithCancel(b.Context())
					limit := c.reads.Load() + reads
					c.onRead = func(n int64) {
						if n >= limit {
							cancel()
						}
					}
					timer := time.AfterFunc(time.Second, cancel)
					must(b.T, b.e.Run(ctx))
					timer.Stop()
					for s, err := range b.e.List(b.Context(), expiry.Query{}) {
						if err != nil || s.Phase != expiry.Due || s.Attempts != 0 {
							b.Fatalf("after Run: %+v, %v; want a due object without attempts", s, err)
						}
					}
				}
				if n := b.stats().Succeeded; n != uint64(objects) {
					b.Errorf("%d deliveries of %d objects", n, objects)
				}
			})
		})
	}
}

func TestRunCallsAsManyHandlersAtOnceAsItHasWorkers(t *testing.T) {
	for workers, want := range map[int]int{0: 16, 1: 1, 3: 3, 600: 600} {
		inBubble(t, config{Workers: workers, OnExpire: takes(time.Second)}, func(b *bubble) {
			b.put(0, numbered(2*want+1)...)
			b.run()
			for _, n := range []int{want, want, 1, 0} {
				if got, s := len(b.take()), b.stats(); got != n || s.Expiring != n {
					b.Fatalf("Workers %d: %d handlers started and %d objects are claimed, want %d", workers, got, s.Expiring, n)
				}
				b.pass(time.Second)
			}
		})
	}
}

func TestRunWorksOffABurstAndTakesCallsMeanwhile(t *testing.T) {
	const workers = 8
	burst := effort.Pick(10_000, 10_000, 50_000)
	var active, excess atomic.Int64
	handle := func(context.Context, event) error {
		if active.Add(1) > workers {
			excess.Add(1)
		}
		defer active.Add(-1)
		time.Sleep(time.Millisecond)
		return nil
	}
	inBubble(t, config{Workers: workers, OnExpire: handle}, func(b *bubble) {
		b.put(time.Second, numbered(burst)...)
		b.run()
		b.pass(time.Second + 100*time.Millisecond)
		b.put(time.Hour, "new")
		s := b.stats()
		if s.Expiring != workers || s.Due != burst-101*workers || s.Live != 1 || !s.OldestDue.Equal(b.start.Add(time.Second)) {
			b.Errorf("after 100 rounds, Stats = %+v", s)
		}
		b.pass(time.Minute)
		b.wantObjects(1)
		if n := len(b.take()); n != burst || excess.Load() != 0 {
			b.Errorf("%d calls, %d of them beyond the workers; want %d and 0", n, excess.Load(), burst)
		}
	})
}

func TestRunWorksAroundAHandlerThatIgnoresItsContext(t *testing.T) {
	handle := func(_ context.Context, ev event) error {
		if ev.Key == "stuck" {
			time.Sleep(24 * time.Hour)
		}
		return nil
	}
	inBubble(t, config{Workers: 2, Timeout: time.Second, OnExpire: handle}, func(b *bubble) {
		b.put(0, "stuck", "a")
		b.put(time.Hour, "b")
		b.run()
		b.pass(23 * time.Hour)
		b.wantStatus("stuck", expiry.Expiring, 1, "")
		b.pass(time.Hour)
		b.wantCalls("stuck@0s", "a@0s", "b@1h0m0s")
		b.wantObjects(0)
	})
}

func TestRunRetriesWhatFailedUnderRunDue(t *testing.T) {
	failOnce := func(_ context.Context, ev event) error {
		if time.Sleep(time.Minute); ev.Attempt == 1 {
			return errBoom
		}
		return nil
	}
	inBubble(t, config{OnExpire: failOnce}, func(b *bubble) {
		b.put(0, "a")
		go b.e.RunDue(b.Context()) //nolint:errcheck // The calls show its work.
		b.wantCalls("a@0s")
		b.run()
		b.pass(time.Hour)
		b.wantCalls("a@1m1s")
	})
}

func TestRunMissesNoWakeUp(t *testing.T) {
	for name, newClock := range map[string]func() (clock.Clock, func(time.Duration)){
		"Manual": func() (clock.Clock, func(time.Duration)) { m := clock.NewManual(t0); return m, m.Advance },
		"Mock":   func() (clock.Clock, func(time.Duration)) { m := benclock.NewMock(); return clock.Wrap(m), m.Add },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, advance := newClock()
				fired := make(chan struct{}, 1)
				b := newBubble(t, config{Clock: c, OnExpire: func(context.Context, event) error {
					fired <- struct{}{}
					return nil
				}})
				b.run()
				for i := range 10_000 {
					must(t, b.e.Put(t.Context(), object{Key: fmt.Sprint(i), Policy: retention.Relative(time.Second)}))
					advance(time.Second)
					select {
					case <-fired:
					case <-time.After(time.Minute):
						t.Fatalf("round %d did not fire", i)
					}
				}
			})
		})
	}
}

// A watchedClock counts what is asked of a clock.
type watchedClock struct {
	clock.Clock
	reads, alarms, armed atomic.Int64

	onRead     func(reads int64)
	beforeWake func()
}

func (c *watchedClock) Now() time.Time {
	if n := c.reads.Add(1); c.onRead != nil {
		c.onRead(n)
	}
	return c.Clock.Now()
}

func (c *watchedClock) NewAlarm(wake func()) clock.Alarm {
	c.alarms.Add(1)
	return &watchedAlarm{clock: c, Alarm: c.Clock.NewAlarm(func() {
		if c.beforeWake != nil {
			c.beforeWake()
		}
		wake()
	})}
}

// A watchedAlarm counts as armed from Set until Stop.
type watchedAlarm struct {
	clock.Alarm
	clock *watchedClock
	armed atomic.Bool
}

func (a *watchedAlarm) Set(at time.Time) {
	if !a.armed.Swap(true) {
		a.clock.armed.Add(1)
	}
	a.Alarm.Set(at)
}

func (a *watchedAlarm) Stop() {
	if a.armed.Swap(false) {
		a.clock.armed.Add(-1)
	}
	a.Alarm.Stop()
}

func TestRunUsesOneTimerHoweverManyObjects(t *testing.T) {
	c := &watchedClock{Clock: clock.System()}
	inBubble(t, config{Clock: c}, func(b *bubble) {
		b.run()
		for i, key := range numbered(1000) {
			b.put(time.Duration(1000-i)*time.Second, key)
		}
		b.pass(time.Hour)
		b.wantObjects(0)
		if n := c.alarms.Load(); n != 1 {
			b.Errorf("%d alarms were made, want 1", n)
		}
	})
}

func TestRunWorksForObjectsNotForTheGap(t *testing.T) {
	m := clock.NewManual(t0)
	c := &watchedClock{Clock: m}
	inBubble(t, config{Clock: c}, func(b *bubble) {
		b.put(time.Second, "a")
		b.put(time.Hour, "b")
		b.put(8760*time.Hour, "c")
		b.run()
		m.Advance(24 * 8760 * time.Hour)
		b.wantCalls("a@210240h0m0s", "b@210240h0m0s", "c@210240h0m0s")
		if n := c.reads.Load(); n > 30 {
			b.Errorf("the clock was read %d times for 3 objects", n)
		}
	})
}

func TestRunWaitsWhenTheClockStepsBackAfterTheWakeUp(t *testing.T) {
	m := clock.NewManual(t0)
	c := &watchedClock{Clock: m, beforeWake: sync.OnceFunc(func() { m.Set(t0) })}
	inBubble(t, config{Clock: c}, func(b *bubble) {
		b.put(time.Hour, "a")
		b.run()
		synctest.Wait()
		m.Advance(time.Hour)
		b.wantCalls()
		m.Advance(time.Hour)
		b.wantCalls("a@1h0m0s")
	})
}

// A steppingClock is a real clock whose time can move while its timers do not.
type steppingClock struct {
	benclock.Clock
	offset atomic.Int64
}

func (c *steppingClock) Now() time.Time { return c.Clock.Now().Add(time.Duration(c.offset.Load())) }

func TestRunNoticesWallTimeThatMovesWhileTimersStandStill(t *testing.T) {
	c := &steppingClock{Clock: benclock.New()}
	inBubble(t, config{Clock: clock.Wrap(c)}, func(b *bubble) {
		b.put(time.Hour, "a")
		b.run()
		b.pass(5 * time.Second)
		c.offset.Store(int64(2 * time.Hour))
		b.pass(10 * time.Second)
		b.wantObjects(0)
	})
}

func TestRunSleepsWhileItCanDoNothing(t *testing.T) {
	giveUp := func(context.Context, event) error { return expiry.Permanent(errBoom) }
	for name, cfg := range map[string]config{
		"no worker": {Workers: 1, OnExpire: untilDone},
		"failed":    {OnExpire: giveUp},
		"grace":     {Grace: 2 * time.Hour},
		"rate":      {Rate: 1e-300},
		"filling":   {OnExpireBatch: succeedBatch, BatchWait: 2 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			c := &watchedClock{Clock: clock.System()}
			cfg.Clock = c
			inBubble(t, cfg, func(b *bubble) {
				b.put(0, "a", "b")
				b.run()
				synctest.Wait()
				before := c.reads.Load()
				b.pass(time.Hour)
				if n := c.reads.Load() - before; n > 5 { // to see that it has not been set back
					b.Errorf("the clock was read %d times", n)
				}
				if b.stats().Objects == 0 {
					b.Error("no object was left waiting")
				}
			})
		})
	}
}

func TestRunDoesNotSpinForAHandlerThatAsksForNoWait(t *testing.T) {
	for _, result := range []error{expiry.Snooze(0), errBoom} {
		cfg := config{
			OnExpire: func(context.Context, event) error { return result },
			Backoff:  func(int) time.Duration { return -time.Second },
		}
		inBubble(t, cfg, func(b *bubble) {
			b.put(0, "a")
			b.run()
			b.pass(25 * time.Millisecond)
			b.wantCalls("a@0s", "a@10ms", "a@20ms")
		})
	}
}
