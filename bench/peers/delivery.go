package main

import (
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
)

// patience is how long a contender may deliver nothing before its run fails.
const patience = 30 * time.Second

// expect passes the next n deliveries to note, with their ranks. wait returns
// when they have come. Any more are strays.
func (t *trial[K]) expect(n int, note func(rank int, key K)) (wait func()) {
	var begun, ended atomic.Int64
	done := make(chan struct{})
	watch := func(key K) {
		rank := begun.Add(1)
		if rank > int64(n) {
			t.strays.Add(1)
			return
		}
		if note != nil {
			note(int(rank-1), key)
			rank = ended.Add(1)
		}
		if rank == int64(n) {
			close(done)
		}
	}
	t.watcher.Store(&watch)
	return func() {
		for seen := int64(-1); seen != begun.Load(); {
			seen = begun.Load()
			select {
			case <-done:
				return
			case <-time.After(patience):
			}
		}
		t.fail(fmt.Errorf("%d keys were delivered, want %d", begun.Load(), n))
	}
}

// lead returns a time by which n keys should have been scheduled.
func (t *trial[K]) lead(n int, perKey time.Duration) time.Time {
	return time.Now().Add((time.Millisecond + time.Duration(n)*perKey) << t.Retries)
}

// massExpiry times the delivery of every key. Their deadlines lie in random
// order within a span that is far shorter than delivering them takes.
func (t *trial[K]) massExpiry() {
	span := time.Duration(t.Size) * 10
	var m meter
	for range t.rounds() {
		var ts backlog[K]
		if t.Contender == otterName {
			ts = newOtterBacklog(t.deliver)
		} else {
			ts = t.build(t.Contender, t.deliver)
		}
		// These two take only durations, so their deadlines must really lie ahead.
		ahead := t.Contender == afterFunc || t.Contender == ttlCache
		first := time.Now().Add(-span)
		if ahead {
			first = t.lead(t.Size, 2*time.Microsecond)
		}
		wait := t.expect(t.Size, nil)
		for i := range t.Size {
			ts.At(t.keys.stored(i), first.Add(randomTTL(i)%span))
		}
		ts.Settle()
		runtime.GC()
		// AfterFunc alone cannot be held back: it starts at the first deadline.
		due := first.Add(span)
		if t.Contender == afterFunc {
			if due = first; time.Now().After(first) {
				t.fail(errOverrun)
				return
			}
		}
		sleepUntil(due)

		var stop func()
		m.time(t.Size, func() {
			stop = start(ts)
			wait()
		})
		stop()
		t.check("expiry", ts, 0)
	}
	t.record("expiry", m.perOp())
}

// sleepUntil wakes a little early rather than late, for the sake of AfterFunc,
// whose goroutines would run first and go untimed.
func sleepUntil(due time.Time) {
	time.Sleep(time.Until(due) - 2*time.Millisecond)
	for time.Now().Before(due) {
	}
}

// lateness schedules more keys among the live ones, 20 µs apart and in random
// order, and watches them fall due on the real clock.
func (t *trial[K]) lateness() {
	if !t.wants("late-p50", "late-p99", "disorder") {
		return
	}
	type arrival struct {
		key K
		at  time.Time
	}
	n := min(t.Size, 25_000)
	keys, offsets, arrivals := make([]K, n), make(map[K]time.Duration, n), make([]arrival, n)
	for i, place := range t.rand.Perm(n) {
		keys[i] = t.keys.fresh(t.unused + i)
		offsets[keys[i]] = time.Duration(place) * 20 * time.Microsecond
	}
	wait := t.expect(n, func(rank int, key K) { arrivals[rank] = arrival{key, time.Now()} })
	first := t.lead(n, 4*time.Microsecond)
	for _, key := range keys {
		t.ts.At(key, first.Add(offsets[key]))
	}
	t.ts.Settle()
	if time.Now().After(first) {
		t.fail(errOverrun)
		return
	}
	if wait(); t.err != nil {
		return
	}
	t.ts.Settle()
	t.check("lateness", t.ts, t.Size)

	late := make([]time.Duration, n)
	var disorder int
	var previous time.Duration
	for i, a := range arrivals {
		offset, ok := offsets[a.key]
		if !ok {
			t.fail(fmt.Errorf("key %v was delivered twice, or was not due", a.key))
		}
		delete(offsets, a.key)
		// lapse keeps deadlines by the wall clock, so it is judged by that.
		if late[i] = a.at.Round(0).Sub(first.Add(offset)); late[i] < 0 && !slices.Contains(timerPeers, t.Contender) {
			t.fail(fmt.Errorf("key %v was delivered %v early", a.key, -late[i]))
		}
		if offset < previous {
			disorder++
		}
		previous = offset
	}
	slices.Sort(late)
	t.record("late-p50", milliseconds(late[n/2]))
	t.record("late-p99", milliseconds(late[n*99/100]))
	t.record("disorder", reading{Value: 100 * float64(disorder) / float64(n)})
}
