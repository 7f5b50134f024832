package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
)

func toucher(ctx context.Context, e *engine, key string) func() error {
	return func() error {
		_, err := e.Touch(ctx, key)
		return err
	}
}

func TestATouchAfterATouchTakesOneRoundTrip(t *testing.T) {
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		w := new(wire)
		s := openStore(t, Config{}, connections(1), w.install, func(c *pgxpool.Config) { c.ConnConfig.DefaultQueryExecMode = mode })
		e := newEngine(t, s, engineConfig{})
		put(t, e, idleHour, "k")
		eventually(t, "a Touch in one round trip", func() bool {
			var deadline time.Time
			before := s.time(t)
			trips := w.trips(t, func() (err error) {
				deadline, err = e.Touch(t.Context(), "k")
				return err
			})
			after := s.time(t)
			if at := deadline.Add(-time.Hour); at.Before(before) || at.After(after) || !get(t, e, "k").Deadline.Equal(deadline) {
				t.Fatalf("%v: it was touched at %v, not between %v and %v, or that was not stored", mode, at, before, after)
			}
			return trips == 1
		})
	}
}

func TestReplicasThatTouchAKeyInTurnStopGuessing(t *testing.T) {
	w := new(wire)
	s := openStore(t, Config{}, connections(1), w.install)
	e, other := newEngine(t, s, engineConfig{}), newEngine(t, s, engineConfig{})
	put(t, e, idleHour, "k")
	for range maxCredit {
		must(t, errors.Join(toucher(t.Context(), e, "k")(), toucher(t.Context(), other, "k")()))
	}
	if trips := w.trips(t, toucher(t.Context(), e, "k")); trips != 2 {
		t.Errorf("a Touch took %d round trips, want 2", trips)
	}
}

func TestATouchLeavesNoPremiseThatIsLargeOrSureToMiss(t *testing.T) {
	e, b := newEngineAndBackend(t, openStore(t, Config{}), engineConfig{})
	_, err := e.Define(t.Context(), expiry.Class{
		Name: "backups", Revision: 1, Policy: retention.Since(retention.Superseded, time.Hour), Keep: retention.Keep{Last: 3},
	})
	must(t, err)
	for _, o := range []object{
		{Key: "usual", Policy: idleHour},
		{Key: "large", Policy: idleHour, Value: strings.Repeat("v", maxRecalledValue+1)},
		{Key: "overdue", Policy: atOnce, Holds: []string{"legal"}},
		{Key: "grouped", Class: "backups", Group: "g"},
	} {
		must(t, errors.Join(e.Put(t.Context(), o), toucher(t.Context(), e, o.Key)()))
		if kept := b.touched.take(o.Key) != nil; kept != (o.Key == "usual") {
			t.Errorf("%s: a premise was kept: %v", o.Key, kept)
		}
	}
}

func TestATouchOnAGuessKeepsWhatAnotherReplicaHasJustDone(t *testing.T) {
	s, ctx := openStore(t, Config{}), t.Context()
	other := newEngine(t, s, engineConfig{})
	e, b := newEngineAndBackend(t, s, engineConfig{})
	touchAround := func(key string, change func() error) error {
		must(t, toucher(ctx, e, key)())
		must(t, change())
		b.encourage()
		return toucher(ctx, e, key)()
	}
	put(t, e, idleHour, "held", "removed", "expired")

	must(t, touchAround("held", func() error { return other.Hold(ctx, "held", "legal") }))
	wantKeys(t, get(t, e, "held").Holds, "legal")
	wantErr(t, touchAround("removed", func() error { return other.Remove(ctx, "removed") }), expiry.ErrNotFound)
	wantErr(t, touchAround("expired", func() error { return other.Expire(ctx, "expired") }), expiry.ErrExpired)

	// A revision changes the header, and leaves the record as it is.
	_, err := other.Define(ctx, expiry.Class{Name: "sessions", Revision: 1, Policy: idleHour})
	must(t, errors.Join(err, e.Put(ctx, object{Key: "member", Class: "sessions"})))
	must(t, toucher(ctx, e, "member")())
	_, err = other.Define(ctx, expiry.Class{Name: "sessions", Revision: 2, Policy: retention.Idle(9 * time.Hour), Wait: time.Minute})
	must(t, err)
	b.encourage()
	deadline, err := e.Touch(ctx, "member")
	if err != nil || deadline.Before(s.time(t).Add(8*time.Hour)) {
		t.Errorf("after a revision to nine hours, Touch = %v, %v", deadline, err)
	}
}

func TestATouchThatBringsAMemberUpToDateMovesItInTheListOfItsClass(t *testing.T) {
	s, ctx := openStore(t, Config{}), t.Context()
	e, b := newEngineAndBackend(t, s, engineConfig{})
	_, err := e.Define(ctx, expiry.Class{Name: "sessions", Revision: 1, Policy: idleHour})
	must(t, errors.Join(err, e.Put(ctx, object{Key: "old", Class: "sessions"}), toucher(ctx, e, "old")()))
	listed := func() (names string) {
		const sql = `SELECT string_agg(name::text, ' ') FROM {schema}.lapse_notes WHERE position($1::bytea IN name) = 1`
		must(t, s.pool.QueryRow(ctx, s.schema.expand(sql), []byte(record.Members)).Scan(&names))
		return names
	}
	before := listed()
	_, err = e.Define(ctx, expiry.Class{Name: "sessions", Revision: 2, Policy: retention.Idle(9 * time.Hour), Wait: time.Minute})
	must(t, errors.Join(err, e.Put(ctx, object{Key: "new", Class: "sessions"}), e.Remove(ctx, "new"))) // so that the guess knows the revision
	b.encourage()
	must(t, toucher(ctx, e, "old")())
	if listed() == before {
		t.Error("it is still listed under the first edition")
	}
}

func TestATouchOnAGuessAtTheTimeCountsOnlyIfThatHasJustCome(t *testing.T) {
	s := openStore(t, Config{})
	e, b := newEngineAndBackend(t, s, engineConfig{})
	put(t, e, idleHour, "k")
	for _, off := range []time.Duration{-30 * time.Minute, 30 * time.Minute} {
		must(t, toucher(t.Context(), e, "k")())
		b.encourage()
		b.outlook.clock.read = b.outlook.clock.read.Add(off)
		before := s.time(t)
		must(t, toucher(t.Context(), e, "k")())
		if at := get(t, e, "k").Marks[retention.Touched]; at.Before(before) || at.After(s.time(t)) {
			t.Errorf("with a guess that is off by %v, it was touched %v after the call began", off, at.Sub(before))
		}
	}
}

func TestALockedRowDelaysNoOtherTouchOnAGuess(t *testing.T) {
	s := openStore(t, Config{})
	e, b := newEngineAndBackend(t, s, engineConfig{})
	put(t, e, idleHour, "free", "locked")
	must(t, errors.Join(toucher(t.Context(), e, "free")(), toucher(t.Context(), e, "locked")()))
	inTx, tx := beginTx(t, s, pgx.ReadCommitted)
	must(t, e.Hold(inTx, "locked", "legal"))

	b.encourage()
	answers := b.together(t, toucher(t.Context(), e, "locked"), toucher(t.Context(), e, "free"), putter(t.Context(), e, "new"))
	must(t, errors.Join(receive(t, "the Touch of a free row", answers[1]), receive(t, "the Put", answers[2])))
	must(t, tx.Commit(t.Context()))
	must(t, receive(t, "the Touch of the locked row", answers[0]))
	wantKeys(t, get(t, e, "locked").Holds, "legal")
}

// A beforeLock calls its function, once, before the trip that would lock a row on a guess.
type beforeLock struct{ f atomic.Pointer[func()] }

func (h *beforeLock) TraceBatchStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	for _, q := range data.Batch.QueuedQueries {
		if strings.Contains(q.SQL, "lapse.places") {
			if f := h.f.Swap(nil); f != nil {
				(*f)()
			}
		}
	}
	return ctx
}

func (*beforeLock) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (*beforeLock) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*beforeLock) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*beforeLock) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}

func TestNoTouchOnAGuessSavesAnObjectThatAnotherHasFoundExpired(t *testing.T) {
	for _, left := range []time.Duration{1, maxGuessAge, maxGuessAge + 1, time.Minute} {
		hook, now := new(beforeLock), clock.NewManual(epoch)
		s := openStore(t, Config{EngineClock: true}, func(c *pgxpool.Config) { c.ConnConfig.Tracer = hook })
		other := newEngine(t, s, engineConfig{Clock: now})
		e, b := newEngineAndBackend(t, s, engineConfig{Clock: now})
		put(t, e, idleHour, "k")
		must(t, toucher(t.Context(), e, "k")())
		now.Advance(time.Hour - left)

		var want error
		overtake := func() {
			now.Advance(left)
			want = expiry.ErrExpired
			wantErr(t, toucher(t.Context(), other, "k")(), want)
		}
		hook.f.Store(&overtake)
		b.encourage()
		err := toucher(t.Context(), e, "k")()
		if guessed := want != nil; !errors.Is(err, want) || guessed != (left > maxGuessAge) {
			t.Errorf("%v before the deadline: guessed %v, and Touch = %v, want %v", left, guessed, err, want)
		}
	}
}

func TestTouchesOnAGuessDoWhatTheyWouldWithoutOne(t *testing.T) {
	now, r, ctx := clock.NewManual(epoch), rand.New(rand.NewPCG(7, 8)), t.Context()
	cfg := engineConfig{Clock: now, OnExpire: new(journal).handle, OnStage: func(context.Context, event) error { return nil }}
	plain := newSolitaryEngine(t, openStore(t, Config{EngineClock: true}), cfg)
	guessing, b := newEngineAndBackend(t, openStore(t, Config{EngineClock: true}), cfg)
	both := func(call func(*engine) error) {
		if got, want := call(guessing), call(plain); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got %v, but without a guess %v", got, want)
		}
	}
	both(func(e *engine) error {
		_, err := e.Define(ctx, expiry.Class{Name: "sessions", Revision: 1, Policy: idleHour})
		must(t, errors.Join(err, e.SetJournal(ctx, retention.Never()), e.HoldPrefix(ctx, "0", "legal")))
		return e.Put(ctx, object{Key: "owner", Policy: retention.Never()})
	})
	kinds := []object{
		{Policy: idleHour}, {Policy: idleHour, Value: strings.Repeat("v", 2*maxRecalledValue)}, {Policy: inAnHour}, {Policy: retention.Never()},
		{Class: "sessions"}, {Policy: idleHour, Holds: []string{"h"}}, {Policy: idleHour, Owners: []string{"owner"}},
		{Policy: idleHour, Stages: []expiry.Stage{{Name: "warned", Before: retention.Exactly(40 * time.Minute)}}},
	}
	for round := range 24 {
		var calls []func() error
		var want []error
		for i := range kinds {
			key := fmt.Sprint(i)
			switch o := kinds[(i+round/8)%len(kinds)]; {
			case round%8 == 0:
				o.Key = key
				both(func(e *engine) error { return e.Put(ctx, o) })
			case r.IntN(12) == 0:
				both(func(e *engine) error { return e.Expire(ctx, key) })
			case r.IntN(4) > 0:
				calls, want = append(calls, toucher(ctx, guessing, key)), append(want, toucher(ctx, plain, key)())
			}
		}
		b.encourage()
		for i, answer := range b.atOnce(t, true, calls...) { // so that those that can guess do
			if got := receive(t, "an answer", answer); fmt.Sprint(got) != fmt.Sprint(want[i]) {
				t.Fatalf("round %d, call %d: got %v, but without a guess %v", round, i, got, want[i])
			}
		}
		now.Advance(25 * time.Minute)
		both(func(e *engine) error {
			_, err := e.RunDue(ctx)
			return err
		})
		if got, want := stateOf(t, guessing), stateOf(t, plain); !reflect.DeepEqual(got, want) {
			t.Fatalf("round %d: got\n%+v\nbut without a guess\n%+v", round, got, want)
		}
	}
}

func TestATouchOnAGuessOfUnknownOutcomeIsNotRepeated(t *testing.T) {
	w := new(wire)
	e, b := newEngineAndBackend(t, openStore(t, Config{}, connections(1), w.install), engineConfig{})
	put(t, e, idleHour, "k")
	eventually(t, "a Touch in one round trip", func() bool { return w.trips(t, toucher(t.Context(), e, "k")) == 1 })
	b.encourage()
	w.loseNext.Store(true)
	wantErr(t, toucher(t.Context(), e, "k")(), errCut)
	must(t, toucher(t.Context(), e, "k")())
}
