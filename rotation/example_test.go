package rotation_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/rotation"
)

const day = 24 * time.Hour

var newYear = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func generateKey(_ context.Context, req rotation.Request) (string, error) {
	return fmt.Sprint("key-", req.Number), nil
}

// Replace a key every 30 days. Verifiers get 15 days to fetch a new one, and an old
// one stays for 7.
func Example() {
	ctx, manual := context.Background(), clock.NewManual(newYear)
	r := must(rotation.New(ctx, rotation.Config[string]{Generate: generateKey, Clock: manual}))
	check(r.Define(ctx, "signing", rotation.Plan{
		Every:  retention.Days(30),
		Lead:   retention.Days(15),
		Linger: retention.Days(7),
	}))

	// A service leaves Clock unset, and calls Run.
	for _, days := range []int{0, 15, 30, 37} {
		manual.Set(newYear.AddDate(0, 0, days))
		must(r.RunDue(ctx))
		fmt.Print(manual.Now().Format("Jan 02"), ": sign with ", must(r.Active(ctx, "signing")).Value, ", verify with")
		for _, v := range must(r.Published(ctx, "signing")) {
			fmt.Print(" ", v.Value)
		}
		fmt.Println()
	}
	// Output:
	// Jan 01: sign with key-1, verify with key-1
	// Jan 16: sign with key-1, verify with key-1 key-2
	// Jan 31: sign with key-2, verify with key-1 key-2
	// Feb 07: sign with key-2, verify with key-2
}

// Offer whatever certificate is on disk, as often as you like.
func ExampleRotator_Offer() {
	ctx, manual := context.Background(), clock.NewManual(newYear)
	r := must(rotation.New(ctx, rotation.Config[string]{Clock: manual}))
	check(r.Define(ctx, "tls", rotation.Plan{Lead: retention.Days(1), Linger: retention.Days(7)}))

	for _, serial := range []string{"0a", "0a", "0b", "0b", "0b"} {
		v := must(r.Offer(ctx, "tls", rotation.Candidate[string]{ID: serial, Value: "certificate " + serial}))
		fmt.Println(serial, "is version", v.Number, "and", v.State)
		manual.Advance(12 * time.Hour)
		must(r.RunDue(ctx))
	}
	// Output:
	// 0a is version 1 and active
	// 0a is version 1 and active
	// 0b is version 2 and pending
	// 0b is version 2 and pending
	// 0b is version 2 and active
}

// Let a new version wait for a restart that happens anyway, but not for ever.
func ExampleRotator_Signal() {
	ctx := context.Background()
	r := must(rotation.New(ctx, rotation.Config[string]{Clock: clock.NewManual(newYear)}))
	check(r.Define(ctx, "prod/ca", rotation.Plan{
		Triggers: []string{"restart"},
		MaxWait:  retention.Days(30),
		Linger:   retention.Days(7),
	}))
	must(r.Offer(ctx, "prod/ca", rotation.Candidate[string]{ID: "old"}))
	must(r.Offer(ctx, "prod/ca", rotation.Candidate[string]{ID: "new"}))

	fmt.Println(must(r.Signal(ctx, "prod", "deploy")).Waiting[0])
	fmt.Println("promoted:", must(r.Signal(ctx, "prod", "deploy", "restart")).Promoted[0].ID)
	// Output:
	// version 2 of "prod/ca" waits for a signal of "restart", but no later than 2026-01-31T00:00:00Z
	// promoted: new
}

// Replace a key at once, and then roll that back.
func ExampleRotator_Promote() {
	ctx := context.Background()
	r := must(rotation.New(ctx, rotation.Config[string]{Generate: generateKey}))
	check(r.Define(ctx, "signing", rotation.Plan{Every: retention.Days(30), Linger: retention.Days(7)}))

	fmt.Println(must(r.Promote(ctx, "signing", 0)).Value)
	fmt.Println(must(r.Promote(ctx, "signing", 1)).Value)
	// Output:
	// key-2
	// key-1
}

// Keep a key for as long as a backup that it encrypted.
func ExampleRotator_Pin() {
	ctx, manual := context.Background(), clock.NewManual(newYear)
	r := must(rotation.New(ctx, rotation.Config[string]{
		Generate: generateKey,
		OnDestroy: func(_ context.Context, v rotation.Version[string]) error {
			fmt.Println(manual.Now().Format("Jan 02:"), "destroyed", v.Value)
			return nil
		},
		Clock: manual,
	}))
	check(r.Define(ctx, "backups", rotation.Plan{Every: retention.Days(30), Linger: retention.Days(7)}))

	key := must(r.Active(ctx, "backups"))
	check(r.Pin(ctx, "backups", key.Number, "backup-0101", retention.Relative(retention.Days(80))))
	for range 100 {
		manual.Advance(day)
		must(r.RunDue(ctx))
	}
	// Output:
	// Mar 09: destroyed key-2
	// Mar 29: destroyed key-1
	// Apr 08: destroyed key-3
}

// Stop rotating, and destroy the keys when they have lingered.
func ExampleRotator_Delete() {
	ctx, manual := context.Background(), clock.NewManual(newYear)
	r := must(rotation.New(ctx, rotation.Config[string]{Generate: generateKey, Clock: manual}))
	check(r.Define(ctx, "tenant-7", rotation.Plan{Every: retention.Days(30), Linger: retention.Days(7)}))

	check(r.Delete(ctx, "tenant-7"))
	fmt.Println(must(r.Published(ctx, "tenant-7"))[0].State)
	manual.Advance(7 * day)
	must(r.RunDue(ctx))
	_, err := r.Published(ctx, "tenant-7")
	fmt.Println(err)
	// Output:
	// retired
	// rotation: read "tenant-7": series not found; call Define first
}

// Promote only in a maintenance window.
func ExamplePlan_window() {
	ctx := context.Background()
	r := must(rotation.New(ctx, rotation.Config[string]{Clock: clock.NewManual(newYear)}))
	check(r.Define(ctx, "db/password", rotation.Plan{
		Window: must(retention.ParseWindow("Sat,Sun 02:00-04:00 UTC")),
		Linger: retention.Days(1),
	}))
	must(r.Offer(ctx, "db/password", rotation.Candidate[string]{ID: "old"}))
	must(r.Offer(ctx, "db/password", rotation.Candidate[string]{ID: "new"}))

	fmt.Println(must(r.Signal(ctx, "db")).Waiting[0])
	// Output:
	// version 2 of "db/password" waits until 2026-01-03T02:00:00Z
}

// A Generate that keeps failing stops no call, since the active version stays. Watch
// for it in Stats.
func ExampleRotator_Stats() {
	ctx, manual := context.Background(), clock.NewManual(newYear)
	r := must(rotation.New(ctx, rotation.Config[string]{
		Clock:  manual,
		Logger: slog.New(slog.DiscardHandler),
		Generate: func(ctx context.Context, req rotation.Request) (string, error) {
			if req.Number > 1 {
				return "", errors.New("the key service is down")
			}
			return generateKey(ctx, req)
		},
	}))
	check(r.Define(ctx, "signing", rotation.Plan{Every: retention.Days(30), Linger: retention.Days(7)}))

	for range 32 {
		manual.Advance(day)
		must(r.RunDue(ctx))
	}
	stats := must(r.Stats(ctx))
	fmt.Println(must(r.Active(ctx, "signing")).Value, "is active;", stats.Retrying, "retrying for", stats.Now.Sub(stats.OldestDue))
	// Output: key-1 is active; 1 retrying for 48h0m0s
}
