package expiry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/lapse/lapse/internal/rules"
)

// maxErrorText is how many bytes of a handler's error an object keeps.
const maxErrorText = 1024

// judge turns a handler's error into the results of j, and logs the failures.
// stopped is the error of the context of Run or RunDue.
func (e *Engine[V]) judge(ctx context.Context, j *job, err, stopped error) {
	var each BatchError
	if err != nil && e.batched(j) {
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
			e.logFailure(ctx, j, i, err, slog.LevelError, "expiry: handler failed, and will not be retried")
		case rules.Errored:
			if failed++; failed == 1 {
				first, firstErr = i, err
			}
		}
	}
	// One line a call: an outage would otherwise log a thousand a batch.
	if failed > 0 {
		e.logFailure(ctx, j, first, firstErr, slog.LevelWarn, "expiry: handler failed",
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

func (e *Engine[V]) logFailure(ctx context.Context, j *job, i int, err error, level slog.Level, msg string, more ...slog.Attr) {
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
	e.cfg.logger().LogAttrs(ctx, level, msg, attrs...)
}

func errorText(err error) string {
	text := fmt.Sprint(err) // unlike err.Error, survives a nil pointer
	if len(text) > maxErrorText {
		text = strings.ToValidUTF8(text[:maxErrorText], "") + "..."
	}
	return text
}
