// Package afterfunc is keyed timers as a map of time.AfterFunc, which is how
// most services start. It is a yardstick for benchmarks.
//
// It promises less than a Scheduler: keys fire in no order, on a goroutine each.
// And the runtime puts off the heap work of a move or a cancel, so some of that
// cost falls outside the call.
package afterfunc

import (
	"context"
	"sync"
	"time"
)

// Timers calls a function for each key that falls due. Its methods may be
// called concurrently.
type Timers[K comparable] struct {
	onExpire func(K)

	mu    sync.Mutex
	byKey map[K]*time.Timer
}

// New returns empty Timers.
func New[K comparable](onExpire func(K)) *Timers[K] {
	return &Timers[K]{onExpire: onExpire, byKey: map[K]*time.Timer{}}
}

// At schedules or moves key. It never fails.
func (ts *Timers[K]) At(key K, deadline time.Time) error {
	d := time.Until(deadline)
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t, ok := ts.byKey[key]; ok && t.Reset(d) {
		return nil
	} else if ok {
		t.Stop() // it has fired, and must find that it was replaced
	}
	var t *time.Timer
	t = time.AfterFunc(d, func() {
		ts.mu.Lock()
		current := ts.byKey[key] == t
		if current {
			delete(ts.byKey, key)
		}
		ts.mu.Unlock()
		if current {
			ts.onExpire(key)
		}
	})
	ts.byKey[key] = t
	return nil
}

// Cancel forgets key, and reports whether it was scheduled.
func (ts *Timers[K]) Cancel(key K) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t, ok := ts.byKey[key]
	if ok {
		t.Stop()
		delete(ts.byKey, key)
	}
	return ok
}

// Len returns the number of keys that are scheduled.
func (ts *Timers[K]) Len() int {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return len(ts.byKey)
}

// Run waits for ctx to end, and returns nil. Keys fire with or without it; but
// at its end it cancels them all, or the runtime would hold them until they did.
func (ts *Timers[K]) Run(ctx context.Context) error {
	<-ctx.Done()
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, t := range ts.byKey {
		t.Stop()
	}
	clear(ts.byKey)
	return nil
}
