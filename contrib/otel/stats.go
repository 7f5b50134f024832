package otel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/lapse/lapse/expiry"
)

const (
	statsTimeout  = 5 * time.Second
	maxPauseNames = 100 // should each tenant's pause have a name of its own
)

// Observe reports the statistics of e, which was made from cfg, at each collection until the
// registration is ended. If they cannot be read, that is logged and lapse.stats.up is 0.
func Observe[V any](e *expiry.Engine[V], cfg expiry.Config[V], o Options) (metric.Registration, error) {
	if e == nil {
		return nil, fmt.Errorf("otel: %w: the Engine is nil", expiry.ErrInvalid)
	}
	return (&observer[V]{cfg: cfg, stats: e.Stats, controls: e.Controls}).register(o.meter())
}

// ObserveStats is Observe for anything with a Stats method, such as a rotation.Rotator. It
// knows of no Window or Grace, and counts all pauses under the empty name.
func ObserveStats(name string, stats func(context.Context) (expiry.Stats, error), o Options) (metric.Registration, error) {
	if stats == nil {
		return nil, fmt.Errorf("otel: %w: the stats function of %q is nil", expiry.ErrInvalid, name)
	}
	return (&observer[struct{}]{cfg: expiry.Config[struct{}]{Name: name}, stats: stats}).register(o.meter())
}

type observer[V any] struct {
	cfg      expiry.Config[V]
	stats    func(context.Context) (expiry.Stats, error)
	controls func(context.Context) (expiry.Controls, error) // nil if the pauses' names are unknown
	engine   attribute.KeyValue

	objects, deliveries, pauses           metric.Int64Observable
	oldestDue, overdue, behind, grace, up metric.Float64Observable
}

func (x *observer[V]) register(m metric.Meter) (_ metric.Registration, err error) {
	x.engine, err = engineAttribute(x.cfg.Name)
	if err != nil {
		return nil, err
	}
	var all []metric.Observable
	made := func(i metric.Observable, failure error) { all, err = append(all, i), errors.Join(err, failure) }
	gauge := func(name, unit, about string) metric.Float64Observable {
		i, failure := m.Float64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(about))
		made(i, failure)
		return i
	}
	// Replicas that share a store each report all of these, so they must not be summed.
	count := func(name, unit, about string) metric.Int64Observable {
		i, failure := m.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(about))
		made(i, failure)
		return i
	}
	x.objects = count("lapse.objects", "{object}", "Objects, by phase.")
	x.pauses = count("lapse.pauses", "{pause}", "Pauses of the engine and of its classes, by name.")
	x.oldestDue = gauge("lapse.oldest_due.age", "s", "Age of the oldest event that is waiting, being handled or being retried, or 0.")
	x.overdue = gauge("lapse.overdue", "s", "Time since the delivery window first allowed the oldest due event, or 0.")
	x.behind = gauge("lapse.behind", "", "Whether objects have yet to be brought into line with a control that has changed.")
	x.grace = gauge("lapse.grace", "s", "Time after each start for which nothing is delivered.")
	x.up = gauge("lapse.stats.up", "", "Whether the engine's statistics could be read.")
	deliveries, failure := m.Int64ObservableCounter("lapse.deliveries", metric.WithUnit("{event}"),
		metric.WithDescription("Events that this process has delivered, by outcome."))
	x.deliveries = deliveries
	made(deliveries, failure)
	if err != nil {
		return nil, fmt.Errorf("otel: %w", err)
	}
	return m.RegisterCallback(x.collect, all...)
}

// collect returns no error, which would hold back every other metric of the process.
func (x *observer[V]) collect(ctx context.Context, to metric.Observer) error {
	gauge := func(i metric.Float64Observable, v float64) { to.ObserveFloat64(i, v, metric.WithAttributes(x.engine)) }
	count := func(i metric.Int64Observable, by, value string, n int64) {
		to.ObserveInt64(i, n, metric.WithAttributes(x.engine, attribute.String(by, value)))
	}
	gauge(x.grace, x.cfg.Grace.Seconds())
	s, pauses, err := x.read(ctx)
	if err != nil {
		cmp.Or(x.cfg.Logger, slog.Default()).WarnContext(ctx, "otel: cannot read the engine's statistics", "engine", x.cfg.Name, "error", err)
		gauge(x.up, 0)
		return nil
	}
	gauge(x.up, 1)
	for phase, n := range map[expiry.Phase]int{
		expiry.Live: s.Live, expiry.Due: s.Due, expiry.Retrying: s.Retrying, expiry.Blocked: s.Blocked,
		expiry.Failed: s.Failed, expiry.Draining: s.Draining, expiry.Expiring: s.Expiring,
	} {
		count(x.objects, "lapse.phase", string(phase), int64(n))
	}
	for outcome, n := range map[string]uint64{"succeeded": s.Succeeded, "snoozed": s.Snoozed, "errored": s.Errored, "gave_up": s.GaveUp} {
		count(x.deliveries, "lapse.outcome", outcome, int64(n))
	}
	for name, n := range pauses {
		count(x.pauses, "lapse.pause.name", name, int64(n))
	}
	var age, overdue, behind float64
	if !s.OldestDue.IsZero() {
		age, overdue = seconds(s.OldestDue, s.Now), seconds(x.cfg.Window.Next(s.OldestDue), s.Now)
	}
	if s.Behind {
		behind = 1
	}
	gauge(x.oldestDue, age)
	gauge(x.overdue, overdue)
	gauge(x.behind, behind)
	return nil
}

// read returns the statistics, and the pauses by name. The empty name stands for those that
// are unknown or do not fit.
func (x *observer[V]) read(ctx context.Context) (expiry.Stats, map[string]int, error) {
	ctx, cancel := context.WithTimeout(ctx, statsTimeout)
	defer cancel()
	s, err := x.stats(ctx)
	if err != nil || x.controls == nil {
		return s, map[string]int{"": s.Pauses}, err
	}
	var controls expiry.Controls
	if s.Pauses > 0 {
		controls, err = x.controls(ctx)
	}
	pauses := map[string]int{expiry.BrakePause: 0, expiry.GapPause: 0, expiry.RevisionPause: 0, expiry.ImportPause: 0}
	for _, p := range controls.Pauses {
		name := validText(p.Name)
		if _, known := pauses[name]; !known && len(pauses) >= maxPauseNames {
			name = ""
		}
		pauses[name]++
	}
	return s, pauses, err
}
