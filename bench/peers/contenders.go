package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jellydator/ttlcache/v3"
	"github.com/maypok86/otter/v2"

	"github.com/lapse/lapse/bench/internal/afterfunc"
	"github.com/lapse/lapse/bench/internal/keyedheap"
	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
)

// The contenders, by the names that flags and tables use.
const (
	scheduler = "scheduler"
	precise   = "precise" // a Scheduler on clock.Precise
	engine    = "engine"
	afterFunc = "afterfunc"
	heap      = "heap"
	ttlCache  = "ttlcache"
	otterName = "otter"
	floor     = "floor"
)

var (
	contenders = []string{scheduler, precise, engine, afterFunc, heap, ttlCache, otterName, floor}
	timerPeers = []string{afterFunc, heap, ttlCache, otterName}
)

// A backlog is a contender that can be given deadlines and deliver them.
type backlog[K comparable] interface {
	// At schedules a new key.
	At(key K, deadline time.Time)
	// Run delivers keys until ctx ends, and then frees the contender's goroutines.
	Run(ctx context.Context)
	// Settle does the work that earlier calls have put off.
	Settle()
	// Len counts the live keys. No other call or delivery may be under way.
	Len() int
}

// timers is the keyed job, done by each contender in its cheapest way.
//
// Add and Move count ttl from the present, for which each contender reads the
// clock itself. now is a recent reading, for one that would otherwise read twice.
type timers[K comparable] interface {
	backlog[K]
	Add(key K, now time.Time, ttl time.Duration)
	Move(key K, now time.Time, ttl time.Duration)
	Cancel(key K)
}

func newTimers[K comparable](name string, onExpire func(K)) timers[K] {
	switch name {
	case scheduler:
		return newScheduler(clock.System(), onExpire)
	case precise:
		return newScheduler(clock.Precise(), onExpire)
	case afterFunc:
		return afterFuncTimers[K]{yardstick[K]{afterfunc.New(onExpire)}}
	case heap:
		return yardstick[K]{keyedheap.New(onExpire)}
	case ttlCache:
		return newTTLCache(onExpire)
	case otterName:
		return newOtter(nil, onExpire)
	case floor:
		return &bareMap[K]{deadlines: map[K]int64{}}
	}
	panic(fmt.Sprintf("%q is not a set of timers", name))
}

// must ends a run on an error that only a fault in a contender can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

type schedulerTimers[K comparable] struct{ s *expiry.Scheduler[K] }

func newScheduler[K comparable](c clock.Clock, onExpire func(K)) schedulerTimers[K] {
	s, err := expiry.NewScheduler(expiry.SchedulerConfig[K]{
		Clock:    c,
		OnExpire: func(key K, _ time.Time) { onExpire(key) },
	})
	must(err)
	return schedulerTimers[K]{s}
}

func (t schedulerTimers[K]) At(key K, deadline time.Time)               { must(t.s.At(key, deadline)) }
func (t schedulerTimers[K]) Add(key K, _ time.Time, ttl time.Duration)  { t.s.After(key, ttl) }
func (t schedulerTimers[K]) Move(key K, _ time.Time, ttl time.Duration) { t.s.After(key, ttl) }
func (t schedulerTimers[K]) Cancel(key K)                               { t.s.Cancel(key) }
func (t schedulerTimers[K]) Run(ctx context.Context)                    { must(t.s.Run(ctx)) }
func (t schedulerTimers[K]) Settle()                                    { t.s.Len() } // makes the queued changes
func (t schedulerTimers[K]) Len() int                                   { return t.s.Len() }

// A yardstick adapts the keyed timers of bench/internal.
type yardstick[K comparable] struct {
	ts interface {
		At(K, time.Time) error
		Cancel(K) bool
		Run(context.Context) error
		Len() int
	}
}

func (t yardstick[K]) At(key K, deadline time.Time)               { must(t.ts.At(key, deadline)) }
func (t yardstick[K]) Add(key K, _ time.Time, ttl time.Duration)  { t.At(key, time.Now().Add(ttl)) }
func (t yardstick[K]) Move(key K, _ time.Time, ttl time.Duration) { t.At(key, time.Now().Add(ttl)) }
func (t yardstick[K]) Cancel(key K)                               { t.ts.Cancel(key) }
func (t yardstick[K]) Run(ctx context.Context)                    { must(t.ts.Run(ctx)) }
func (t yardstick[K]) Settle()                                    {}
func (t yardstick[K]) Len() int                                   { return t.ts.Len() }

// afterFuncTimers does not read the clock, because its At does.
type afterFuncTimers[K comparable] struct{ yardstick[K] }

func (t afterFuncTimers[K]) Add(key K, now time.Time, ttl time.Duration)  { t.At(key, now.Add(ttl)) }
func (t afterFuncTimers[K]) Move(key K, now time.Time, ttl time.Duration) { t.At(key, now.Add(ttl)) }

type ttlCacheTimers[K comparable] struct{ c *ttlcache.Cache[K, struct{}] }

func newTTLCache[K comparable](onExpire func(K)) ttlCacheTimers[K] {
	c := ttlcache.New[K, struct{}]()
	c.OnEviction(func(_ context.Context, why ttlcache.EvictionReason, item *ttlcache.Item[K, struct{}]) {
		if why == ttlcache.EvictionReasonExpired { // Delete calls this too
			onExpire(item.Key())
		}
	})
	return ttlCacheTimers[K]{c}
}

// ttlUntil is positive, because to the caches any other TTL means "never".
func ttlUntil(deadline time.Time) time.Duration { return max(time.Until(deadline), 1) }

func (t ttlCacheTimers[K]) set(key K, ttl time.Duration)               { t.c.Set(key, struct{}{}, ttl) }
func (t ttlCacheTimers[K]) At(key K, deadline time.Time)               { t.set(key, ttlUntil(deadline)) }
func (t ttlCacheTimers[K]) Add(key K, _ time.Time, ttl time.Duration)  { t.set(key, ttl) }
func (t ttlCacheTimers[K]) Move(key K, _ time.Time, ttl time.Duration) { t.set(key, ttl) }
func (t ttlCacheTimers[K]) Cancel(key K)                               { t.c.Delete(key) }
func (t ttlCacheTimers[K]) Settle()                                    {}
func (t ttlCacheTimers[K]) Len() int                                   { return t.c.Len() }

func (t ttlCacheTimers[K]) Run(ctx context.Context) {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		t.c.Start()
	}()
	<-ctx.Done()
	for { // a Stop that comes before Start does nothing
		t.c.Stop()
		select {
		case <-stopped:
			return
		case <-time.After(time.Millisecond):
		}
	}
}

// otterTimers keeps a key's first TTL as its value, so that a new key takes one call.
type otterTimers[K comparable] struct {
	c *otter.Cache[K, time.Duration]
}

func newOtter[K comparable](c otter.Clock, onExpire func(K)) otterTimers[K] {
	return otterTimers[K]{otter.Must(&otter.Options[K, time.Duration]{
		Clock:            c,
		ExpiryCalculator: otter.ExpiryCreatingFunc(func(e otter.Entry[K, time.Duration]) time.Duration { return e.Value }),
		OnAtomicDeletion: func(e otter.DeletionEvent[K, time.Duration]) {
			if e.Cause == otter.CauseExpiration {
				onExpire(e.Key)
			}
		},
	})}
}

func (t otterTimers[K]) At(key K, deadline time.Time)               { t.c.Set(key, ttlUntil(deadline)) }
func (t otterTimers[K]) Add(key K, _ time.Time, ttl time.Duration)  { t.c.Set(key, ttl) }
func (t otterTimers[K]) Move(key K, _ time.Time, ttl time.Duration) { t.c.SetExpiresAfter(key, ttl) }
func (t otterTimers[K]) Cancel(key K)                               { t.c.Invalidate(key) }
func (t otterTimers[K]) Settle()                                    { t.c.CleanUp() }
func (t otterTimers[K]) Len() int                                   { return t.c.EstimatedSize() }

func (t otterTimers[K]) Run(ctx context.Context) {
	<-ctx.Done()
	t.c.StopAllGoroutines()
}

// An otterBacklog holds its keys back until Run, which moves its clock past
// them all and calls CleanUp. So the wait for otter's tick is not counted.
type otterBacklog[K comparable] struct {
	otterTimers[K]
	clock *skippingClock
}

func newOtterBacklog[K comparable](onExpire func(K)) otterBacklog[K] {
	c := &skippingClock{start: time.Now()}
	return otterBacklog[K]{newOtter(c, onExpire), c}
}

func (t otterBacklog[K]) At(key K, deadline time.Time) {
	t.otterTimers.At(key, deadline.Add(time.Hour))
}

func (t otterBacklog[K]) Run(ctx context.Context) {
	t.clock.skipped.Add(int64(2 * time.Hour))
	t.c.CleanUp()
	t.otterTimers.Run(ctx)
}

type skippingClock struct {
	start   time.Time
	skipped atomic.Int64
}

func (c *skippingClock) NowNano() int64                        { return int64(time.Since(c.start)) + c.skipped.Load() }
func (c *skippingClock) Tick(d time.Duration) <-chan time.Time { return time.Tick(d) }

// A bareMap records deadlines and never delivers. It is the floor, not a peer.
type bareMap[K comparable] struct {
	mu        sync.Mutex
	deadlines map[K]int64
}

func (m *bareMap[K]) At(key K, deadline time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.deadlines[key] = deadline.UnixNano()
}

func (m *bareMap[K]) Cancel(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.deadlines, key)
}

func (m *bareMap[K]) Add(key K, _ time.Time, ttl time.Duration)  { m.At(key, time.Now().Add(ttl)) }
func (m *bareMap[K]) Move(key K, _ time.Time, ttl time.Duration) { m.At(key, time.Now().Add(ttl)) }
func (m *bareMap[K]) Run(ctx context.Context)                    { <-ctx.Done() }
func (m *bareMap[K]) Settle()                                    {}
func (m *bareMap[K]) Len() int                                   { return len(m.deadlines) }
