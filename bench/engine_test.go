package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

type (
	engine       = expiry.Engine[struct{}]
	engineConfig = expiry.Config[struct{}]
	object       = expiry.Object[struct{}]
	event        = expiry.Event[struct{}]
)

func must(b *testing.B, err error) {
	if err != nil {
		b.Fatal(err)
	}
}

func newEngine(b *testing.B, cfg engineConfig) *engine {
	e, err := expiry.New(b.Context(), cfg)
	must(b, err)
	return e
}

// objectKeys returns n distinct keys in a scattered order.
func objectKeys(n int) []string {
	keys := make([]string, n)
	for i, k := range rand.New(rand.NewPCG(1, 1)).Perm(n) {
		keys[i] = fmt.Sprintf("object/%09d", k)
	}
	return keys
}

func putAll(b *testing.B, e *engine, keys []string) {
	ctx := b.Context()
	for _, key := range keys {
		must(b, e.Put(ctx, object{Key: key, Policy: retention.Idle(time.Hour)}))
	}
}

func liveHeap() float64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc)
}

// BenchmarkEngine measures plain objects in memory. An iteration is one life of
// every object: Put, Touch and Remove, then Put again and expiry under Run.
func BenchmarkEngine(b *testing.B) {
	for _, n := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprintf("objects=%d", n), func(b *testing.B) {
			keys, ctx := objectKeys(n), b.Context()
			order := rand.New(rand.NewPCG(2, 2)).Perm(n)
			spent := make(map[string]time.Duration)
			timed := func(name string, f func()) {
				start := time.Now()
				f()
				spent[name] += time.Since(start)
			}
			var bytes float64
			for b.Loop() {
				e := newEngine(b, engineConfig{})
				before := liveHeap()
				timed("put", func() { putAll(b, e, keys) })
				bytes = liveHeap() - before
				timed("touch", func() {
					for _, i := range order {
						_, err := e.Touch(ctx, keys[i])
						must(b, err)
					}
				})
				timed("remove", func() {
					for _, i := range order {
						must(b, e.Remove(ctx, keys[i]))
					}
				})
				run := dueTogether(b, keys)
				timed("expiry", run)
			}
			for name, d := range spent {
				b.ReportMetric(float64(d)/float64(b.N*n), "ns/"+name)
			}
			b.ReportMetric(bytes/float64(n), "B/object")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// dueTogether makes an object due for each key, and returns a function that runs
// the engine until it has delivered the last.
func dueTogether(b *testing.B, keys []string) (run func()) {
	ctx, stop := context.WithCancel(b.Context())
	now := clock.NewManual(time.Now())
	last := keys[len(keys)-1]
	e := newEngine(b, engineConfig{Clock: now, OnExpire: func(_ context.Context, ev event) error {
		if ev.Key == last {
			stop()
		}
		return nil
	}})
	putAll(b, e, keys)
	now.Advance(time.Hour)
	return func() { must(b, e.Run(ctx)) }
}
