package fuzz

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
)

// A raceObject is the state of one key of an Engine. Its policy is Idle if it is
// relative, and otherwise Absolute.
type raceObject struct {
	raceSetting
	exists, claimed   bool
	value, hold       string
	relative, forced  bool
	seconds           int
	touched, forcedAt int
}

// A raceSetting is the part of a key's state that outlasts its object.
type raceSetting struct {
	paused, covered bool // by a pause, and by a prefix hold
	dropped         bool // a handler still runs for an object that was untracked
}

func (o raceObject) held() bool { return o.hold != "" || o.covered }

func (o raceObject) deadline() int {
	if o.relative {
		return o.touched + o.seconds
	}
	return o.seconds
}

func (o raceObject) phase(now int) expiry.Phase {
	switch {
	case o.claimed:
		return expiry.Expiring
	case now < o.deadline() && (!o.forced || now < o.forcedAt):
		return expiry.Live
	case o.held():
		return expiry.Blocked
	}
	return expiry.Due
}

var raceObjectSpec raceSpec[raceObject] = func(o raceObject, c raceCall, now int) (raceObject, raceAnswer) {
	switch {
	case c.Op == "Pause" || c.Op == "Resume":
		answer := raceAnswer{Err: modelIf(c.Op == "Resume" && !o.paused, expiry.ErrNotFound)}
		o.paused = c.Op == "Pause"
		return o, answer
	case c.Op == "HoldPrefix" || c.Op == "ReleasePrefix":
		answer := raceAnswer{Err: modelIf(c.Op == "ReleasePrefix" && !o.covered, expiry.ErrNotFound)}
		o.covered = c.Op == "HoldPrefix"
		return o, answer
	case c.Op == "Untrack":
		o.dropped = o.dropped || o.claimed
		return raceObject{raceSetting: o.raceSetting}, raceAnswer{}
	case o.dropped && (c.Op == "succeed" || c.Op == "fail"):
		o.dropped = false
		return o, raceAnswer{OK: true}
	case !o.exists && c.Op == "Put":
		o.exists, o.touched = true, now
	case !o.exists:
		return o, raceAnswer{Err: expiry.ErrNotFound}
	case c.Op == "Get":
		return o, raceAnswer{Value: o.value, Holds: o.hold, Deadline: o.deadline(), Phase: o.phase(now)}
	case c.Op == "succeed":
		return raceObject{raceSetting: o.raceSetting}, raceAnswer{OK: o.claimed}
	case c.Op == "fail":
		answer := raceAnswer{OK: o.claimed}
		o.claimed = false
		return o, answer
	case c.Op == "Retry":
		return o, raceAnswer{}
	case o.claimed:
		return o, raceAnswer{Err: expiry.ErrExpiring}
	case o.held() && (c.Op == "Expire" || c.Op == "Remove"):
		return o, raceAnswer{Err: expiry.ErrHeld}
	}
	return o.change(c, now)
}

// change applies a call to an object that exists and is not claimed.
func (o raceObject) change(c raceCall, now int) (_ raceObject, a raceAnswer) {
	switch c.Op {
	case "claim":
		a = raceAnswer{OK: o.phase(now) == expiry.Due && !o.paused && !o.dropped, Value: o.value, Deadline: o.deadline()}
		o.claimed = true
	case "Put":
		o.value = c.Value
		fallthrough
	case "SetPolicy":
		if o.relative != c.Relative || o.seconds != c.Seconds {
			o.relative, o.seconds, o.forced, o.forcedAt = c.Relative, c.Seconds, false, 0
		}
	case "Touch":
		was := o
		o.touched = max(o.touched, now)
		if saved := o.paused && o.phase(now) == expiry.Live; was.phase(now) == expiry.Due && !saved {
			return was, raceAnswer{Err: expiry.ErrExpired}
		}
		a.Deadline = o.deadline()
	case "Rescue":
		was := o
		o.relative, o.seconds, o.forced, o.forcedAt = c.Relative, c.Seconds, false, 0
		if o.phase(now) != expiry.Live {
			return was, raceAnswer{Err: expiry.ErrExpired}
		}
	case "Hold":
		o.hold = c.Hold
	case "Release":
		o.hold = ""
	case "Expire":
		if !o.forced || now < o.forcedAt {
			o.forced, o.forcedAt = true, now
		}
	case "Remove":
		o = raceObject{raceSetting: o.raceSetting}
	}
	return o, a
}

// raceEngines are the replicas of one Engine in a race.
type raceEngines struct {
	*race
	replicas  []*expiry.Engine[string]
	idle      sync.Map // by key, the raceMoment when its handler last returned
	failEvery int64    // one in so many deliveries fails

	// Across replicas, only claims exclude a change of the controls: a call that began
	// before one may commit after it. So there the callers keep the two apart.
	controls sync.RWMutex
}

// newRaceEngines has edit change the configuration, unless it is nil.
func newRaceEngines(r *race, edit func(*config), stores ...expiry.Store) *raceEngines {
	re := &raceEngines{race: r, failEvery: 3}
	for _, store := range stores {
		cfg := config{
			OnExpire: re.onExpire, Clock: r.clock, Store: store, Name: "race", Workers: 2,
			Backoff: func(int) time.Duration { return time.Second }, Logger: slog.New(slog.DiscardHandler),
		}
		if edit != nil {
			edit(&cfg)
		}
		e, err := expiry.New(r.Context(), cfg)
		must(r, err)
		re.replicas = append(re.replicas, e)
	}
	return re
}

// onExpire records a claim, which was made some time before it was called, and a
// result, which is stored some time after it returns.
func (r *raceEngines) onExpire(_ context.Context, ev event) (err error) {
	idle, _ := r.idle.LoadOrStore(ev.Key, raceMoment{})
	claim := raceAnswer{OK: true, Value: ev.Value, Deadline: raceSecond(ev.Deadline)}
	r.record(raceEntry{raceCall{Op: "claim", Key: ev.Key}, claim, idle.(raceMoment), r.moment()})
	result := raceCall{Op: "succeed", Key: ev.Key}
	if r.linger()%r.failEvery == 0 {
		result.Op, err = "fail", errBoom
	}
	end := r.moment()
	r.idle.Store(ev.Key, end)
	r.record(raceEntry{result, raceAnswer{OK: true}, end, raceUnseen(end)})
	return err
}

var raceControls = []string{"Pause", "Resume", "HoldPrefix", "ReleasePrefix"}

func (r *raceEngines) do(caller int, c raceCall) (a raceAnswer) {
	ctx, e := r.Context(), r.replicas[caller%len(r.replicas)]
	policy := retention.Absolute(raceTime(c.Seconds))
	if c.Relative {
		policy = retention.Idle(time.Duration(c.Seconds) * time.Second)
	}
	if lock := r.controls.RLocker(); len(r.replicas) > 1 {
		if slices.Contains(raceControls, c.Op) {
			lock = &r.controls
		}
		lock.Lock()
		defer lock.Unlock()
	}
	switch c.Op {
	case "Pause":
		a.Err = e.Pause(ctx, c.Hold)
	case "Resume":
		a.Err = e.Resume(ctx, c.Hold)
	case "HoldPrefix":
		a.Err = e.HoldPrefix(ctx, c.Key, c.Hold)
	case "ReleasePrefix":
		a.Err = e.ReleasePrefix(ctx, c.Key, c.Hold)
	case "Retry":
		a.Err = e.Retry(ctx, c.Key)
	case "Rescue":
		a.Err = e.Rescue(ctx, c.Key, policy)
	case "Untrack":
		a.Err = e.Untrack(ctx, c.Key)
	case "Put":
		a.Err = e.Put(ctx, object{Key: c.Key, Value: c.Value, Policy: policy})
	case "SetPolicy":
		a.Err = e.SetPolicy(ctx, c.Key, policy)
	case "Touch":
		deadline, err := e.Touch(ctx, c.Key)
		a = raceAnswer{Err: err, Deadline: raceSecond(deadline)}
	case "Hold":
		a.Err = e.Hold(ctx, c.Key, c.Hold)
	case "Release":
		a.Err = e.Release(ctx, c.Key, c.Hold)
	case "Expire":
		a.Err = e.Expire(ctx, c.Key)
	case "Remove":
		a.Err = e.Remove(ctx, c.Key)
	case "Get":
		s, err := e.Get(ctx, c.Key)
		a = raceAnswer{Err: err, Value: s.Value, Holds: strings.Join(s.Holds, ","), Deadline: raceSecond(s.Deadline), Phase: s.Phase}
		if a.Phase == expiry.Retrying {
			a.Phase = expiry.Due
		}
	}
	return r.known(a)
}

// known returns an answer as the spec would give it, and counts one that has met a delivery.
func (r *raceEngines) known(a raceAnswer) raceAnswer {
	if errors.Is(a.Err, expiry.ErrExpiring) {
		r.contested.Add(1)
	}
	for _, known := range []error{expiry.ErrNotFound, expiry.ErrExpired, expiry.ErrExpiring, expiry.ErrHeld} {
		if errors.Is(a.Err, known) {
			return raceAnswer{Err: known}
		}
	}
	return a
}

func (r *raceEngines) ask(c raceCall) raceAnswer {
	return r.call(c, func(c raceCall) raceAnswer { return r.do(0, c) })
}

// onFewKeys has the callers meet on raceKeys, with a mix of calls that the seed chooses.
func (r *raceEngines) onFewKeys(seed uint64) {
	ops := []string{"Put", "Put", "Put", "SetPolicy", "Touch", "Touch", "Hold", "Release", "Release", "Expire", "Remove", "Get", "Get"}
	switch seed % 4 {
	case 0, 2:
		r.run(seed, slices.Concat(ops, ops, raceControls, []string{"Resume", "ReleasePrefix", "Retry", "Rescue", "Untrack"}), r.do)
	case 1: // a Touch after a Touch has a way of its own on PostgreSQL
		r.run(seed, slices.Concat(ops, slices.Repeat([]string{"Touch"}, len(ops))), r.do)
	default:
		r.run(seed, ops, r.do)
	}
}

// onNewKeys gives most Puts a new key, so that PostgreSQL guesses that each finds none. All
// other calls go to the newest keys, whose first Put may still be under way.
func (r *raceEngines) onNewKeys(seed uint64) {
	var newest atomic.Int64
	r.key = func(rng *rand.Rand, op string) string {
		if op == "Put" && rng.IntN(7) > 0 {
			return fmt.Sprint(newest.Add(1))
		}
		return fmt.Sprint(newest.Load() - rng.Int64N(3))
	}
	r.run(seed, append(slices.Repeat([]string{"Put"}, 8), "Touch", "Hold", "Expire", "Remove", "Get", "Get"), r.do)
}

// onOwnKeys has each caller keep an object alive, so that PostgreSQL guesses that a Touch finds
// what the last one left. Now and then a call goes to the object of another, and makes that wrong.
func (r *raceEngines) onOwnKeys(seed uint64) {
	r.edit = func(rng *rand.Rand, caller int, c *raceCall) {
		if rng.IntN(12) == 0 {
			caller = rng.IntN(raceCallers)
		}
		c.Key, c.Relative, c.Seconds = fmt.Sprint(caller), true, 3+rng.IntN(3)
	}
	r.run(seed, append(slices.Repeat([]string{"Touch"}, 24), "Put", "Put", "Put", "Put", "Hold", "Release", "Expire", "Get", "Get"), r.do)
}

// deliver runs every replica, and returns the function that stops them.
func (r *raceEngines) deliver() (stop func()) {
	var stops []func()
	for _, e := range r.replicas {
		stops = append(stops, churnRun(r.T, e.Run))
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// drain ends a race. All the objects of its history go, so no claim is left without a handler.
func (r *raceEngines) drain() {
	r.ask(raceCall{Op: "Resume", Hold: "legal"})
	for _, key := range r.keys() {
		r.ask(raceCall{Op: "ReleasePrefix", Key: key, Hold: "legal"})
		r.ask(raceCall{Op: "Release", Key: key, Hold: "legal"})
		await(r.T, key+" to go", func() bool {
			r.clock.Advance(time.Second)
			return errors.Is(r.ask(raceCall{Op: "Get", Key: key}).Err, expiry.ErrNotFound)
		})
	}
}

// raceReplicas has callers race Run, with a replica on each store.
func raceReplicas(t *testing.T, goal raceGoal, play func(*raceEngines, uint64), stores ...expiry.Store) {
	raceUntil(t, goal, raceObjectSpec, func(r *race, seed uint64) {
		re := newRaceEngines(r, nil, stores...)
		defer re.deliver()()
		play(re, seed)
		re.drain()
	})
}

func TestEngineIsLinearizable(t *testing.T) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			raceReplicas(t, contestedDeliveries(orSoak(effort.Pick[int64](200, 500, 2000), 100_000)), (*raceEngines).onFewKeys, nil)
		})
	})
	t.Run("bolt", func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) {
			raceReplicas(t, contestedDeliveries(orSoak(effort.Pick[int64](30, 30, 200), 10_000)), (*raceEngines).onFewKeys, boltSite(t).reopen())
		})
	})
}

func TestTwoReplicasAreLinearizable(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]struct {
		play  func(*raceEngines, uint64)
		goal  raceGoal
		paths []fastPath
	}{
		"few keys": {(*raceEngines).onFewKeys, contestedDeliveries(orSoak(effort.Pick[int64](30, 30, 200), 10_000)), nil},
		// Callers soon leave a key behind, so few calls meet its delivery.
		"new keys": {(*raceEngines).onNewKeys, raceGoal{deliveries: orSoak(effort.Pick[int64](100, 300, 1500), 50_000)}, []fastPath{guessedPut}},
		"own keys": {(*raceEngines).onOwnKeys, raceGoal{deliveries: orSoak(effort.Pick[int64](10, 20, 150), 5000)}, []fastPath{guessedTouch}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			one := postgresSite(t)
			one.Postgres.Poll = 50 * time.Millisecond
			other, goal := newSite(t, one.address), kind.goal
			goal.seen, goal.paths = newSightings(), kind.paths
			one.watch(goal.seen.add)
			other.watch(goal.seen.add)
			raceReplicas(t, goal, kind.play, one.reopen(), other.reopen())
		})
	}
}

func TestAForgedHistoryOfAnEngineIsNotLinearizable(t *testing.T) {
	r := newRaceEngines(newRace(t), nil, nil)
	close(r.pulse)
	for _, op := range []string{"Put", "Hold", "Expire", "Touch", "Release", "Pause", "HoldPrefix", "Rescue", "Resume", "ReleasePrefix"} {
		r.ask(raceCall{Op: op, Key: "a", Value: "new", Hold: "legal", Seconds: 1})
	}
	r.clock.Advance(time.Second)
	_, err := r.replicas[0].RunDue(t.Context())
	must(t, err)
	r.ask(raceCall{Op: "Get", Key: "a"})
	raceObjectSpec.wantForgeriesRefused(r.race, map[string]raceForgery{
		"a delivery while held":            raceWithout("Release"),
		"a delivery while paused":          raceWithout("Resume"),
		"a delivery under a prefix hold":   raceWithout("ReleasePrefix"),
		"a Rescue that is refused in time": raceEdited("Rescue", func(e *raceEntry) { e.answer.Err = expiry.ErrExpired }),
		"an end without a handler":         raceWithout("claim"),
		"two handlers at once":             raceTwice("claim"),
		"an early delivery":                raceEdited("claim", func(e *raceEntry) { e.end.second-- }),
		"a delivery of an old value":       raceEdited("claim", func(e *raceEntry) { e.answer.Value = "old" }),
		"an end after a failed handler":    raceEdited("succeed", func(e *raceEntry) { e.Op = "fail" }),
		"an Expire that beats a hold":      raceEdited("Expire", func(e *raceEntry) { e.answer.Err = nil }),
		"an ErrExpiring with no claim":     raceEdited("Touch", func(e *raceEntry) { e.answer = raceAnswer{Err: expiry.ErrExpiring} }),
	})
}
