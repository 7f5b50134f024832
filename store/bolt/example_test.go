package bolt_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/store/bolt"
)

// A deadline outlives the process that set it.
func Example() {
	dir, err := os.MkdirTemp("", "lapse")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	// run is one life of a service, in the given year.
	run := func(ctx context.Context, year int) error {
		store, err := bolt.Open(filepath.Join(dir, "lapse.db"), bolt.Config{})
		if err != nil {
			return err
		}
		defer store.Close()

		invoices, err := expiry.New(ctx, expiry.Config[string]{
			Store: store,
			Name:  "invoices",
			Clock: clock.NewManual(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)),
			OnExpire: func(_ context.Context, ev expiry.Event[string]) error {
				fmt.Println("deleting", ev.Value, "in", year)
				return nil
			},
		})
		if err != nil {
			return err
		}
		if year == 2026 {
			return invoices.Put(ctx, expiry.Object[string]{Key: "1", Value: "1.pdf", Policy: retention.Relative(retention.Years(7))})
		}
		_, err = invoices.RunDue(ctx)
		return err
	}
	for year := 2026; year < 2036; year++ {
		if err := run(context.Background(), year); err != nil {
			fmt.Println(err)
		}
	}
	// Output: deleting 1.pdf in 2033
}
