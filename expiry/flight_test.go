package expiry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/mem"
	"github.com/lapse/lapse/retention"
)

// A landing is how the commit of a step ends.
type landing string

const (
	landsWell  landing = "it commits"
	landsLate  landing = "it commits after a second"
	rollsBack  landing = "it fails"
	landsMute  landing = "it commits, and reports a failure"
	landsTwice landing = "the store runs it again"
)

const commitTime = 10 * time.Millisecond

// A slowCommitter is a store whose commits take a while, in which the next step may begin. One step
// that claims, or else each, ends in the given way. Memory cannot hold back a commit, so it follows
// Hint.After only in what it reports, like a store whose answer is lost.
type slowCommitter struct {
	driver.Backend
	landing
	nth              int32  // 0: each
	during           func() // if set, it is called in that step
	steps, following atomic.Int32
	alone, overtaken atomic.Int32 // steps under way that settle results or are exclusive; how often one was followed
}

func (s *slowCommitter) Update(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	how := landsWell
	if h.Queue > 0 && (s.steps.Add(1) == s.nth || s.nth == 0) {
		how = s.landing
		if step := fn; s.during != nil {
			fn = func(tx *driver.Tx) error { s.during(); return step(tx) }
		}
	}
	if h.After != nil {
		s.following.Add(1)
		s.overtaken.Add(s.alone.Load())
	}
	if h.Queue > 0 && (len(h.Keys) > 0 || h.Gate == driver.Exclusive) {
		s.alone.Add(1)
		defer s.alone.Add(-1)
	}
	if how == rollsBack || how == landsTwice {
		err := s.View(ctx, h, fn)
		if time.Sleep(commitTime); how == rollsBack {
			return errors.Join(err, errAway)
		}
	}
	err := s.Backend.Update(ctx, h, fn)
	switch time.Sleep(commitTime); {
	case how == landsLate:
		time.Sleep(time.Second)
	case how == landsMute:
		return errors.Join(err, errAway)
	case err == nil && h.After != nil:
		return h.After()
	}
	return err
}

// An orderlyBacklog checks that each of its keys is delivered once, in order, and to a free worker.
type orderlyBacklog struct {
	*testing.T
	workers int

	mu      sync.Mutex
	running int
	started map[string]time.Time
}

func (o *orderlyBacklog) handle(_ context.Context, events []event) error {
	o.mu.Lock()
	if o.running++; o.running > o.workers {
		o.Errorf("%d handlers run at once, with %d workers", o.running, o.workers)
	}
	for _, ev := range events {
		if _, again := o.started[ev.Key]; again || ev.Attempt != 1 {
			o.Errorf("%s has come with attempt %d; it had come before: %v", ev.Key, ev.Attempt, again)
		}
		o.started[ev.Key] = time.Now()
	}
	o.mu.Unlock()
	time.Sleep(commitTime * 3 / 2)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.running--
	return nil
}

func (o *orderlyBacklog) wantInOrder(keys []string) {
	o.Helper()
	var last time.Time
	for _, key := range keys {
		at, ok := o.started[key]
		if !ok || at.Before(last) {
			o.Fatalf("%s was delivered at %v, and the one before it at %v", key, at, last)
		}
		last = at
	}
}

const slowStepSize = 16

var slowTraits = driver.Traits{StepSize: slowStepSize, Lease: leaseLength}

// under returns cfg with s as its Store, and with workers for more than three steps of claims.
func (s *slowCommitter) under(cfg config) config {
	s.Backend, cfg.BatchSize, cfg.Workers = mem.New(clock.System()), 5, 12
	return connect(s, slowTraits).under(cfg)
}

// deliverSlowly has a backlog of n delivered through s, after prepare. It returns what was logged.
func deliverSlowly(t *testing.T, s *slowCommitter, n int, prepare func(*bubble)) (logged int) {
	t.Helper()
	log, keys := new(logBook), numbered(n)
	backlog := &orderlyBacklog{T: t, started: make(map[string]time.Time)}
	cfg := s.under(config{OnExpireBatch: backlog.handle, Logger: slog.New(log)})
	backlog.workers = cfg.Workers
	inBubble(t, cfg, func(b *bubble) {
		b.put(0, keys...)
		prepare(b)
		b.run()
		b.pass(time.Hour)
		b.wantObjects(0)
		backlog.wantInOrder(keys)
		logged = len(log.take(b.T, "the store failed"))
	})
	if n := s.overtaken.Load(); n > 0 {
		t.Errorf("%d steps that did more than claim were followed before they had ended", n)
	}
	return logged
}

func TestStepsThatOverlapDeliverInOrderHoweverOneEnds(t *testing.T) {
	for how, failures := range map[landing]int{landsWell: 0, landsLate: 0, landsTwice: 0, rollsBack: 1, landsMute: 1} {
		for nth := range int32(8) {
			t.Run(fmt.Sprint(how, "/", nth+1), func(t *testing.T) {
				s := &slowCommitter{landing: how, nth: nth + 1}
				if logged := deliverSlowly(t, s, 200, func(*bubble) {}); logged != failures {
					t.Errorf("%d failures were logged, want %d", logged, failures)
				}
				if s.following.Load() == 0 {
					t.Error("no step began before the last had ended")
				}
			})
		}
	}
}

func TestABacklogGoesThoughEveryStepIsLateOrRunsTwice(t *testing.T) {
	for _, how := range []landing{landsLate, landsTwice} {
		for _, n := range []int{16, 20, 32, 200} {
			if logged := deliverSlowly(t, &slowCommitter{landing: how}, n, func(*bubble) {}); logged > 0 {
				t.Errorf("%s, in a backlog of %d: %d failures were logged", how, n, logged)
			}
		}
	}
}

func TestRunLeavesNoClaimIfItStopsWhileStepsOverlap(t *testing.T) {
	for _, how := range []landing{landsWell, landsMute} {
		for commits := range 6 {
			deliverSlowly(t, &slowCommitter{landing: how, nth: int32(commits) + 1}, 200, func(b *bubble) {
				stop := b.run()
				b.pass(commitTime*time.Duration(commits) + commitTime/2)
				if stop(); b.stats().Expiring > 0 {
					b.Errorf("%s: %d objects are still claimed", how, b.stats().Expiring)
				}
			})
		}
	}
}

func TestRunAwaitsAStepThatItHasLeftToCommit(t *testing.T) {
	for _, how := range []landing{landsLate, landsMute} {
		s := &slowCommitter{landing: how, nth: 2}
		deliverSlowly(t, s, 200, func(b *bubble) {
			ctx, cancel := context.WithCancel(b.Context())
			s.during = cancel
			must(b.T, b.e.Run(ctx))
			if n := b.stats().Expiring; n > 0 {
				b.Errorf("%s: %d objects are still claimed", how, n)
			}
		})
	}
}

// Run sleeps once its last worker is taken, and so would not see that step fail.
func TestAStepThatTakesTheLastWorkerIsNotLeftToCommit(t *testing.T) {
	s := &slowCommitter{landing: landsWell}
	cfg := s.under(config{OnExpireBatch: func(context.Context, []event) error { return nil }, Logger: slog.New(new(logBook))})
	cfg.Workers, cfg.BatchSize = 1, slowStepSize
	inBubble(t, cfg, func(b *bubble) {
		_, err := b.e.RunDue(b.Context()) // an engine's very first step runs alone
		must(b.T, err)
		s.landing, s.nth = rollsBack, s.steps.Load()+1
		b.put(0, numbered(slowStepSize)...)
		b.run()
		b.pass(time.Second)
		b.wantObjects(0)
	})
}

func TestAPanicOfTheStoreInAnIdleStepComesOutOfRun(t *testing.T) {
	s := &slowCommitter{landing: landsWell, nth: 2, during: func() { panic(errAway) }}
	inBubble(t, s.under(config{OnExpireBatch: func(context.Context, []event) error { return nil }}), func(b *bubble) {
		defer func() {
			if v := recover(); v != errAway { //nolint:errorlint // the value of a panic
				b.Errorf("Run ended with the panic %v", v)
			}
		}()
		b.put(time.Minute, "a")
		must(b.T, b.e.Run(b.Context()))
	})
}

func TestStepsOverlapOnlyForSmallPlainObjectsWithoutABrake(t *testing.T) {
	const n = 200
	replace := func(o object) func(*bubble) {
		return func(b *bubble) {
			for _, o.Key = range numbered(n) {
				o.Policy = retention.Absolute(b.start)
				must(b.T, b.e.Put(b.Context(), o))
			}
		}
	}
	for name, c := range map[string]struct {
		prepare func(*bubble)
		overlap bool
	}{
		"small values": {replace(object{Value: "small"}), true},
		"large values": {replace(object{Value: strings.Repeat("x", 200<<10)}), false},
		"an owner": {func(b *bubble) {
			b.put(time.Minute, "owner")
			replace(object{Owners: []string{"owner"}})(b)
		}, false},
		"a brake": {func(b *bubble) { must(b.T, b.e.SetBrake(b.Context(), expiry.Brake{Max: 1000, Per: time.Hour})) }, false},
	} {
		s := &slowCommitter{landing: landsWell}
		deliverSlowly(t, s, n, c.prepare)
		if following := s.following.Load(); following > 0 != c.overlap {
			t.Errorf("with %s, %d steps began before the last had ended", name, following)
		}
	}
}

func TestTheLeasesOfStepsThatOverlappedAreRenewed(t *testing.T) {
	s := &slowCommitter{landing: landsWell}
	inBubble(t, s.under(config{OnExpireBatch: func(ctx context.Context, events []event) error {
		if time.Sleep(3 * leaseLength); ctx.Err() != nil {
			t.Errorf("the batch of %s: %v", events[0].Key, context.Cause(ctx))
		}
		return nil
	}}), func(b *bubble) {
		b.put(0, numbered(3*slowStepSize)...)
		b.run()
		b.pass(2 * leaseLength)
		replica := newBubble(b.T, connect(s.Backend, slowTraits).under(config{}))
		if n, err := replica.e.RunDue(b.Context()); n > 0 || err != nil {
			b.Errorf("another replica delivered %d while their handlers ran (%v)", n, err)
		}
		b.pass(time.Hour)
		b.wantObjects(0)
	})
	if s.following.Load() == 0 {
		t.Error("no step began before the last had ended")
	}
}
