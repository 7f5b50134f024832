package expiry_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/lapse/lapse/expiry"
)

type panickyError struct{}

func (panickyError) Error() string { panic("in Error") }

// misbehaviours are the ways for a handler to end badly, by what LastError says.
var misbehaviours = map[string]func() error{
	"panic: boom":    func() error { panic("boom") },
	"panic: snoozed": func() error { panic(expiry.Snooze(time.Hour)) },
	"nil argument":   func() error { panic(nil) },
	"runtime.Goexit": func() error { runtime.Goexit(); return nil },
	"nil pointer":    func() error { return (*fs.PathError)(nil) },
	"in Error":       func() error { return panickyError{} },
}

func TestHandlerThatEndsBadlyIsRetriedAndFreesItsWorker(t *testing.T) {
	for text, misbehave := range misbehaviours {
		one := func(_ context.Context, ev event) error {
			if ev.Key == "a" && ev.Attempt == 1 {
				return misbehave()
			}
			return nil
		}
		batch := func(ctx context.Context, events []event) error { return expiry.BatchError{one(ctx, events[0])} }
		t.Run(text, func(t *testing.T) {
			for _, cfg := range []config{{Workers: 1, OnExpire: one}, {Workers: 1, BatchSize: 1, OnExpireBatch: batch}} {
				inBubble(t, cfg, func(b *bubble) {
					b.put(0, "a", "b")
					b.run()
					b.wantStatus("a", expiry.Retrying, 1, text)
					b.pass(time.Hour)
					b.wantCalls("a@0s", "b@0s", "a@1s")
					b.wantObjects(0)
				})
			}
		})
	}
}

func TestHandlerThatEndsTheGoroutineOfRunDueLeavesNoClaim(t *testing.T) {
	inBubble(t, config{OnExpire: func(context.Context, event) error { runtime.Goexit(); return nil }}, func(b *bubble) {
		b.put(0, "a", "b")
		go b.e.RunDue(b.Context()) //nolint:errcheck // It does not return.
		b.wantStatus("a", expiry.Retrying, 1, "Goexit")
		b.wantStatus("b", expiry.Due, 0, "")
	})
}

func TestHandlerGetsTheValuesOfRunsContext(t *testing.T) {
	type key struct{}
	var got any
	handle := func(ctx context.Context, _ event) error { got = ctx.Value(key{}); return nil }
	inBubble(t, config{Timeout: time.Hour, OnExpire: handle}, func(b *bubble) {
		b.put(0, "a")
		ctx, cancel := context.WithTimeout(context.WithValue(b.Context(), key{}, "trace"), time.Second)
		defer cancel()
		if must(b.T, b.e.Run(ctx)); got != "trace" {
			b.Errorf("the value is %v", got)
		}
	})
}

func TestHandlersContextIsNoExceptionInAnotherEngine(t *testing.T) {
	var other *bubble
	var err error
	remove := func(ctx context.Context, ev event) error {
		err = other.e.Remove(ctx, ev.Key)
		return nil
	}
	inBubble(t, config{OnExpire: remove}, func(b *bubble) {
		other = newBubble(b.T, config{OnExpire: untilDone})
		for _, b := range []*bubble{other, b} { // with the same key, generation and claim
			b.put(0, "a")
			b.run()
			b.wantCalls("a@0s")
		}
		if !errors.Is(err, expiry.ErrExpiring) {
			b.Errorf("Remove = %v, want ErrExpiring", err)
		}
	})
}

func TestLastErrorIsCutShortBetweenCharacters(t *testing.T) {
	long := errors.New(strings.Repeat("€", 1<<20))
	inBubble(t, config{OnExpire: func(context.Context, event) error { return long }}, func(b *bubble) {
		b.put(0, "a")
		b.run()
		b.wantStatus("a", expiry.Retrying, 1, "€...")
		if s, _ := b.e.Get(b.Context(), "a"); len(s.LastError) > 1100 || !utf8.ValidString(s.LastError) {
			b.Errorf("LastError has %d bytes, and is valid UTF-8: %v", len(s.LastError), utf8.ValidString(s.LastError))
		}
	})
}

type logLine struct {
	Engine                   string
	Level, Key, Error, Stack string
	Attempt, Events          int
	RetryIn                  time.Duration `json:"retry_in"`
}

// logOf returns what an Engine logs in an hour, of the given keys.
func logOf(t *testing.T, cfg config, keys ...string) (lines []logLine) {
	t.Helper()
	var buf bytes.Buffer
	cfg.Logger = slog.New(slog.NewJSONHandler(&buf, &slog.HandlerOptions{Level: slog.LevelDebug}))
	inBubble(t, cfg, func(b *bubble) {
		b.put(0, keys...)
		b.run()
		b.pass(time.Hour)
	})
	for text := range bytes.Lines(buf.Bytes()) {
		var line logLine
		must(t, json.Unmarshal(text, &line))
		lines = append(lines, line)
	}
	return lines
}

func TestLogHoldsFailuresAndNothingElse(t *testing.T) {
	results := map[string]error{"ok": nil, "snoozed": expiry.Snooze(time.Minute), "two\nlines": errBoom}
	handle := func(_ context.Context, ev event) error { return results[ev.Key] }
	got := logOf(t, config{MaxAttempts: 2, OnExpire: handle}, "ok", "snoozed", "two\nlines")
	want := []logLine{
		{Level: "WARN", Key: "two\nlines", Error: "boom", Attempt: 1, Events: 1, RetryIn: time.Second},
		{Level: "ERROR", Key: "two\nlines", Error: "boom", Attempt: 2},
	}
	if !slices.Equal(got, want) {
		t.Errorf("log = %+v, want %+v", got, want)
	}
}

func TestLogHasOneLineForABatchThatWillBeRetried(t *testing.T) {
	got := logOf(t, config{
		OnExpireBatch: func(context.Context, []event) error { return expiry.BatchError{nil, errBoom, errBoom} },
		Backoff:       func(int) time.Duration { return 2 * time.Hour },
	}, "a", "b", "c")
	want := []logLine{{Level: "WARN", Key: "b", Error: "boom", Attempt: 1, Events: 2, RetryIn: 2 * time.Hour}}
	if !slices.Equal(got, want) {
		t.Errorf("log = %+v, want %+v", got, want)
	}
}

func TestLogNamesTheEngine(t *testing.T) {
	got := logOf(t, config{Name: "uploads", MaxAttempts: 1, OnExpire: func(context.Context, event) error { return errBoom }}, "a")
	if len(got) != 1 || got[0].Engine != "uploads" {
		t.Errorf("log = %+v, want one line from the engine uploads", got)
	}
}

func TestLogShowsWhereAHandlerPanicked(t *testing.T) {
	got := logOf(t, config{MaxAttempts: 1, OnExpire: func(context.Context, event) error { panic("boom") }}, "a")
	if len(got) != 1 || !strings.Contains(got[0].Stack, t.Name()) {
		t.Errorf("log = %+v, want one line with the handler's stack", got)
	}
}
