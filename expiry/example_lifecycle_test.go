package expiry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// printingEngine returns an Engine with the given objects that prints its events, and
// a function that lets days pass. Its clock starts on Thursday, 1 January 2026.
func printingEngine(cfg expiry.Config[string], objects ...expiry.Object[string]) (engine *expiry.Engine[string], wait func(days int)) {
	ctx, c := context.Background(), clock.NewManual(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	cfg.Clock = c
	cfg.OnExpire = func(_ context.Context, ev expiry.Event[string]) error {
		fmt.Println(c.Now().Format("Jan 02:"), ev.Key, "goes,", ev.Cause)
		return nil
	}
	cfg.OnStage = func(_ context.Context, ev expiry.Event[string]) error {
		fmt.Println(c.Now().Format("Jan 02:"), ev.Key, "is", ev.Stage)
		return nil
	}
	engine, err := expiry.New(ctx, cfg)
	exitOn(err)
	for _, o := range objects {
		exitOn(engine.Put(ctx, o))
	}
	return engine, func(days int) {
		for range days {
			c.Advance(24 * time.Hour)
			_, err := engine.RunDue(ctx)
			exitOn(err)
		}
	}
}

// A legal hold outlasts the deadline, and refuses a deletion by hand.
func ExampleEngine_Hold() {
	ctx := context.Background()
	engine, wait := printingEngine(expiry.Config[string]{},
		expiry.Object[string]{Key: "mailbox", Policy: retention.Relative(retention.Days(7))})

	exitOn(engine.Hold(ctx, "mailbox", "case-12"))
	wait(20)
	fmt.Println("refused:", errors.Is(engine.Expire(ctx, "mailbox"), expiry.ErrHeld))
	exitOn(engine.Release(ctx, "mailbox", "case-12"))
	wait(1)
	// Output:
	// refused: true
	// Jan 22: mailbox goes, deadline-passed
}

// Expire deletes through the handler, and Remove only forgets.
func ExampleEngine_Expire() {
	ctx := context.Background()
	engine, wait := printingEngine(expiry.Config[string]{},
		expiry.Object[string]{Key: "unwanted", Policy: retention.Never()},
		expiry.Object[string]{Key: "already-deleted", Policy: retention.Relative(time.Hour)})

	exitOn(engine.Expire(ctx, "unwanted"))
	exitOn(engine.Remove(ctx, "already-deleted"))
	wait(1)
	// Output: Jan 02: unwanted goes, forced
}

// A longer policy counts from the same mark, and not from the change.
func ExampleEngine_SetPolicy() {
	engine, wait := printingEngine(expiry.Config[string]{},
		expiry.Object[string]{Key: "trial", Policy: retention.Relative(retention.Days(7))})

	wait(5)
	exitOn(engine.SetPolicy(context.Background(), "trial", retention.Relative(retention.Days(14))))
	wait(30)
	// Output: Jan 15: trial goes, deadline-passed
}

// An owner takes its dependents along, and goes after them. A minimum retention
// makes it wait.
func ExampleObject_owners() {
	_, wait := printingEngine(expiry.Config[string]{},
		expiry.Object[string]{Key: "account", Policy: retention.Relative(retention.Days(7))},
		expiry.Object[string]{Key: "photos", Policy: retention.Never(), Owners: []string{"account"}},
		expiry.Object[string]{
			Key: "invoice", Policy: retention.Never(), Owners: []string{"account"},
			NotBefore: retention.Relative(retention.Months(1)),
		})

	wait(40)
	// Output:
	// Jan 08: photos goes, owner-expired
	// Feb 01: invoice goes, owner-expired
	// Feb 01: account goes, deadline-passed
}

// A shared image stays while it is used, and for two days more.
func ExampleObject_uses() {
	_, wait := printingEngine(expiry.Config[string]{},
		expiry.Object[string]{Key: "image", Policy: retention.Unused(retention.Days(2))},
		expiry.Object[string]{Key: "machine", Policy: retention.Relative(retention.Days(10)), Uses: []string{"image"}})

	wait(30)
	// Output:
	// Jan 11: machine goes, deadline-passed
	// Jan 13: image goes, deadline-passed
}

// Warn three days before deleting what is idle. Activity after a warning earns a
// new one.
func ExampleStage() {
	engine, wait := printingEngine(expiry.Config[string]{}, expiry.Object[string]{
		Key:    "workspace",
		Policy: retention.Idle(retention.Days(10)),
		Stages: []expiry.Stage{{Name: "warned", Before: retention.Days(3), Required: true}},
	})

	wait(8)
	_, err := engine.Touch(context.Background(), "workspace")
	exitOn(err)
	wait(30)
	// Output:
	// Jan 08: workspace is warned
	// Jan 16: workspace is warned
	// Jan 19: workspace goes, deadline-passed
}

// Find out why an object is still here. String says the same in sentences.
func ExampleEngine_Explain() {
	engine, wait := printingEngine(expiry.Config[string]{},
		expiry.Object[string]{Key: "volume", Policy: retention.Relative(time.Hour), Holds: []string{"audit"}},
		expiry.Object[string]{Key: "machine", Policy: retention.Never(), Uses: []string{"volume"}})

	wait(1)
	x, err := engine.Explain(context.Background(), "volume")
	exitOn(err)
	fmt.Println(x.Phase, "by", x.Holds, "and", x.Users)
	// Output: blocked by [audit] and [machine]
}

// Delete only at weekends. Stats shows what waits meanwhile.
func ExampleConfig_window() {
	weekends, err := retention.ParseWindow("Sat,Sun 00:00-06:00 UTC")
	exitOn(err)
	engine, wait := printingEngine(expiry.Config[string]{Window: weekends},
		expiry.Object[string]{Key: "table", Policy: retention.Relative(time.Hour)})

	wait(1)
	stats, err := engine.Stats(context.Background())
	exitOn(err)
	fmt.Println(stats.Due, "due since", stats.OldestDue.Weekday(), "until", stats.NextWake.Weekday())
	wait(1)
	// Output:
	// 1 due since Thursday until Saturday
	// Jan 03: table goes, deadline-passed
}

// Keep one tenant's objects from naming those of another.
func ExampleConfig_scope() {
	tenant := func(key string) string {
		name, _, _ := strings.Cut(key, "/")
		return name
	}
	engine, _ := printingEngine(expiry.Config[string]{Scope: tenant},
		expiry.Object[string]{Key: "a/job", Policy: retention.Never()})

	for _, key := range []string{"a/pod", "b/pod"} {
		err := engine.Put(context.Background(), expiry.Object[string]{Key: key, Policy: retention.Never(), Owners: []string{"a/job"}})
		fmt.Println(key, "refused:", errors.Is(err, expiry.ErrScope))
	}
	// Output:
	// a/pod refused: false
	// b/pod refused: true
}
