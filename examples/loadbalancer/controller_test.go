package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
)

var t0 = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// An account is a controller on a cloud that records its steps. The test fails
// if a step is refused, or removes a certificate that is in use.
type account struct {
	*controller
	t      *testing.T
	manual *clock.Manual
	steps  []string // those that succeeded
	failed int
}

func newAccount(t *testing.T) *account {
	a := &account{t: t, manual: clock.NewManual(t0)}
	provider := &cloud{balancers: map[int]balancer{}, fails: func() bool { return false }, observe: a.observe}
	var err error
	a.controller, err = newController(t.Context(), a.manual, provider)
	a.must(err)
	return a
}

func (a *account) observe(step string, err error) {
	switch {
	case errors.Is(err, errThrottled):
		a.failed++
		return
	case err != nil:
		a.t.Errorf("%s: refused: %v", step, err)
		return
	}
	a.steps = append(a.steps, step)
	var n int
	var verb, cert string
	_, _ = fmt.Sscanf(step, "balancer %d: %s %s", &n, &verb, &cert) // "delete" has no third word
	switch verb {
	case "remove":
		for key, p := range a.list("ingress/") {
			if p.balancer == n && slices.Contains(p.certs, cert) {
				a.t.Errorf("%s, which %s uses", step, key)
			}
		}
	case "delete":
		if left := a.cloud.balancers[n].certs; len(left) > 0 {
			a.t.Errorf("%s, which still has %q", step, left)
		}
	}
}

func (a *account) must(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a *account) list(prefix string) map[string]placement {
	found := map[string]placement{}
	for s, err := range a.engine.List(a.t.Context(), expiry.Query{Prefix: prefix}) {
		if err != nil {
			a.t.Error(err)
		}
		found[s.Key] = s.Value
	}
	return found
}

// place deploys an ingress, and checks which balancer it gets.
func (a *account) place(want int, name string, certs ...string) {
	a.t.Helper()
	if n, err := a.deploy(a.t.Context(), name, certs...); err != nil || n != want {
		a.t.Fatalf("%s is on balancer %d (error %v), want %d", name, n, err, want)
	}
}

func (a *account) drop(name string) { a.t.Helper(); a.must(a.withdraw(a.t.Context(), name)) }

// at delivers what is due at t0+d.
func (a *account) at(d time.Duration) {
	a.t.Helper()
	a.manual.Set(t0.Add(d))
	_, err := a.engine.RunDue(a.t.Context())
	a.must(err)
}

func (a *account) wantCerts(d time.Duration, n int, want ...string) {
	a.t.Helper()
	a.at(d)
	if got := a.cloud.balancers[n].certs; !slices.Equal(got, want) {
		a.t.Fatalf("at %v balancer %d has %q, want %q", d, n, got, want)
	}
}

// wantSteps checks the steps since it was last called, but for those that name a set.
func (a *account) wantSteps(want ...string) {
	a.t.Helper()
	got := slices.DeleteFunc(a.steps, func(s string) bool { return strings.Contains(s, "name the set") })
	a.steps = nil
	if !slices.Equal(got, want) {
		a.t.Fatalf("steps:\n got %q\nwant %q", got, want)
	}
}

// wantServed checks that the cloud has all that the ingresses need, and is in order.
func (a *account) wantServed(ingresses map[string]placement) {
	a.t.Helper()
	for name, p := range ingresses {
		if missing := without(p.certs, a.cloud.balancers[p.balancer].certs); len(missing) > 0 {
			a.t.Errorf("balancer %d lacks %q of %s", p.balancer, missing, name)
		}
	}
	for n, b := range a.cloud.balancers {
		if b.setName != digest(b.certs) || !slices.Contains(b.certs, b.fallback) {
			a.t.Errorf("balancer %d has the wrong name or default: %+v", n, b)
		}
	}
}

func (a *account) wantEmpty() {
	a.t.Helper()
	if objects := a.list(""); len(objects)+len(a.cloud.balancers) > 0 {
		a.t.Errorf("left in the Engine: %v; in the cloud: %v", objects, a.cloud.balancers)
	}
}

func TestAnUnusedCertificateGoesAfterAnHour(t *testing.T) {
	a := newAccount(t)
	a.place(1, "shop", "own", "shared")
	a.place(1, "blog", "shared")
	a.wantCerts(10*time.Hour, 1, "own", "shared")
	a.drop("shop")
	a.wantCerts(11*time.Hour-1, 1, "own", "shared")
	a.wantCerts(11*time.Hour, 1, "shared")
	a.wantCerts(1000*time.Hour, 1, "shared")
}

func TestACertificateUsedAgainGetsAFullHourAfterItsNextRelease(t *testing.T) {
	for _, release := range []time.Duration{59 * time.Minute, 5 * time.Hour} {
		a := newAccount(t)
		a.place(1, "shop", "x")
		a.at(0)
		a.drop("shop")
		a.at(50 * time.Minute)
		a.place(1, "blog", "x")
		a.at(release)
		a.drop("blog")
		a.at(release + time.Hour - 1)
		a.wantSteps("balancer 1: add x", "balancer 1: default to x")
		a.at(release + time.Hour)
		a.wantSteps("balancer 1: remove x", "balancer 1: delete")
	}
}

func TestASwapAddsAndMovesTheDefaultBeforeItRemoves(t *testing.T) {
	a := newAccount(t)
	a.place(1, "shop", "a", "b")
	a.at(0)
	a.wantSteps("balancer 1: add a", "balancer 1: add b", "balancer 1: default to a")
	a.place(1, "shop", "b", "c")
	a.at(0)
	a.wantSteps("balancer 1: add c")
	a.at(time.Hour)
	a.wantSteps("balancer 1: default to b", "balancer 1: remove a")
}

func TestAnIngressCanSwapAnyNumberOfTimesInOneInstant(t *testing.T) {
	a := newAccount(t)
	certs := numbered("c", 12)
	for i, first := range certs {
		for _, second := range certs[:i] { // more sets than an object may have marks
			a.place(1, "shop", first, second)
			a.at(0)
			a.wantServed(a.list("ingress/"))
		}
	}
}

func TestASwapDuringAnUpdateIsNotLost(t *testing.T) {
	a := newAccount(t)
	a.place(1, "shop", "old")
	swap := sync.OnceFunc(func() { a.place(1, "shop", "new") })
	a.cloud.fails = func() bool { swap(); return false }
	a.at(0)
	a.wantCerts(time.Second, 1, "new", "old")
}

func TestAnOldCertificateStaysUntilItsSuccessorIsServed(t *testing.T) {
	a := newAccount(t)
	a.place(1, "shop", "old")
	a.place(1, "sites", numbered("site", maxCerts-1)...)
	a.at(0)
	a.steps = nil
	a.place(2, "shop", "new")

	// The cloud returns when the removal is due, and the next try of the addition is not.
	a.cloud.fails = func() bool { return true }
	a.at(time.Hour - 1)
	a.cloud.fails = func() bool { return false }
	a.at(time.Hour)
	a.wantSteps("balancer 2: add new", "balancer 2: default to new", "balancer 1: default to site01", "balancer 1: remove old")
}

func TestLingeringCertificatesCountTowardsTheCap(t *testing.T) {
	a := newAccount(t)
	a.place(1, "sites", numbered("site", 23)...)
	a.place(1, "shop", "x")
	a.at(0)
	a.drop("shop")
	a.at(time.Hour - 1)
	a.place(1, "alias", "site01") // takes no room
	a.place(2, "blog", "y")
	a.at(time.Hour)
	a.place(1, "wiki", "z")
	a.wantCerts(time.Hour, 1, append(numbered("site", 23), "z")...)
}

func TestAnIngressIsNeverSplitOverBalancers(t *testing.T) {
	a := newAccount(t)
	a.place(1, "sites", numbered("site", 23)...)
	a.place(2, "shop", "site01", "x", "y")
	a.wantCerts(0, 1, numbered("site", 23)...)
	a.wantCerts(0, 2, "site01", "x", "y")
}

func TestAnIngressThatFitsNowhereChangesNothing(t *testing.T) {
	a := newAccount(t)
	for i, name := range numbered("sites", maxBalancers) {
		a.place(i+1, name, numbered(name, 23)...)
	}
	a.place(1, "shop", "x")
	before := fmt.Sprint(a.list(""))
	if _, err := a.deploy(t.Context(), "shop", "y", "z"); !errors.Is(err, errNoRoom) {
		t.Errorf("two more: got %v, want errNoRoom", err)
	}
	if _, err := a.deploy(t.Context(), "shop"); err == nil {
		t.Error("an ingress without certificates was deployed")
	}
	// The certificate is put before the ingress is refused.
	if _, err := a.deploy(t.Context(), strings.Repeat("n", 1020), "a"); !errors.Is(err, expiry.ErrInvalid) {
		t.Errorf("a name that is too long: got %v, want ErrInvalid", err)
	}
	if after := fmt.Sprint(a.list("")); after != before {
		t.Errorf("refusals changed\n%s\nto\n%s", before, after)
	}
}

func TestConcurrentIngressesGetAllOfTheirCertificatesOrNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAccount(t)
		ctx, stop := context.WithCancel(t.Context())
		var running, deploying sync.WaitGroup
		running.Go(func() {
			if err := a.engine.Run(ctx); err != nil {
				t.Error(err)
			}
		})
		var mu sync.Mutex
		placed := map[string]placement{}
		for _, name := range numbered("app", 99) {
			deploying.Go(func() {
				certs := numbered(name+"-", 5)
				n, err := a.deploy(ctx, name, certs...)
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					placed[name] = placement{n, certs}
				} else if !errors.Is(err, errNoRoom) {
					t.Error(err)
				}
			})
		}
		deploying.Wait()
		synctest.Wait()
		stop()
		running.Wait()

		const fit = maxBalancers * (24 / 5)
		if certs := len(a.list("cert/")); len(placed) != fit || certs != 5*fit {
			t.Errorf("placed %d ingresses and %d certificates, want %d and %d", len(placed), certs, fit, 5*fit)
		}
		a.wantServed(placed)
	})
}

func TestASetIsNamedByTheDigestOfItsSortedIDs(t *testing.T) {
	for want, arrivals := range map[string][][]string{
		"fc48082457b770e278fc0bd3d392d127869993166f76e8df57d19a0e662820ea": {{"DUMMY"}, {"DUMMY", "DUMMY"}},
		// printf 'a\0b\0c\0' | sha256sum
		"13e228567e8249fce53337f25d7970de3bd68ab2653424c7b8f9fd05e33caedf": {{"a", "b", "c"}, {"c", "b", "a"}, {"b", "c", "a"}},
	} {
		for _, certs := range arrivals {
			a := newAccount(t)
			for i, cert := range certs {
				a.place(1, fmt.Sprint("app", i), cert)
				a.at(0)
			}
			if name := a.cloud.balancers[1].setName; name != want || digest(certs) != want {
				t.Errorf("%q: the set is named %s and the digest is %s, want %s", certs, name, digest(certs), want)
			}
		}
	}
}

func TestAFailureOfAnyStepIsRetried(t *testing.T) {
	const steps = 10 // from the first addition to the deletion
	for failing := range steps {
		a, calls := newAccount(t), 0
		a.cloud.fails = func() bool { calls++; return calls == failing+1 }
		a.place(1, "shop", "a")
		a.at(0)
		a.wantCerts(time.Second, 1, "a")
		a.place(1, "shop", "b")
		for _, d := range []time.Duration{time.Second, 2 * time.Hour} {
			a.at(d)
			a.at(d + time.Second)
			a.wantServed(a.list("ingress/"))
		}
		a.drop("shop")
		a.at(4 * time.Hour)
		a.at(4*time.Hour + time.Second)
		if a.failed != 1 || len(a.steps) != steps {
			t.Errorf("%d steps failed and %d succeeded, want 1 and %d", a.failed, len(a.steps), steps)
		}
		a.wantEmpty()
	}
}

func TestACertificateUsedAgainAfterAHalfDoneRemovalComesBack(t *testing.T) {
	a := newAccount(t)
	a.place(1, "shop", "a", "b")
	a.at(0)
	a.place(1, "shop", "a")
	a.cloud.fails = func() bool { return !slices.Contains(a.cloud.balancers[1].certs, "b") }
	a.wantCerts(time.Hour, 1, "a")
	a.cloud.fails = func() bool { return false }
	a.place(1, "shop", "a", "b")
	a.wantCerts(time.Hour, 1, "a", "b")
	a.wantCerts(5*time.Hour, 1, "a", "b")
}

func TestABalancerGoesWithItsLastCertificate(t *testing.T) {
	a := newAccount(t)
	a.place(1, "shop", "x")
	a.place(1, "blog", "y")
	a.at(0)
	a.drop("shop")
	a.at(30 * time.Minute)
	a.drop("blog")
	a.wantCerts(90*time.Minute-1, 1, "y")
	a.at(90 * time.Minute)
	a.wantEmpty()
}

func TestChurnOnAFailingCloudLosesAndLeaksNothing(t *testing.T) {
	for seed := range effort.Pick[uint64](2, 2, 8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			a, dice := newAccount(t), rand.New(rand.NewPCG(seed, 0))
			names, pool := numbered("app", 12), numbered("cert", 80)
			ingresses := map[string]placement{}
			var now time.Duration
			for range 4 {
				a.cloud.fails = func() bool { return dice.IntN(4) == 0 }
				for range 75 {
					name := names[dice.IntN(len(names))]
					if _, ok := ingresses[name]; ok && dice.IntN(4) == 0 {
						a.drop(name)
						delete(ingresses, name)
					} else {
						certs := pool[dice.IntN(len(pool)-8):][:1+dice.IntN(8)]
						n, err := a.deploy(t.Context(), name, certs...)
						a.must(err)
						ingresses[name] = placement{n, certs}
					}
					now += time.Duration(dice.IntN(20)) * time.Minute
					a.at(now)
				}
				a.cloud.fails = func() bool { return false }
				now += time.Hour // the longest backoff
				a.at(now)
				a.wantServed(ingresses)
			}
			if a.failed == 0 {
				t.Error("no step failed")
			}
			for _, name := range slices.Sorted(maps.Keys(ingresses)) {
				a.drop(name)
			}
			a.at(now + linger)
			a.wantEmpty()
		})
	}
}
