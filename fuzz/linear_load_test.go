package fuzz

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
)

// A raceLoad is a load in a race. The callers meet on a few of its keys, which are spread
// among the rest. Those are fillers: they stay out of the history, and must each be
// delivered once, and not early.
type raceLoad struct {
	*raceEngines
	puts      []raceCall
	contended []string
	fillers   sync.Map // by key, the deadline of each that is yet to be delivered
}

var raceLoadOps = []string{"Put", "Put", "Touch", "Hold", "Release", "Release", "Remove", "Get", "Get"}

// plan makes a load that falls due after some seconds, and sends the callers to its keys.
func (l *raceLoad) plan(at loadSite, seconds int) {
	const contended = 8
	for i := range at.size {
		key, longer := at.member(i)
		c := raceCall{Op: "Put", Key: key, Value: "loaded", Seconds: seconds + longer}
		if l.puts = append(l.puts, c); (i+1)%(at.size/contended) == 0 {
			l.contended = append(l.contended, key)
		} else {
			l.fillers.Store(key, c.Seconds)
		}
	}
	l.key = func(rng *rand.Rand, _ string) string { return l.contended[rng.IntN(len(l.contended))] }
}

// put makes the load, which goes on past a Put that is refused. To the history it is a Put of each key.
func (l *raceLoad) put() {
	answers, start := make([]error, len(l.puts)), l.moment()
	if err := l.replicas[0].Update(l.Context(), func(tx *expiry.Tx[string]) error {
		for i, c := range l.puts {
			answers[i] = tx.Put(object{Key: c.Key, Value: c.Value, Policy: retention.Absolute(raceTime(c.Seconds))})
		}
		return nil
	}); err != nil {
		l.Errorf("the load failed: %v", err)
	}
	end := l.moment()
	for i, c := range l.puts {
		if slices.Contains(l.contended, c.Key) {
			l.record(raceEntry{c, l.known(raceAnswer{Err: answers[i]}), start, end})
		}
	}
}

func (l *raceLoad) onExpireBatch(ctx context.Context, events []event) error {
	results, now := make(expiry.BatchError, len(events)), raceSecond(l.clock.Now())
	for i, ev := range events {
		if slices.Contains(l.contended, ev.Key) {
			results[i] = l.onExpire(ctx, ev)
		} else if due, owed := l.fillers.LoadAndDelete(ev.Key); !owed || now < due.(int) {
			l.Errorf("%s came at second %d; it is owed at %v", ev.Key, now, due)
		}
	}
	return results
}

// awaitFillers lets time pass until the store is empty, and checks that none was lost.
func (l *raceLoad) awaitFillers() {
	await(l.T, "the fillers to go", func() bool {
		l.clock.Advance(time.Second)
		stats, err := l.replicas[0].Stats(l.Context())
		must(l, err)
		return stats.Objects == 0
	})
	for key := range l.fillers.Range {
		l.Fatalf("%s is gone, and was not delivered", key)
	}
}

// raceLoads is raceReplicas, with a load in each race and delivery in batches.
func raceLoads(t *testing.T, at loadSite, goal raceGoal, play func(*raceLoad, uint64), stores ...expiry.Store) {
	raceUntil(t, goal, raceObjectSpec, func(r *race, seed uint64) {
		l := new(raceLoad)
		l.raceEngines = newRaceEngines(r, func(cfg *config) {
			cfg.OnExpire, cfg.OnExpireBatch, cfg.BatchSize = nil, l.onExpireBatch, loadBatch
			cfg.Workers = cmp.Or(at.workers, cfg.Workers)
		}, stores...)
		l.failEvery = 11 // a batch with a failure is not settled beside a step
		defer l.deliver()()
		play(l, seed)
		l.drain()
		l.awaitFillers()
	})
}

func TestALoadIsLinearizable(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, at loadSite) {
		goal := raceGoal{deliveries: orSoak(effort.Pick[int64](30, 90, 250), 5000), seen: at.seen, paths: at.paths}
		raceLoads(t, at, goal, func(l *raceLoad, seed uint64) {
			l.plan(at, 2)
			// A load that begins late finds keys held or expiring. But if a caller takes a key that
			// it has found absent, it runs again in the usual way. So some find all those keys there.
			begin := 1 + seed/2%3*40
			if seed%2 == 0 {
				begin = 1
				for _, key := range l.contended {
					l.ask(raceCall{Op: "Put", Key: key, Value: "old", Seconds: 10})
				}
			}
			var loading sync.WaitGroup
			defer loading.Wait()
			var calls atomic.Uint64
			l.run(seed, raceLoadOps, func(caller int, c raceCall) raceAnswer {
				if calls.Add(1) == begin {
					loading.Go(l.put)
				}
				return l.do(caller, c)
			})
		}, at.reopen())
	}
	t.Run("bolt", func(t *testing.T) {
		t.Parallel()
		synctest.Test(t, func(t *testing.T) { check(t, boltLoadSite(t)) })
	})
	for name, site := range postgresLoadSites {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, site(t))
		})
	}
}

func TestOverlappedSettlingIsLinearizable(t *testing.T) {
	t.Parallel()
	raceBacklogs(t, nearLoadSite(t), overlapped)
}

func TestStepsThatOverlapAreLinearizable(t *testing.T) {
	t.Parallel()
	raceBacklogs(t, flightSite(t), behindFlight)
}

// raceBacklogs has callers race two replicas that deliver a load, until that has taken the path.
func raceBacklogs(t *testing.T, at loadSite, path fastPath) {
	at.Postgres.Poll = 50 * time.Millisecond
	goal := contestedDeliveries(orSoak(effort.Pick[int64](30, 100, 600), 10_000))
	// It must come while the callers are at work, and not only once they are done.
	goal.seen, goal.paths = newSightings(), []fastPath{path}
	raceLoads(t, at, goal, func(l *raceLoad, seed uint64) {
		l.plan(at, 1)
		l.put()
		before := at.seen.count(path)
		l.run(seed, raceLoadOps, l.do)
		if at.seen.count(path) > before {
			goal.seen.add(path)
		}
	}, at.reopen(), at.reopen())
}
