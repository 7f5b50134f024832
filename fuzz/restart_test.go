package fuzz

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
)

func TestRestartsThatRepeatThePutDoNotRestartTheCountdown(t *testing.T) {
	onEachStore(t, func(t *testing.T, at *site) {
		s := newService(t, at, config{})
		for range 3 {
			s.restart()
			s.put(object{Key: "created", Policy: retention.Relative(time.Hour)},
				object{Key: "enabled", Policy: retention.OnEnable(time.Hour)},
				object{Key: "idle", Policy: retention.Idle(time.Hour)},
				object{Key: "ready", Policy: retention.OnReady(time.Hour)})
			must(t, s.e.Mark(s.ctx, "ready", retention.Ready))
			s.wantFires()
			s.clock.Advance(20 * time.Minute)
		}
		s.wantFiresAt(t0.Add(time.Hour), "created", "enabled", "idle", "ready")
	})
}

func TestRestartsGiveNoNewAttempts(t *testing.T) {
	onEachStore(t, func(t *testing.T, at *site) {
		s := newService(t, at, config{MaxAttempts: 3})
		s.handle = func(context.Context, event) error { return errBoom }
		s.put(object{Key: "a", Policy: retention.Absolute(t0)})
		s.wantFires("a")
		s.wantFiresAt(t0.Add(time.Second), "a")
		s.wantFiresAt(t0.Add(3*time.Second), "a")
		s.wantTries("a", expiry.Failed, 3)
		s.wantFiresAt(t0.AddDate(100, 0, 0))
		s.wantTries("a", expiry.Failed, 3)
	})
}

func TestFarDeadlinesAreExactAfterARestart(t *testing.T) {
	onEachStore(t, func(t *testing.T, at *site) {
		s := newService(t, at, config{})
		first, epoch := time.Time{}.Add(1), time.Unix(0, 0).UTC()
		last := time.Date(9999, 12, 31, 23, 59, 59, 999999999, time.UTC)
		s.put(object{Key: "last", Policy: retention.Absolute(last)},
			object{Key: "585y", Policy: retention.Relative(retention.Years(585))},
			object{Key: "largest", Policy: retention.Relative(time.Duration(math.MaxInt64))},
			object{Key: "1s+1ns", Policy: retention.Relative(time.Second + 1)},
			object{Key: "1s", Policy: retention.Relative(time.Second)},
			object{Key: "epoch", Policy: retention.Absolute(epoch)},
			object{Key: "first", Policy: retention.Absolute(first)},
			object{Key: "never", Policy: retention.Never()})
		s.restart()
		s.wantFires("first", "epoch")
		if a, b := s.events[0].Deadline, s.events[1].Deadline; !a.Equal(first) || !b.Equal(epoch) {
			t.Errorf("the deadlines were %v and %v, want %v and %v", a, b, first, epoch)
		}
		s.wantFiresAt(t0.Add(time.Second), "1s")
		s.wantFiresAt(t0.Add(time.Second+1), "1s+1ns")
		s.wantFiresAt(t0.Add(math.MaxInt64), "largest")
		s.wantFiresAt(t0.AddDate(585, 0, 0), "585y")
		s.wantFiresAt(last, "last")
		s.wantObjects(1)
	})
}

// orders yields every order of objects.
func orders(objects []object) iter.Seq[[]object] {
	return func(yield func([]object) bool) {
		if len(objects) == 0 {
			yield(nil)
		}
		for i, o := range objects {
			for rest := range orders(slices.Concat(objects[:i], objects[i+1:])) {
				if !yield(append(rest, o)) {
					return
				}
			}
		}
	}
}

func TestNeitherTheOrderOfPutsNorRestartsChangeACascade(t *testing.T) {
	objects := []object{
		{Key: "cluster", Policy: retention.Relative(2 * time.Hour), Cascade: expiry.OwnerFirst},
		{Key: "a/job", Policy: retention.Relative(time.Hour)},
		{Key: "a/pod", Policy: retention.Never(), Owners: []string{"a/job", "cluster"}},
		{Key: "a/log", Policy: retention.Never(), Owners: []string{"a/pod"}, Uses: []string{"disk"}},
	}
	namespace := func(key string) string { return key[:max(strings.Index(key, "/"), 0)] }
	want := []string{
		"a/job deadline-passed 1h0m0s", "cluster deadline-passed 2h0m0s",
		"a/log owner-expired 2h0m0s", "a/pod owner-expired 2h0m0s", "disk deadline-passed 3h0m0s",
	}
	onEachStore(t, func(t *testing.T, at *site) {
		s := newService(t, at, config{Scope: namespace})
		stride, n := effort.Pick(5, 5, 1), 0
		for order := range orders(objects) {
			if n++; n%stride != 0 {
				continue
			}
			s.clock.Set(t0)
			s.put(append(order, object{Key: "disk", Policy: retention.Unused(time.Hour)})...)
			var got []string
			for range 3 {
				s.clock.Advance(time.Hour)
				for more := true; more; { // one event a process
					s.restart()
					ctx, stop := context.WithCancel(s.ctx)
					s.handle = func(_ context.Context, ev event) error {
						got = append(got, fmt.Sprint(ev.Key, " ", ev.Cause, " ", s.clock.Now().Sub(t0)))
						stop()
						return nil
					}
					_, err := s.e.RunDue(ctx)
					if more = errors.Is(err, context.Canceled); !more {
						must(t, err)
					}
					stop()
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("after putting %v\ndelivered %q\nwant      %q", order, got, want)
			}
			s.wantObjects(0)
		}
	})
}

func TestDurable(t *testing.T) {
	t.Parallel()
	for name, f := range map[string]func(*service){
		"AllThatAUserCanSee":       allThatAUserCanSeePersists,
		"HoldsAndNotBefore":        holdsAndNotBeforePersist,
		"Stages":                   stagesPersist,
		"Forced":                   forcedPersists,
		"Claims":                   claimsPersist,
		"AHalfSweptCascade":        aHalfSweptCascadePersists,
		"GenerationsNeverRepeat":   generationsNeverRepeat,
		"NamesKeepEnginesApart":    namesKeepEnginesApart,
		"KeysAndErrorsAreAnyBytes": keysAndErrorsAreAnyBytes,
	} {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, at *site) { f(newService(t, at, config{})) })
		})
	}
}

func allThatAUserCanSeePersists(s *service) {
	s.handle = func(_ context.Context, ev event) error {
		switch {
		case ev.Key == "failed":
			return expiry.Permanent(errBoom)
		case ev.Stage == "done":
			return nil
		}
		return errBoom
	}
	now, never := retention.Absolute(t0), retention.Never()
	s.put(object{Key: "failed", Policy: now},
		object{Key: "blocked", Policy: now, Holds: []string{"legal", "audit"}},
		object{Key: "draining", Policy: now},
		object{Key: "retrying", Policy: never, Owners: []string{"draining"}},
		object{Key: "orphaning", Policy: never, Cascade: expiry.Orphan},
		object{Key: "forced", Policy: never},
		object{
			Key: "rich", Value: "välue",
			Policy:    retention.Earliest(retention.Idle(day), retention.OnEnable(retention.Months(1))),
			NotBefore: retention.Since("closed", retention.Years(7)),
			Marks:     retention.Marks{retention.Created: t0.Add(-day - 1), "closed": t0.Add(-2)},
			Stages: []expiry.Stage{
				{Name: "done", Policy: now},
				{Name: "failing", Policy: now},
				{Name: "warned", Before: retention.Days(3), Required: true},
			},
			Owners: []string{"orphaning"}, Uses: []string{"blocked"}, Cascade: expiry.OwnerFirst,
		})
	s.runDue()
	s.clock.Advance(7)
	must(s, errors.Join(s.e.Mark(s.ctx, "rich", retention.Ready), s.e.Expire(s.ctx, "forced")))
	want := expiry.Stats{Now: s.clock.Now(), Objects: 7, Live: 1, Due: 1, Retrying: 2, Blocked: 1, Failed: 1, Draining: 1,
		NextWake: s.clock.Now(), OldestDue: t0}
	if got := s.stats(); got != want {
		s.Errorf("got  %+v\nwant %+v", got, want)
	}
	before := s.state()
	s.restart()
	if after := s.state(); after != before {
		s.Errorf("before the restart:\n%s\nafter it:\n%s", before, after)
	}
}

func holdsAndNotBeforePersist(s *service) {
	never, owners := retention.Never(), []string{"account"}
	s.put(object{Key: "account", Policy: retention.Relative(day)},
		object{Key: "mail", Policy: never, Owners: owners, Holds: []string{"legal"}},
		object{Key: "invoice", Policy: never, Owners: owners, NotBefore: retention.Relative(retention.Years(7)), Uses: []string{"key"}},
		object{Key: "key", Policy: retention.Relative(day)})
	s.wantFiresAt(t0.AddDate(1, 0, 0))
	for _, key := range []string{"mail", "invoice", "key"} {
		s.wantErr(s.e.Expire(s.ctx, key), expiry.ErrHeld)
	}
	s.wantFiresAt(t0.AddDate(7, 0, 0), "invoice", "key")
	must(s, s.e.Release(s.ctx, "mail", "legal"))
	s.restart()
	s.wantFires("mail", "account")
}

func stagesPersist(s *service) {
	s.put(object{Key: "a", Policy: retention.Relative(30 * day), Stages: []expiry.Stage{
		{Name: "suspended", Policy: retention.Relative(day)},
		{Name: "warned", Before: retention.Days(3), Required: true},
	}})
	s.wantFiresAt(t0.Add(day), "a:suspended")
	s.handle = func(context.Context, event) error { return expiry.Snooze(10 * day) }
	s.wantFiresAt(t0.Add(27*day), "a:warned")
	s.handle = nil
	s.wantFiresAt(t0.Add(37*day), "a:warned")
	s.wantFiresAt(t0.Add(40*day), "a")
}

func forcedPersists(s *service) {
	a := object{Key: "a", Policy: retention.Never()}
	s.put(a)
	must(s, s.e.Expire(s.ctx, "a"))
	s.clock.Advance(day)
	s.restart()
	s.put(a)
	s.wantFires("a")
	if ev := s.events[0]; ev.Cause != expiry.Forced || !ev.At.Equal(t0) {
		s.Errorf("it fell due at %v as %s, want at %v as forced", ev.At, ev.Cause, t0)
	}
}

// The store goes away under a handler, as it does when the process ends.
func claimsPersist(s *service) {
	s.put(object{Key: "a", Policy: retention.Absolute(t0)})
	s.handle = func(context.Context, event) error {
		s.site.close()
		return nil
	}
	if _, err := s.e.RunDue(s.ctx); err == nil {
		s.Fatal("RunDue recorded a result in a closed store")
	}
	first := s.events[0]
	s.handle = nil
	s.clock.Advance(s.site.Postgres.Lease)
	s.restart()
	s.wantFires("a")
	if ev := s.events[0]; ev.Attempt != 2 || ev.Claim <= first.Claim || ev.Generation != first.Generation {
		s.Errorf("after %+v came %+v, want the second attempt under a later claim", first, ev)
	}
}

// oneCommit is a Backend that fails after its first Update.
type oneCommit struct {
	driver.Backend
	spent bool
}

func (b *oneCommit) Update(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	if b.spent {
		return errBoom
	}
	b.spent = true
	return b.Backend.Update(ctx, h, fn)
}

func aHalfSweptCascadePersists(s *service) {
	const n = 1200 // more than a step of either store
	objects := []object{{Key: "owner", Policy: retention.Absolute(t0)}}
	for i := range n {
		objects = append(objects, object{Key: fmt.Sprint(i), Policy: retention.Never(), Owners: []string{"owner"}})
	}
	s.put(objects...)
	open := driver.OpenerOf(s.site.reopen())
	s.start(driver.NewSeal(func(ctx context.Context, name string, c clock.Clock) (driver.Backend, error) {
		b, err := open(ctx, name, c)
		return &oneCommit{Backend: b}, err
	}))
	_, err := s.e.RunDue(s.ctx)
	s.wantErr(err, errBoom)

	var batches [][]event
	s.cfg.OnExpire, s.cfg.OnExpireBatch = nil, func(_ context.Context, events []event) error {
		batches = append(batches, events)
		return nil
	}
	s.restart()
	if stats := s.stats(); stats.Draining != 1 || stats.Due == 0 || stats.Live == 0 {
		s.Fatalf("the cascade is not half swept: %+v", stats)
	}
	s.runDue()
	events, seen := slices.Concat(batches...), make(map[string]bool)
	for _, ev := range events {
		seen[ev.Key] = true
	}
	if last := batches[len(batches)-1]; len(events) != n+1 || len(seen) != n+1 || len(last) != 1 || last[0].Key != "owner" {
		s.Errorf("%d events came for %d keys, want one each for %d, and the owner's last", len(events), len(seen), n+1)
	}
	s.wantObjects(0)
}

func generationsNeverRepeat(s *service) {
	var last uint64
	for i := range 4 {
		s.put(object{Key: "a", Policy: retention.Absolute(t0)})
		generation := s.get("a").Generation
		if generation <= last {
			s.Fatalf("generation %d came after %d", generation, last)
		}
		if last = generation; i%2 == 0 {
			s.wantFires("a")
		} else {
			must(s, s.e.Remove(s.ctx, "a"))
		}
		s.restart() // on a store that is empty
	}
}

func namesKeepEnginesApart(s *service) {
	names := []string{"a", "A", "a/", "a/records", "a ", "a%", `'"; --`, "é", "e\u0301", strings.Repeat("n", 255)}
	for i, name := range names {
		s.cfg.Name = name
		s.start(s.cfg.Store)
		s.wantObjects(0)
		s.put(object{Key: "owner", Value: name, Policy: retention.Relative(day)},
			object{Key: fmt.Sprint(i), Policy: retention.Never(), Owners: []string{"owner"}})
	}
	s.clock.Advance(day)
	for i, name := range names {
		s.cfg.Name = name
		s.restart()
		s.wantObjects(2)
		if s.wantFires(fmt.Sprint(i), "owner"); s.events[1].Value != name {
			s.Errorf("engine %q got the value of %q", name, s.events[1].Value)
		}
	}
}

func keysAndErrorsAreAnyBytes(s *service) {
	var every []byte // long, and hard to compress
	for i := range 1024 {
		every = append(every, byte(i*(i/256*2+1)))
	}
	keys := []string{"\x00", "\x00\x00", "a", "a\x00", "a\xff", "a\xff\xff", "b", "\xff", `\x00`, "%", "_", `'"; --`, string(every)}
	var objects []object
	for _, key := range keys {
		objects = append(objects, object{Key: key, Policy: retention.Absolute(t0), Holds: []string{key}},
			object{Key: fmt.Sprintf("of %x", key[:min(len(key), 8)]), Policy: retention.Never(), Owners: []string{key}})
	}
	s.put(objects...)
	s.restart()
	wantListed := func(q expiry.Query, match func(object) bool) {
		var got, want []string
		for st, err := range s.e.List(s.ctx, q) {
			must(s, err)
			got = append(got, st.Key)
		}
		for _, o := range objects {
			if match(o) {
				want = append(want, o.Key)
			}
		}
		slices.Sort(want)
		if slices.Sort(got); !slices.Equal(got, want) {
			s.Errorf("List(%.40q) = %.40q, want %.40q", []string{q.Prefix, q.Hold, q.Owner}, got, want)
		}
	}
	for _, key := range keys {
		wantListed(expiry.Query{Prefix: key}, func(o object) bool { return strings.HasPrefix(o.Key, key) })
		wantListed(expiry.Query{Hold: key}, func(o object) bool { return o.Key == key })
		wantListed(expiry.Query{Owner: key}, func(o object) bool { return slices.Contains(o.Owners, key) })
		must(s, s.e.Release(s.ctx, key, key))
	}
	s.handle = func(_ context.Context, ev event) error {
		if ev.Cause == expiry.OwnerExpired {
			return nil
		}
		return errors.New(ev.Key)
	}
	s.runDue()
	s.restart()
	for _, key := range keys {
		if got := s.get(key).LastError; got != key {
			s.Errorf("the last error is %.40q, want %.40q", got, key)
		}
	}
	s.handle = nil
	s.wantFiresAt(t0.Add(time.Second), keys...)
}
