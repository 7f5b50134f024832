package expiry_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// graphSize is so large in the long run that a cost quadratic in it would time the test out.
func graphSize() int { return many() / 10 }

// graphSlack is what an Engine may keep once a large graph has gone.
const graphSlack = 1 << 20

// A graph is an Engine that checks the order of its deliveries, and keeps none.
type graph struct {
	*testing.T
	e    *expiry.Engine[string]
	want []string
}

// inGraph calls f with graphSize keys, and checks that the heap is given back.
func inGraph(t *testing.T, name string, f func(g *graph, keys []string)) {
	t.Run(name, func(t *testing.T) {
		start := liveHeap()
		g := &graph{T: t}
		g.e = newEngine(t, config{Clock: clock.NewManual(t0), OnExpire: g.onExpire})
		f(g, numbered(graphSize()))
		if s, err := g.e.Stats(t.Context()); err != nil || s.Objects > 0 {
			t.Fatalf("%d objects are left, with error %v", s.Objects, err)
		}
		wantHeapNear(t, g.e, start, graphSlack)
	})
}

func (g *graph) onExpire(_ context.Context, ev event) error {
	if len(g.want) == 0 || g.want[0] != ev.Key {
		g.Fatalf("delivered %q, want %q", ev.Key, g.want[:min(1, len(g.want))])
	}
	g.want = g.want[1:]
	return nil
}

func (g *graph) put(o object) {
	o.Policy = retention.Never()
	must(g.T, g.e.Put(g.Context(), o))
}

// wantCascade expires root, and checks the deliveries that follow.
func (g *graph) wantCascade(root string, want ...string) {
	g.Helper()
	must(g.T, g.e.Expire(g.Context(), root))
	g.wantRunDue(want...)
}

func (g *graph) wantRunDue(want ...string) {
	g.Helper()
	g.want = want
	if n, err := g.e.RunDue(g.Context()); err != nil || n != len(want) {
		g.Fatalf("RunDue = %d, %v, want %d", n, err, len(want))
	}
	g.want = nil
}

// chainLink returns the ith object of a chain, which the one before it owns.
func chainLink(keys []string, i int) object {
	return object{Key: keys[i], Policy: retention.Never(), Owners: keys[max(i-1, 0):i]}
}

func reversed(keys []string) []string {
	keys = slices.Clone(keys)
	slices.Reverse(keys)
	return keys
}

func TestCascadeOfALongChainCompletesAndGivesItsMemoryBack(t *testing.T) {
	for name, build := range map[string]func(*graph, []string){
		"from the top": func(g *graph, keys []string) {
			for i := range keys {
				g.put(chainLink(keys, i))
			}
		},
		"from the bottom": func(g *graph, keys []string) {
			for i := len(keys) - 1; i > 0; i-- {
				g.put(object{Key: keys[i-1]})
				g.put(chainLink(keys, i))
			}
		},
		"in one Update": func(g *graph, keys []string) {
			must(g.T, g.e.Update(g.Context(), func(tx *expiry.Tx[string]) error {
				for i := range slices.Backward(keys) {
					must(g.T, tx.Put(chainLink(keys, i)))
				}
				return nil
			}))
		},
	} {
		inGraph(t, name, func(g *graph, keys []string) {
			build(g, keys)
			err := g.e.Put(g.Context(), object{Key: keys[0], Policy: retention.Never(), Uses: keys[len(keys)-1:]})
			if !errors.Is(err, expiry.ErrCycle) || len(err.Error()) > 500 {
				g.Fatalf("closing the chain gave %.600v, want a short ErrCycle", err)
			}
			g.wantCascade(keys[0], reversed(keys)...)
		})
	}
	inGraph(t, "owners first", func(g *graph, keys []string) {
		for i := range keys {
			o := chainLink(keys, i)
			o.Cascade = expiry.OwnerFirst
			g.put(o)
		}
		g.wantCascade(keys[0], keys...)
	})
}

func TestCascadeOverManyReferrersCompletesAndGivesItsMemoryBack(t *testing.T) {
	own := func(g *graph, c expiry.Cascade, keys []string) {
		g.put(object{Key: "owner", Cascade: c})
		for _, key := range keys {
			g.put(object{Key: key, Owners: []string{"owner"}})
		}
	}
	inGraph(t, "dependents first", func(g *graph, keys []string) {
		own(g, expiry.DependentsFirst, keys)
		g.wantCascade("owner", append(keys, "owner")...)
	})
	inGraph(t, "owner first", func(g *graph, keys []string) {
		own(g, expiry.OwnerFirst, keys)
		g.wantCascade("owner", append([]string{"owner"}, keys...)...)
	})
	inGraph(t, "orphans of a removed owner", func(g *graph, keys []string) {
		own(g, expiry.Orphan, keys)
		must(g.T, g.e.Remove(g.Context(), "owner"))
		g.wantRunDue()
		for _, key := range keys {
			must(g.T, g.e.Remove(g.Context(), key))
		}
	})
	inGraph(t, "users", func(g *graph, keys []string) {
		must(g.T, g.e.Put(g.Context(), object{Key: "used", Policy: retention.Absolute(t0)}))
		for _, key := range keys {
			must(g.T, g.e.Put(g.Context(), object{Key: key, Policy: retention.Absolute(t0), Uses: []string{"used"}}))
		}
		g.wantRunDue(append(keys, "used")...)
	})
}

func TestCascadeWaitsForOneBatchAtMostAtEachLevel(t *testing.T) {
	inBubble(t, config{OnExpireBatch: succeedBatch, BatchWait: time.Minute}, func(b *bubble) {
		b.put(time.Hour, "job")
		for _, key := range []string{"a", "b"} {
			must(b.T, b.e.Put(b.Context(), object{Key: key, Policy: retention.Never(), Owners: []string{"job"}}))
		}
		b.run()
		b.pass(time.Hour - 1)
		b.wantCalls()
		b.pass(2*time.Minute + 1)
		var batches []string
		for _, call := range b.take() {
			keys, _, _ := strings.Cut(call, "@")
			batches = append(batches, keys)
		}
		if want := []string{"a,b", "job"}; !slices.Equal(batches, want) {
			b.Fatalf("batches = %q, want %q", batches, want)
		}
	})
}

func TestCascadeSpendsRateOnlyOnEvents(t *testing.T) {
	inBubble(t, config{Rate: 1}, func(b *bubble) {
		b.put(0, "k0")
		for i := range 2 {
			must(b.T, b.e.Put(b.Context(), chainLink(numbered(3), i+1)))
		}
		b.run()
		for i := range uint64(3) {
			b.wantDelivered(i + 1)
			b.pass(time.Second)
		}
	})
}

func TestCascadePrintsItsName(t *testing.T) {
	got := fmt.Sprint(expiry.DependentsFirst, expiry.OwnerFirst, expiry.Orphan, expiry.Cascade(3))
	if want := "dependents-first owner-first orphan Cascade(3)"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
