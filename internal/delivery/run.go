package delivery

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lapse/lapse/internal/loop"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
)

// Run delivers events as they fall due, until ctx ends and the handlers have returned.
func (d *Delivery) Run(ctx context.Context) error {
	loop.ReserveStack()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r := &runner{dispatcher: d.newDispatcher(d.cfg.Workers), ctx: ctx, stop: stop}
	r.progress.pacer.rate = d.cfg.Rate
	r.batchSize = r.progress.pacer.batchSize(r.batchSize)
	r.batchWait = d.cfg.BatchWait
	if err := d.loop.Run(ctx, r.deliver, r.end); err != nil {
		return refusal.Invalidf("%w", err)
	}
	return r.refused
}

// A runner is one call of Run: a dispatcher that is woken by the engine's timer, and
// whose jobs run on goroutines of their own.
type runner struct {
	*dispatcher
	flights
	ctx      context.Context
	stop     func()
	refused  error // why Run must not go on
	begun    bool
	workers  workers
	overlap  overlap
	watching sync.WaitGroup
	setBack  clockWatch

	failures int         // of the store, in a row
	retryAt  time.Time   // when to try the store again; in real time, as an outage is
	timer    *time.Timer // wakes the loop for what goes by real time
}

// deliver steps until it has to wait, and returns until when.
func (r *runner) deliver() time.Time {
	if !r.begun {
		r.begin()
	}
	for r.ctx.Err() == nil && (r.failures == 0 || !time.Now().Before(r.retryAt)) {
		r.workers.collect(r.finish)
		r.overlapResults()
		if r.hasNothingToDo() {
			r.prepareToSleep()
			return r.onOwnClock(r.last.duty)
		}
		err := r.stepOrFly()
		r.startJobsAndLinger()
		if errors.Is(err, errOutOfOrder) {
			continue
		}
		if err == nil {
			err = r.runErrand(r.ctx)
		}
		if err != nil {
			r.fail(err)
			break
		}
		r.failures, r.grounded = 0, r.grounded && !r.last.idle
		if !r.last.again {
			r.prepareToSleep()
			return r.onOwnClock(record.Sooner(r.last.next, r.last.duty))
		}
	}
	return time.Time{}
}

// hasNothingToDo reports whether a step would be in vain: every worker is taken, and
// nothing calls for one that needs no worker.
func (r *runner) hasNothingToDo() bool {
	if r.progress.workers > 0 || r.progress.room > 0 || len(r.results) > 0 || r.last.errand != (errand{}) || r.last.againExclusive {
		return false
	}
	dutyCalls := !r.last.duty.IsZero() && !r.cfg.Clock.Now().Before(r.onOwnClock(r.last.duty))
	return !dutyCalls && r.failures == 0 && !r.putOff.due(time.Now()) && r.news.Load() == r.seenNews
}

// begin sets up what end takes down, once the loop has accepted this Run.
func (r *runner) begin() {
	r.begun = true
	r.open()
	handBack := r.workers.handBack
	r.workers.wake, r.workers.done = r.loop.Wake, make([]*job, 0, cap(r.jobs.ready))
	r.setBack.clock, r.setBack.wake = r.cfg.Clock, r.loop.Wake
	r.workers.work = func(j *job) { r.work(r.ctx, j, handBack) }
	r.watching.Go(func() {
		r.backend.Watch(r.ctx, r.Changed, func(err error) {
			r.engine.Logger().WarnContext(r.ctx, "expiry: cannot watch the store, and only polls it", "error", err)
		})
	})
}

// prepareToSleep sets the timer for whatever waits in real time, and forgets what no
// longer does.
func (r *runner) prepareToSleep() {
	if !r.repeats.slowing && r.progress.workers == r.cfg.Workers { // no handler is left to cause a repeat
		r.forgetRepeats()
	}
	if !r.rewinder.wanted {
		r.putOff.resetDelay()
	}
	if !r.leased() { // a store with leases is polled anyway
		r.setBack.watch(r.onOwnClock(r.last.now), r.onOwnClock(r.last.next))
	}
	at := r.putOff.retryAt
	if r.progress.workers > 0 { // otherwise the first to return wakes the loop
		if r.repeats.slowing {
			at = sooner(at, r.repeats.since.Add(repeatPeriod))
		}
		if r.rewinder.wanted {
			at = sooner(at, r.rewinder.notBefore)
		}
	}
	if !at.IsZero() {
		r.wakeIn(time.Until(at))
	}
}

// sooner returns the earlier of two times. The zero time never comes.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// wakeIn wakes the loop after d of real time.
func (r *runner) wakeIn(d time.Duration) {
	if r.timer == nil {
		r.timer = time.AfterFunc(d, r.loop.Wake)
	} else {
		r.timer.Reset(d)
	}
}

// fail backs off after an error of the store, and ends Run after a refusal.
func (r *runner) fail(err error) {
	if errors.Is(err, refusal.ErrInvalid) {
		r.refused = cmp.Or(r.refused, err)
		r.stop()
	}
	if r.ctx.Err() != nil {
		return
	}
	r.failures++
	wait := doubling(50*time.Millisecond, 5*time.Second, r.failures)
	r.engine.Logger().ErrorContext(r.ctx, "expiry: the store failed", "error", err, "retry_in", wait)
	r.retryAt = time.Now().Add(wait)
	r.wakeIn(wait)
}

// end waits for the handlers, and settles their results.
func (r *runner) end() {
	if !r.begun {
		return
	}
	r.stop()
	r.setBack.stop()
	if r.timer != nil {
		r.timer.Stop()
	}
	_ = r.landAllBut(0) // the claims of one that has failed are ended below
	r.closeBatch()
	r.startJobs(r.workers.add)
	r.workers.stop()
	r.watching.Wait()
	r.workers.collect(r.finish)
	r.awaitOverlap()
	if err := r.close(r.ctx); err != nil {
		r.engine.Logger().ErrorContext(r.ctx, "expiry: results were not recorded, so their events may be delivered again", "error", err)
	}
}
