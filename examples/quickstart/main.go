// Quickstart deletes real files in a temporary folder: one by each of four
// policies on the real clock, and then one after seven years on a manual clock.
// It takes four seconds, and leaves nothing behind.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout, os.TempDir())
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// run plays both parts in a new folder under parent.
func run(ctx context.Context, out io.Writer, parent string) (err error) {
	dir, err := os.MkdirTemp(parent, "lapse-quickstart-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	fmt.Fprintf(out, "Working in %s\n\nFour policies on the real clock:\n", dir)
	if err := fourPolicies(ctx, out, dir); err != nil {
		return err
	}
	fmt.Fprint(out, "\nSeven years on a manual clock:\n")
	return sevenYears(ctx, out, dir)
}

func fourPolicies(ctx context.Context, out io.Writer, dir string) error {
	start := time.Now()
	say := func(format string, args ...any) {
		fmt.Fprintf(out, "  %.1fs  %s\n", time.Since(start).Seconds(), fmt.Sprintf(format, args...))
	}
	files := []struct {
		name   string
		policy retention.Policy
	}{
		{"absolute.txt", retention.Absolute(start.Add(time.Second))},
		{"relative.txt", retention.Relative(2 * time.Second)},
		{"on-ready.txt", retention.OnReady(time.Second)},
		{"never.txt", retention.Never()},
	}

	deleted := make(chan expiry.Event[string], len(files))
	engine, err := expiry.New(ctx, expiry.Config[string]{
		OnExpire: func(_ context.Context, ev expiry.Event[string]) error {
			if err := deleteFile(ev.Value); err != nil {
				return err // the Engine logs it, and tries again
			}
			deleted <- ev
			return nil
		},
	})
	if err != nil {
		return err
	}
	for _, f := range files {
		if err := createFile(ctx, engine, dir, f.name, f.policy); err != nil {
			return err
		}
		say("created %s, policy: %v", f.name, f.policy)
	}

	// A service keeps Run going for as long as it lives.
	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	running.Go(func() { stop(engine.Run(ctx)) })
	defer running.Wait()
	defer stop(nil)

	awaitDeletions := func(n int) error {
		for range n {
			select {
			case ev := <-deleted:
				say("deleted %s (%s); %s", ev.Key, ev.Cause, contents(dir))
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return nil
	}

	// The absolute and the relative policy need nothing more from us.
	if err := awaitDeletions(2); err != nil {
		return err
	}

	// The on-ready policy has no deadline until its object is marked.
	if err := engine.Mark(ctx, "on-ready.txt", retention.Ready); err != nil {
		return err
	}
	say("marked on-ready.txt ready, which starts its countdown")
	if err := awaitDeletions(1); err != nil {
		return err
	}

	// However long we wait, the last file stays until we say otherwise.
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	status, err := engine.Get(ctx, "never.txt")
	if err != nil {
		return err
	}
	say("never.txt is still %s, so calling Expire; %s", status.Phase, contents(dir))
	if err := engine.Expire(ctx, "never.txt"); err != nil {
		return err
	}
	return awaitDeletions(1)
}

// sevenYears works as a test of a retention rule would: it moves the clock, and
// calls RunDue in place of Run.
func sevenYears(ctx context.Context, out io.Writer, dir string) error {
	manual := clock.NewManual(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	say := func(format string, args ...any) {
		now := manual.Now().Format("2006-01-02 15:04:05.000000000")
		fmt.Fprintf(out, "  %s  %s\n", now, fmt.Sprintf(format, args...))
	}
	engine, err := expiry.New(ctx, expiry.Config[string]{
		Clock:    manual,
		OnExpire: func(_ context.Context, ev expiry.Event[string]) error { return deleteFile(ev.Value) },
	})
	if err != nil {
		return err
	}

	const name = "invoice.txt"
	if err := createFile(ctx, engine, dir, name, retention.Relative(retention.Years(7))); err != nil {
		return err
	}
	status, err := engine.Get(ctx, name)
	if err != nil {
		return err
	}
	say("created %s, policy: %v", name, status.Policy)

	for _, t := range []time.Time{status.Deadline.Add(-time.Nanosecond), status.Deadline} {
		manual.Set(t)
		n, err := engine.RunDue(ctx)
		if err != nil {
			return err
		}
		say("%d due; %s", n, contents(dir))
	}
	return nil
}

// createFile writes a file, and gives it to engine with its path as the value.
func createFile(ctx context.Context, engine *expiry.Engine[string], dir, name string, p retention.Policy) error {
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(p.String()+"\n"), 0o600); err != nil {
		return err
	}
	return engine.Put(ctx, expiry.Object[string]{Key: name, Value: path, Policy: p})
}

// deleteFile counts "already deleted" as success, as a handler must: delivery is
// at least once.
func deleteFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// contents describes what is on disk in dir.
func contents(dir string) string {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err.Error()
	}
	if len(entries) == 0 {
		return "the folder is empty"
	}
	text := "on disk:"
	for _, entry := range entries {
		text += " " + entry.Name()
	}
	return text
}
