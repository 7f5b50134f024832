// Owners is a garbage collector for a cluster with namespaces. A resource goes at
// its own deadline or with its last owner, and a bad reference is always refused.
// Neither the order in which resources arrive nor a restart changes the result.
// It plays a morning on a manual clock, and ends at once.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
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

	unmounted := at(11, 0).Add(time.Second)
	c := &collector{
		clock:   manual,
		missing: func(owner string) { say("still waiting for the owner %s", owner) },
		destroy: func(key string, why expiry.Cause) error {
			if key == "shop/volume" && manual.Now().Before(unmounted) {
				say("could not delete %s", key)
				return errors.New("still mounted")
			}
			say("deleted %s (%s)", key, why)
			return nil
		},
	}
	if err := c.start(ctx); err != nil {
		return err
	}

	arrive := func(key string, expires time.Time, owners ...string) func() error {
		return func() error {
			err := c.apply(ctx, resource{key: key, owners: owners, expires: expires})
			switch {
			case errors.Is(err, expiry.ErrScope), errors.Is(err, expiry.ErrCycle):
				say("refused %s\n%v", key, err)
				return nil
			case err == nil:
				say("%s arrived, with owners %v", key, owners)
			}
			return err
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
	restart := func() error {
		say("restarting with %d resources", len(c.db.resources))
		return c.start(ctx)
	}

	var never time.Time
	for _, step := range []struct {
		at time.Time
		do func() error
	}{
		{at(9, 0), arrive("shop/volume", never, "shop/pod")},
		{at(9, 1), arrive("shop/pod", never, "shop/job")},
		{at(9, 2), arrive("shop/config", never, "shop/job", "tenant")},
		{at(9, 3), arrive("blog/pod", never, "shop/job")},
		{at(9, 4), arrive("node", never, "shop/job")},
		{at(9, 5), arrive("tenant", at(12, 0))},
		{at(10, 15), arrive("shop/job", at(11, 0), "shop/volume")},
		{at(10, 16), arrive("shop/job", at(11, 0))},
		{at(10, 30), restart},
		{at(11, 0), explain("shop/job")},
		{at(11, 30), restart},
		{at(11, 30), explain("shop/config")},
	} {
		if err := runUntil(ctx, c.engine, manual, step.at); err != nil {
			return err
		}
		if err := step.do(); err != nil {
			return err
		}
	}
	if err := runUntil(ctx, c.engine, manual, at(13, 0)); err != nil {
		return err
	}
	say("%d resources are left", len(c.db.resources))
	return nil
}

// runUntil stands for Run: it moves the clock to end, a second at a time.
func runUntil(ctx context.Context, engine *expiry.Engine[kind], manual *clock.Manual, end time.Time) error {
	for {
		if _, err := engine.RunDue(ctx); err != nil || !manual.Now().Before(end) {
			return err
		}
		manual.Advance(min(time.Second, end.Sub(manual.Now())))
	}
}
