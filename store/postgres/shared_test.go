package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
)

// newEngineAndBackend is newEngine, and also returns what the engine runs on.
func newEngineAndBackend(t *testing.T, s *Store, cfg engineConfig) (*engine, *backend) {
	b := &backend{Store: s}
	s.seal = driver.NewSeal(func(_ context.Context, name string, c clock.Clock) (driver.Backend, error) {
		b.engine, b.clock = name, c
		return b, nil
	})
	return newEngine(t, s, cfg), b
}

// callQueueIs waits until the queue of b is in a state.
func (b *backend) callQueueIs(t *testing.T, what string, is func(*callQueue) bool) {
	t.Helper()
	eventually(t, what, func() bool {
		b.calls.mu.Lock()
		defer b.calls.mu.Unlock()
		return is(&b.calls)
	})
}

// together starts calls on distinct keys so that one transaction takes them all, in order.
func (b *backend) together(t *testing.T, calls ...func() error) (answers []chan error) {
	t.Helper()
	return b.atOnce(t, false, calls...)
}

// atOnce has calls on distinct keys wait in order, and then lets them go to a server that is far, or near.
func (b *backend) atOnce(t *testing.T, far bool, calls ...func() error) (answers []chan error) {
	t.Helper()
	const another = "a call that is under way"
	b.callQueueIs(t, "earlier calls to end", func(q *callQueue) bool {
		if q.running > 0 {
			return false
		}
		q.running, q.underWay = maxSharedFar, map[string]int{another: 1}
		return true
	})
	for i, call := range calls {
		answer := make(chan error, 1)
		answers = append(answers, answer)
		go func() { answer <- call() }()
		b.callQueueIs(t, "a call to wait", func(q *callQueue) bool { return len(q.waiting) > i })
	}
	b.calls.leave(another)
	b.calls.mu.Lock()
	defer b.calls.mu.Unlock()
	b.calls.running = 0
	b.setFar(far)
	b.startSharedLocked()
	return answers
}

// setFar overrules what the machine's speed has made of the server's distance.
func (b *backend) setFar(far bool) {
	b.outlook.mu.Lock()
	defer b.outlook.mu.Unlock()
	b.outlook.trip = 1
	if far {
		b.outlook.trip = time.Hour
	}
}

func putter(ctx context.Context, e *engine, key string) func() error {
	return func() error { return e.Put(ctx, object{Key: key, Policy: inAnHour}) }
}

func TestCallsAtTheSameTimeShareTwoRoundTrips(t *testing.T) {
	w := new(wire)
	e, b := newEngineAndBackend(t, openStore(t, Config{}, connections(1), w.install), engineConfig{})
	must(t, e.SetJournal(t.Context(), retention.Never()))
	for _, round := range []string{"prepares the statements", "counts"} {
		put(t, e, inAnHour, round+"/held", round+"/removed")
		w.writes.Store(0)
		answers := b.together(t,
			putter(t.Context(), e, round+"/b"), putter(t.Context(), e, round+"/a"),
			func() error { return e.Hold(t.Context(), round+"/held", "legal") },
			func() error { return e.Remove(t.Context(), round+"/removed") },
			func() error { return e.Expire(t.Context(), round+"/absent") })
		for i, want := range []error{nil, nil, nil, nil, expiry.ErrNotFound} {
			wantErr(t, receive(t, "an answer", answers[i]), want)
		}
	}
	if n := w.writes.Load(); n != 2 {
		t.Errorf("the calls took %d round trips, want 2", n)
	}
	wantKeys(t, listKeys(t.Context(), t, e, expiry.Query{Prefix: "counts"}), "counts/a", "counts/b", "counts/held")
}

func TestAHookOfThePoolSeesEachCaller(t *testing.T) {
	type stranger struct{}
	errStranger := errors.New("this caller may not connect")
	e, b := newEngineAndBackend(t, openStore(t, Config{}, func(c *pgxpool.Config) {
		c.PrepareConn = func(ctx context.Context, _ *pgx.Conn) (bool, error) {
			err, _ := ctx.Value(stranger{}).(error)
			return true, err
		}
	}), engineConfig{})
	// A call that would share now waits for company that never comes.
	b.calls.running, b.calls.underWay = maxSharedFar, map[string]int{"another": 1}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	wantErr(t, putter(context.WithValue(ctx, stranger{}, errStranger), e, "a")(), errStranger)
	must(t, putter(ctx, e, "b")())
	wantKeys(t, listKeys(ctx, t, e, expiry.Query{}), "b")
}

// randomCall returns a call on key, of any kind that may share a transaction.
func randomCall(ctx context.Context, r *rand.Rand, key string) func(*engine) error {
	policy := []retention.Policy{atOnce, inAnHour, retention.Idle(time.Hour), retention.Since("closed", time.Hour)}[r.IntN(4)]
	o := object{Key: key, Value: fmt.Sprint(r.Int()), Policy: policy, Holds: []string{"h"}[:r.IntN(3)/2]}
	calls := []func(*engine) error{
		func(e *engine) error { return e.Put(ctx, o) },
		func(e *engine) error { return e.Put(ctx, o) },
		func(e *engine) error { _, err := e.Touch(ctx, key); return err },
		func(e *engine) error { return e.SetPolicy(ctx, key, policy) },
		func(e *engine) error { return e.Mark(ctx, key, "closed") },
		func(e *engine) error { return e.Hold(ctx, key, "h") },
		func(e *engine) error { return e.Release(ctx, key, "h") },
		func(e *engine) error { return e.Expire(ctx, key) },
		func(e *engine) error { return e.Remove(ctx, key) },
	}
	return calls[r.IntN(len(calls))]
}

// stateOf describes the objects, and each one's journal, but for their generations.
func stateOf(t *testing.T, e *engine) map[string][]any {
	state := make(map[string][]any)
	for s, err := range e.List(t.Context(), expiry.Query{}) {
		must(t, err)
		s.Generation = 0
		state[s.Key] = append(state[s.Key], s)
	}
	for entry, err := range e.Journal(t.Context(), expiry.JournalQuery{}) {
		must(t, err)
		entry.Generation, entry.Cursor = 0, ""
		state[entry.Key] = append(state[entry.Key], entry)
	}
	return state
}

func TestCallsThatShareATransactionDoWhatTheyWouldAlone(t *testing.T) {
	now, r := clock.NewManual(epoch), rand.New(rand.NewPCG(1, 2))
	cfg := engineConfig{Clock: now, OnExpire: new(journal).handle}
	alone := newSolitaryEngine(t, openStore(t, Config{EngineClock: true}), cfg)
	shared, b := newEngineAndBackend(t, openStore(t, Config{EngineClock: true}), cfg)
	keys := []string{"a", "b", "c", "d", "held/a", "held/b", "large", "owned", "user"}
	for _, e := range []*engine{alone, shared} {
		must(t, errors.Join(e.SetJournal(t.Context(), retention.Never()), e.HoldPrefix(t.Context(), "held/", "legal")))
		put(t, e, retention.Never(), "target")
		must(t, errors.Join(
			e.Put(t.Context(), object{Key: "large", Policy: inAnHour, Value: strings.Repeat("v", 10_000)}),
			e.Put(t.Context(), object{Key: "owned", Policy: inAnHour, Owners: []string{"target"}}),
			e.Put(t.Context(), object{Key: "user", Policy: inAnHour, Uses: []string{"target"}})))
	}
	for round := range effort.Pick(6, 10, 40) {
		var calls []func() error
		var want []error
		for _, key := range keys {
			call := randomCall(expiry.WithActor(t.Context(), "caller of "+key), r, key)
			calls, want = append(calls, func() error { return call(shared) }), append(want, call(alone))
		}
		for i, answer := range b.together(t, calls...) {
			if got := receive(t, "an answer", answer); fmt.Sprint(got) != fmt.Sprint(want[i]) {
				t.Fatalf("round %d, %q: got %v, but alone %v", round, keys[i], got, want[i])
			}
		}
		now.Advance(20 * time.Minute)
		for _, e := range []*engine{alone, shared} {
			_, err := e.RunDue(t.Context())
			must(t, err)
		}
		if got, want := stateOf(t, shared), stateOf(t, alone); !reflect.DeepEqual(got, want) {
			t.Fatalf("round %d: got\n%+v\nbut alone\n%+v", round, got, want)
		}
	}
}

func TestAKeyThatAnotherTransactionHasHoldsUpOnlyItsOwnCall(t *testing.T) {
	for i, key := range []string{"stored", "being inserted", "stored", "being inserted"} {
		s := openStore(t, Config{EngineClock: true}, connections(4))
		e, b := newEngineAndBackend(t, s, engineConfig{})
		put(t, e, inAnHour, "stored", "other")
		ctx, tx := beginTx(t, s, pgx.ReadCommitted)
		must(t, e.Put(ctx, object{Key: key, Policy: inAnHour, Holds: []string{"first"}}))
		if i >= 2 {
			b.encourage()
		}
		answers := b.together(t, putter(t.Context(), e, key), putter(t.Context(), e, "other"), putter(t.Context(), e, "new"))
		must(t, errors.Join(receive(t, "the call on another key", answers[1]), receive(t, "the call on a new key", answers[2])))
		put(t, e, inAnHour, "later") // while the first call still waits
		if len(answers[0]) > 0 {
			t.Fatalf("the call on %q did not wait, and returned %v", key, <-answers[0])
		}
		must(t, tx.Commit(ctx))
		must(t, receive(t, "the call that waited", answers[0]))
		wantKeys(t, get(t, e, key).Holds, "first")
	}
}

func TestACallThatTheServerRefusesFailsNoOther(t *testing.T) {
	s := openStore(t, Config{})
	e, b := newEngineAndBackend(t, s, engineConfig{})
	s.exec(t, `ALTER TABLE {schema}.lapse_records ADD CONSTRAINT not_that CHECK (key <> 'refused')`)
	answers := b.together(t, putter(t.Context(), e, "refused"), putter(t.Context(), e, "other"))
	wantText(t, receive(t, "the refusal", answers[0]), "not_that")
	must(t, receive(t, "the other call", answers[1]))
	wantKeys(t, listKeys(t.Context(), t, e, expiry.Query{}), "other")
}

func TestACallThatPanicsOrIsCancelledCommitsNothingAndFailsNoOther(t *testing.T) {
	e, b := newEngineAndBackend(t, openStore(t, Config{}), engineConfig{})
	put(t, e, inAnHour, "panics", "cancelled")
	change := func(ctx context.Context, key string, then func()) func() error {
		return func() (err error) {
			defer func() {
				if v := recover(); v != nil {
					err = fmt.Errorf("panic: %v", v)
				}
			}()
			return b.Update(ctx, driver.Hint{Keys: []string{key}, Shareable: true}, func(tx *driver.Tx) error {
				r := tx.Get(key)
				r.Value = []byte(`"changed"`)
				tx.Save(r)
				then()
				return nil
			})
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	answers := b.together(t, change(ctx, "cancelled", cancel), change(t.Context(), "panics", func() { panic("oops") }), putter(t.Context(), e, "other"))
	wantErr(t, receive(t, "the cancelled call", answers[0]), context.Canceled)
	wantText(t, receive(t, "the panic", answers[1]), "panic: oops")
	must(t, receive(t, "the other call", answers[2]))
	if values := get(t, e, "panics").Value + get(t, e, "cancelled").Value + get(t, e, "other").Value; values != "" {
		t.Errorf("a change was committed: %q", values)
	}
}

// A panicker is a tracer that panics at the statement that a context names.
type panicker struct{ pgx.QueryTracer }

type panicAt struct{}

func (panicker) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return ctx
}

func (panicker) TraceBatchQuery(ctx context.Context, _ *pgx.Conn, data pgx.TraceBatchQueryData) {
	if ctx.Value(panicAt{}) == data.SQL {
		panic("oops")
	}
}

func (panicker) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData) {}

func TestAPanicOfATracerReachesTheCallerWhoseContextItHad(t *testing.T) {
	e, b := newEngineAndBackend(t, openStore(t, Config{}, connections(1), func(c *pgxpool.Config) {
		c.ConnConfig.Tracer = panicker{multitracer.New()}
	}), engineConfig{})
	for _, sql := range []string{locking.begin, locking.commit} {
		answers := b.together(t, func() (err error) {
			defer func() { err = fmt.Errorf("recovered: %v", recover()) }()
			return putter(context.WithValue(t.Context(), panicAt{}, sql), e, "traced")()
		}, putter(t.Context(), e, "other"))
		wantText(t, receive(t, "the panic", answers[0]), "recovered: oops")
		if err := receive(t, "the other call", answers[1]); sql == locking.commit {
			wantText(t, err, "outcome of the commit is unknown")
		} else {
			must(t, err)
		}
	}
	put(t, e, inAnHour, "traced") // no connection is lost, and no lock left
}

func TestASharedTransactionWaitsForAConnectionAsLongAsAnyOfItsCallers(t *testing.T) {
	s := openStore(t, Config{}, connections(1))
	e, b := newEngineAndBackend(t, s, engineConfig{})
	conn, err := s.pool.Acquire(t.Context())
	must(t, err)
	defer conn.Release()
	start := func(keys ...string) (answers []chan error, cancel func()) {
		ctx, cancel := context.WithCancel(t.Context())
		calls := []func() error{putter(ctx, e, "cancelled")}
		for _, key := range keys {
			calls = append(calls, putter(t.Context(), e, key))
		}
		answers = b.together(t, calls...)
		b.callQueueIs(t, "the calls to be taken", func(q *callQueue) bool { return len(q.waiting) == 0 })
		return answers, cancel
	}
	answers, cancel := start()
	cancel()
	wantErr(t, receive(t, "the cancelled call", answers[0]), context.Canceled)

	answers, cancel = start("patient") // which first waits for the last transaction to end
	cancel()
	wantErr(t, receive(t, "the cancelled call", answers[0]), context.Canceled)
	conn.Release()
	must(t, receive(t, "the other call", answers[1]))
	wantKeys(t, listKeys(t.Context(), t, e, expiry.Query{}), "patient")
}

func TestASharedCommitOfUnknownOutcomeIsNotRepeated(t *testing.T) {
	w, runs := new(wire), 0
	e, b := newEngineAndBackend(t, openStore(t, Config{}, connections(1), w.install), engineConfig{})
	answers := b.together(t, putter(t.Context(), e, "k"), func() error {
		return b.Update(t.Context(), driver.Hint{Keys: []string{"other"}, Shareable: true}, func(*driver.Tx) error {
			runs++
			w.loseNext.Store(true)
			return nil
		})
	})
	wantErr(t, receive(t, "the Put", answers[0]), errCut)
	if err := receive(t, "the call that changes nothing", answers[1]); err != nil || runs != 1 {
		t.Errorf("the call that changes nothing ran %d times, and returned %v", runs, err)
	}
}

func TestManyCallersOnTwoReplicasLoseNoChange(t *testing.T) {
	s := openStore(t, Config{}, connections(4))
	replicas, keys := []*engine{newEngine(t, s, engineConfig{}), newEngine(t, s, engineConfig{})}, descending(12)
	var holds []string
	var wg sync.WaitGroup
	for caller := range 8 {
		hold := fmt.Sprint(caller)
		holds = append(holds, hold)
		wg.Go(func() {
			for _, i := range rand.New(rand.NewPCG(uint64(caller), 0)).Perm(len(keys)) {
				if err := replicas[caller%2].Put(t.Context(), object{Key: keys[i], Policy: inAnHour, Holds: []string{hold}}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	for _, key := range keys {
		wantKeys(t, slices.Sorted(slices.Values(get(t, replicas[0], key).Holds)), holds...)
	}
}
