package bench

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/bench/internal/afterfunc"
	"github.com/lapse/lapse/bench/internal/keyedheap"
	"github.com/lapse/lapse/expiry"
)

// timers is the job that each contender does.
type timers interface {
	At(key uint64, deadline time.Time) error
	Cancel(key uint64) bool
	Run(ctx context.Context) error
}

type contender struct {
	name string
	make func(onExpire func(uint64)) (timers, error)
}

var contenders = []contender{
	{"lapse", func(f func(uint64)) (timers, error) {
		return expiry.NewScheduler(expiry.SchedulerConfig[uint64]{OnExpire: func(key uint64, _ time.Time) { f(key) }})
	}},
	{"heap", func(f func(uint64)) (timers, error) { return keyedheap.New(f), nil }},
	{"afterfunc", func(f func(uint64)) (timers, error) { return afterfunc.New(f), nil }},
}

// A trial is one contender, running on the real clock. Its keys are numbered.
type trial struct {
	tb     testing.TB
	timers timers
	base   time.Time // so far ahead that nothing fires
	stop   func()
}

func (c contender) start(tb testing.TB, onExpire func(uint64)) *trial {
	ts, err := c.make(onExpire)
	if err != nil {
		tb.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := ts.Run(ctx); err != nil {
			tb.Error(err)
		}
	})
	return &trial{tb, ts, time.Now().Add(time.Hour), func() { cancel(); running.Wait() }}
}

// scramble is a bijection whose results look random.
func scramble(i int) uint64 {
	h := uint64(i) * 0x9e3779b97f4a7c15
	h = (h ^ h>>32) * 0xd6e8feb86659fd93
	return h ^ h>>32
}

// anyOf returns the ith of a random sequence of numbers below n.
func anyOf(n, i int) int { return int(scramble(^i) >> 32 * uint64(n) >> 32) }

// shuffled returns the ith of the numbers below n in a scattered order. The
// stride is prime.
func shuffled(n, i int) int { return int(uint64(i) * 2654435761 % uint64(n)) }

// A pattern gives the ith deadline, as an offset.
type pattern func(i int) time.Duration

func randomTTL(i int) time.Duration { return time.Duration(scramble(i+1<<30) >> 22) } // up to 73 min
func oneTTL(i int) time.Duration    { return time.Duration(i) * time.Microsecond }

func (t *trial) at(key int, offset time.Duration) {
	if err := t.timers.At(scramble(key), t.base.Add(offset)); err != nil {
		t.tb.Error(err)
	}
}

func (t *trial) cancel(key int) {
	if !t.timers.Cancel(scramble(key)) {
		t.tb.Fatalf("key %d was not scheduled", key)
	}
}

func (t *trial) fill(n int, deadline pattern) {
	for i := range n {
		t.at(i, deadline(i))
	}
}

// eachContender runs f for each contender at each number of live keys.
func eachContender(b *testing.B, f func(b *testing.B, c contender, n int)) {
	for _, n := range []int{10_000, 1_000_000} {
		for _, c := range contenders {
			b.Run(fmt.Sprintf("keys=%d/%s", n, c.name), func(b *testing.B) { f(b, c, n) })
		}
	}
}

// eachPattern is eachContender, for each pattern of deadlines.
func eachPattern(b *testing.B, f func(b *testing.B, c contender, n int, deadline pattern)) {
	run := func(name string, deadline pattern) {
		b.Run(name, func(b *testing.B) {
			eachContender(b, func(b *testing.B, c contender, n int) { f(b, c, n, deadline) })
		})
	}
	run("random", randomTTL)
	run("oneTTL", oneTTL)
}

// startWith starts a trial with n keys, none of which may fire.
func (c contender) startWith(b *testing.B, n int, deadline pattern) *trial {
	t := c.start(b, func(uint64) { b.Error("a key fired early") })
	t.fill(n, deadline)
	runtime.GC()
	return t
}

// BenchmarkSchedulerNew adds keys, growth included, from none up to the full number.
func BenchmarkSchedulerNew(b *testing.B) {
	eachPattern(b, func(b *testing.B, c contender, n int, deadline pattern) {
		perKey(b, c, 0, n, func(t *trial) { t.fill(n, deadline) })
	})
}

// BenchmarkSchedulerCancel removes keys in scattered order, shrinking included,
// from the full number down to none.
func BenchmarkSchedulerCancel(b *testing.B) {
	eachContender(b, func(b *testing.B, c contender, n int) {
		perKey(b, c, n, n, func(t *trial) {
			for i := range n {
				t.cancel(shuffled(n, i))
			}
		})
	})
}

// perKey times whole passes over n keys, each on a new trial that starts with
// initial keys, and reports the cost of one key.
func perKey(b *testing.B, c contender, initial, n int, pass func(*trial)) {
	b.ReportAllocs()
	var timed time.Duration
	var allocs, bytes uint64
	for b.Loop() {
		t := c.startWith(b, initial, randomTTL)
		before, start := settledMemory(), time.Now()
		pass(t)
		timed += time.Since(start)
		after := settledMemory()
		allocs, bytes = allocs+after.Mallocs-before.Mallocs, bytes+after.TotalAlloc-before.TotalAlloc
		t.stop()
	}
	keys := float64(b.N) * float64(n)
	b.ReportMetric(float64(timed)/keys, "ns/op")
	b.ReportMetric(float64(allocs)/keys, "allocs/op")
	b.ReportMetric(float64(bytes)/keys, "B/op")
}

// BenchmarkSchedulerMove gives a random key a new deadline. With one TTL that
// extends it, as a heartbeat does.
func BenchmarkSchedulerMove(b *testing.B) {
	eachPattern(b, func(b *testing.B, c contender, n int, deadline pattern) {
		t := c.startWith(b, n, deadline)
		defer t.stop()
		b.ReportAllocs()
		for i := n; b.Loop(); i++ {
			t.at(anyOf(n, i), deadline(i))
		}
	})
}

// BenchmarkSchedulerChurn cancels the oldest key and schedules a new one.
func BenchmarkSchedulerChurn(b *testing.B) {
	eachPattern(b, func(b *testing.B, c contender, n int, deadline pattern) {
		t := c.startWith(b, n, deadline)
		defer t.stop()
		b.ReportAllocs()
		for i := n; b.Loop(); i++ {
			t.cancel(i - n)
			t.at(i, deadline(i))
		}
	})
}

// BenchmarkSchedulerParallel moves random keys from one goroutine a core.
func BenchmarkSchedulerParallel(b *testing.B) {
	eachContender(b, func(b *testing.B, c contender, n int) {
		t := c.startWith(b, n, randomTTL)
		defer t.stop()
		next, cores := n, runtime.GOMAXPROCS(0)
		const batch = 10_000
		for ; b.Loop(); next += cores * batch {
			var wg sync.WaitGroup
			for core := range cores {
				wg.Go(func() {
					for i := next + core*batch; i < next+(core+1)*batch; i++ {
						t.at(anyOf(n, i), randomTTL(i))
					}
				})
			}
			wg.Wait()
		}
		b.ReportMetric(float64(b.Elapsed())/float64(next-n), "ns/op")
	})
}

// BenchmarkSchedulerMassExpiry has all keys fall due, in scattered order, within
// a millisecond, and times each delivery from then until the last.
func BenchmarkSchedulerMassExpiry(b *testing.B) {
	eachContender(b, func(b *testing.B, c contender, n int) {
		// No contender may start early, so the deadline has to outlast the set-up.
		lead := 10*time.Millisecond + time.Duration(n)*2*time.Microsecond
		var timed time.Duration
		for b.Loop() {
			took, ok := massExpiry(b, c, n, lead)
			for ; !ok; took, ok = massExpiry(b, c, n, lead) {
				lead *= 2
			}
			timed += took
		}
		b.ReportMetric(float64(timed)/float64(b.N)/float64(n), "ns/op")
	})
}

// massExpiry reports false if setting up took longer than lead.
func massExpiry(b *testing.B, c contender, n int, lead time.Duration) (time.Duration, bool) {
	var fired atomic.Int64
	done := make(chan struct{})
	t := c.start(b, func(uint64) {
		if fired.Add(1) == int64(n) {
			close(done)
		}
	})
	defer t.stop()
	t.base = time.Now().Add(lead)
	t.fill(n, func(i int) time.Duration { return randomTTL(i) % time.Millisecond })
	runtime.GC()
	if time.Now().After(t.base) {
		return 0, false
	}
	<-done
	return time.Since(t.base), true
}

// BenchmarkSchedulerMemory reports the bytes that a key takes, and the bytes
// still held after cancelling 99% of the keys, and all of them.
func BenchmarkSchedulerMemory(b *testing.B) {
	eachContender(b, func(b *testing.B, c contender, n int) {
		var full, sparse, empty float64
		for b.Loop() {
			start := float64(settledMemory().HeapAlloc)
			held := func() float64 { return float64(settledMemory().HeapAlloc) - start }
			t := c.startWith(b, n, randomTTL)
			full = max(full, held())
			for i := range n {
				if i == n/100*99 {
					sparse = max(sparse, held())
				}
				t.cancel(shuffled(n, i))
			}
			empty = max(empty, held())
			t.stop()
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(full/float64(n), "B/key")
		b.ReportMetric(sparse/1e6, "MB-at-1%")
		b.ReportMetric(empty/1e6, "MB-at-0%")
	})
}

func settledMemory() (m runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&m)
	return m
}

func TestContendersDoTheSameJob(t *testing.T) {
	for _, c := range contenders {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				type firing struct {
					key   uint64
					after time.Duration
				}
				base, fired := time.Now().Add(time.Hour), make(chan firing, 10)
				tr := c.start(t, func(key uint64) { fired <- firing{key, time.Since(base)} })
				tr.fill(4, oneTTL)
				tr.at(0, time.Minute)
				tr.at(3, -time.Minute)
				tr.cancel(1)
				time.Sleep(2 * time.Hour)
				tr.stop()

				var got []firing
				for len(fired) > 0 {
					got = append(got, <-fired)
				}
				want := []firing{{scramble(3), -time.Minute}, {scramble(2), oneTTL(2)}, {scramble(0), time.Minute}}
				if !slices.Equal(got, want) {
					t.Errorf("fired %v, want %v", got, want)
				}
			})
		})
	}
}
