package bolt

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/bbolt"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/retention"
)

type (
	testEngine = expiry.Engine[string]
	config     = expiry.Config[string]
	object     = expiry.Object[string]
	event      = expiry.Event[string]
	txn        = expiry.Tx[string]
)

var (
	t0      = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	errBoom = errors.New("boom")
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "lapse.db") }

func open(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(path, Config{})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// newEngine defaults to the name "test", and to a clock that stands at t0.
func newEngine(t testing.TB, s *Store, cfg config) *testEngine {
	t.Helper()
	cfg.Store, cfg.Logger = s, slog.New(slog.DiscardHandler)
	if cfg.Name == "" {
		cfg.Name = "test"
	}
	if cfg.Clock == nil {
		cfg.Clock = clock.NewManual(t0)
	}
	e, err := expiry.New(t.Context(), cfg)
	must(t, err)
	return e
}

func plain(key string) object {
	return object{Key: key, Value: "value of " + key, Policy: retention.Relative(time.Hour)}
}

// fill puts n plain objects in one transaction.
func fill(t testing.TB, e *testEngine, prefix string, n int) {
	t.Helper()
	must(t, e.Update(t.Context(), func(tx *txn) error {
		for i := range n {
			if err := tx.Put(plain(fmt.Sprintf("%s%04d", prefix, i))); err != nil {
				return err
			}
		}
		return nil
	}))
}

// list returns the keys of the objects that match q.
func list(ctx context.Context, e *testEngine, q expiry.Query) (keys []string, _ error) {
	for s, err := range e.List(ctx, q) {
		if err != nil {
			return keys, err
		}
		keys = append(keys, s.Key)
	}
	return keys, nil
}

func wantKeys(t testing.TB, e *testEngine, want string) {
	t.Helper()
	keys, err := list(t.Context(), e, expiry.Query{})
	if got := strings.Join(keys, " "); err != nil || got != want {
		t.Errorf("the store has %q (error: %v), want %q", got, err, want)
	}
}

// wantSound runs bbolt's own check of every page.
func wantSound(t testing.TB, s *Store) {
	t.Helper()
	must(t, s.db.View(func(tx *bbolt.Tx) (all error) {
		for err := range tx.Check() {
			all = errors.Join(all, err)
		}
		return all
	}))
}

func TestCallsAfterCloseFailAndNoGoroutineIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // which fails if one is
		s, ctx := open(t, newPath(t)), t.Context()
		e := newEngine(t, s, config{})
		must(t, e.Put(ctx, plain("a")))
		must(t, s.Close())
		must(t, s.Close())

		_, errGet := e.Get(ctx, "a")
		_, errStats := e.Stats(ctx)
		_, errList := list(ctx, e, expiry.Query{})
		_, errNew := expiry.New(ctx, config{Store: s, Name: "other"})
		for _, err := range []error{errGet, errStats, errList, errNew, e.Put(ctx, plain("b")), s.Backup(ctx, newPath(t))} {
			wantError(t, err, "the store is closed")
		}
	})
}

func TestCloseLetsATransactionThatHasBegunCommit(t *testing.T) {
	path := newPath(t)
	s := open(t, path)
	closed := make(chan error)
	must(t, newEngine(t, s, config{}).Update(t.Context(), func(tx *txn) error {
		go func() { closed <- s.Close() }()
		for s.refused() == nil {
			runtime.Gosched()
		}
		return tx.Put(plain("a"))
	}))
	must(t, <-closed)
	wantKeys(t, newEngine(t, open(t, path), config{}), "a")
}

func TestTheZeroStoreIsRefused(t *testing.T) {
	var s Store
	_, err := expiry.New(t.Context(), config{Store: &s, Name: "test"})
	wantError(t, err, "did not come from Open")
	wantError(t, s.Backup(t.Context(), newPath(t)), "did not come from Open")
	must(t, s.Close())
}

var benchObjects = flag.Int("objects", 100_000, "how many objects the large file of BenchmarkOpen has")

// BenchmarkOpen measures Open, New, a first Get and Stats, and Close.
func BenchmarkOpen(b *testing.B) {
	for _, n := range []int{1, *benchObjects} {
		b.Run(fmt.Sprintf("objects=%d", n), func(b *testing.B) {
			path, ctx := newPath(b), b.Context()
			buildLarge(b, path, n)
			for b.Loop() {
				s, err := Open(path, Config{})
				must(b, err)
				e := newEngine(b, s, config{})
				_, err = e.Get(ctx, "000000000")
				must(b, err)
				if stats, err := e.Stats(ctx); err != nil || stats.Objects != n {
					b.Fatalf("%d objects, error %v", stats.Objects, err)
				}
				must(b, s.Close())
			}
			info, err := os.Stat(path)
			must(b, err)
			b.ReportMetric(float64(info.Size())/1e6, "MB")
		})
	}
}

// buildLarge clones one object, which spares the rules and all syncs but one.
func buildLarge(b *testing.B, path string, n int) {
	s, ctx := open(b, path), b.Context()
	s.db.NoSync, s.db.NoGrowSync = true, true
	must(b, newEngine(b, s, config{}).Put(ctx, plain("000000000")))
	backend, err := s.openBackend(ctx, "test", clock.NewManual(t0))
	must(b, err)
	for i := 1; i < n; {
		must(b, backend.Update(ctx, driver.Hint{}, func(tx *driver.Tx) error {
			model := *tx.Get("000000000")
			for end := min(i+1000, n); i < end; i++ {
				model.Key, model.Generation = fmt.Sprintf("%09d", i), tx.NextID()
				r := tx.Get(model.Key)
				*r = model
				tx.Save(r)
			}
			return nil
		}))
	}
	must(b, s.db.Sync())
	must(b, s.Close())
}
