package expiry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

type (
	config = expiry.Config[string]
	object = expiry.Object[string]
	event  = expiry.Event[string]
)

var (
	t0      = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	errBoom = errors.New("boom")
)

func succeed(context.Context, event) error        { return nil }
func succeedBatch(context.Context, []event) error { return nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantInvalid(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, expiry.ErrInvalid) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got error %v, want an ErrInvalid that says %q", err, cause)
	}
}

func newEngine[V any](t *testing.T, cfg expiry.Config[V]) *expiry.Engine[V] {
	t.Helper()
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	e, err := expiry.New(t.Context(), cfg)
	must(t, err)
	return e
}

// A bubble is an Engine under testing/synctest, and a record of its handler's calls.
type bubble struct {
	*testing.T
	e     *expiry.Engine[string]
	now   func() time.Time
	start time.Time

	mu    sync.Mutex
	calls []string // such as "a,b@1s": the keys, and the time since start
}

// inBubble calls f in a synctest bubble. A cfg without a handler gets one that
// succeeds.
func inBubble(t *testing.T, cfg config, f func(*bubble)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { f(newBubble(t, cfg)) })
}

func newBubble(t *testing.T, cfg config) *bubble {
	b := &bubble{T: t, now: time.Now}
	if cfg.Clock != nil {
		b.now = cfg.Clock.Now
	}
	b.start = b.now()
	one, batch := cfg.OnExpire, cfg.OnExpireBatch
	if one == nil {
		one = succeed
	}
	if batch != nil {
		cfg.OnExpireBatch = func(ctx context.Context, events []event) error {
			b.record(events...)
			return batch(ctx, events)
		}
	} else {
		cfg.OnExpire = func(ctx context.Context, ev event) error {
			b.record(ev)
			return one(ctx, ev)
		}
	}
	b.e = newEngine(t, cfg)
	return b
}

func (b *bubble) record(events ...event) {
	var keys []string
	for _, ev := range events {
		keys = append(keys, ev.Key)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls = append(b.calls, fmt.Sprint(strings.Join(keys, ","), "@", b.now().Sub(b.start)))
}

// take returns the calls since it was last called, once all goroutines wait.
func (b *bubble) take() []string {
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	calls := b.calls
	b.calls = nil
	return calls
}

// wantCalls checks what take returns, in any order.
func (b *bubble) wantCalls(want ...string) {
	b.Helper()
	got := b.take()
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		b.Fatalf("calls = %q, want %q", got, want)
	}
}

// run starts Run, which the end of the test stops if stop does not.
func (b *bubble) run() (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	done := make(chan error, 1)
	go func() { done <- b.e.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		must(b.T, <-done)
	})
	b.Cleanup(stop)
	return stop
}

// pass lets d of the bubble's time pass, and all that falls due in it happen.
func (b *bubble) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// put puts the keys in one Update, with a deadline d after the start.
func (b *bubble) put(d time.Duration, keys ...string) {
	b.Helper()
	must(b.T, b.e.Update(b.Context(), func(tx *expiry.Tx[string]) error {
		for _, key := range keys {
			if err := tx.Put(object{Key: key, Policy: retention.Absolute(b.start.Add(d))}); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (b *bubble) stats() expiry.Stats {
	b.Helper()
	synctest.Wait()
	s, err := b.e.Stats(b.Context())
	must(b.T, err)
	return s
}

// wantStatus checks an object's phase and attempts, and a part of its last error.
func (b *bubble) wantStatus(key string, phase expiry.Phase, attempts int, lastError string) {
	b.Helper()
	synctest.Wait()
	s, err := b.e.Get(b.Context(), key)
	must(b.T, err)
	if s.Phase != phase || s.Attempts != attempts || !strings.Contains(s.LastError, lastError) {
		b.Fatalf("%s is %s after %d attempts with error %q, want %s after %d with %q",
			key, s.Phase, s.Attempts, s.LastError, phase, attempts, lastError)
	}
}

func (b *bubble) wantObjects(n int) {
	b.Helper()
	if got := b.stats().Objects; got != n {
		b.Fatalf("%d objects are left, want %d", got, n)
	}
}

func numbered(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprint("k", i)
	}
	return keys
}

// takes returns a handler that succeeds after d, whatever its context does.
func takes(d time.Duration) func(context.Context, event) error {
	return func(context.Context, event) error {
		time.Sleep(d)
		return nil
	}
}

// untilDone is a handler that returns when its context ends.
func untilDone(ctx context.Context, _ event) error {
	<-ctx.Done()
	return ctx.Err()
}
