package rotation

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/retention"
)

// mustFor returns a function that ends the test on an error.
func mustFor(t *testing.T) func(any, error) {
	return func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
}

// withWinner returns a Rotator whose series "keys" lingers for a day, and has the
// value "winner" as version 1. It appends what it destroys to destroyed.
func withWinner(t *testing.T, c clock.Clock, destroyed *[]string) *Rotator[string] {
	t.Helper()
	ctx, must := t.Context(), mustFor(t)
	r, err := New(ctx, Config[string]{Clock: c, OnDestroy: func(_ context.Context, v Version[string]) error {
		*destroyed = append(*destroyed, v.Value)
		return nil
	}})
	must(r, err)
	must(nil, r.Define(ctx, "keys", Plan{Linger: retention.Days(1)}))
	must(r.Offer(ctx, "keys", Candidate[string]{ID: "1", Value: "winner"}))
	return r
}

// Two replicas can be generating the same version at once.
func TestTheValueThatLosesARaceIsDestroyedButNotBeforeTheWinner(t *testing.T) {
	for _, c := range []struct {
		name, loser string
		late        bool // the winner is gone by the time the loser arrives
		want        []string
	}{
		{"another value", "loser", false, []string{"winner", "loser"}},
		{"the same value", "winner", false, []string{"winner"}},
		{"after the winner has gone", "loser", true, []string{"winner", "loser"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, plan := t.Context(), Plan{Every: retention.Days(30), Linger: retention.Days(1)}
				must := mustFor(t)
				var destroyed []string
				fast, err := New(ctx, Config[string]{
					Generate: func(context.Context, Request) (string, error) { return "winner", nil },
					OnDestroy: func(_ context.Context, v Version[string]) error {
						destroyed = append(destroyed, v.Value)
						return nil
					},
				})
				must(fast, err)
				end := func() {
					must(nil, fast.Delete(ctx, "keys"))
					time.Sleep(24 * time.Hour)
					must(fast.RunDue(ctx))
				}
				slow, err := New(ctx, Config[string]{Generate: func(context.Context, Request) (string, error) {
					must(nil, fast.Define(ctx, "keys", plan))
					if c.late {
						end()
					}
					return c.loser, nil
				}})
				must(slow, err)
				slow.engine = fast.engine

				must(nil, slow.Define(ctx, "keys", plan))
				must(fast.RunDue(ctx))
				if !c.late {
					if v, err := slow.Active(ctx, "keys"); v.Value != "winner" || len(destroyed) > 0 {
						t.Fatalf("%q is active (%v), and %q are destroyed", v.Value, err, destroyed)
					}
					end()
				}
				if n, err := fast.Leftovers(ctx); n != 0 || err != nil || !slices.Equal(destroyed, c.want) {
					t.Errorf("destroyed %q and left %d objects (%v), want %q and none", destroyed, n, err, c.want)
				}
			})
		})
	}
}

func TestALoserThatArrivesAsTheWinnerIsSparedIsSparedToo(t *testing.T) {
	ctx, now := t.Context(), clock.NewManual(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	var destroyed []string
	must, r := mustFor(t), withWinner(t, now, &destroyed)
	must(r.Offer(ctx, "keys", Candidate[string]{ID: "2", Value: "next", ActivateBy: now.Now()}))
	must(nil, r.Define(ctx, "keys", Plan{Linger: retention.Days(2)}))
	must(r.RunDue(ctx))

	// The next handler, which is the winner's, stores the loser.
	r.turns.keys[versionKey("keys", 1)] = &turn[string]{unsaved: &generated[string]{Request{"keys", 1, "1"}, "loser"}}
	for day, want := range [][]string{nil, {"winner", "loser"}} {
		now.Advance(24 * time.Hour)
		if must(r.RunDue(ctx)); !slices.Equal(destroyed, want) {
			t.Fatalf("after day %d, %q are destroyed, want %q", day+1, destroyed, want)
		}
	}
}

func TestWaitingForAnotherCallersGenerateEndsWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, err := New(t.Context(), Config[int]{Generate: func(ctx context.Context, _ Request) (int, error) {
			<-ctx.Done()
			return 0, ctx.Err()
		}})
		if err != nil {
			t.Fatal(err)
		}
		plan := Plan{Every: retention.Days(30), Linger: retention.Days(1)}
		go func() { _ = r.Define(t.Context(), "keys", plan) }()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := r.Define(ctx, "keys", plan); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}
	})
}
