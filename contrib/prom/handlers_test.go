package prom

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

func TestHandlersAreTimedOnTheConfigsClockEvenIfTheyPanic(t *testing.T) {
	var r *rig
	r = newRig(t, config{
		OnStage: func(context.Context, event) error { r.clock.Advance(2 * time.Second); return nil },
		OnExpire: func(context.Context, event) error {
			r.clock.Advance(3 * time.Second)
			panic("boom")
		},
	})
	stages := []expiry.Stage{{Name: "warned", Before: retention.Exactly(time.Minute)}}
	must(t, r.Put(t.Context(), object{Key: "a", Policy: retention.Relative(time.Hour), Stages: stages}))
	r.runAt(59*time.Minute + 5*time.Second)
	r.runAt(time.Hour + 7*time.Second)
	wantSamples(t, r.registry, samples{
		"lapse_lateness_seconds_count e stage": 1, "lapse_lateness_seconds_sum e stage": 5,
		"lapse_handler_seconds_count e stage": 1, "lapse_handler_seconds_sum e stage": 2,
		"lapse_lateness_seconds_count e expire": 1, "lapse_lateness_seconds_sum e expire": 7,
		"lapse_handler_seconds_count e expire": 1, "lapse_handler_seconds_sum e expire": 3,
	})
	if s, err := r.Get(t.Context(), "a"); err != nil || s.LastError != "panic: boom" {
		t.Errorf("the Engine saw %q, %v; want the panic", s.LastError, err)
	}
}

func TestABatchIsOneCallAndManyDeliveries(t *testing.T) {
	var r *rig
	r = newRig(t, config{OnExpireBatch: func(context.Context, []event) error {
		r.clock.Advance(4 * time.Second)
		return expiry.BatchError{nil, nil, expiry.Permanent(errors.New("no"))}
	}})
	r.put(time.Second, "a", "b")
	r.put(8*time.Second, "c")
	r.runAt(10 * time.Second)
	wantSamples(t, r.registry, samples{
		"lapse_lateness_seconds_count e expire": 3, "lapse_lateness_seconds_sum e expire": 9 + 9 + 2,
		"lapse_handler_seconds_count e expire": 1, "lapse_handler_seconds_sum e expire": 4,
		"lapse_deliveries_total e succeeded": 2, "lapse_deliveries_total e gave_up": 1,
	})
}

func TestErrorsPassThroughUnchanged(t *testing.T) {
	want := errors.New("mine")
	fail := func(context.Context, event) error { return want }
	cfg := config{OnExpire: fail, OnStage: fail, OnExpireBatch: func(context.Context, []event) error { return want }}
	timeHandlers(&cfg, nil)
	ctx := t.Context()
	for i, got := range []error{cfg.OnExpire(ctx, event{}), cfg.OnStage(ctx, event{}), cfg.OnExpireBatch(ctx, nil)} {
		if got != want { //nolint:errorlint // it must not even be wrapped
			t.Errorf("handler %d returned %v", i, got)
		}
	}
}

func TestNilHandlersStayNil(t *testing.T) {
	var cfg config
	if timeHandlers(&cfg, nil); cfg.OnExpire != nil || cfg.OnExpireBatch != nil || cfg.OnStage != nil {
		t.Error("a handler was made up, and would let objects go")
	}
}

func TestAClockThatStepsBackLowersNoSum(t *testing.T) {
	var r *rig
	r = newRig(t, config{OnExpire: func(context.Context, event) error { r.clock.Set(t0); return nil }})
	r.put(time.Hour, "a")
	r.runAt(time.Hour)
	wantSamples(t, r.registry, samples{"lapse_handler_seconds_count e expire": 1, "lapse_handler_seconds_sum e expire": 0})
}

func TestANilClockIsTheSystems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := config{OnExpire: func(context.Context, event) error { time.Sleep(time.Minute); return nil }}
		registry := prometheus.NewRegistry()
		must(t, registry.Register(timeHandlers(&cfg, nil)))
		must(t, cfg.OnExpire(t.Context(), event{At: time.Now().Add(-time.Second)}))
		wantSamples(t, registry, samples{"lapse_lateness_seconds_sum expire": 1, "lapse_handler_seconds_sum expire": 60})
	})
}
