package expiry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/lapse/lapse/internal/rules"
)

// maxErrorText is how many bytes of a handler's error an object keeps.
const maxErrorText = 1024

// A job is one call of a handler, and the context of that call.
type job struct {
	context.Context
	rules   *rules.Rules
	events  []rules.Event
	results []rules.Result // one an event, once the job is done

	indexOnce sync.Once
	index     map[rules.Ticket]bool

	// Room for a job of one event, which then takes one allocation.
	event  [1]rules.Event
	result [1]rules.Result
}

func newJob(rs *rules.Rules) *job {
	j := &job{rules: rs}
	j.events, j.results = j.event[:0], j.result[:0]
	return j
}

// staged reports whether j is for a stage, which always has a job of its own.
func (j *job) staged() bool { return j.events[0].Stage != "" }

// Value makes the job known to the rules, through any context derived from it.
func (j *job) Value(key any) any {
	if key == j.rules {
		return j
	}
	return j.Context.Value(key)
}

// Owns implements [rules.Claimant].
func (j *job) Owns(t rules.Ticket) bool {
	if len(j.events) == 1 {
		return j.events[0].Ticket == t
	}
	j.indexOnce.Do(func() {
		j.index = make(map[rules.Ticket]bool, len(j.events))
		for i := range j.events {
			j.index[j.events[i].Ticket] = true
		}
	})
	return j.index[t]
}

// work calls the handler of j and passes j, with its results, to done. It does so
// even if the handler panics or ends its goroutine.
func (e *Engine[V]) work(ctx context.Context, j *job, done func(*job)) {
	defer done(j)
	for i := range j.events {
		j.results = append(j.results, rules.Result{Ticket: j.events[i].Ticket})
	}
	if ctx.Err() != nil {
		return
	}
	j.Context = ctx
	if e.cfg.Timeout > 0 {
		var cancel func()
		j.Context, cancel = withTimeout(ctx, e.cfg.Clock, e.cfg.Timeout)
		defer cancel()
	}
	err := errGoexit
	defer func() {
		if v := recover(); v != nil {
			err = &panicError{value: v, stack: debug.Stack()}
		}
		e.judge(j, err, ctx.Err())
	}()
	err = e.handle(j)
	// Unwrap is the user's code too, and panics in an error that is a nil pointer.
	_ = errors.Is(err, errGoexit)
}

func (e *Engine[V]) handle(j *job) error {
	if j.staged() {
		return e.cfg.OnStage(j, e.event(&j.events[0]))
	}
	if e.cfg.OnExpire != nil {
		return e.cfg.OnExpire(j, e.event(&j.events[0]))
	}
	events := make([]Event[V], len(j.events))
	for i := range events {
		events[i] = e.event(&j.events[i])
	}
	return e.cfg.OnExpireBatch(j, events)
}

var errGoexit = errors.New("the handler called runtime.Goexit")

type panicError struct {
	value any
	stack []byte
}

func (p *panicError) Error() string { return fmt.Sprintf("panic: %v", p.value) }

// judge turns a handler's error into the results of j, and logs the failures.
// stopped is the error of the context of Run or RunDue.
func (e *Engine[V]) judge(j *job, err, stopped error) {
	var each BatchError
	if err != nil && e.cfg.OnExpireBatch != nil && !j.staged() {
		each, err = splitBatch(err, len(j.events))
	}
	var failed, first int
	var firstErr error
	for i := range j.results {
		if each != nil {
			err = each[i]
		}
		res := &j.results[i]
		e.judgeOne(res, j.events[i].Attempt, err, stopped)
		e.counters[res.Outcome].Add(1)
		switch res.Outcome {
		case rules.GaveUp:
			e.logFailure(j, i, err, slog.LevelError, "expiry: handler failed, and will not be retried")
		case rules.Errored:
			if failed++; failed == 1 {
				first, firstErr = i, err
			}
		}
	}
	// One line a call: an outage would otherwise log a thousand a batch.
	if failed > 0 {
		e.logFailure(j, first, firstErr, slog.LevelWarn, "expiry: handler failed",
			slog.Duration("retry_in", j.results[first].Wait), slog.Int("events", failed))
	}
}

func (e *Engine[V]) judgeOne(res *rules.Result, attempt int, err, stopped error) {
	if err == nil {
		res.Outcome = rules.Succeeded
		return
	}
	var snooze snoozeError
	permanent := errors.As(err, new(permanentError))
	switch {
	case !permanent && errors.As(err, &snooze):
		res.Outcome, res.Wait = rules.Snoozed, time.Duration(snooze)
	case permanent || e.rules.LastAttempt(attempt) && !errors.Is(err, stopped):
		res.Outcome, res.Error = rules.GaveUp, errorText(err)
	default:
		res.Outcome, res.Error, res.Wait = rules.Errored, errorText(err), e.cfg.Backoff(attempt)
	}
}

func (e *Engine[V]) logFailure(j *job, i int, err error, level slog.Level, msg string, more ...slog.Attr) {
	attrs := append([]slog.Attr{
		slog.String("key", j.events[i].Key),
		slog.Int("attempt", j.events[i].Attempt),
		slog.String("error", j.results[i].Error),
	}, more...)
	if j.staged() {
		attrs = append(attrs, slog.String("stage", string(j.events[i].Stage)))
	}
	if p := (*panicError)(nil); errors.As(err, &p) {
		attrs = append(attrs, slog.String("stack", string(p.stack)))
	}
	e.cfg.logger().LogAttrs(j.Context, level, msg, attrs...)
}

func errorText(err error) string {
	text := fmt.Sprint(err) // unlike err.Error, survives a nil pointer
	if len(text) > maxErrorText {
		text = strings.ToValidUTF8(text[:maxErrorText], "") + "..."
	}
	return text
}
