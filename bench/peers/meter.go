package main

import (
	"runtime"
	"time"
)

// A reading is what one run measured for one metric.
type reading struct {
	Value float64 `json:"value"`
	// CPU is the processor time of the whole process, in the unit of Value.
	// It is zero where it does not apply or is not known.
	CPU float64 `json:"cpu,omitempty"`
}

// A meter adds up the cost of stretches of work.
type meter struct {
	wall, cpu time.Duration
	ops       int
}

func (m *meter) time(ops int, work func()) {
	cpu, start := cpuTime(), time.Now()
	work()
	m.wall += time.Since(start)
	m.cpu += cpuTime() - cpu
	m.ops += ops
}

// perOp returns nanoseconds an operation.
func (m *meter) perOp() reading {
	return reading{float64(m.wall) / float64(m.ops), float64(m.cpu) / float64(m.ops)}
}

// stride is how many calls share a reading of the clock. One a call would add
// a tenth to the fastest rows.
const stride = 16

// each calls f n times, and returns the longest that a stride of calls took,
// which bounds the worst single call from above.
func each(n int, f func(i int, now time.Time)) (worst time.Duration) {
	start := time.Now()
	var elapsed time.Duration
	for i := 0; i < n; {
		now := start.Add(elapsed)
		for end := min(i+stride, n); i < end; i++ {
			f(i, now)
		}
		before := elapsed
		elapsed = time.Since(start)
		worst = max(worst, elapsed-before)
	}
	return worst
}

func milliseconds(d time.Duration) reading { return reading{Value: d.Seconds() * 1e3} }

func memStats() (m runtime.MemStats) {
	runtime.ReadMemStats(&m)
	return m
}

// liveHeap collects garbage, and returns the bytes that remain.
func liveHeap() float64 {
	runtime.GC()
	return float64(memStats().HeapAlloc)
}
