package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A job is the work of one process: one suite, by one contender.
type job struct {
	Suite     string `json:"suite"`
	Contender string `json:"contender"`
	Keys      string `json:"keys"`
	Size      int    `json:"size"`
	Ops       int    `json:"ops"`
	// Metrics are those wanted. A suite skips the work that none of them needs.
	Metrics []string `json:"metrics"`
	// Retries counts the tries that ended in errOverrun. Each doubles the lead.
	Retries int `json:"retries,omitempty"`
}

func (j job) String() string {
	return fmt.Sprintf("%s, %s %s keys, %s", j.Suite, grouped(j.Size), j.Keys, j.Contender)
}

// errOverrun means that keys fell due before all were scheduled.
var errOverrun = errors.New("scheduling overran the first deadline")

// measure does the job in this process.
func (j job) measure() (map[string]reading, error) {
	if j.Keys == uint64Keys {
		return runTrial(j, uint64Space(), newTimers[uint64])
	}
	if j.Contender == engine || j.Suite == objectSuite {
		return runTrial(j, stringSpace(j.Size), newObjects)
	}
	return runTrial(j, stringSpace(j.Size), newTimers[string])
}

// A trial is a job under way. Once a check has failed its readings are void.
type trial[K comparable] struct {
	job
	*planner[K]
	build    func(name string, onExpire func(K)) timers[K]
	readings map[string]reading
	err      error

	ts       timers[K]
	stop     func()
	baseline float64       // the live heap without ts
	worst    time.Duration // bounds the worst call on ts
	strays   atomic.Int64  // deliveries that nothing waited for
	watcher  atomic.Pointer[func(K)]
}

func runTrial[K comparable](j job, keys keyspace[K], build func(string, func(K)) timers[K]) (map[string]reading, error) {
	t := &trial[K]{job: j, planner: newPlanner(keys, j.Size), build: build, readings: map[string]reading{}, stop: func() {}}
	switch j.Suite {
	case randomSuite:
		t.randomDeadlines()
	case ttlSuite:
		t.oneTTL()
	case objectSuite:
		t.objects()
	case expirySuite:
		t.massExpiry()
	default:
		t.awkwardOrder()
	}
	// Stopping a million timers takes a while, and the process is about to end.
	go t.stop()
	return t.readings, t.err
}

func (t *trial[K]) wants(metrics ...string) bool {
	return slices.ContainsFunc(metrics, func(m string) bool { return slices.Contains(t.Metrics, m) })
}

func (t *trial[K]) record(metric string, r reading) {
	if t.wants(metric) {
		t.readings[metric] = r
	}
}

func (t *trial[K]) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// check fails the trial unless ts holds live keys, and has delivered none unasked.
func (t *trial[K]) check(after string, ts backlog[K], live int) {
	if n := t.strays.Load(); n != 0 {
		t.fail(fmt.Errorf("after %s: %d keys were delivered that were not due", after, n))
	} else if n := ts.Len(); n != live {
		t.fail(fmt.Errorf("after %s: %d keys are live, want %d", after, n, live))
	}
}

func (t *trial[K]) deliver(key K) {
	if watch := t.watcher.Load(); watch != nil {
		(*watch)(key)
	} else {
		t.strays.Add(1)
	}
}

// start runs ts until stop is called, which waits for it.
func start[K comparable](ts backlog[K]) (stop func()) {
	ctx, end := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() { ts.Run(ctx) })
	return func() {
		end()
		wg.Wait()
	}
}

// rounds is how often to repeat work on every key, so that a small size is
// timed for long enough.
func (t *trial[K]) rounds() int { return min(max(t.Ops/t.Size, 1), 10) }

// fill times the growth of t.ts from nothing to its full size.
func (t *trial[K]) fill(metric string, put func(i int, now time.Time)) {
	var m meter
	for range t.rounds() {
		t.stop()
		t.ts, t.stop = nil, nil
		runtime.GC() // pools and cleanups let go only in the second collection
		t.baseline = liveHeap()
		t.ts = t.build(t.Contender, t.deliver)
		t.stop = start(t.ts)
		m.time(t.Size, func() {
			t.worst = each(t.Size, put)
			t.ts.Settle()
		})
		t.check(metric, t.ts, t.Size)
	}
	t.record(metric, m.perOp())
}

// held returns the bytes that t.ts keeps from the collector.
func (t *trial[K]) held() float64 { return max(liveHeap()-t.baseline, 0) }

// timeCalls adds the calls to m, as ops operations.
func (t *trial[K]) timeCalls(m *meter, ops int, calls []call[K]) {
	runtime.GC() // or planning might leave a collection running, at the contender's cost
	m.time(ops, func() {
		t.worst = max(t.worst, play(t.ts, calls))
		t.ts.Settle()
	})
}

// steady times steps that leave the keys in live as many as they were.
func (t *trial[K]) steady(metric string, live []int, next step[K]) {
	if !t.wants(metric) {
		return
	}
	var m meter
	t.timeCalls(&m, t.Ops, t.plan(t.Ops, live, next))
	t.check(metric, t.ts, len(live))
	t.record(metric, m.perOp())
}

// cancels times cancels of random keys. It puts them back, untimed, whenever a
// tenth have gone, so that the size stays near the one named.
func (t *trial[K]) cancels(metric string, ttl func() time.Duration) {
	if !t.wants(metric) {
		return
	}
	var m meter
	for m.ops < t.Ops {
		calls := t.pick(0, min((t.Size+9)/10, t.Ops-m.ops))
		t.timeCalls(&m, len(calls), calls)
		t.check(metric, t.ts, t.Size-len(calls))
		for i := range calls {
			calls[i].verb, calls[i].ttl = add, ttl()
		}
		play(t.ts, calls)
		t.ts.Settle()
	}
	t.check(metric, t.ts, t.Size)
	t.record(metric, m.perOp())
}
