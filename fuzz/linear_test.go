package fuzz

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
)

// Times in a race are whole seconds from t0.
func raceTime(second int) time.Time { return t0.Add(time.Duration(second) * time.Second) }
func raceSecond(t time.Time) int    { return int(t.Sub(t0) / time.Second) }

// A raceCall is a call on one key, or a part of its delivery.
type raceCall struct {
	Op, Key  string
	Value    string
	Hold     string
	Seconds  int  // a deadline, or a length
	Relative bool // which of the two
}

// A raceAnswer has the fields that its call returns.
type raceAnswer struct {
	OK           bool
	Err          error
	Value, Holds string
	Deadline     int
	Phase        expiry.Phase
}

// A raceMoment has a place in the order of all moments, and the time that the clock showed.
type raceMoment struct {
	order  int64
	second int
}

// A raceEntry is a call that took effect between two moments. It may go by any
// time that the clock showed between them.
type raceEntry struct {
	raceCall
	answer     raceAnswer
	start, end raceMoment
}

// A raceSpec returns what a call answers at a given time, and the state of its key
// after it.
type raceSpec[S comparable] func(s S, c raceCall, now int) (S, raceAnswer)

// refused returns the entries of a key that no order of its calls explains, if any.
func (spec raceSpec[S]) refused(entries []raceEntry) []raceEntry {
	model := porcupine.NondeterministicModel{
		Init: func() []any { return []any{*new(S)} },
		Step: func(state, input, _ any) (states []any) {
			e := input.(raceEntry)
			for now := e.start.second; now <= e.end.second; now++ {
				if next, answer := spec(state.(S), e.raceCall, now); answer == e.answer {
					states = append(states, next)
				}
			}
			return states
		},
	}
	byKey := make(map[string][]porcupine.Operation)
	for _, e := range entries {
		byKey[e.Key] = append(byKey[e.Key], porcupine.Operation{Input: e, Call: e.start.order, Return: e.end.order})
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		if !porcupine.CheckOperations(model.ToModel(), byKey[key]) {
			return slices.DeleteFunc(slices.Clone(entries), func(e raceEntry) bool { return e.Key != key })
		}
	}
	return nil
}

var raceKeys = []string{"a", "b", "c"}

const raceCallers, raceCallsEach = 4, 60

// A race records the history of callers and deliveries that run at once.
type race struct {
	*testing.T
	clock *clock.Manual
	order atomic.Int64
	pulse chan struct{}                                 // a caller has made a call; closed when they have made all
	key   func(rng *rand.Rand, op string) string        // chooses one for a call
	edit  func(rng *rand.Rand, caller int, c *raceCall) // if set, has the last word on a call

	mu      sync.Mutex
	entries []raceEntry

	deliveries atomic.Int64
	contested  atomic.Int64 // calls that met a delivery
}

func newRace(t *testing.T) *race {
	return &race{T: t, clock: clock.NewManual(t0), pulse: make(chan struct{}), key: anyRaceKey}
}

func anyRaceKey(rng *rand.Rand, _ string) string { return raceKeys[rng.IntN(len(raceKeys))] }

func (r *race) moment() raceMoment { return raceMoment{r.order.Add(1), raceSecond(r.clock.Now())} }

// raceUnseen is the end of something that takes effect at some time after m, and
// does not depend on the time.
func raceUnseen(m raceMoment) raceMoment { return raceMoment{math.MaxInt64, m.second} }

func (r *race) record(e raceEntry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = append(r.entries, e)
}

// keys returns those that have had a call, in order.
func (r *race) keys() (keys []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.entries {
		keys = append(keys, e.Key)
	}
	return modelSet(keys)
}

func (r *race) call(c raceCall, do func(raceCall) raceAnswer) raceAnswer {
	start := r.moment()
	answer := do(c)
	end, keys := r.moment(), []string{c.Key}
	if c.Op == "Pause" || c.Op == "Resume" { // these are calls on every key
		keys = raceKeys
	}
	for _, c.Key = range keys {
		r.record(raceEntry{c, answer, start, end})
	}
	return answer
}

// run has several callers make random calls, and move the clock.
func (r *race) run(seed uint64, ops []string, do func(caller int, c raceCall) raceAnswer) {
	var callers sync.WaitGroup
	for caller := range raceCallers {
		callers.Go(func() {
			rng := rand.New(rand.NewPCG(seed, uint64(caller)))
			for i := range raceCallsEach {
				op := ops[rng.IntN(len(ops))]
				c := raceCall{
					Op: op, Key: r.key(rng, op), Value: fmt.Sprint(caller, ".", i),
					Hold: "legal", Seconds: rng.IntN(3), Relative: rng.IntN(2) == 0,
				}
				if !c.Relative {
					c.Seconds += raceSecond(r.clock.Now())
				}
				if r.edit != nil {
					r.edit(rng, caller, &c)
				}
				r.call(c, func(c raceCall) raceAnswer { return do(caller, c) })
				if rng.IntN(6) == 0 {
					r.clock.Advance(time.Second)
				}
				select {
				case r.pulse <- struct{}{}:
				default:
				}
				runtime.Gosched()
			}
		})
	}
	callers.Wait()
	close(r.pulse)
}

// linger counts a delivery, and makes it last for up to three calls.
func (r *race) linger() (number int64) {
	number = r.deliveries.Add(1)
	for range number % 4 {
		<-r.pulse
	}
	return number
}

// A raceGoal is how many deliveries races must have had, and how many calls must have met one.
type raceGoal struct {
	deliveries, contested int64

	paths []fastPath // that they must have reached
	seen  *sightings
}

// racesForPaths is how many races may go by before each path has been reached. Any one
// race may miss a path, as when a caller is in its way.
const racesForPaths = 60

func contestedDeliveries(n int64) raceGoal { return raceGoal{deliveries: n, contested: n / 5} }

// raceUntil checks new races until they have reached a goal.
func raceUntil[S comparable](t *testing.T, want raceGoal, spec raceSpec[S], run func(r *race, seed uint64)) {
	var races, calls, deliveries, contested int64
	for ; deliveries < want.deliveries || contested < want.contested || len(want.seen.missing(want.paths...)) > 0; races++ {
		if missing := want.seen.missing(want.paths...); races > racesForPaths && len(missing) > 0 {
			t.Fatalf("%d races never reached these paths: %q", races, missing)
		}
		if races > 10*want.deliveries {
			t.Fatalf("%d races had only %d deliveries, and %d calls met one", races, deliveries, contested)
		}
		r := newRace(t)
		run(r, uint64(races))
		if entries := spec.refused(r.entries); entries != nil {
			var text strings.Builder
			for _, e := range entries {
				fmt.Fprintf(&text, "%v to %v: %+v: %+v\n", e.start, e.end, e.raceCall, e.answer)
			}
			t.Fatalf("race %d is not linearizable:\n%s", races, &text)
		}
		calls += raceCallers * raceCallsEach
		deliveries += r.deliveries.Load()
		contested += r.contested.Load()
	}
	t.Logf("%d calls raced %d deliveries, and %d met one", calls, deliveries, contested)
	for _, p := range want.paths {
		t.Logf("%s: %d times", p, want.seen.count(p))
	}
}

// A raceForgery changes a true history into one that a faulty library would give.
type raceForgery func([]raceEntry) []raceEntry

func raceWithout(op string) raceForgery {
	return func(entries []raceEntry) []raceEntry {
		return slices.DeleteFunc(entries, func(e raceEntry) bool { return e.Op == op })
	}
}

func raceEdited(op string, edit func(*raceEntry)) raceForgery {
	return func(entries []raceEntry) []raceEntry {
		edit(&entries[slices.IndexFunc(entries, func(e raceEntry) bool { return e.Op == op })])
		return entries
	}
}

func raceTwice(op string) raceForgery {
	return func(entries []raceEntry) []raceEntry {
		return append(entries, entries[slices.IndexFunc(entries, func(e raceEntry) bool { return e.Op == op })])
	}
}

// wantForgeriesRefused checks that spec accepts a history, and none of its forgeries.
func (spec raceSpec[S]) wantForgeriesRefused(r *race, forgeries map[string]raceForgery) {
	if entries := spec.refused(r.entries); entries != nil {
		r.Fatalf("the true history is refused: %+v", entries)
	}
	for name, forge := range forgeries {
		if spec.refused(forge(slices.Clone(r.entries))) == nil {
			r.Errorf("a history with %s is accepted", name)
		}
	}
}
