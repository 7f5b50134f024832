package expiry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// A service puts its objects, and keeps Run going for as long as it lives.
func ExampleEngine() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	type upload struct{ Path string }
	engine, err := expiry.New(ctx, expiry.Config[upload]{
		OnExpire: func(_ context.Context, ev expiry.Event[upload]) error {
			fmt.Println("deleting", ev.Value.Path)
			stop() // only to end the example
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	err = engine.Put(ctx, expiry.Object[upload]{
		Key:    "upload-1",
		Value:  upload{Path: "/srv/uploads/1"},
		Policy: retention.Relative(10 * time.Millisecond),
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := engine.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: deleting /srv/uploads/1
}

// To test a retention rule, move a manual clock and call RunDue. The handlers
// have returned when it does, so there is nothing to wait for.
func ExampleEngine_RunDue() {
	ctx := context.Background()
	c := clock.NewManual(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	engine, err := expiry.New(ctx, expiry.Config[int]{
		Clock: c,
		OnExpire: func(_ context.Context, ev expiry.Event[int]) error {
			fmt.Println("shredding", ev.Key)
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	sevenYears := retention.Relative(retention.Years(7))
	if err := engine.Put(ctx, expiry.Object[int]{Key: "invoice", Policy: sevenYears}); err != nil {
		log.Fatal(err)
	}

	c.Set(time.Date(2032, 12, 31, 23, 59, 59, 999_999_999, time.UTC))
	fmt.Println(engine.RunDue(ctx))
	c.Advance(time.Nanosecond)
	fmt.Println(engine.RunDue(ctx))
	// Output:
	// 0 <nil>
	// shredding invoice
	// 1 <nil>
}

// After a restart, put each object with the marks from the service's own records.
// Its countdown then goes on, and does not start afresh.
func ExampleEngine_Put() {
	ctx := context.Background()
	c := clock.NewManual(time.Date(2026, 3, 20, 0, 0, 0, 0, time.UTC))
	engine, err := expiry.New(ctx, expiry.Config[int]{Clock: c})
	if err != nil {
		log.Fatal(err)
	}
	err = engine.Put(ctx, expiry.Object[int]{
		Key:    "backup",
		Policy: retention.Relative(retention.Days(30)),
		Marks:  retention.Marks{retention.Created: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)},
	})
	if err != nil {
		log.Fatal(err)
	}
	status, err := engine.Get(ctx, "backup")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(status.Phase, "until", status.Deadline.Format(time.DateOnly))
	// Output: live until 2026-03-31
}

// A sandbox lives for an hour from when it first became ready.
func ExampleEngine_Mark() {
	ctx := context.Background()
	c := clock.NewManual(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC))
	engine, err := expiry.New(ctx, expiry.Config[int]{Clock: c})
	if err != nil {
		log.Fatal(err)
	}
	if err := engine.Put(ctx, expiry.Object[int]{Key: "sandbox", Policy: retention.OnReady(time.Hour)}); err != nil {
		log.Fatal(err)
	}
	deadline := func() time.Time {
		status, err := engine.Get(ctx, "sandbox")
		if err != nil {
			log.Fatal(err)
		}
		return status.Deadline
	}
	fmt.Println("has a deadline:", !deadline().IsZero())

	for range 2 {
		c.Advance(10 * time.Minute)
		if err := engine.Mark(ctx, "sandbox", retention.Ready); err != nil {
			log.Fatal(err)
		}
		fmt.Println("ready at", c.Now().Format("15:04"), "and due at", deadline().Format("15:04"))
	}
	// Output:
	// has a deadline: false
	// ready at 12:10 and due at 13:10
	// ready at 12:20 and due at 13:10
}

// A login ends after 30 idle minutes. A request that comes too late does not
// revive it, even though its handler has yet to run.
func ExampleEngine_Touch() {
	ctx := context.Background()
	c := clock.NewManual(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC))
	engine, err := expiry.New(ctx, expiry.Config[int]{Clock: c})
	if err != nil {
		log.Fatal(err)
	}
	if err := engine.Put(ctx, expiry.Object[int]{Key: "login", Policy: retention.Idle(30 * time.Minute)}); err != nil {
		log.Fatal(err)
	}

	for _, idle := range []time.Duration{20 * time.Minute, 20 * time.Minute, 30 * time.Minute} {
		c.Advance(idle)
		now := c.Now().Format("15:04")
		switch deadline, err := engine.Touch(ctx, "login"); {
		case err == nil:
			fmt.Println(now, "good until", deadline.Format("15:04"))
		case errors.Is(err, expiry.ErrExpired), // it is due
			errors.Is(err, expiry.ErrExpiring), // its handler is running
			errors.Is(err, expiry.ErrNotFound): // it is gone
			fmt.Println(now, "please log in again")
		default:
			log.Fatal(err)
		}
	}
	// Output:
	// 12:20 good until 12:50
	// 12:40 good until 13:10
	// 13:10 please log in again
}

// Replacing a token is one step: the new one is put and the old one gets five
// more minutes, or neither happens.
func ExampleEngine_Update() {
	ctx := context.Background()
	c := clock.NewManual(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC))
	engine, err := expiry.New(ctx, expiry.Config[int]{Clock: c})
	if err != nil {
		log.Fatal(err)
	}
	if err := engine.Put(ctx, expiry.Object[int]{Key: "token-1", Policy: retention.Never()}); err != nil {
		log.Fatal(err)
	}

	replace := func(old, next string) error {
		return engine.Update(ctx, func(tx *expiry.Tx[int]) error {
			if err := tx.Put(expiry.Object[int]{Key: next, Policy: retention.Never()}); err != nil {
				return err
			}
			return tx.SetPolicy(old, retention.Absolute(tx.Now().Add(5*time.Minute)))
		})
	}
	if err := replace("token-1", "token-2"); err != nil {
		log.Fatal(err)
	}
	fmt.Println("refused:", errors.Is(replace("no-such-token", "token-3"), expiry.ErrNotFound))

	for _, key := range []string{"token-1", "token-2", "token-3"} {
		switch status, err := engine.Get(ctx, key); {
		case err == nil:
			fmt.Println(key, "expires", status.Policy)
		case errors.Is(err, expiry.ErrNotFound):
			fmt.Println(key, "does not exist")
		default:
			log.Fatal(err)
		}
	}
	// Output:
	// refused: true
	// token-1 expires 2026-01-01T12:05:00Z
	// token-2 expires never
	// token-3 does not exist
}

// Which of one tenant's objects go within a week?
func ExampleEngine_List() {
	ctx := context.Background()
	c := clock.NewManual(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	engine, err := expiry.New(ctx, expiry.Config[int]{Clock: c})
	if err != nil {
		log.Fatal(err)
	}
	for key, days := range map[string]int{"red/logs": 5, "red/cache": 1, "red/backup": 30, "blue/cache": 1} {
		if err := engine.Put(ctx, expiry.Object[int]{Key: key, Policy: retention.Relative(retention.Days(days))}); err != nil {
			log.Fatal(err)
		}
	}

	query := expiry.Query{Prefix: "red/", DueBy: retention.Days(7).AddTo(c.Now())}
	for status, err := range engine.List(ctx, query) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(status.Deadline.Format(time.DateOnly), status.Key)
	}
	// Output:
	// 2026-01-02 red/cache
	// 2026-01-06 red/logs
}

// An error counts as an attempt, and is retried after a backoff. A snooze names
// its own wait, and does not count.
func ExampleSnooze() {
	ctx := context.Background()
	c := clock.NewManual(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC))
	results := []error{errors.New("connection refused"), expiry.Snooze(time.Minute), nil}
	engine, err := expiry.New(ctx, expiry.Config[int]{
		Clock:  c,
		Logger: slog.New(slog.DiscardHandler),
		OnExpire: func(_ context.Context, ev expiry.Event[int]) error {
			fmt.Println(c.Now().Format(time.TimeOnly), "attempt", ev.Attempt)
			result := results[0]
			results = results[1:]
			return result
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := engine.Put(ctx, expiry.Object[int]{Key: "volume", Policy: retention.Absolute(c.Now())}); err != nil {
		log.Fatal(err)
	}

	for range 120 {
		if _, err := engine.RunDue(ctx); err != nil {
			log.Fatal(err)
		}
		c.Advance(time.Second)
	}
	// Output:
	// 12:00:00 attempt 1
	// 12:00:01 attempt 2
	// 12:01:01 attempt 2
}

// An object whose handler gave up stays, as Failed. Once the cause is mended,
// Expire has it tried again.
func ExamplePermanent() {
	ctx := context.Background()
	allowed := false
	engine, err := expiry.New(ctx, expiry.Config[int]{
		Logger: slog.New(slog.DiscardHandler),
		OnExpire: func(_ context.Context, ev expiry.Event[int]) error {
			if !allowed {
				return expiry.Permanent(errors.New("access denied"))
			}
			fmt.Println("deleting", ev.Key)
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	past := retention.Absolute(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))
	if err := engine.Put(ctx, expiry.Object[int]{Key: "bucket", Policy: past}); err != nil {
		log.Fatal(err)
	}
	if _, err := engine.RunDue(ctx); err != nil {
		log.Fatal(err)
	}

	allowed = true
	for status, err := range engine.List(ctx, expiry.Query{Phase: expiry.Failed}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(status.Key, "failed:", status.LastError)
		if err := engine.Expire(ctx, status.Key); err != nil {
			log.Fatal(err)
		}
	}
	if _, err := engine.RunDue(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// bucket failed: access denied
	// deleting bucket
}

// OnExpireBatch takes many events in one call. With a BatchError, only those that
// failed are tried again.
func ExampleBatchError() {
	ctx := context.Background()
	c := clock.NewManual(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC))
	engine, err := expiry.New(ctx, expiry.Config[int]{
		Clock:     c,
		Logger:    slog.New(slog.DiscardHandler),
		BatchSize: 3,
		OnExpireBatch: func(_ context.Context, events []expiry.Event[int]) error {
			var rows []int
			results := make(expiry.BatchError, len(events))
			for i, ev := range events {
				rows = append(rows, ev.Value)
				if ev.Value == 2 && ev.Attempt == 1 {
					results[i] = errors.New("the row is locked")
				}
			}
			fmt.Println(c.Now().Format(time.TimeOnly), "deleting rows", rows)
			return results
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	for row := 1; row <= 5; row++ {
		o := expiry.Object[int]{Key: fmt.Sprint("row-", row), Value: row, Policy: retention.Relative(time.Minute)}
		if err := engine.Put(ctx, o); err != nil {
			log.Fatal(err)
		}
	}

	for range 2 {
		c.Advance(time.Minute)
		if _, err := engine.RunDue(ctx); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// 12:01:00 deleting rows [1 2 3]
	// 12:01:00 deleting rows [4 5]
	// 12:02:00 deleting rows [2]
}
