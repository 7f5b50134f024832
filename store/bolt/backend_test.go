package bolt

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
)

func TestGenerationsNeverRepeatAcrossReopenings(t *testing.T) {
	path, ctx, last := newPath(t), t.Context(), uint64(0)
	for range 3 {
		s := open(t, path)
		for _, e := range []*testEngine{newEngine(t, s, config{}), newEngine(t, s, config{})} {
			must(t, e.Put(ctx, plain("a")))
			got, err := e.Get(ctx, "a")
			if err != nil || got.Generation <= last {
				t.Fatalf("generation %d after %d (error: %v)", got.Generation, last, err)
			}
			last = got.Generation
			must(t, e.Remove(ctx, "a"))
		}
		must(t, s.Close())
	}
}

func TestEnginesOfDifferentNamesShareNothing(t *testing.T) {
	s, names := open(t, newPath(t)), []string{"a", "a/records", headerBucket}
	for _, name := range names {
		must(t, newEngine(t, s, config{Name: name}).Put(t.Context(), plain(name)))
	}
	for _, name := range names {
		wantKeys(t, newEngine(t, s, config{Name: name}), name)
	}
}

func TestOnlyClaimsFromBeforeOpenAreAbandoned(t *testing.T) {
	s, c, ctx, crashed := open(t, newPath(t)), clock.NewManual(t0), t.Context(), newPath(t)
	wantPhase := func(s *Store, want expiry.Phase) {
		t.Helper()
		if got, err := newEngine(t, s, config{Clock: c}).Get(ctx, "a"); err != nil || got.Phase != want {
			t.Errorf("a new Engine finds it %s (error: %v), want %s", got.Phase, err, want)
		}
	}
	deliver := func(s *Store, handle func()) {
		t.Helper()
		n, err := newEngine(t, s, config{Clock: c, OnExpire: func(context.Context, event) error {
			handle()
			return nil
		}}).RunDue(ctx)
		if n != 1 || err != nil {
			t.Fatalf("RunDue = %d, %v", n, err)
		}
	}
	must(t, newEngine(t, s, config{}).Put(ctx, plain("a")))
	c.Advance(time.Hour)
	deliver(s, func() {
		wantPhase(s, expiry.Expiring)
		must(t, s.Backup(ctx, crashed))
	})

	s = open(t, crashed)
	wantPhase(s, expiry.Retrying)
	deliver(s, func() { wantPhase(s, expiry.Expiring) })
}

func TestAPutWakesAnotherEngineOfTheSameName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, fired := open(t, newPath(t)), make(chan time.Time, 1)
		runner := newEngine(t, s, config{Clock: clock.System(), OnExpire: func(context.Context, event) error {
			fired <- time.Now()
			return nil
		}})
		ctx, stop := context.WithCancel(t.Context())
		run := start(func() error { return runner.Run(ctx) })
		want := time.Now().Add(time.Hour)
		must(t, newEngine(t, s, config{Clock: clock.System()}).Put(ctx, plain("a")))
		if got := <-fired; !got.Equal(want) {
			t.Errorf("delivered at %v, want %v", got, want)
		}
		stop()
		synctest.Wait()
		if left := len(s.engines["test"].watchers); !run.returned || run.err != nil || left > 0 {
			t.Errorf("Run ended as %+v, and left %d watchers", *run, left)
		}
	})
}
