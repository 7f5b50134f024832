//go:build unix

package fuzz

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// workerVariable holds the orders of a worker process, in JSON.
const workerVariable = "LAPSE_TEST_WORKER"

type workerOrders struct {
	Address address
	Number  uint64 // seeds its calls, and is part of its keys
	Pause   time.Duration
	Loads   bool // it makes no other calls, and delivers in batches
}

// TestWorkerProcess is the program that the other tests start, kill and freeze.
// It writes and delivers until its input ends, and notes what it does in file 3.
func TestWorkerProcess(t *testing.T) {
	text := os.Getenv(workerVariable)
	if text == "" {
		t.Skip("only for other tests to run")
	}
	var orders workerOrders
	must(t, json.Unmarshal([]byte(text), &orders))
	journal := os.NewFile(3, "journal")
	record := func(n note) {
		n.Worker = orders.Number
		_ = json.NewEncoder(journal).Encode(n) // one short write, which a pipe keeps whole
	}
	at, batchSize := newSite(t, orders.Address), 1
	if orders.Loads {
		batchSize = loadBatch
		at.watch(func(p fastPath) { record(note{What: reachedPath, Key: string(p)}) })
	}
	w := newWorker(t, at, batchSize, record)
	go func() { _ = w.e.Run(context.Background()) }()
	if orders.Loads {
		go w.load(fmt.Sprint(orders.Number))
	} else {
		for writer := range uint64(3) {
			go w.write(fmt.Sprint(orders.Number, ".", writer), rand.New(rand.NewPCG(orders.Number, writer)), orders.Pause)
		}
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // so that it never outlives the test
	os.Exit(1)
}

// A worker is an Engine on the system's clock that notes all it does.
type worker struct {
	e    *expiry.Engine[string]
	note func(note)
}

func newWorker(t *testing.T, at *site, batchSize int, record func(note)) *worker {
	t.Helper()
	w := &worker{note: record}
	cfg := config{
		Store: at.reopen(), Name: "test", OnExpire: w.handle, OnStage: w.handle,
		Backoff: func(int) time.Duration { return 20 * time.Millisecond },
		Logger:  slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	}
	if batchSize > 1 {
		cfg.OnExpire, cfg.OnExpireBatch, cfg.BatchSize = nil, w.handleBatch, batchSize
	}
	var err error
	w.e, err = expiry.New(t.Context(), cfg)
	must(t, err)
	return w
}

// The value of an object tells its handler what to do: one of these, or failsOnce.
const (
	stalls     = "stalls"      // the first attempt acts until its context ends, and claims success; later ones fail
	stallsOnce = "stalls once" // later ones succeed
)

func (w *worker) handleBatch(ctx context.Context, events []event) error {
	results := make(expiry.BatchError, len(events))
	var handlers sync.WaitGroup
	for i, ev := range events {
		handlers.Go(func() { results[i] = w.handle(ctx, ev) })
	}
	handlers.Wait()
	return results
}

func (w *worker) handle(ctx context.Context, ev event) error {
	// act notes a time at which the context had not yet ended.
	act := func(what string) bool {
		n := note{What: what, Key: ev.Key, At: time.Now(), Stage: ev.Stage != "", Due: ev.Deadline, Generation: ev.Generation, Claim: ev.Claim}
		if ctx.Err() != nil {
			return false
		}
		w.note(n)
		return true
	}
	if !act(began) {
		return ctx.Err()
	}
	time.Sleep(time.Millisecond)
	switch first := ev.Attempt == 1; {
	case first && strings.HasPrefix(ev.Value, stalls):
		for act(acted) {
			time.Sleep(10 * time.Millisecond)
		}
		w.note(note{What: gaveUp, Key: ev.Key, At: time.Now()})
		return nil
	case first && ev.Value == failsOnce, ev.Value == stalls:
		act(failed)
		return errBoom
	case !act(succeeded):
		return ctx.Err()
	}
	return nil
}

// call notes that it tries f, and then its outcome.
func (w *worker) call(n note, f func(context.Context) error) bool {
	n.What, n.At = tried, time.Now()
	w.note(n)
	switch err := f(context.Background()); {
	case err == nil:
		n.What = acknowledged
	case errors.Is(err, expiry.ErrExpiring), errors.Is(err, expiry.ErrNotFound) && n.Call != step, errors.Is(err, expiry.ErrExpired) && n.Call == touch:
		n.What = tooLate
	default:
		n.What, n.Error = errored, fmt.Sprintf("%.150v", err)
	}
	n.At = time.Now()
	w.note(n)
	return n.What == acknowledged
}

func (w *worker) put(o object, due time.Time) bool {
	o.Policy = retention.Absolute(due)
	return w.call(note{Call: put, Key: o.Key, Due: due, Stage: len(o.Stages) > 0}, func(ctx context.Context) error { return w.e.Put(ctx, o) })
}

func (w *worker) hold(key string) bool {
	return w.call(note{Call: hold, Key: key}, func(ctx context.Context) error { return w.e.Hold(ctx, key, "legal") })
}

const notice = 30 * time.Millisecond

// write plays one short story after another, each on a new key.
func (w *worker) write(prefix string, rng *rand.Rand, pause time.Duration) {
	upTo := func(d time.Duration) time.Duration { return time.Duration(rng.Int64N(int64(d))) }
	for i := 0; ; i++ {
		time.Sleep(upTo(pause))
		o, due := object{Key: fmt.Sprint(prefix, ".", i)}, time.Now().Add(upTo(20*time.Millisecond))
		if rng.IntN(3) == 0 {
			o.Value = failsOnce
		}
		race := upTo(20 * time.Millisecond) // with the deadline
		switch rng.IntN(9) {
		case 0:
			w.put(o, due)
		case 1:
			o.Stages = []expiry.Stage{{Name: "warned", Before: retention.Exactly(notice), Required: true}}
			w.put(o, due)
		case 2:
			if w.put(o, due) {
				time.Sleep(race)
				w.hold(o.Key)
			}
		case 3:
			if w.put(o, due) {
				time.Sleep(race)
				later := due.Add(300 * time.Millisecond)
				w.call(note{Call: extend, Key: o.Key, Due: later}, func(ctx context.Context) error {
					return w.e.SetPolicy(ctx, o.Key, retention.Absolute(later))
				})
			}
		case 4:
			w.takeSteps(o.Key, 1+rng.IntN(len(steps)))
		case 5:
			dependents := 2 + rng.IntN(8)
			if rng.IntN(10) == 0 {
				dependents = 150 // more than a sweep visits at once
			}
			o.Policy, o.Cascade = retention.Absolute(due), expiry.Cascade(rng.IntN(2))
			w.putFamily(o, due, dependents)
		case 6:
			o.Key += "!" // so that it is the prefix of no other
			w.shelter(o, due, race)
		case 7:
			w.regret(o.Key, 2+rng.IntN(8), race)
		case 8:
			w.keepAlive(o, 12+rng.IntN(12))
		}
	}
}

// keepAlive puts an object and touches it many times. After about ten, PostgreSQL guesses at each.
func (w *worker) keepAlive(o object, touches int) {
	const idle = 200 * time.Millisecond
	o.Policy = retention.Idle(idle)
	alive := w.call(note{Call: put, Key: o.Key, Due: time.Now().Add(idle)}, func(ctx context.Context) error { return w.e.Put(ctx, o) })
	for i := 0; alive && i < touches; i++ {
		alive = w.call(note{Call: touch, Key: o.Key, Due: time.Now().Add(idle)}, func(ctx context.Context) error {
			_, err := w.e.Touch(ctx, o.Key)
			return err
		})
	}
}

func dependentKey(owner string, i int) string { return fmt.Sprint(owner, "/", i) }

func (w *worker) putFamily(owner object, due time.Time, dependents int) {
	objects := []object{owner}
	for i := range dependents {
		objects = append(objects, object{Key: dependentKey(owner.Key, i), Policy: retention.Never(), Owners: []string{owner.Key}})
	}
	n := note{Call: put, Key: owner.Key, Due: due, N: dependents, Cascade: owner.Cascade}
	w.call(n, func(ctx context.Context) error { return putAll(ctx, w.e, objects) })
}

// shelter puts an object under a prefix hold, which it releases after a while.
func (w *worker) shelter(o object, due time.Time, while time.Duration) {
	holds := func(ctx context.Context) error { return w.e.HoldPrefix(ctx, o.Key, "legal") }
	if w.call(note{Call: holdPrefix, Key: o.Key}, holds) && w.put(o, due) {
		time.Sleep(while)
		w.call(note{Call: releasePrefix, Key: o.Key}, func(ctx context.Context) error { return w.e.ReleasePrefix(ctx, o.Key, "legal") })
	}
}

// regret expires an owner, and rescues it after a while. A held dependent keeps it draining.
func (w *worker) regret(key string, dependents int, while time.Duration) {
	objects := []object{{Key: key, Policy: retention.Never()}}
	for i := range dependents {
		objects = append(objects, object{Key: dependentKey(key, i), Policy: retention.Never(), Owners: []string{key}})
	}
	objects[1].Holds = []string{"legal"}
	if w.call(note{Call: expire, Key: key, N: dependents}, func(ctx context.Context) error {
		if err := putAll(ctx, w.e, objects); err != nil {
			return err
		}
		return w.e.Expire(ctx, key)
	}) {
		time.Sleep(while)
		w.call(note{Call: rescue, Key: key}, func(ctx context.Context) error { return w.e.Rescue(ctx, key, retention.Policy{}) })
	}
}

// steps are calls on an object that is never due, each with the summary after it.
var steps = []struct {
	call func(e *expiry.Engine[string], ctx context.Context, key string) error
	want string
}{
	{func(e *expiry.Engine[string], ctx context.Context, key string) error {
		return e.Put(ctx, object{Key: key, Value: "one", Policy: retention.Never()})
	}, "one never [] false"},
	{func(e *expiry.Engine[string], ctx context.Context, key string) error {
		return e.Mark(ctx, key, retention.Ready)
	}, "one never [] true"},
	{func(e *expiry.Engine[string], ctx context.Context, key string) error {
		return e.Hold(ctx, key, "legal")
	}, "one never [legal] true"},
	{func(e *expiry.Engine[string], ctx context.Context, key string) error {
		return e.Put(ctx, object{Key: key, Value: "two", Policy: retention.Relative(retention.Years(7))})
	}, "two 7y [legal] true"},
	{func(e *expiry.Engine[string], ctx context.Context, key string) error {
		return e.Release(ctx, key, "legal")
	}, "two 7y [] true"},
	{(*expiry.Engine[string]).Remove, ""},
	{func(e *expiry.Engine[string], ctx context.Context, key string) error {
		return e.Put(ctx, object{Key: key, Value: "three", Policy: retention.Never(), Holds: []string{"legal"}})
	}, "three never [legal] false"},
	{(*expiry.Engine[string]).Retry, "three never [legal] false"},
	{(*expiry.Engine[string]).Untrack, ""},
}

func summary(s status) string {
	return fmt.Sprintf("%s %v %v %t", s.Value, s.Policy, s.Holds, !s.Marks[retention.Ready].IsZero())
}

func (w *worker) takeSteps(key string, n int) {
	for i, s := range steps[:n] {
		if !w.call(note{Call: step, Key: key, N: i + 1}, func(ctx context.Context) error { return s.call(w.e, ctx, key) }) {
			return
		}
	}
}
