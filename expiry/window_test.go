package expiry_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	_ "time/tzdata"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// inWindow is inBubble with a window, and a bubble whose time starts at start.
func inWindow(t *testing.T, cfg config, window string, start time.Time, f func(*bubble)) {
	t.Helper()
	must(t, cfg.Window.UnmarshalText([]byte(window)))
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(start))
		f(newBubble(t, cfg))
	})
}

// underRunAndRunDue runs f twice. Its deliver lets d pass, under Run or with a
// RunDue every minute.
func underRunAndRunDue(t *testing.T, cfg config, window string, start time.Time, f func(b *bubble, deliver func(d time.Duration))) {
	t.Run("Run", func(t *testing.T) {
		inWindow(t, cfg, window, start, func(b *bubble) {
			f(b, func(d time.Duration) {
				defer b.run()()
				b.pass(d)
			})
		})
	})
	t.Run("RunDue", func(t *testing.T) {
		inWindow(t, cfg, window, start, func(b *bubble) {
			f(b, func(d time.Duration) {
				for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Minute) {
					_, err := b.e.RunDue(b.Context())
					must(b.T, err)
				}
			})
		})
	})
}

func TestWindowPutsDeliveryOffUntilItIsOpen(t *testing.T) {
	const h, m = time.Hour, time.Minute
	utc := func(month time.Month, day int) time.Time { return time.Date(2026, month, day, 0, 0, 0, 0, time.UTC) }
	for _, c := range []struct {
		name, window string
		start        time.Time
		deliveries   map[time.Duration]time.Duration // by deadline, both since start
	}{
		{"its start is in it and its end is not", "02:00-04:00 UTC", t0,
			map[time.Duration]time.Duration{-h: 2 * h, 2*h - 1: 2 * h, 2 * h: 2 * h, 3*h + 59*m: 3*h + 59*m, 4 * h: 26 * h}},
		{"across midnight, from a Friday", "Mon-Fri 22:00-06:00 UTC", utc(time.January, 2),
			map[time.Duration]time.Duration{5 * h: 5 * h, 6 * h: 22 * h, 24 * h: 24 * h, 29 * h: 29 * h, 30 * h: 94 * h, 73 * h: 94 * h}},
		{"a start that summer time skips", "02:30-04:00 America/New_York", utc(time.March, 8),
			map[time.Duration]time.Duration{0: 7 * h, 8 * h: 30*h + 30*m}},
		{"a whole window that summer time skips", "02:00-02:30 America/New_York", utc(time.March, 8),
			map[time.Duration]time.Duration{0: 30 * h}},
		{"an hour that comes twice", "01:00-01:30 America/New_York", utc(time.November, 1),
			map[time.Duration]time.Duration{0: 5 * h, 5*h + 30*m: 6 * h, 6*h + 30*m: 30 * h}},
	} {
		t.Run(c.name, func(t *testing.T) {
			underRunAndRunDue(t, config{}, c.window, c.start, func(b *bubble, deliver func(time.Duration)) {
				var want []string
				for deadline, at := range c.deliveries {
					b.put(deadline, deadline.String())
					want = append(want, fmt.Sprint(deadline, "@", at))
				}
				deliver(100 * h)
				b.wantCalls(want...)
			})
		})
	}
}

func TestABacklogThatOutlastsAWindowWaitsForTheNext(t *testing.T) {
	cfg := config{Workers: 1, OnExpire: takes(40 * time.Minute)}
	underRunAndRunDue(t, cfg, "02:00-03:00 UTC", t0, func(b *bubble, deliver func(time.Duration)) {
		b.put(0, "a", "b", "c", "d", "e")
		deliver(72 * time.Hour)
		b.wantCalls("a@2h0m0s", "b@2h40m0s", "c@26h0m0s", "d@26h40m0s", "e@50h0m0s")
		b.wantObjects(0)
	})
}

func TestAHandlerMayOutlastTheWindow(t *testing.T) {
	cfg := config{OnExpire: func(ctx context.Context, _ event) error {
		time.Sleep(2 * time.Hour)
		return ctx.Err()
	}}
	underRunAndRunDue(t, cfg, "02:00-03:00 UTC", t0, func(b *bubble, deliver func(time.Duration)) {
		b.put(0, "a")
		deliver(5 * time.Hour)
		b.wantCalls("a@2h0m0s")
		b.wantObjects(0)
	})
}

func TestRetriesWaitForTheWindow(t *testing.T) {
	cfg := config{
		OnExpire: func(context.Context, event) error { return errBoom },
		Backoff:  func(int) time.Duration { return 45 * time.Minute },
	}
	underRunAndRunDue(t, cfg, "02:00-03:00 UTC", t0, func(b *bubble, deliver func(time.Duration)) {
		b.put(0, "a")
		deliver(26*time.Hour + 30*time.Minute)
		b.wantCalls("a@2h0m0s", "a@2h45m0s", "a@26h0m0s")
	})
}

func TestExpireAndCascadesWaitForTheWindow(t *testing.T) {
	underRunAndRunDue(t, config{OnExpire: takes(time.Hour)}, "02:00-03:00 UTC", t0, func(b *bubble, deliver func(time.Duration)) {
		must(b.T, b.e.Put(b.Context(), object{Key: "owner", Policy: retention.Never()}))
		must(b.T, b.e.Put(b.Context(), object{Key: "dependent", Policy: retention.Never(), Owners: []string{"owner"}}))
		must(b.T, b.e.Expire(b.Context(), "owner"))
		deliver(48 * time.Hour)
		b.wantCalls("dependent@2h0m0s", "owner@26h0m0s")
	})
}

func TestDeliveryWaitsForBothGraceAndWindow(t *testing.T) {
	for grace, want := range map[time.Duration]time.Duration{
		time.Hour:     2 * time.Hour,
		3 * time.Hour: 3 * time.Hour,
		4 * time.Hour: 26 * time.Hour,
	} {
		t.Run(grace.String(), func(t *testing.T) {
			underRunAndRunDue(t, config{Grace: grace}, "02:00-04:00 UTC", t0, func(b *bubble, deliver func(time.Duration)) {
				b.put(0, "a")
				b.wantNextWake(want)
				deliver(48 * time.Hour)
				b.wantCalls(fmt.Sprint("a@", want))
			})
		})
	}
}

func TestAClosedWindowSavesUpNoBurstUnderRate(t *testing.T) {
	inWindow(t, config{Rate: 1.0 / 32}, "02:00-02:01 UTC", t0, func(b *bubble) {
		b.put(0, "a", "b", "c", "d")
		b.run()
		for _, step := range []struct {
			wait time.Duration
			key  string
		}{{2*time.Hour + time.Second, "a"}, {32 * time.Second, "b"}, {24*time.Hour - 32*time.Second, "c"}, {32 * time.Second, "d"}} {
			b.pass(step.wait)
			if got := b.take(); len(got) != 1 || !strings.HasPrefix(got[0], step.key) {
				b.Fatalf("calls = %q, want only %s", got, step.key)
			}
		}
	})
}

func TestNoBatchStartsAfterTheWindowHasClosed(t *testing.T) {
	var started []time.Time
	cfg := config{BatchWait: 10 * time.Minute, OnExpireBatch: func(context.Context, []event) error {
		started = append(started, time.Now().UTC())
		return nil
	}}
	inWindow(t, cfg, "02:00-03:00 UTC", t0, func(b *bubble) {
		b.put(2*time.Hour+55*time.Minute, "a")
		b.run()
		b.pass(48 * time.Hour)
		if b.wantObjects(0); len(started) != 1 || started[0].Hour() != 2 {
			b.Errorf("batches started at %v, want one between 02:00 and 03:00", started)
		}
	})
}

func TestAWindowShorterThanBatchWaitStillDelivers(t *testing.T) {
	inWindow(t, config{BatchWait: time.Hour, OnExpireBatch: succeedBatch}, "02:00-02:05 UTC", t0, func(b *bubble) {
		b.put(2*time.Hour, "a")
		b.run()
		b.pass(27 * time.Hour)
		b.wantObjects(0)
	})
}

func (b *bubble) wantNextWake(d time.Duration) {
	b.Helper()
	if got, want := b.stats().NextWake, b.start.Add(d); !got.Equal(want) {
		b.Errorf("NextWake = %v, want %v", got, want.UTC())
	}
}

func TestNextWakeAllowsForTheWindow(t *testing.T) {
	inWindow(t, config{}, "02:00-04:00 UTC", t0, func(b *bubble) {
		if got := b.stats().NextWake; !got.IsZero() {
			b.Errorf("NextWake = %v without work", got)
		}
		b.put(5*time.Hour, "a")
		b.wantNextWake(26 * time.Hour)
		b.put(3*time.Hour, "a")
		b.wantNextWake(3 * time.Hour)
		b.pass(3*time.Hour + time.Minute)
		b.wantNextWake(3 * time.Hour) // a backlog
		b.pass(time.Hour)
		b.wantNextWake(26 * time.Hour)
	})
}

func TestAnObjectFallsDueOutsideTheWindowAndExplainSaysWhyItStays(t *testing.T) {
	const sentence = "Nothing is delivered until 2026-01-01T02:00:00Z, when the window opens."
	inWindow(t, config{}, "02:00-04:00 UTC", t0, func(b *bubble) {
		wantSentence := func(want bool) {
			b.Helper()
			x, err := b.e.Explain(b.Context(), "a")
			if must(b.T, err); strings.Contains(x.String(), sentence) != want {
				b.Errorf("%q is in this: %t, want %t\n%v", sentence, !want, want, x)
			}
		}
		b.put(time.Hour, "a")
		b.pass(time.Hour)
		b.wantStatus("a", expiry.Due, 0, "")
		wantSentence(true)
		b.pass(time.Hour)
		wantSentence(false)
	})
}
