package expiry_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// A rally is what the handlers of "a" and "b" do to the other, so that it is due again.
type rally struct {
	first func(key string) expiry.Object[int]
	hit   func(e *expiry.Engine[int], other string) error
}

func rallies() map[string]rally {
	ctx := context.Background() // the Engine cannot tell that these calls come from handlers
	past := retention.Absolute(time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC))
	overdue := func(key string) expiry.Object[int] { return expiry.Object[int]{Key: key, Policy: past} }
	return map[string]rally{
		"Put": {overdue, func(e *expiry.Engine[int], other string) error { return e.Put(ctx, overdue(other)) }},
		"Expire": {overdue, func(e *expiry.Engine[int], other string) error {
			return errors.Join(e.Expire(ctx, other), errors.New("again"))
		}},
		"Unmark": {
			func(key string) expiry.Object[int] {
				return expiry.Object[int]{Key: key, Policy: retention.Never(), Stages: []expiry.Stage{{Name: "s", Policy: past}}}
			},
			func(e *expiry.Engine[int], other string) error { return e.Unmark(ctx, other, "s") },
		},
	}
}

// play returns an Engine with the rally in front of a bystander, and the counts of
// their events.
func (r rally) play(t *testing.T) (e *expiry.Engine[int], hits, bystander *atomic.Int64) {
	hits, bystander = new(atomic.Int64), new(atomic.Int64)
	handle := func(_ context.Context, ev expiry.Event[int]) error {
		other, ok := map[string]string{"a": "b", "b": "a"}[ev.Key]
		if !ok {
			bystander.Add(1)
			return nil
		}
		if hits.Add(1) > 10_000 {
			panic("spinning")
		}
		return r.hit(e, other)
	}
	e, err := expiry.New(t.Context(), expiry.Config[int]{OnExpire: handle, OnStage: handle, Workers: 1, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	for _, o := range []expiry.Object[int]{r.first("a"), r.first("b"), {Key: "bystander", Policy: retention.Absolute(time.Now())}} {
		if err := e.Put(t.Context(), o); err != nil {
			t.Fatal(err)
		}
	}
	return e, hits, bystander
}

func TestHandlersThatKeepEachOtherDueGetOneTurnInRunDue(t *testing.T) {
	for name, r := range rallies() {
		t.Run(name, func(t *testing.T) {
			e, hits, bystander := r.play(t)
			if n, err := e.RunDue(t.Context()); n != 3 || err != nil || hits.Load() != 2 || bystander.Load() != 1 {
				t.Errorf("RunDue = %d, %v, with %d events of the rally and %d of the bystander; want 3, nil, 2 and 1", n, err, hits.Load(), bystander.Load())
			}
		})
	}
}

func TestHandlersThatKeepEachOtherDueNeitherSpinRunNorStop(t *testing.T) {
	for name, r := range rallies() {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e, hits, bystander := r.play(t)
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				if err := e.Run(ctx); err != nil {
					t.Fatal(err)
				}
				if n := hits.Load(); n < 100 || n > 1000 || bystander.Load() != 1 {
					t.Errorf("in a second the rally had %d events and the bystander %d; want 100 to 1000, and 1", n, bystander.Load())
				}
			})
		})
	}
}
