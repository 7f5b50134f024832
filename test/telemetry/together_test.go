// Package telemetry runs contrib/otel and contrib/prom in one program. It is a module of
// its own, so that neither needs the other.
package telemetry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/contrib/otel"
	"github.com/lapse/lapse/contrib/prom"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// promNames has Prometheus' name for each of OpenTelemetry's.
var promNames = map[string]string{
	"lapse.objects":          "lapse_objects",
	"lapse.deliveries":       "lapse_deliveries_total",
	"lapse.oldest_due.age":   "lapse_oldest_due_age_seconds",
	"lapse.overdue":          "lapse_overdue_seconds",
	"lapse.pauses":           "lapse_pauses",
	"lapse.behind":           "lapse_behind",
	"lapse.grace":            "lapse_grace_seconds",
	"lapse.stats.up":         "lapse_stats_up",
	"lapse.event.lateness":   "lapse_lateness_seconds",
	"lapse.handler.duration": "lapse_handler_seconds",
}

// A reading has each series by its name in Prometheus and the values of its labels, the
// engine's first. A histogram gives two: its count and its sum.
type reading map[string]float64

func (r reading) add(name string, labels []string, v float64) {
	r[name+" "+strings.Join(labels, " ")] = v
}

func scrape(t *testing.T, c prometheus.Collector) reading {
	registry := prometheus.NewPedanticRegistry()
	must(t, registry.Register(c))
	families, err := registry.Gather()
	must(t, err)
	r := reading{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			var labels []string
			for _, label := range m.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			if h := m.GetHistogram(); h != nil {
				r.add(family.GetName()+"_count", labels, float64(h.GetSampleCount()))
				r.add(family.GetName()+"_sum", labels, h.GetSampleSum())
			} else {
				r.add(family.GetName(), labels, m.GetGauge().GetValue()+m.GetCounter().GetValue())
			}
		}
	}
	return r
}

func collect(t *testing.T, reader sdkmetric.Reader) reading {
	var collected metricdata.ResourceMetrics
	must(t, reader.Collect(t.Context(), &collected))
	r := reading{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			name := promNames[m.Name]
			switch data := m.Data.(type) {
			case metricdata.Gauge[float64]:
				addPoints(r, name, data.DataPoints)
			case metricdata.Gauge[int64]:
				addPoints(r, name, data.DataPoints)
			case metricdata.Sum[int64]:
				addPoints(r, name, data.DataPoints)
			case metricdata.Histogram[float64]:
				for _, p := range data.DataPoints {
					r.add(name+"_count", valuesOf(p.Attributes), float64(p.Count))
					r.add(name+"_sum", valuesOf(p.Attributes), p.Sum)
				}
			}
		}
	}
	return r
}

func addPoints[N int64 | float64](r reading, name string, points []metricdata.DataPoint[N]) {
	for _, p := range points {
		r.add(name, valuesOf(p.Attributes), float64(p.Value))
	}
}

func valuesOf(attributes attribute.Set) (values []string) {
	for _, a := range attributes.ToSlice() {
		values = append(values, a.Value.AsString())
	}
	return values
}

func TestOneEngineReportsTheSameToBoth(t *testing.T) {
	ctx, now := t.Context(), clock.NewManual(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	handle := func(ctx context.Context, ev expiry.Event[string]) error {
		if !trace.SpanFromContext(ctx).IsRecording() {
			t.Error("the handler's context has no span")
		}
		now.Advance(time.Second)
		switch ev.Key {
		case "fails":
			return expiry.Permanent(errors.New("for good"))
		case "snoozes":
			return expiry.Snooze(time.Hour)
		}
		return nil
	}
	cfg := expiry.Config[string]{Name: "files", Clock: now, OnExpire: handle, OnStage: handle, Logger: slog.New(slog.DiscardHandler)}
	spans, reader := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
	options := otel.Options{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)),
	}
	must(t, otel.Instrument(&cfg, options))
	e, collector, err := prom.New(ctx, cfg)
	must(t, err)
	_, err = otel.Observe(e, cfg, options)
	must(t, err)

	for _, key := range []string{"succeeds", "fails", "snoozes"} {
		must(t, e.Put(ctx, expiry.Object[string]{Key: key, Policy: retention.Relative(time.Hour)}))
	}
	warned := []expiry.Stage{{Name: "warned", Before: retention.Exactly(time.Hour)}}
	must(t, e.Put(ctx, expiry.Object[string]{Key: "staged", Policy: retention.Relative(2 * time.Hour), Stages: warned}))
	now.Advance(time.Hour + time.Minute)
	_, err = e.RunDue(ctx)
	must(t, err)
	_, err = e.Define(ctx, expiry.Class{Name: "logs", Revision: 1, Policy: retention.Never()})
	must(t, err)
	for i := range 60 { // twice that is more than get a series of their own
		must(t, e.Pause(ctx, fmt.Sprint("deploy-", i)))
		must(t, e.PauseClass(ctx, "logs", fmt.Sprint("tenant-", i)))
	}

	scraped, collected := scrape(t, collector), collect(t, reader)
	for _, series := range slices.Concat(slices.Sorted(maps.Keys(scraped)), slices.Sorted(maps.Keys(collected))) {
		a, inProm := scraped[series]
		if b, inOtel := collected[series]; a != b || inProm != inOtel {
			t.Errorf("%s: Prometheus has %v (%v), and OpenTelemetry %v (%v)", series, a, inProm, b, inOtel)
		}
	}
	for series, want := range (reading{
		"lapse_deliveries_total files succeeded": 2, "lapse_deliveries_total files gave_up": 1, "lapse_objects files retrying": 1,
		"lapse_handler_seconds_count files expire": 3, "lapse_handler_seconds_sum files stage": 1, "lapse_pauses files ": 24,
	}) {
		if scraped[series] != want {
			t.Errorf("%s is %v, want %v", series, scraped[series], want)
		}
	}
	if n := len(spans.Ended()); n != 4 {
		t.Errorf("there are %d spans, want one for each of the 4 calls", n)
	}
}
