package expiry_test

import (
	"context"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
)

func TestEngineKeepsValuesAsTheyAre(t *testing.T) {
	for _, value := range []any{nil, new(int), make(chan int)} {
		var got any = "not delivered"
		e := newEngine(t, expiry.Config[any]{OnExpire: func(_ context.Context, ev expiry.Event[any]) error {
			got = ev.Value
			return nil
		}})
		must(t, e.Put(t.Context(), expiry.Object[any]{Key: "a", Value: value, Policy: retention.Absolute(time.Unix(1, 0))}))
		if _, err := e.RunDue(t.Context()); err != nil || got != value {
			t.Errorf("got %v, %v; want %v", got, err, value)
		}
	}
}

// many is how many objects or calls it takes for a leak to show above the heap's noise.
func many() int { return effort.Pick(100_000, 100_000, 1_000_000) }

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // pools take two
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

// wantHeapNear checks that the heap, with e alive, is at most slack above start.
func wantHeapNear(t *testing.T, e *expiry.Engine[string], start, slack int64) {
	t.Helper()
	grown := liveHeap() - start
	if t.Logf("the heap grew by %d bytes", grown); grown > slack {
		t.Errorf("that is over %d", slack)
	}
	runtime.KeepAlive(e)
}

func TestMemoryDoesNotGrowWithTouches(t *testing.T) {
	m, ctx := clock.NewManual(t0), t.Context()
	e := newEngine(t, config{Clock: m, OnExpire: succeed})
	must(t, e.Put(ctx, object{Key: "a", Policy: retention.Idle(time.Hour)}))
	start := liveHeap()
	for range many() {
		m.Advance(time.Second)
		if _, err := e.Touch(ctx, "a"); err != nil {
			t.Fatal(err)
		}
	}
	wantHeapNear(t, e, start, 64<<10)
	m.Advance(time.Hour)
	if n, err := e.RunDue(ctx); n != 1 || err != nil {
		t.Errorf("RunDue = %d, %v; want one event", n, err)
	}
}

func TestMemoryIsGivenBackAsObjectsGoWhileRunRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		b := &bubble{T: t, e: newEngine(t, config{OnExpireBatch: succeedBatch, Workers: 2})}
		b.run()
		start, n := liveHeap(), many()
		for i := range n {
			o := object{Key: strconv.Itoa(i), Policy: retention.Relative(time.Hour)}
			if i%(n/10) == 0 {
				o.Policy = retention.Relative(24 * time.Hour)
			}
			if err := b.e.Put(ctx, o); err != nil {
				t.Fatal(err)
			}
		}
		b.pass(time.Hour)
		b.wantObjects(10)
		wantHeapNear(t, b.e, start, 2<<20)
	})
}

func TestMemoryIsGivenBackAfterALargeUpdateAndItsFailures(t *testing.T) {
	fail := func(context.Context, []event) error { return errBoom }
	e := newEngine(t, config{Clock: clock.NewManual(t0), OnExpireBatch: fail})
	start, ctx := liveHeap(), t.Context()
	forAll := func(change func(*expiry.Tx[string], string) error) {
		must(t, e.Update(ctx, func(tx *expiry.Tx[string]) error {
			for _, key := range numbered(30_000) {
				must(t, change(tx, key))
			}
			return nil
		}))
	}
	forAll(func(tx *expiry.Tx[string], key string) error {
		return tx.Put(object{Key: key, Policy: retention.Absolute(t0)})
	})
	_, err := e.RunDue(ctx)
	must(t, err)
	forAll((*expiry.Tx[string]).Remove)
	wantHeapNear(t, e, start, 1<<20)
}

func TestMemoryIsSteadyOverTenYearsOfChurn(t *testing.T) {
	m, ctx := clock.NewManual(t0), t.Context()
	e := newEngine(t, config{Clock: m, OnExpire: func(_ context.Context, ev event) error {
		if ev.Generation%5 == 0 && ev.Attempt == 1 {
			return errBoom
		}
		return nil
	}})
	var afterOne int64
	for day := range 3650 {
		if day == 365 {
			afterOne = liveHeap()
		}
		for i := range 20 {
			key := strconv.Itoa(day*20 + i)
			must(t, e.Put(ctx, object{Key: key, Policy: retention.Since("finished", retention.Days(1+4*i))}))
			must(t, e.Mark(ctx, key, "finished"))
		}
		m.Advance(24 * time.Hour)
		_, err := e.RunDue(ctx)
		must(t, err)
	}
	wantHeapNear(t, e, afterOne, 128<<10)
}

func TestMemoryHoldsNoValueOfAnObjectThatIsGone(t *testing.T) {
	type payload [1024]byte
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		e := newEngine(t, expiry.Config[*payload]{OnExpire: func(context.Context, expiry.Event[*payload]) error { return nil }})
		go e.Run(ctx) //nolint:errcheck // Its deliveries show that it runs.
		values := map[string]weak.Pointer[payload]{}
		for key, life := range map[string]time.Duration{"expired": 0, "removed": time.Hour, "replaced": time.Hour} {
			value := new(payload)
			values[key] = weak.Make(value)
			must(t, e.Put(ctx, expiry.Object[*payload]{Key: key, Value: value, Policy: retention.Relative(life)}))
		}
		must(t, e.Remove(ctx, "removed"))
		must(t, e.Put(ctx, expiry.Object[*payload]{Key: "replaced", Policy: retention.Never()}))
		synctest.Wait()
		runtime.GC()
		for key, value := range values {
			if value.Value() != nil {
				t.Errorf("the value of the %s object is still reachable", key)
			}
		}
	})
}
