package prom

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// register adds a collector of the given statistics, and returns its log.
func register(t *testing.T, r *prometheus.Registry, name string, stats func(context.Context) (expiry.Stats, error)) *strings.Builder {
	log := new(strings.Builder)
	cfg := config{Name: name, Logger: slog.New(slog.NewTextHandler(log, nil))}
	must(t, r.Register(newStatsCollector(stats, &cfg, prometheus.Labels{"engine": name})))
	return log
}

func TestEachCountHasItsOwnSeries(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	register(t, registry, "e", func(context.Context) (expiry.Stats, error) {
		return expiry.Stats{
			Now: t0, Live: 1, Due: 2, Retrying: 3, Blocked: 4, Failed: 5, Draining: 6, Expiring: 7,
			Succeeded: 8, Snoozed: 9, Errored: 10, GaveUp: 11,
		}, nil
	})
	wantSamples(t, registry, samples{
		"lapse_objects e live": 1, "lapse_objects e due": 2, "lapse_objects e retrying": 3, "lapse_objects e blocked": 4,
		"lapse_objects e failed": 5, "lapse_objects e draining": 6, "lapse_objects e expiring": 7,
		"lapse_deliveries_total e succeeded": 8, "lapse_deliveries_total e snoozed": 9,
		"lapse_deliveries_total e errored": 10, "lapse_deliveries_total e gave_up": 11,
		"lapse_oldest_due_age_seconds e": 0, "lapse_overdue_seconds e": 0, "lapse_stats_up e": 1,
	})
}

func TestAWindowExcusesOnlyTheWaitForItsFirstOpening(t *testing.T) {
	window, err := retention.ParseWindow("02:00-02:05 UTC")
	must(t, err)
	r := newRig(t, config{OnExpire: succeed, Window: window})
	r.put(0, "a")
	for _, c := range []struct{ at, overdue time.Duration }{
		{time.Hour, 0},
		{2*time.Hour + time.Minute, time.Minute},
		{12 * time.Hour, 10 * time.Hour}, // shut again
		{26 * time.Hour, 24 * time.Hour}, // and open again
	} {
		r.clock.Set(t0.Add(c.at))
		wantSamples(t, r.registry, samples{"lapse_oldest_due_age_seconds e": c.at.Seconds(), "lapse_overdue_seconds e": c.overdue.Seconds()})
	}
	r.runAt(26 * time.Hour)
	wantSamples(t, r.registry, samples{"lapse_oldest_due_age_seconds e": 0, "lapse_overdue_seconds e": 0})
}

// A process that restarts more often than its Grace never delivers.
func TestGraceHidesNoBacklog(t *testing.T) {
	r := newRig(t, config{OnExpire: succeed, Grace: time.Minute})
	r.put(-time.Hour, "a")
	r.runAt(0)
	wantSamples(t, r.registry, samples{"lapse_overdue_seconds e": 3600, "lapse_grace_seconds e": 60})
}

func TestAnObjectThatIsPutOffForEverIsOverdue(t *testing.T) {
	for _, result := range []error{errors.New("down"), expiry.Snooze(time.Hour)} {
		r := newRig(t, config{OnExpire: func(context.Context, event) error { return result }})
		r.put(0, "a")
		for hour := range 3 {
			r.runAt(time.Duration(hour) * time.Hour)
		}
		wantSamples(t, r.registry, samples{"lapse_overdue_seconds e": 7200, "lapse_objects e retrying": 1})
	}
}

func TestAFailingStatsShowsAndSparesTheScrape(t *testing.T) {
	r := newRig(t, config{})
	log := register(t, r.registry, "bad", func(context.Context) (expiry.Stats, error) {
		return expiry.Stats{}, errors.New("no database")
	})
	wantSamples(t, r.registry, samples{"lapse_stats_up bad": 0, "lapse_stats_up e": 1})
	for series := range scrape(t, r.registry) {
		if strings.Contains(series, " bad") && series != "lapse_stats_up bad" && series != "lapse_grace_seconds bad" {
			t.Errorf("%s is reported, but unknown", series)
		}
	}
	if !strings.Contains(log.String(), `engine=bad error="no database"`) {
		t.Errorf("the log has %q", log)
	}
}

func TestAHangingStatsDelaysOneScrapeAndStrandsOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, config{})
		release := make(chan struct{})
		var calls atomic.Int32
		for _, name := range []string{"x", "y", "z"} {
			register(t, r.registry, name, func(context.Context) (expiry.Stats, error) {
				calls.Add(1)
				<-release
				return expiry.Stats{}, nil
			})
		}
		start := time.Now()
		for range 3 {
			wantSamples(t, r.registry, samples{"lapse_stats_up x": 0, "lapse_stats_up z": 0, "lapse_stats_up e": 1})
		}
		if took := time.Since(start); took != statsTimeout || calls.Load() != 3 {
			t.Errorf("three scrapes took %v and made %d calls, want %v and one an engine", took, calls.Load(), statsTimeout)
		}
		close(release)
		synctest.Wait()
		wantSamples(t, r.registry, samples{"lapse_stats_up x": 1})
	})
}

func TestASlowStatsIsCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewRegistry()
		var ended atomic.Bool
		register(t, registry, "e", func(ctx context.Context) (expiry.Stats, error) {
			<-ctx.Done()
			ended.Store(true)
			return expiry.Stats{}, ctx.Err()
		})
		wantSamples(t, registry, samples{"lapse_stats_up e": 0})
		if synctest.Wait(); !ended.Load() {
			t.Error("the call goes on")
		}
	})
}
