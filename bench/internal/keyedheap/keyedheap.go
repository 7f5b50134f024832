// Package keyedheap is keyed timers as a careful programmer would write them
// with container/heap: int64 deadlines, a map for Fix and Remove, and one timer.
// It is a yardstick for benchmarks.
package keyedheap

import (
	"container/heap"
	"context"
	"sync"
	"time"
)

// Timers calls a function for each key that falls due, in order of deadline.
// Its methods may be called concurrently.
type Timers[K comparable] struct {
	onExpire func(K)
	wake     chan struct{}

	mu    sync.Mutex
	byKey map[K]*timer[K]
	queue queue[K]
}

// New returns empty Timers.
func New[K comparable](onExpire func(K)) *Timers[K] {
	return &Timers[K]{onExpire: onExpire, wake: make(chan struct{}, 1), byKey: map[K]*timer[K]{}}
}

// At schedules or moves key. It never fails.
func (ts *Timers[K]) At(key K, deadline time.Time) error {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t, ok := ts.byKey[key]
	if ok {
		t.deadline = deadline.UnixNano()
		heap.Fix(&ts.queue, t.index)
	} else {
		t = &timer[K]{key: key, deadline: deadline.UnixNano()}
		ts.byKey[key] = t
		heap.Push(&ts.queue, t)
	}
	if t.index == 0 {
		select {
		case ts.wake <- struct{}{}:
		default:
		}
	}
	return nil
}

// Cancel forgets key, and reports whether it was scheduled.
func (ts *Timers[K]) Cancel(key K) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t, ok := ts.byKey[key]
	if ok {
		delete(ts.byKey, key)
		heap.Remove(&ts.queue, t.index)
	}
	return ok
}

// Len returns the number of keys that are scheduled.
func (ts *Timers[K]) Len() int {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return len(ts.byKey)
}

// Run delivers keys until ctx ends, and returns nil.
func (ts *Timers[K]) Run(ctx context.Context) error {
	alarm := time.NewTimer(time.Hour)
	defer alarm.Stop()
	for ctx.Err() == nil {
		key, wait := ts.take(time.Now().UnixNano())
		if wait == 0 {
			ts.onExpire(key)
			continue
		}
		alarm.Reset(wait)
		select {
		case <-alarm.C:
		case <-ts.wake:
		case <-ctx.Done():
		}
	}
	return nil
}

// take removes and returns the first key if it is due, or says how long to wait.
func (ts *Timers[K]) take(now int64) (key K, wait time.Duration) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if len(ts.queue) == 0 {
		return key, time.Hour
	}
	t := ts.queue[0]
	if t.deadline > now {
		return key, time.Duration(t.deadline - now)
	}
	heap.Pop(&ts.queue)
	delete(ts.byKey, t.key)
	return t.key, 0
}

type timer[K comparable] struct {
	key      K
	deadline int64
	index    int
}

// A queue is a heap.Interface.
type queue[K comparable] []*timer[K]

func (q queue[K]) Len() int           { return len(q) }
func (q queue[K]) Less(i, j int) bool { return q[i].deadline < q[j].deadline }

func (q queue[K]) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].index, q[j].index = i, j
}

func (q *queue[K]) Push(x any) {
	t := x.(*timer[K])
	t.index = len(*q)
	*q = append(*q, t)
}

func (q *queue[K]) Pop() any {
	last := len(*q) - 1
	t := (*q)[last]
	(*q)[last] = nil
	*q = (*q)[:last]
	return t
}
