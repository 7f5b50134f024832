package prom

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
)

// timeHandlers wraps the handlers of cfg, and returns their histograms. A nil
// handler stays nil, since that has a meaning.
func timeHandlers[V any](cfg *expiry.Config[V], labels prometheus.Labels) collectors {
	histogram := func(name, help string, buckets ...float64) *prometheus.HistogramVec {
		opts := prometheus.HistogramOpts{Name: name, Help: help, ConstLabels: labels, Buckets: buckets}
		return prometheus.NewHistogramVec(opts, []string{"handler"})
	}
	lateness := histogram("lapse_lateness_seconds", "Time from when an event fell due to each delivery of it, retries included.",
		.001, .005, .025, .1, .5, 1, 5, 15, 60, 300, 900, 3600, 6*3600, 24*3600, 7*24*3600)
	duration := histogram("lapse_handler_seconds", "Time that a call of a handler took. A batch is one call.",
		.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300)

	c := cfg.Clock
	if c == nil {
		c = clock.System()
	}
	timerOf := func(handler string) timer[V] {
		return timer[V]{c, lateness.WithLabelValues(handler), duration.WithLabelValues(handler)}
	}
	if cfg.OnExpire != nil {
		cfg.OnExpire = timerOf("expire").single(cfg.OnExpire)
	}
	if cfg.OnExpireBatch != nil {
		cfg.OnExpireBatch = timerOf("expire").batch(cfg.OnExpireBatch)
	}
	if cfg.OnStage != nil {
		cfg.OnStage = timerOf("stage").single(cfg.OnStage)
	}
	return collectors{lateness, duration}
}

// A timer times one handler. It recovers no panic, so that the Engine logs the
// handler's own stack.
type timer[V any] struct {
	clock              clock.Clock
	lateness, duration prometheus.Observer
}

func (t timer[V]) single(handle func(context.Context, expiry.Event[V]) error) func(context.Context, expiry.Event[V]) error {
	return func(ctx context.Context, ev expiry.Event[V]) error {
		start := t.clock.Now()
		t.lateness.Observe(seconds(ev.At, start))
		defer t.stop(start)
		return handle(ctx, ev)
	}
}

func (t timer[V]) batch(handle func(context.Context, []expiry.Event[V]) error) func(context.Context, []expiry.Event[V]) error {
	return func(ctx context.Context, events []expiry.Event[V]) error {
		start := t.clock.Now()
		for i := range events {
			t.lateness.Observe(seconds(events[i].At, start))
		}
		defer t.stop(start)
		return handle(ctx, events)
	}
}

func (t timer[V]) stop(start time.Time) { t.duration.Observe(seconds(start, t.clock.Now())) }

// seconds returns the time between two instants. It is never negative, though a
// clock steps back or lags the database's: Prometheus would take a sum that falls
// for a restart.
func seconds(from, to time.Time) float64 { return max(0, to.Sub(from).Seconds()) }
