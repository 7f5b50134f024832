package bench

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/retention"
)

// A shape returns the ith of the objects around one called "0", which is due in
// an hour. All of them go with it or before it.
type shape func(i int) object

// BenchmarkCascade measures each shape at two sizes, ten times apart: linear cost
// shows as an equal time an object. While Run takes the shape down, another
// goroutine keeps touching an unrelated object, and reports how long it waited.
func BenchmarkCascade(b *testing.B) {
	for _, c := range []struct {
		name  string
		size  int
		shape shape
	}{
		{"chain", 100_000, func(i int) object {
			return object{Policy: retention.Never(), Owners: []string{strconv.Itoa(i - 1)}}
		}},
		{"dependents", 1_000_000, func(int) object { return object{Policy: retention.Never(), Owners: []string{"0"}} }},
		{"users", 1_000_000, func(int) object { return object{Policy: retention.Relative(time.Hour), Uses: []string{"0"}} }},
	} {
		for _, n := range []int{c.size / 10, c.size} {
			b.Run(fmt.Sprintf("%s=%d", c.name, n), func(b *testing.B) { benchmarkCascade(b, c.shape, n) })
		}
	}
}

func benchmarkCascade(b *testing.B, shape shape, n int) {
	var build, expire time.Duration
	var waits []time.Duration
	for b.Loop() {
		ctx, stop := context.WithCancel(b.Context())
		now := clock.NewManual(time.Now())
		e := newEngine(b, engineConfig{Clock: now, OnExpire: func(_ context.Context, ev event) error {
			if ev.Key == "0" {
				stop()
			}
			return nil
		}})
		must(b, e.Put(ctx, object{Key: "bystander", Policy: retention.Never()}))
		must(b, e.Put(ctx, object{Key: "0", Policy: retention.Relative(time.Hour)}))
		start := time.Now()
		for i := 1; i <= n; i++ {
			o := shape(i)
			o.Key = strconv.Itoa(i)
			must(b, e.Put(ctx, o))
		}
		build += time.Since(start)

		now.Advance(time.Hour)
		ran := make(chan error)
		start = time.Now()
		go func() { ran <- e.Run(ctx) }()
		for tick := time.Tick(time.Millisecond); ctx.Err() == nil; <-tick {
			called := time.Now()
			_, err := e.Touch(b.Context(), "bystander")
			must(b, err)
			waits = append(waits, time.Since(called))
		}
		must(b, <-ran)
		expire += time.Since(start)
		if s, err := e.Stats(b.Context()); err != nil || s.Objects != 1 {
			b.Fatalf("%d objects are left, want the bystander alone (error: %v)", s.Objects, err)
		}
	}
	slices.Sort(waits)
	b.ReportMetric(float64(build)/float64(b.N*n), "ns/put")
	b.ReportMetric(float64(expire)/float64(b.N*n), "ns/expiry")
	b.ReportMetric(waits[len(waits)*99/100].Seconds()*1e3, "ms/wait-p99")
	b.ReportMetric(waits[len(waits)-1].Seconds()*1e3, "ms/wait-max")
	b.ReportMetric(0, "ns/op")
}
