package expiry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/mem"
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
// that claims, or else each, ends in the given way.
type slowCommitter struct {
	driver.Backend
	landing
	nth              int32 // 0: each
	steps, following atomic.Int32
}

func (s *slowCommitter) Update(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	how := landsWell
	if h.Queue > 0 && (s.steps.Add(1) == s.nth || s.nth == 0) {
		how = s.landing
	}
	if h.After != nil {
		s.following.Add(1)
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

// deliverSlowly has a backlog of n delivered through s, after prepare. It returns what was logged.
func deliverSlowly(t *testing.T, s *slowCommitter, n int, prepare func(*bubble)) (logged int) {
	t.Helper()
	s.Backend = mem.New(clock.System())
	log, keys := new(logBook), numbered(n)
	backlog := &orderlyBacklog{T: t, workers: 12, started: make(map[string]time.Time)}
	cfg := config{OnExpireBatch: backlog.handle, BatchSize: 5, Workers: backlog.workers, Logger: slog.New(log)}
	inBubble(t, connect(s, driver.Traits{StepSize: 16, Lease: leaseLength}).under(cfg), func(b *bubble) {
		b.put(0, keys...)
		prepare(b)
		b.run()
		b.pass(time.Hour)
		b.wantObjects(0)
		backlog.wantInOrder(keys)
		logged = len(log.take(b.T, "the store failed"))
	})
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

func TestUnderABrakeStepsDoNotOverlap(t *testing.T) {
	s := &slowCommitter{landing: landsWell}
	deliverSlowly(t, s, 200, func(b *bubble) { must(b.T, b.e.SetBrake(b.Context(), expiry.Brake{Max: 1000, Per: time.Hour})) })
	if n := s.following.Load(); n > 0 {
		t.Errorf("%d steps began before the last had ended", n)
	}
}
