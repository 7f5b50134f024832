package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// start begins the quickstart in the caller's bubble. It returns the folder that
// the quickstart made, and a channel for its result.
func start(ctx context.Context, t *testing.T, out io.Writer) (string, <-chan error) {
	t.Helper()
	parent := t.TempDir()
	done := make(chan error, 1)
	go func() { done <- run(ctx, out, parent) }()
	synctest.Wait()
	return filepath.Join(parent, list(t, parent)), done
}

// list returns the names in dir, sorted and parted by spaces.
func list(t *testing.T, dir string) string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Error(err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

func wantGone(t *testing.T, dir string) {
	t.Helper()
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s was left behind: Stat returned %v", dir, err)
	}
}

func TestPrintsWhatHappensAndWhen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		dir, done := start(t.Context(), t, &out)
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		// A bubble's clock starts on 2000-01-01.
		want := "Working in " + dir + `

Four policies on the real clock:
  0.0s  created absolute.txt, policy: 2000-01-01T00:00:01Z
  0.0s  created relative.txt, policy: 2s
  0.0s  created on-ready.txt, policy: 1s after ready
  0.0s  created never.txt, policy: never
  1.0s  deleted absolute.txt (deadline-passed); on disk: never.txt on-ready.txt relative.txt
  2.0s  deleted relative.txt (deadline-passed); on disk: never.txt on-ready.txt
  2.0s  marked on-ready.txt ready, which starts its countdown
  3.0s  deleted on-ready.txt (deadline-passed); on disk: never.txt
  4.0s  never.txt is still live, so calling Expire; on disk: never.txt
  4.0s  deleted never.txt (forced); the folder is empty

Seven years on a manual clock:
  2026-01-01 00:00:00.000000000  created invoice.txt, policy: 7y
  2032-12-31 23:59:59.999999999  0 due; on disk: invoice.txt
  2033-01-01 00:00:00.000000000  1 due; the folder is empty
`
		if got := out.String(); got != want {
			t.Errorf("got:\n%s\nwant:\n%s", got, want)
		}
	})
}

func TestFilesGoOnTimeAndNoSooner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		dir, done := start(t.Context(), t, io.Discard)
		for _, step := range []struct {
			at   time.Duration
			want string
		}{
			{1*time.Second - 1, "absolute.txt never.txt on-ready.txt relative.txt"},
			{1 * time.Second, "never.txt on-ready.txt relative.txt"},
			{2*time.Second - 1, "never.txt on-ready.txt relative.txt"},
			{2 * time.Second, "never.txt on-ready.txt"},
			{3*time.Second - 1, "never.txt on-ready.txt"},
			{3 * time.Second, "never.txt"},
			{4*time.Second - 1, "never.txt"},
		} {
			time.Sleep(step.at - time.Since(began))
			synctest.Wait()
			if got := list(t, dir); got != step.want {
				t.Errorf("at %v the folder holds %q, want %q", step.at, got, step.want)
			}
		}
		if err := <-done; err != nil {
			t.Error(err)
		}
		wantGone(t, dir)
	})
}

func TestCleansUpWhenInterrupted(t *testing.T) {
	for after := 500 * time.Millisecond; after < 4*time.Second; after += time.Second {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), after)
			defer cancel()
			dir, done := start(ctx, t, io.Discard)
			if err := <-done; !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("interrupted after %v: got %v, want the context's error", after, err)
			}
			wantGone(t, dir)
		})
	}
}

func TestDeletingTwiceSucceedsButOtherFailuresDoNot(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := deleteFile(dir); err == nil {
		t.Error("deleting a folder that is not empty succeeded")
	}
	for range 2 {
		if err := deleteFile(path); err != nil {
			t.Error(err)
		}
		wantGone(t, path)
	}
}
