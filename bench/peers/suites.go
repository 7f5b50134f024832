package main

import (
	"runtime"
	"sync"
	"time"
)

// A suite is the rows that share a process and a filled structure.
const (
	randomSuite     = "random"
	ttlSuite        = "ttl"
	objectSuite     = "objects"
	expirySuite     = "expiry"
	equalSuite      = "equal"
	descendingSuite = "descending"
	clusteredSuite  = "clustered"
)

func (t *trial[K]) randomDeadlines() {
	t.fill("new-random", func(i int, now time.Time) { t.ts.Add(t.keys.stored(i), now, randomTTL(i)) })
	// This also keeps a collection that the fill began out of the next row.
	t.record("bytes", reading{Value: t.held() / float64(t.Size)})
	if t.wants("gc") {
		began := time.Now()
		runtime.GC()
		t.record("gc", milliseconds(time.Since(began)))
	}
	t.steady("move", t.live, t.move)
	t.steady("churn-random", t.live, t.replaceAny)
	t.cancels("cancel", t.anyTTL)
	t.steady("extend", t.live, t.extend)
	t.mixed()
	t.parallel()
	t.drain()
}

func (t *trial[K]) oneTTL() {
	t.fillWithOneTTL("new-ttl")
	runtime.GC()
	t.steady("churn-ttl", t.live, t.replaceOldest)
	t.lateness()
}

func (t *trial[K]) objects() {
	t.fillWithOneTTL("put")
	t.record("object-bytes", reading{Value: t.held() / float64(t.Size)})
	t.steady("touch", t.live, t.extend)
	t.cancels("remove", func() time.Duration { return oneTTL })
}

func (t *trial[K]) fillWithOneTTL(metric string) {
	t.fill(metric, func(i int, now time.Time) { t.ts.Add(t.keys.stored(i), now, oneTTL) })
}

// orders give the i-th deadline of a fill, as a distance from a fixed time.
var orders = map[string]func(i int) time.Duration{
	equalSuite:      func(int) time.Duration { return 0 },
	descendingSuite: func(i int) time.Duration { return -time.Duration(i) * time.Microsecond },
	clusteredSuite: func(i int) time.Duration { // 60 clusters, a minute apart and a millisecond wide
		d := randomTTL(i)
		return d.Truncate(time.Minute) + d%time.Millisecond
	},
}

func (t *trial[K]) awkwardOrder() {
	base, offset := time.Now().Add(oneTTL), orders[t.Suite]
	t.fill(t.Suite, func(i int, _ time.Time) { t.ts.At(t.keys.stored(i), base.Add(offset(i))) })
}

func (t *trial[K]) mixed() {
	if !t.wants("mixed", "allocs") {
		return
	}
	var m meter
	calls := t.plan(t.Ops, t.live, t.mix)
	before := memStats().Mallocs
	t.timeCalls(&m, len(calls), calls)
	t.record("allocs", reading{Value: float64(memStats().Mallocs-before) / float64(len(calls))})
	t.check("mixed", t.ts, t.Size)
	t.record("mixed", m.perOp())
}

// parallel gives two goroutines half of the keys each, so that the keys left
// live do not depend on how they interleave.
func (t *trial[K]) parallel() {
	if !t.wants("parallel") {
		return
	}
	var m meter
	steps := (t.Ops + 1) / 2
	a, b := t.plan(steps, t.live[:t.Size/2], t.mix), t.plan(steps, t.live[t.Size/2:], t.mix)
	runtime.GC() // as in timeCalls
	m.time(len(a)+len(b), func() {
		var wg sync.WaitGroup
		wg.Go(func() { play(t.ts, a) })
		play(t.ts, b)
		wg.Wait()
		t.ts.Settle()
	})
	t.check("parallel", t.ts, t.Size)
	t.record("parallel", m.perOp())
}

// drain cancels every key in random order, with a pause when 1% are left.
func (t *trial[K]) drain() {
	if !t.wants("held-99", "sparse", "held-all", "worst") {
		return
	}
	most := t.Size - max(t.Size/100, 1)
	t.cancelRange(0, most)
	t.record("held-99", reading{Value: t.held() / 1e6})
	t.steady("sparse", t.live[most:], t.move)
	t.cancelRange(most, t.Size)
	t.record("held-all", reading{Value: t.held() / 1e6})
	t.record("worst", milliseconds(t.worst))
}

func (t *trial[K]) cancelRange(from, to int) {
	const batch = 10_000
	for i := from; i < to; i += batch {
		t.worst = max(t.worst, play(t.ts, t.pick(i, min(batch, to-i))))
	}
	t.ts.Settle()
	t.check("removing keys", t.ts, t.Size-to)
	// Goroutines that a contender started for the cancels are not memory that it holds.
	for n := runtime.NumGoroutine() + 1; runtime.NumGoroutine() < n; {
		n = runtime.NumGoroutine()
		time.Sleep(time.Millisecond)
	}
}
