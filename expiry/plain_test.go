package expiry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/mem"
	"github.com/lapse/lapse/internal/seeded"
	"github.com/lapse/lapse/retention"
)

// An Engine without a Store edits and delivers plain objects in place. One that is given the same
// memory as its Store takes every call through a transaction.
func TestPlainObjectsGoTheSameWayWithAndWithoutATransaction(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	policies := []retention.Policy{
		{}, retention.Never(), retention.Relative(2 * time.Minute), retention.Idle(time.Minute), retention.Unused(time.Minute),
		retention.Absolute(start.Add(3 * time.Minute)), retention.Since(retention.Enabled, time.Minute),
		retention.Since(retention.Ready, time.Minute), retention.Idle(retention.Years(7974)),
		retention.Earliest(retention.Idle(time.Minute), retention.OnEnable(time.Second)),
	}
	seeded.CheckCostly(t, func(t *rapid.T) {
		ctx, now := context.Background(), clock.NewManual(start)
		var engines [2]*expiry.Engine[string]
		var events [2][]string
		for i := range engines {
			cfg := expiry.Config[string]{Clock: now, Logger: slog.New(slog.DiscardHandler), OnExpire: func(_ context.Context, ev expiry.Event[string]) error {
				events[i] = append(events[i], fmt.Sprint(ev))
				if strings.HasSuffix(ev.Value, "7") && ev.Attempt == 1 {
					return expiry.Snooze(time.Second)
				}
				return nil
			}}
			if i == 1 {
				records := mem.New(now)
				cfg.Store, cfg.Name = connect(records, records.Traits()), "test"
			}
			var err error
			if engines[i], err = expiry.New(ctx, cfg); err != nil {
				t.Fatal(err)
			}
		}
		for step := range 60 {
			key, p := rapid.SampledFrom([]string{"a", "b", "c", ""}).Draw(t, "key"), rapid.SampledFrom(policies).Draw(t, "policy")
			call, class := rapid.IntRange(0, 20).Draw(t, "call"), rapid.SampledFrom([]string{"x", "x", "y"}).Draw(t, "class")
			contents := expiry.Class{Name: class, Revision: step + 1, Policy: p, Wait: time.Second}
			switch rapid.IntRange(0, 5).Draw(t, "contents") {
			case 0:
				contents.NotBefore = retention.Relative(3 * time.Minute)
			case 1:
				contents.Stages = []expiry.Stage{{Name: "old", Policy: retention.Relative(time.Minute)}}
			}
			now.Set(now.Now().Add(time.Duration(rapid.IntRange(-1, 40).Draw(t, "seconds")) * time.Second))
			var saw [2]string
			for i, e := range engines {
				var answer any
				switch call {
				case 0, 1:
					answer = e.Put(ctx, expiry.Object[string]{Key: key, Value: fmt.Sprint(step), Policy: p})
				case 2, 3:
					answer = fmt.Sprint(e.Touch(ctx, key))
				case 4:
					answer = e.Remove(ctx, key)
				case 5:
					answer = fmt.Sprint(e.Hold(ctx, key, "h"), e.Release(ctx, key, "h"), e.Mark(ctx, key, retention.Ready))
				case 6, 19, 20:
					answer = fmt.Sprint(e.RunDue(ctx))
				case 7:
					answer = e.SetJournal(ctx, retention.Never())
				case 8:
					answer = e.HoldPrefix(ctx, key, "legal")
				case 9, 10:
					answer = fmt.Sprint(e.Define(ctx, contents))
				case 11, 12, 13:
					answer = e.Put(ctx, expiry.Object[string]{Key: key, Value: fmt.Sprint(step), Class: class})
				case 14:
					answer = e.Undefine(ctx, class)
				case 15:
					answer = e.SetBrake(ctx, expiry.Brake{Max: step % 4, Per: time.Minute})
				case 16:
					answer = e.Allow(ctx, expiry.Allowance{Prefix: key, N: 1, Until: now.Now().Add(time.Hour)})
				case 17:
					answer = e.PauseClass(ctx, class, "audit")
				case 18:
					answer = fmt.Sprint(e.Resume(ctx, expiry.BrakePause), e.ResumeClass(ctx, class, "audit"))
				}
				saw[i] = fmt.Sprint(answer, events[i]) + fmt.Sprint(e.Stats(ctx)) + fmt.Sprint(e.Controls(ctx))
				for entry, err := range e.Journal(ctx, expiry.JournalQuery{}) {
					saw[i] += fmt.Sprint(entry.Action, entry.Key, entry.Class, entry.Cause, entry.Policy, entry.Deadline, err)
				}
				for _, q := range []expiry.Query{{ByKey: true}, {Class: class}} {
					for s, err := range e.List(ctx, q) {
						saw[i] += fmt.Sprint(s, err)
					}
				}
			}
			if saw[0] != saw[1] {
				t.Fatalf("in place:\n%s\nin a transaction:\n%s", saw[0], saw[1])
			}
		}
	})
}

// The first objects use up the allowance, so the members that follow are too many for their brake.
func TestALookAheadInPlaceDrawsOnAnAllowanceInOrderOfDeadline(t *testing.T) {
	ctx, now := t.Context(), clock.NewManual(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	gone := make(map[string]int)
	e := newEngine(t, config{Clock: now, Logger: slog.New(slog.DiscardHandler), OnExpire: func(_ context.Context, ev event) error {
		gone[ev.Class]++
		return nil
	}})
	brake := expiry.Brake{Max: 5, Per: time.Hour}
	_, err := e.Define(ctx, expiry.Class{Name: "x", Revision: 1, Policy: retention.Relative(2 * time.Minute), Brake: brake})
	must(t, err)
	must(t, e.SetBrake(ctx, brake))
	must(t, e.Allow(ctx, expiry.Allowance{N: 10, Until: now.Now().Add(time.Hour)}))
	for i := range 1000 { // enough for several buckets of the index
		o := expiry.Object[string]{Key: fmt.Sprint(i), Policy: retention.Relative(time.Hour)}
		if i < 10 {
			o.Class, o.Policy = "x", retention.Policy{}
		} else if i < 20 {
			o.Policy = retention.Relative(time.Minute)
		}
		must(t, e.Put(ctx, o))
	}
	now.Advance(2 * time.Minute)
	if _, err := e.RunDue(ctx); err != nil || gone[""] != 10 || gone["x"] != 0 {
		t.Errorf("RunDue: %v; by class, %v have gone, want 10 with none and no member", err, gone)
	}
	if c, err := e.Controls(ctx); err != nil || len(c.Pauses) != 1 || c.Pauses[0].Class != "x" {
		t.Errorf("Controls = %+v, %v; want only the class paused", c, err)
	}
}

// A first Put and a Touch in memory count some policies down without asking them.
func TestAPlainObjectHasThePolicysOwnDeadline(t *testing.T) {
	lengths := []retention.Period{
		retention.Exactly(1), retention.Exactly(time.Second - 1), retention.Days(1), retention.Months(1),
		retention.Exactly(math.MaxInt64 - time.Second), retention.Exactly(math.MaxInt64), retention.Days(200_000),
	}
	for _, year := range []int{1, 1969, 2026, 9800} {
		start := time.Date(year, 1, 31, 23, 59, 59, 999_999_999, time.UTC)
		for _, mark := range []retention.Mark{retention.Created, retention.Touched, retention.Released} {
			for _, length := range lengths {
				now, p := clock.NewManual(start), retention.Since(mark, length)
				e := newEngine(t, config{Clock: now, OnExpire: func(context.Context, event) error { return nil }})
				want, err := length.AddTo(start), e.Put(t.Context(), expiry.Object[string]{Key: "k", Policy: p})
				if want.Year() > 9999 {
					if !errors.Is(err, expiry.ErrInvalid) {
						t.Errorf("Put of %v in %d: %v, want ErrInvalid", p, year, err)
					}
					continue
				}
				must(t, err)
				s, err := e.Get(t.Context(), "k")
				marks := retention.Marks{retention.Created: start, retention.Touched: start, retention.Released: start}
				if err != nil || !s.Deadline.Equal(want) || !maps.EqualFunc(s.Marks, marks, time.Time.Equal) {
					t.Errorf("after a Put of %v in %d: %+v, %v; want the deadline %v", p, year, s, err, want)
				}
				// A Touch on a clock that has stepped back leaves the deadline, and a later one moves it.
				for _, step := range []time.Duration{-1, min(want.Sub(start), time.Hour) - 1} {
					now.Set(start.Add(step))
					if mark == retention.Touched {
						want = length.AddTo(start.Add(max(step, 0)))
					}
					if got, err := e.Touch(t.Context(), "k"); err != nil || !got.Equal(want) {
						t.Errorf("Touch of %v at %v = %v, %v; want %v", p, now.Now(), got, err, want)
					}
				}
			}
		}
	}
}
