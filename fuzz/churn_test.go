package fuzz

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// errChurnStore is the failure of a store, after which a caller repeats its call.
var errChurnStore = errors.New("the store failed on purpose")

// churnCall repeats call while the store fails. A repeat may get one of the
// errors in done, since the failed call may have been committed.
func churnCall(call func() error, done ...error) error {
	err := call()
	for errors.Is(err, errChurnStore) {
		if err = call(); slices.ContainsFunc(done, func(d error) bool { return errors.Is(err, d) }) {
			return nil
		}
	}
	return err
}

// A churn uses every feature of an Engine, on any clock. It keeps its own account
// of the events that it is owed, and of how soon each may come. That account holds
// however late the Engine or the caller runs.
type churn struct {
	t     *testing.T
	e     *expiry.Engine[string]
	clock clock.Clock
	unit  time.Duration // all lengths are small multiples of it

	ticks, families int
	agenda          map[int][]func() // the calls to make at each tick

	mu        sync.Mutex
	owed      map[string]*churnEvent // by "key" or "key:stage"
	delivered int
}

type churnEvent struct {
	floor   time.Time // it may not come earlier
	keepers int       // how many events or calls it waits for
	keeps   []churnWait
	tried   bool
	running bool
}

// A churnWait is an event that comes at least some time after another.
type churnWait struct {
	*churnEvent
	after time.Duration
}

// keep makes other wait until d after ev.
func (ev *churnEvent) keep(other *churnEvent, d time.Duration) {
	other.keepers++
	ev.keeps = append(ev.keeps, churnWait{other, d})
}

func (ev *churnEvent) notBefore(at time.Time) {
	if at.After(ev.floor) {
		ev.floor = at
	}
}

// now is the wall time, which deadlines are in.
func (c *churn) now() time.Time { return c.clock.Now().Round(0) }

// newChurn adds its handlers to cfg, for batches if that has a BatchSize.
func newChurn(t *testing.T, unit time.Duration, cfg config) *churn {
	c := &churn{t: t, clock: cmp.Or(cfg.Clock, clock.System()), unit: unit, agenda: make(map[int][]func()), owed: make(map[string]*churnEvent)}
	cfg.Name, cfg.Logger, cfg.OnStage = "churn", slog.New(slog.DiscardHandler), c.handle
	cfg.Backoff = func(int) time.Duration { return unit }
	cfg.Scope = func(key string) string { return key[:strings.IndexByte(key, '/')] }
	if cfg.BatchSize == 0 {
		cfg.OnExpire = c.handle
	} else {
		cfg.OnExpireBatch = c.handleBatch
	}
	must(t, churnCall(func() (err error) { c.e, err = expiry.New(t.Context(), cfg); return err }))
	return c
}

func (c *churn) handleBatch(ctx context.Context, events []event) error {
	results := make(expiry.BatchError, len(events))
	for i, ev := range events {
		results[i] = c.handle(ctx, ev)
	}
	return results
}

func (c *churn) handle(ctx context.Context, ev event) (err error) {
	label := strings.TrimSuffix(ev.Key+":"+string(ev.Stage), ":")
	c.mu.Lock()
	defer c.mu.Unlock()
	owed, now := c.owed[label], c.now()
	if owed == nil || owed.running || owed.keepers > 0 || now.Before(owed.floor) || ev.Value != "value of "+ev.Key {
		c.t.Errorf("at %v, %s came with %q; it is owed as %+v", now, label, ev.Value, owed)
		return nil
	}
	if !owed.tried {
		owed.tried, owed.running = true, true
		c.mu.Unlock()
		wait, err := c.firstTry(ctx, ev)
		c.mu.Lock()
		if owed.running = false; wait > 0 || err != nil {
			owed.notBefore(now.Add(wait))
			return err
		}
	}
	for _, w := range owed.keeps {
		w.keepers--
		w.notBefore(now.Add(w.after))
	}
	delete(c.owed, label)
	c.delivered++
	return nil
}

// firstTry returns what a handler first does, and how long that puts the event off.
func (c *churn) firstTry(ctx context.Context, ev event) (time.Duration, error) {
	switch _, kind, _ := strings.Cut(ev.Key, "/"); kind {
	case "flaky":
		return c.unit, errBoom
	case "snoozed":
		return 2 * c.unit, expiry.Snooze(2 * c.unit)
	case "failed":
		return 0, expiry.Permanent(errBoom)
	case "extended":
		return c.unit, c.e.Update(ctx, func(tx *expiry.Tx[string]) error {
			return tx.SetPolicy(ev.Key, retention.Absolute(tx.Now().Add(c.unit)))
		})
	case "slow":
		time.Sleep(c.unit / 16)
		return 0, ctx.Err()
	}
	return 0, nil
}

// add puts a family of objects, and plans the calls that will follow.
func (c *churn) add() {
	c.families++
	u, now, prefix := c.unit, c.now(), fmt.Sprint(c.families, "/")
	var objects []object
	owed := make(map[string]*churnEvent)
	owe := func(name string, least time.Duration) *churnEvent {
		owed[prefix+name] = &churnEvent{floor: now.Add(least)}
		return owed[prefix+name]
	}
	declare := func(name string, least time.Duration, o object) *churnEvent {
		o.Key, o.Value = prefix+name, "value of "+prefix+name
		objects = append(objects, o)
		return owe(name, least)
	}
	for _, name := range []string{"flaky", "snoozed", "failed", "extended", "slow"} {
		declare(name, u, object{Policy: retention.Relative(u)})
	}
	declare("retained", 3*u, object{Policy: retention.Absolute(now), NotBefore: retention.Relative(3 * u)})
	declare("session", 2*u, object{Policy: retention.Idle(2 * u)})
	declare("held", u, object{Policy: retention.Relative(u), Holds: []string{"first"}}).keepers++
	declare("ready", u, object{Policy: retention.OnReady(u)}).keepers++
	for _, name := range []string{"enabled", "forced", "removed"} {
		declare(name, 0, object{Policy: retention.Never()}).keepers++
	}
	owe("staged:suspended", u).keep(declare("staged", 0, object{
		Policy: retention.Since("suspended", u),
		Stages: []expiry.Stage{{Name: "suspended", Policy: retention.Idle(u)}},
	}), u)

	cascade := []expiry.Cascade{expiry.Orphan, expiry.DependentsFirst, expiry.OwnerFirst}[c.families%3]
	owner := declare("owner", 2*u, object{
		Policy: retention.Relative(2 * u), Cascade: cascade,
		Stages: []expiry.Stage{{Name: "warned", Before: retention.Exactly(u), Required: true}},
	})
	warning, used := owe("owner:warned", u), declare("used", u, object{Policy: retention.Unused(u)})
	warning.keep(owner, u)
	for _, name := range []string{"dependent1", "dependent2"} {
		o := object{Policy: retention.Never(), Owners: []string{prefix + "owner"}, Uses: []string{prefix + "used"}}
		switch cascade {
		case expiry.Orphan:
			o.Policy = retention.Relative(4 * u)
			declare(name, 4*u, o).keep(used, u)
		case expiry.DependentsFirst:
			dependent := declare(name, 2*u, o)
			warning.keep(dependent, u)
			dependent.keep(owner, 0)
			dependent.keep(used, u)
		case expiry.OwnerFirst:
			dependent := declare(name, 2*u, o)
			owner.keep(dependent, 0)
			dependent.keep(used, u)
		}
	}
	c.locked(func() { maps.Copy(c.owed, owed) })
	must(c.t, churnCall(func() error { return putAll(c.t.Context(), c.e, objects) }))
	c.plan(prefix, owed)
}

func (c *churn) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// churnGone are the errors of a call on an object that is going or gone.
var churnGone = []error{expiry.ErrExpired, expiry.ErrExpiring, expiry.ErrNotFound}

// plan puts the calls on a family on the agenda.
func (c *churn) plan(prefix string, owed map[string]*churnEvent) {
	ctx, e, u := c.t.Context(), c.e, c.unit
	at := func(tick int, f func()) { c.agenda[c.ticks+tick] = append(c.agenda[c.ticks+tick], f) }
	// free makes the call that lets an object go, d later.
	free := func(name string, d time.Duration, call func(key string) error) {
		c.locked(func() {
			owed[prefix+name].keepers--
			owed[prefix+name].notBefore(c.now().Add(d))
		})
		must(c.t, churnCall(func() error { return call(prefix + name) }, churnGone...))
	}
	at(1, func() {
		must(c.t, churnCall(func() error { return e.Hold(ctx, prefix+"held", "second") }))
		must(c.t, churnCall(func() error { return e.Release(ctx, prefix+"held", "first") }))
		free("ready", u, func(key string) error { return e.Mark(ctx, key, retention.Ready) })
		c.touch(prefix+"session", owed[prefix+"session"])
	})
	at(2, func() {
		free("enabled", u, func(key string) error { return e.SetPolicy(ctx, key, retention.OnEnable(u)) })
		if err := churnCall(func() error { return e.Expire(ctx, prefix+"held") }); !errors.Is(err, expiry.ErrHeld) {
			c.t.Errorf("Expire of what is held returned %v", err)
		}
		must(c.t, churnCall(func() error { return e.Remove(ctx, prefix+"removed") }, expiry.ErrNotFound))
		c.locked(func() { delete(c.owed, prefix+"removed") })
		c.inspect(prefix + "held")
	})
	at(3, func() { free("forced", 0, func(key string) error { return e.Expire(ctx, key) }) })
	at(4, func() { free("held", 0, func(key string) error { return e.Release(ctx, key, "second") }) })
}

// touch may come too late, but only if the deadline may have passed.
func (c *churn) touch(key string, owed *churnEvent) {
	before := c.now()
	err := churnCall(func() error { _, err := c.e.Touch(c.t.Context(), key); return err })
	c.locked(func() {
		gone := slices.ContainsFunc(churnGone, func(e error) bool { return errors.Is(err, e) })
		if err == nil {
			owed.notBefore(before.Add(2 * c.unit))
		} else if !gone || c.now().Before(owed.floor) {
			c.t.Errorf("at %v, with a deadline of at least %v: %v", c.now(), owed.floor, err)
		}
	})
}

// inspect reads an object that is overdue and held.
func (c *churn) inspect(key string) {
	var s status
	must(c.t, churnCall(func() (err error) { s, err = c.e.Get(c.t.Context(), key); return err }))
	var x expiry.Explanation
	must(c.t, churnCall(func() (err error) { x, err = c.e.Explain(c.t.Context(), key); return err }))
	if s.Phase != expiry.Blocked || !slices.Equal(s.Holds, []string{"second"}) || !strings.Contains(x.String(), "second") {
		c.t.Errorf("%s is %s and held by %q: %v", key, s.Phase, s.Holds, x)
	}
}

// tick makes the calls that are on the agenda, and revives what has failed. At
// least a unit passes before each.
func (c *churn) tick() {
	ctx := c.t.Context()
	var failed []string
	must(c.t, churnCall(func() error {
		failed = nil
		for s, err := range c.e.List(ctx, expiry.Query{Phase: expiry.Failed}) {
			if err != nil {
				return err
			}
			failed = append(failed, s.Key)
		}
		return nil
	}))
	for _, key := range failed {
		if !strings.HasSuffix(key, "/failed") {
			c.t.Errorf("%s has failed", key)
		}
		must(c.t, churnCall(func() error { return c.e.Expire(ctx, key) }, churnGone...))
	}
	c.ticks++
	for _, call := range c.agenda[c.ticks] {
		call()
	}
	delete(c.agenda, c.ticks)
}

func (c *churn) stats() (s expiry.Stats) {
	must(c.t, churnCall(func() (err error) { s, err = c.e.Stats(c.t.Context()); return err }))
	return s
}

// left returns the events that are still owed.
func (c *churn) left() (labels []string) {
	c.locked(func() { labels = slices.Sorted(maps.Keys(c.owed)) })
	return labels
}

// drain lets units of time pass, and ticks, until nothing is owed or stored.
func (c *churn) drain(units int, pass func()) {
	for ; len(c.left()) > 0 || c.stats().Objects > 0; c.tick() {
		if units--; units < 0 {
			c.t.Fatalf("%d objects never went; these events are owed: %q", c.stats().Objects, c.left())
		}
		pass()
	}
}

// churnRun starts run, and returns the function that stops it.
func churnRun(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- run(ctx) }()
	return func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
}
