// Loadbalancer keeps the certificates of ingresses on load balancers that hold 24
// each. An ingress gets all of its certificates on one balancer, an unused one
// lingers for an hour, and a balancer goes with its last. The provider makes one
// change at a time, and some fail. It plays a morning on a manual clock, and ends
// at once.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	at := func(hour, minute int) time.Time { return time.Date(2026, 1, 1, hour, minute, 0, 0, time.UTC) }
	manual := clock.NewManual(at(9, 0))
	say := func(format string, args ...any) {
		text := strings.ReplaceAll(fmt.Sprintf(format, args...), "\n", "\n            ")
		fmt.Fprintf(out, "%s  %s\n", manual.Now().Format(time.TimeOnly), text)
	}

	dice := rand.New(rand.NewPCG(1, 2))
	provider := &cloud{
		balancers: map[int]balancer{},
		fails:     func() bool { return dice.Uint64()%8 == 0 },
		observe: func(step string, err error) {
			if err != nil {
				step += ": " + err.Error()
			}
			say("  %s", step)
		},
	}
	c, err := newController(ctx, manual, provider)
	if err != nil {
		return err
	}

	deploy := func(name string, certs ...string) func() error {
		return func() error {
			n, err := c.deploy(ctx, name, certs...)
			switch {
			case errors.Is(err, errNoRoom):
				say("refused %v", err)
				return nil
			case err == nil:
				say("deployed %s on balancer %d; certificates: %d", name, n, len(certs))
			}
			return err
		}
	}
	withdraw := func(name string) func() error {
		return func() error {
			say("withdrawing %s", name)
			return c.withdraw(ctx, name)
		}
	}
	explain := func(key string) func() error {
		return func() error {
			x, err := c.engine.Explain(ctx, key)
			if err == nil {
				say("why is %s still here?\n%v", key, x)
			}
			return err
		}
	}

	for _, step := range []struct {
		at time.Time
		do func() error
	}{
		{at(9, 0), deploy("shop", "shop-v1", "wildcard")},
		{at(9, 5), deploy("blog", "wildcard")},
		{at(9, 10), deploy("sites", numbered("site", maxCerts+1)...)},
		{at(9, 15), deploy("sites", numbered("site", maxCerts-1)...)},
		{at(9, 30), deploy("shop", "shop-v2", "wildcard")},
		{at(9, 45), explain(certKey(1, "shop-v1"))},
		{at(10, 0), deploy("shop", "shop-v1", "wildcard")},
		{at(10, 15), deploy("shop", "shop-v2", "wildcard")},
		{at(11, 30), withdraw("shop")},
		{at(12, 45), explain(certKey(1, "wildcard"))},
		{at(13, 0), withdraw("blog")},
		{at(13, 30), explain(balancerKey(1))},
	} {
		if err := runUntil(ctx, c.engine, manual, step.at); err != nil {
			return err
		}
		if err := step.do(); err != nil {
			return err
		}
	}
	if err := runUntil(ctx, c.engine, manual, at(14, 30)); err != nil {
		return err
	}
	say("balancers left: %d", len(provider.balancers))
	return nil
}

// numbered returns n names that start with prefix.
func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s%02d", prefix, i+1)
	}
	return names
}

// runUntil stands for Run: it moves the clock to end, a second at a time.
func runUntil(ctx context.Context, engine *expiry.Engine[placement], manual *clock.Manual, end time.Time) error {
	for {
		if _, err := engine.RunDue(ctx); err != nil || !manual.Now().Before(end) {
			return err
		}
		manual.Advance(min(time.Second, end.Sub(manual.Now())))
	}
}
