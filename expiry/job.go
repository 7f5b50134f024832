package expiry

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/lapse/lapse/internal/rules"
)

// A job is one call of a handler.
type job struct {
	events  []rules.Event
	results []rules.Result // one an event, once the job is done
	claimed time.Time      // in real time, before the first claim was asked for
}

// staged reports whether j is for a stage, which always has a job of its own.
func (j *job) staged() bool { return j.events[0].Stage != "" }

// work calls the handler of j and passes j, with its results, to done. It does so
// even if the handler panics or ends its goroutine.
func (e *Engine[V]) work(ctx context.Context, j *job, done func(*job)) {
	defer done(j)
	for i := range j.events {
		j.results = append(j.results, rules.Result{Ticket: j.events[i].Ticket})
	}
	run := ctx
	if e.cfg.Timeout > 0 {
		var cancel func()
		ctx, cancel = withTimeout(ctx, e.cfg.Clock, e.cfg.Timeout)
		defer cancel()
	}
	if e.traits.Lease > 0 {
		l := e.keepLease(ctx, j)
		defer l.stop()
		if ctx = l; l.left() <= 0 { // the object may have been held since
			e.cfg.logger().WarnContext(run, "expiry: a lease ran out before its handler could start; the store is slow, or its Lease too short",
				"key", j.events[0].Key)
			return
		}
	}
	if run.Err() != nil {
		return
	}
	err := errGoexit
	defer func() {
		if v := recover(); v != nil {
			err = &panicError{value: v, stack: debug.Stack()}
		}
		e.judge(ctx, j, err, run.Err())
	}()
	err = e.handle(newClaimant(ctx, &e.rules, j.events), j)
	// Unwrap is the user's code too, and panics in an error that is a nil pointer.
	_ = errors.Is(err, errGoexit)
}

func (e *Engine[V]) handle(ctx context.Context, j *job) error {
	if e.batched(j) {
		return e.handleBatch(ctx, j)
	}
	ev, err := e.event(&j.events[0])
	switch {
	case err != nil:
		return err
	case j.staged():
		return e.cfg.OnStage(ctx, ev)
	}
	return e.cfg.OnExpire(ctx, ev)
}

func (e *Engine[V]) batched(j *job) bool { return e.cfg.OnExpireBatch != nil && !j.staged() }

// handleBatch leaves out of the batch, and fails, each event whose value does not
// decode.
func (e *Engine[V]) handleBatch(ctx context.Context, j *job) error {
	events := make([]Event[V], 0, len(j.events))
	var results BatchError
	for i := range j.events {
		ev, err := e.event(&j.events[i])
		if err == nil {
			events = append(events, ev)
			continue
		}
		if results == nil {
			results = make(BatchError, len(j.events))
		}
		results[i] = err
	}
	if len(events) == 0 {
		return results
	}
	err := e.cfg.OnExpireBatch(ctx, events)
	if results == nil {
		return err
	}
	each, err := splitBatch(err, len(events))
	for i := range results {
		if results[i] != nil {
			continue
		}
		if results[i] = err; each != nil {
			results[i], each = each[0], each[1:]
		}
	}
	return results
}

var errGoexit = errors.New("the handler called runtime.Goexit")

type panicError struct {
	value any
	stack []byte
}

func (p *panicError) Error() string { return fmt.Sprintf("panic: %v", p.value) }
