package rotation_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/rotation"
)

// eachFailure runs f on a rig of its own for each way in which a callback can fail.
func (r *rig) eachFailure(f func(r *rig, fail func() error)) {
	for _, way := range []struct {
		name string
		fail func() error
	}{
		{"error", func() error { return errBoom }},
		{"panic", func() error { panic(errBoom) }},
		{"permanent", func() error { return expiry.Permanent(errBoom) }},
	} {
		r.Run(way.name, func(t *testing.T) {
			r := newRig(t, r.store)
			f(r, way.fail)
			equal(r, "whether the failure is logged", strings.Contains(r.logged(), "boom"), true)
		})
	}
}

// wantOneRequest checks that requests is one Request, n times.
func (r *rig) wantOneRequest(requests []rotation.Request, n int) {
	r.Helper()
	equal(r, "the number of requests", len(requests), n)
	for _, req := range requests {
		equal(r, "the request", req, requests[0])
	}
}

var failureCases = []testCase{
	{"StatsShowAGenerateThatKeepsFailing", func(r *rig) {
		r.define(monthly)
		r.generateAnswers(errBoom)
		r.goTo(20 * day)
		s, err := r.rot.Stats(r.ctx)
		r.must(err)
		equal(r, "Retrying", s.Retrying, 1)
		equal(r, "OldestDue", s.OldestDue, at(15*day))
	}},
	{"GenerateIsRetriedWithTheSameRequestWhileTheActiveVersionStays", func(r *rig) {
		r.manyCommits()
		r.eachFailure(func(r *rig, fail func() error) {
			r.define(monthly)
			r.onGenerate = func(context.Context, rotation.Request) error { return fail() }
			for d := 15 * day; d < 40*day; d += day {
				r.staysUntil(d)
			}
			r.generateAnswers(nil)
			r.goTo(40 * day)
			r.wantOneRequest(r.requests[1:], 26)
			r.becomes(55*day, "1 retired, 2 active")
		})
	}},
	{"RetriesBackOff", func(r *rig) {
		r.define(monthly)
		r.generateAnswers(errBoom)
		r.goTo(15 * day)
		r.goTo(15*day + time.Second)
		r.generateAnswers(nil)
		r.becomes(15*day+3*time.Second, "1 active, 2 pending")
	}},
	{"AFailedDefineIsCompletedByRun", func(r *rig) {
		r.generateAnswers(errBoom)
		for range 2 {
			r.wantError(r.rot.Define(r.ctx, name, monthly), errBoom, "generate version 1")
		}
		r.generateAnswers(nil)
		r.becomes(time.Second, "1 active")
		r.wantOneRequest(r.requests, 3)
	}},
	{"APanicUnderDefineReachesItsCallerAndBlocksNothing", func(r *rig) {
		r.onGenerate = func(context.Context, rotation.Request) error { panic(errBoom) }
		func() {
			defer func() { equal[any](r, "the panic", recover(), errBoom) }()
			r.define(monthly)
		}()
		r.generateAnswers(nil)
		r.define(monthly)
		r.want("1 active")
		r.wantOneRequest(r.requests, 2)
	}},
	{"AValueIsKeptThoughItsCallerHasLeft", func(r *rig) {
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		r.onGenerate = func(context.Context, rotation.Request) error { cancel(); return nil }
		r.must(r.rot.Define(ctx, name, monthly))
		r.want("1 active")
	}},
	{"AValueThatAnOfferOvertookIsDestroyed", func(r *rig) {
		r.define(monthly)
		r.onGenerate = func(context.Context, rotation.Request) error { r.offer("a"); return nil }
		r.goTo(15 * day)
		r.want("1 active, 2 retired, 3 pending")
		r.becomes(22*day, "1 active, 3 pending")
		r.wantDestroyed(2)
	}},
	{"OnDestroyIsRetriedAndHoldsNothingUp", func(r *rig) {
		r.eachFailure(func(r *rig, fail func() error) {
			r.withRetired()
			r.onDestroy = func(context.Context, version) error { return fail() }
			r.staysUntil(7 * day)
			r.offer("c")
			r.becomes(9*day, "1 retired, 2 retired, 3 active")
			r.destroyAnswers(nil)
			r.goTo(10 * day)
			r.want("2 retired, 3 active")
			r.wantDestroyed(1)
		})
	}},
	{"NothingBringsBackAVersionThatMayBeHalfDestroyed", func(r *rig) {
		r.withRetired()
		refused := func(ctx context.Context) {
			r.wantError(r.rot.Pin(ctx, name, 1, "token", retention.Never()), expiry.ErrExpiring, "version 1")
			r.wantError(errOf(r.rot.Promote(ctx, name, 1)), expiry.ErrExpiring, "version 1")
		}
		r.onDestroy = func(ctx context.Context, _ version) error {
			refused(ctx)
			refused(r.ctx)
			return errBoom
		}
		r.goTo(7 * day)
		refused(r.ctx)
		r.define(plan{Linger: days(100)})
		r.goTo(8 * day)
		refused(r.ctx)
		r.destroyAnswers(nil)
		r.goTo(9 * day)
		r.want("2 active")
	}},
}
