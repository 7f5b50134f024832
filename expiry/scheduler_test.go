package expiry_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	benclock "github.com/benbjohnson/clock"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
)

var schedT0 = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func schedNew[K comparable](t *testing.T, c clock.Clock, onExpire func(K, time.Time)) *expiry.Scheduler[K] {
	t.Helper()
	s, err := expiry.NewScheduler(expiry.SchedulerConfig[K]{OnExpire: onExpire, Clock: c})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// schedStart runs s until stop is called.
func schedStart[K comparable](t *testing.T, s *expiry.Scheduler[K]) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := s.Run(ctx); err != nil {
			t.Errorf("Run: %v", err)
		}
	})
	return func() { cancel(); running.Wait() }
}

// A schedRig is a Scheduler on a manual clock that records its deliveries.
type schedRig struct {
	*expiry.Scheduler[string]
	t     *testing.T
	clock *clock.Manual
	on    map[string]func() // what OnExpire does for a key
	mu    sync.Mutex
	fired []string
}

func newSchedRig(t *testing.T) *schedRig {
	r := &schedRig{t: t, clock: clock.NewManual(schedT0), on: map[string]func(){}}
	r.Scheduler = schedNew(t, r.clock, func(key string, deadline time.Time) {
		if now := r.clock.Now(); now.Before(deadline) {
			t.Errorf("%s fired at %v, before its deadline %v", key, now, deadline)
		}
		r.mu.Lock()
		r.fired = append(r.fired, key)
		r.mu.Unlock()
		if f := r.on[key]; f != nil {
			f()
		}
	})
	return r
}

func (r *schedRig) at(key string, deadline time.Time) {
	r.t.Helper()
	if err := r.At(key, deadline); err != nil {
		r.t.Error(err)
	}
}

// wantFired checks the deliveries since it was last called.
func (r *schedRig) wantFired(keys ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.fired, keys) {
		r.t.Errorf("at %v: fired %q, want %q", r.clock.Now(), r.fired, keys)
	}
	r.fired = nil
}

// wantDue checks what RunDue delivers now.
func (r *schedRig) wantDue(keys ...string) {
	r.t.Helper()
	if n := r.RunDue(); n != len(keys) {
		r.t.Errorf("RunDue = %d, want %d", n, len(keys))
	}
	r.wantFired(keys...)
}

// wantDueExactlyAt checks that keys fall due at the deadline, and nothing sooner.
func (r *schedRig) wantDueExactlyAt(deadline time.Time, keys ...string) {
	r.t.Helper()
	r.clock.Set(deadline.Add(-1))
	r.wantDue()
	r.clock.Set(deadline)
	r.wantDue(keys...)
}

func schedWantInvalid(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, expiry.ErrInvalid) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got the error %v, want ErrInvalid naming %q", err, cause)
	}
}

func schedPanics(f func()) (panicked bool) {
	defer func() { panicked = recover() != nil }()
	f()
	return false
}

func TestSchedulerNeedsOnExpire(t *testing.T) {
	_, err := expiry.NewScheduler(expiry.SchedulerConfig[int]{})
	schedWantInvalid(t, err, "OnExpire")
}

func TestSchedulerRefusesABadDeadlineAndKeepsTheOld(t *testing.T) {
	r := newSchedRig(t)
	r.After("a", time.Second)
	schedWantInvalid(t, r.At("a", time.Time{}), "zero time")
	for _, deadline := range []time.Time{
		time.Time{}.Add(-1),
		time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC),
		time.Date(9999, 12, 31, 23, 30, 0, 0, time.FixedZone("", -3600)),
		time.Unix(math.MaxInt64, 0),
		time.Unix(math.MinInt64, 0),
	} {
		schedWantInvalid(t, r.At("a", deadline), "years 1 to 9999")
	}
	r.wantDueExactlyAt(schedT0.Add(time.Second), "a")
}

func TestSchedulerNeverSchedulesNaN(t *testing.T) {
	s := schedNew(t, nil, func(float64, time.Time) {})
	schedWantInvalid(t, s.At(math.NaN(), schedT0), "NaN")
	s.After(math.NaN(), 0)
	if s.Len() != 0 || s.RunDue() != 0 {
		t.Error("NaN was scheduled")
	}
}

func TestSchedulerSurvivesAnUnhashableKey(t *testing.T) {
	s := schedNew(t, clock.NewManual(schedT0), func(any, time.Time) {})
	s.After(1, 0)
	bad := []int{1}
	for name, call := range map[string]func(){
		"At":       func() { _ = s.At(bad, schedT0) },
		"After":    func() { s.After(bad, 0) },
		"Renew":    func() { s.Renew(bad, 0) },
		"Cancel":   func() { s.Cancel(bad) },
		"Deadline": func() { s.Deadline(bad) },
	} {
		if !schedPanics(call) {
			t.Errorf("%s did not panic", name)
		}
	}
	if n := s.RunDue(); n != 1 {
		t.Errorf("RunDue = %d, want 1", n)
	}
}

func TestSchedulerIsExactAtAnyLength(t *testing.T) {
	r := newSchedRig(t)
	deadlines := []time.Time{
		schedT0.Add(time.Second), schedT0.Add(72 * time.Hour), schedT0.Add(72*time.Hour + 1), schedT0.AddDate(7, 0, 0),
		schedT0.Add(math.MaxInt64), schedT0.AddDate(585, 0, 0), time.Date(9999, 12, 31, 23, 59, 59, 1e9-1, time.UTC),
	}
	for _, deadline := range slices.Backward(deadlines) {
		r.at(deadline.String(), deadline)
	}
	r.After("largest", math.MaxInt64)
	for _, deadline := range deadlines {
		want := []string{deadline.String()}
		if deadline.Equal(schedT0.Add(math.MaxInt64)) {
			want = append(want, "largest")
		}
		r.wantDueExactlyAt(deadline, want...)
	}
	r.After("beyond", time.Hour)
	r.wantDueExactlyAt(r.clock.Now().Add(time.Hour), "beyond")
}

func TestSchedulerDeliversPastDeadlinesAtOnceInOrder(t *testing.T) {
	r := newSchedRig(t)
	r.at("now", schedT0)
	r.at("5s ago", schedT0.Add(-5*time.Second))
	r.at("epoch", time.Unix(0, 0))
	r.at("year 1", time.Time{}.Add(1))
	r.After("least", math.MinInt64)
	r.wantDue("year 1", "least", "epoch", "5s ago", "now")
}

func TestSchedulerLosesNoKeyThatAfterPutsAtTheZeroTime(t *testing.T) {
	r := newSchedRig(t)
	r.clock.Set(time.Time{}.Add(time.Second))
	r.After("a", -time.Second)
	r.After("b", -time.Hour)
	r.wantDue("a", "b")
}

func TestSchedulerBreaksTiesInOrderOfScheduling(t *testing.T) {
	r := newSchedRig(t)
	for _, key := range []string{"c", "a", "d", "b", "a"} {
		r.After(key, time.Second)
	}
	r.wantDueExactlyAt(schedT0.Add(time.Second), "c", "d", "b", "a")
}

func TestSchedulerIgnoresZonesAndMonotonicReadings(t *testing.T) {
	r := newSchedRig(t)
	now := time.Now()
	r.at("a", now)
	r.at("b", now.Round(0))
	r.at("c", now.In(time.FixedZone("", 7200)))
	r.at("d", now)
	if got, ok := r.Deadline("a"); !ok || got != now.Round(0).UTC() {
		t.Errorf("Deadline = %v, %v", got, ok)
	}
	r.wantDueExactlyAt(now, "a", "b", "c", "d")
}

func TestSchedulerDeliversAMovedKeyOnceAtItsNewDeadline(t *testing.T) {
	r := newSchedRig(t)
	r.After("later", 3*time.Second)
	r.After("later", 5*time.Second)
	r.After("sooner", 10*time.Second)
	r.After("sooner", time.Second)
	if r.Len() != 2 {
		t.Errorf("Len = %d, want 2", r.Len())
	}
	r.wantDueExactlyAt(schedT0.Add(time.Second), "sooner")
	r.wantDueExactlyAt(schedT0.Add(5*time.Second), "later")
	r.wantDueExactlyAt(schedT0.Add(time.Hour))
}

func TestSchedulerRenewsOnlyAKeyThatIsNotYetDue(t *testing.T) {
	r := newSchedRig(t)
	r.After("due", time.Second)
	r.After("live", time.Second+1)
	r.clock.Advance(time.Second)
	for key, want := range map[string]bool{"due": false, "live": true, "absent": false} {
		if got := r.Renew(key, time.Minute); got != want {
			t.Errorf("Renew(%q) = %v", key, got)
		}
	}
	r.wantDue("due")
	r.wantDueExactlyAt(schedT0.Add(61*time.Second), "live")
}

func TestSchedulerCancelSaysWhetherItStoppedDelivery(t *testing.T) {
	r := newSchedRig(t)
	r.After("due", 0)
	r.After("begun", 0)
	r.on["begun"] = func() {
		if _, ok := r.Deadline("begun"); ok || r.Cancel("begun") || r.Len() != 0 {
			t.Error("a key is still scheduled during its delivery")
		}
	}
	if !r.Cancel("due") || r.Cancel("due") {
		t.Error("Cancel was not true once, then false")
	}
	r.wantDue("begun")
}

func TestSchedulerEitherCancelsOrDeliversEachKey(t *testing.T) {
	const n = 20_000
	var outcomes [n]atomic.Int32
	var inside atomic.Int32
	s := schedNew(t, nil, func(key int, _ time.Time) {
		if inside.Add(1) != 1 {
			t.Error("two calls of OnExpire at once")
		}
		outcomes[key].Add(1)
		runtime.Gosched()
		inside.Add(-1)
	})
	stop := schedStart(t, s)
	var callers sync.WaitGroup
	for first := range 4 {
		callers.Go(func() {
			for key := first; key < n; key += 4 {
				s.After(key, -time.Hour)
				if key%7 == 0 {
					s.RunDue()
				}
				if key%3 == 0 && s.Cancel(key) {
					outcomes[key].Add(1)
				}
			}
		})
	}
	callers.Wait()
	stop()
	s.RunDue()
	for key := range outcomes {
		if got := outcomes[key].Load(); got != 1 {
			t.Fatalf("key %d was delivered or cancelled %d times", key, got)
		}
	}
}

func TestSchedulerRunIsOnTimeOnTheDefaultClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fired := make(chan time.Time)
		s := schedNew(t, nil, func(string, time.Time) { fired <- time.Now() })
		defer schedStart(t, s)()
		start := time.Now()
		const decade = 10 * 365 * 24 * time.Hour
		s.After("far", decade)
		synctest.Wait()
		s.After("near", time.Hour)
		synctest.Wait()
		s.Renew("near", 1) // Run is asleep, and must wake sooner than it meant to
		for _, want := range []time.Duration{1, decade} {
			if got := (<-fired).Sub(start); got != want {
				t.Errorf("fired after %v, want %v", got, want)
			}
		}
	})
}

func TestSchedulerRunMissesNoWakeUp(t *testing.T) {
	manual, mock := clock.NewManual(schedT0), benclock.NewMock()
	for name, c := range map[string]struct {
		clock   clock.Clock
		advance func(time.Duration)
		times   int
	}{
		"manual": {manual, manual.Advance, 10_000},
		"mock":   {clock.Wrap(mock), mock.Add, effort.Pick(100, 100, 1000)}, // a Mock sleeps for real in each Add
	} {
		t.Run(name, func(t *testing.T) {
			fired := make(chan int, 1)
			s := schedNew(t, c.clock, func(key int, _ time.Time) { fired <- key })
			defer schedStart(t, s)()
			for i := range c.times {
				s.After(i, time.Second)
				c.advance(time.Second)
				select {
				case <-fired:
				case <-time.After(time.Minute):
					t.Fatalf("key %d did not fire", i)
				}
			}
		})
	}
}

// A schedClock counts readings, and can be offset while timers stand still.
type schedClock struct {
	clock.Clock
	readings atomic.Int64
	offset   atomic.Int64
}

func (c *schedClock) Now() time.Time {
	c.readings.Add(1)
	return c.Clock.Now().Add(time.Duration(c.offset.Load()))
}

func TestSchedulerWorksForKeysNotForTheGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		manual := clock.NewManual(schedT0)
		c := &schedClock{Clock: manual}
		s := schedNew(t, c, func(int, time.Time) {})
		for key := range 3 {
			s.After(key, time.Duration(key+1)*time.Hour)
		}
		defer schedStart(t, s)()
		synctest.Wait()
		c.readings.Store(0)
		manual.Set(schedT0.AddDate(24, 0, 0))
		synctest.Wait()
		if s.Len() != 0 || c.readings.Load() > 10 {
			t.Errorf("%d keys are left after %d readings of the clock", s.Len(), c.readings.Load())
		}
	})
}

func TestSchedulerRunTreatsAWakeUpAsAHint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		manual := clock.NewManual(schedT0)
		c := &schedClock{Clock: manual}
		var fired atomic.Int32
		s := schedNew(t, c, func(int, time.Time) { fired.Add(1) })
		s.After(0, time.Hour)
		defer schedStart(t, s)()
		synctest.Wait()

		// The alarm rings, but the clock has stepped back by the time it is read.
		c.offset.Store(int64(-time.Hour))
		manual.Advance(time.Hour)
		for c.readings.Store(0); c.readings.Load() == 0; {
			runtime.Gosched()
		}
		manual.Set(schedT0)
		c.offset.Store(0)
		synctest.Wait()
		if fired.Load() != 0 {
			t.Fatal("the key fired early")
		}
		manual.Advance(time.Hour)
		synctest.Wait()
		if fired.Load() != 1 {
			t.Errorf("the key fired %d times once the time had returned", fired.Load())
		}
	})
}

func TestSchedulerRefusesASecondRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newSchedRig(t)
		defer schedStart(t, r.Scheduler)()
		synctest.Wait()
		schedWantInvalid(t, r.Run(t.Context()), "already running")
		r.After("a", 0)
		synctest.Wait()
		r.wantFired("a")
	})
}

func TestSchedulerRunStopsInABacklogAndMayRunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newSchedRig(t)
		ctx, cancel := context.WithCancel(t.Context())
		r.on["a"] = cancel
		r.After("a", 0)
		r.After("b", 0)
		if err := r.Run(ctx); err != nil {
			t.Error(err)
		}
		r.wantFired("a")
		defer schedStart(t, r.Scheduler)()
		synctest.Wait()
		r.wantFired("b")
	})
}

func TestSchedulerStartsAndStopsWithoutATrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if a goroutine is left
		s := schedNew(t, nil, func(int, time.Time) { t.Error("stopping fired a key") })
		s.After(0, time.Hour)
		for i := range 1000 {
			stop := schedStart(t, s)
			if i%2 == 0 {
				synctest.Wait()
			}
			stop()
		}
		time.Sleep(2 * time.Hour)
		if s.Len() != 1 {
			t.Errorf("Len = %d, want 1", s.Len())
		}
	})
}

func TestSchedulerAllocatesNothingInASteadyState(t *testing.T) {
	const live = 20_000
	c := clock.NewManual(schedT0)
	var s *expiry.Scheduler[int]
	delivered := 0
	s = schedNew(t, c, func(key int, _ time.Time) {
		delivered++
		s.After(key, live*time.Millisecond)
	})
	i := 0
	work := func() {
		for range 1000 {
			i++
			s.After(i%live, time.Duration(i*7919%live)*time.Millisecond)
			s.Renew(i*31%live, live*time.Millisecond)
			if key := i * 17 % live; s.Cancel(key) {
				s.After(key, time.Second)
			}
			c.Advance(time.Millisecond)
			s.RunDue()
		}
	}
	for range 100 {
		work()
	}
	delivered = 0
	if allocs := testing.AllocsPerRun(50, work); allocs != 0 || delivered == 0 {
		t.Errorf("%v allocations in 1000 turns, with %d deliveries", allocs, delivered)
	}
}

func TestSchedulerMemoryFollowsItsKeys(t *testing.T) {
	const n = 250_000
	heap := func() int {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int(m.HeapAlloc)
	}
	c := clock.NewManual(schedT0)
	s := schedNew(t, c, func(uint64, time.Time) {})
	start := heap()
	want := func(keys, bytes int) {
		t.Helper()
		if held := heap() - start; s.Len() != keys || held > bytes {
			t.Errorf("%d keys hold %d bytes, want %d keys in at most %d", s.Len(), held, keys, bytes)
		}
	}
	for i := range n {
		s.After(0, time.Duration(i))
	}
	want(1, 50_000)
	for key := range uint64(n) {
		s.After(key, time.Duration(1+key*2654435761%uint64(n))) // each of 1 to n, shuffled
	}
	want(n, 64*n)
	c.Set(schedT0.Add(time.Duration(n - n/100)))
	s.RunDue()
	want(n/100, 3*n)
	c.Set(schedT0.Add(time.Duration(n - 10)))
	s.RunDue()
	want(10, 500_000)
}

func TestAfterAndRenewWithOneDurationKeepTheOrderOfTheCalls(t *testing.T) {
	running := make(chan struct{})
	s := schedNew(t, clock.System(), func(string, time.Time) { close(running) })
	s.After("first", 0)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- s.Run(ctx) }()
	<-running
	for range 100 {
		s.After("a", time.Hour)
		s.After("b", time.Hour)
		s.Renew("a", time.Hour)
		if key, _, _ := s.Next(); key != "b" {
			t.Errorf("%q is next, though it was renewed last", key)
			break
		}
	}
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
