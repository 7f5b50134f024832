package bolt

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

var fixturePath = flag.String("fixture", "", "write a file like testdata/format1.db to this new path")

// writeFixture stores every kind of state, as of an hour after t0.
func writeFixture(t *testing.T, path string) {
	s, c, ctx := open(t, newPath(t)), clock.NewManual(t0), t.Context()
	must(t, newEngine(t, s, config{Name: "other"}).Put(ctx, plain("apart")))
	e := newEngine(t, s, config{
		Clock: c, Backoff: func(int) time.Duration { return 2 * time.Hour }, OnStage: succeed,
		OnExpire: func(_ context.Context, ev event) error {
			switch ev.Key {
			case "failed":
				return expiry.Permanent(errBoom)
			case "claimed":
				must(t, s.Backup(ctx, path))
			}
			return errBoom
		},
	})
	after := retention.Relative[time.Duration]
	for _, o := range []object{
		{Key: "plain\x00\xff", Policy: after(4 * time.Hour)},
		{Key: "marked", Policy: retention.Since("closed", 5*time.Hour), Marks: retention.Marks{"closed": t0.Add(1)}},
		{Key: "kept", Policy: after(time.Minute), NotBefore: retention.Relative(retention.Years(7))},
		{Key: "used", Policy: after(time.Minute)},
		{Key: "user", Policy: after(6 * time.Hour), Uses: []string{"used"}},
		{Key: "staged", Policy: after(8 * time.Hour), Stages: []expiry.Stage{
			{Name: "noted", Policy: after(time.Minute)},
			{Name: "warned", Before: retention.Exactly(time.Hour), Required: true},
		}},
		{Key: "retrying", Policy: after(time.Minute)},
		{Key: "failed", Policy: after(time.Minute)},
		{Key: "owner", Policy: after(time.Minute)},
		{Key: "held", Policy: retention.Never(), Owners: []string{"owner"}, Holds: []string{"audit", "court"}},
		{Key: "claimed", Policy: after(time.Hour)},
	} {
		o.Value = fmt.Sprintf("value of %q", o.Key)
		must(t, e.Put(ctx, o))
	}
	for _, d := range []time.Duration{time.Minute, time.Hour} {
		c.Set(t0.Add(d))
		_, err := e.RunDue(ctx)
		must(t, err)
	}
}

// The file in testdata is never written again: every release must read it as it is.
func TestAFileOfFormat1StillOpens(t *testing.T) {
	checkFixture(t, fileOf(t, readFile(t, "testdata/format1.db")))
}

func TestEveryKindOfStateSurvivesACrash(t *testing.T) {
	path := cmp.Or(*fixturePath, newPath(t))
	writeFixture(t, path)
	checkFixture(t, fileOf(t, readFile(t, path)))
}

func checkFixture(t *testing.T, path string) {
	s, c, ctx := open(t, path), clock.NewManual(t0.Add(time.Hour)), t.Context()
	wantKeys(t, newEngine(t, s, config{Name: "other"}), "apart")
	var events []string
	record := func(_ context.Context, ev event) error {
		if ev.Value != fmt.Sprintf("value of %q", ev.Key) {
			t.Errorf("%q has the value %q", ev.Key, ev.Value)
		}
		events = append(events, strings.TrimSpace(fmt.Sprintf("%s#%d %s", ev.Key, ev.Attempt, ev.Stage)))
		return nil
	}
	e := newEngine(t, s, config{Clock: c, OnExpire: record, OnStage: record})

	stats, err := e.Stats(ctx)
	must(t, err)
	got := [...]int{stats.Objects, stats.Live, stats.Retrying, stats.Blocked, stats.Failed, stats.Draining}
	if want := [...]int{11, 5, 2, 2, 1, 1}; got != want || !stats.OldestDue.Equal(t0.Add(time.Minute)) {
		t.Errorf("Stats = %+v, want the counts %v", stats, want)
	}
	for q, want := range map[expiry.Query]string{
		{Owner: "owner"}:               "held",
		{Uses: "used"}:                 "user",
		{Hold: "court"}:                "held",
		{Phase: expiry.Draining}:       "owner",
		{DueBy: t0.Add(6 * time.Hour)}: "used retrying failed owner claimed plain\x00\xff marked user",
	} {
		if keys, err := list(ctx, e, q); err != nil || strings.Join(keys, " ") != want {
			t.Errorf("List(%+v) = %q, %v; want %q", q, keys, err, want)
		}
	}
	if got, err := e.Get(ctx, "failed"); err != nil || got.Phase != expiry.Failed || got.Attempts != 1 || !strings.Contains(got.LastError, "boom") {
		t.Errorf("Get = %+v, %v", got, err)
	}
	must(t, e.Put(ctx, object{Key: "new", Policy: retention.Never()}))
	if got, err := e.Get(ctx, "new"); err != nil || got.Generation <= 11 {
		t.Errorf("a new object has generation %d (error: %v)", got.Generation, err)
	}

	runAt := func(at time.Time, want ...string) {
		t.Helper()
		c.Set(at)
		events = nil
		if _, err := e.RunDue(ctx); err != nil || !slices.Equal(events, want) {
			t.Errorf("at %v: delivered %q (error: %v), want %q", at, events, err, want)
		}
	}
	exactlyAt := func(at time.Time, want ...string) {
		t.Helper()
		runAt(at.Add(-1))
		runAt(at, want...)
	}
	runAt(c.Now(), "claimed#2")
	exactlyAt(t0.Add(2*time.Hour+time.Minute), "retrying#2")
	exactlyAt(t0.Add(4*time.Hour), "plain\x00\xff#1")
	exactlyAt(t0.Add(5*time.Hour+1), "marked#1")
	exactlyAt(t0.Add(6*time.Hour), "user#1", "used#1")
	exactlyAt(t0.Add(7*time.Hour), "staged#1 warned")
	exactlyAt(t0.Add(8*time.Hour), "staged#1")
	exactlyAt(t0.AddDate(7, 0, 0), "kept#1")
	must(t, e.Release(ctx, "held", "audit"))
	runAt(c.Now())
	must(t, e.Release(ctx, "held", "court"))
	runAt(c.Now(), "held#1", "owner#1")
	wantKeys(t, e, "failed new")
	wantSound(t, s)
}
