package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
)

// encourage makes the next calls run on a guess, however slow the machine is.
func (b *backend) encourage() {
	b.outlook.mu.Lock()
	defer b.outlook.mu.Unlock()
	b.outlook.puts, b.outlook.touches, b.outlook.heard = maxCredit, maxCredit, time.Now().Add(time.Hour)
}

// time reads the database's clock.
func (s *Store) time(t *testing.T) (now time.Time) {
	must(t, s.pool.QueryRow(t.Context(), "SELECT clock_timestamp()").Scan(&now))
	return now
}

// trips returns how many round trips a call takes.
func (w *wire) trips(t *testing.T, call func() error) int64 {
	t.Helper()
	w.writes.Store(0)
	must(t, call())
	return w.writes.Load()
}

func TestPutsTakeOneRoundTripWhileTheirKeysAreNew(t *testing.T) {
	w, n := new(wire), 0
	s := openStore(t, Config{}, connections(1), w.install)
	e := newEngine(t, s, engineConfig{})
	put(t, e, inAnHour, "old")
	eventually(t, "a Put in one round trip", func() bool {
		n++
		key, before := fmt.Sprint(n), s.time(t)
		trips := w.trips(t, putter(t.Context(), e, key))
		after := s.time(t)
		if at := get(t, e, key).Marks[retention.Created]; at.Before(before) || at.After(after) {
			t.Fatalf("it was created at %v, not between %v and %v", at, before, after)
		}
		return trips == 1
	})
	for range maxCredit {
		put(t, e, inAnHour, "old")
	}
	if trips := w.trips(t, putter(t.Context(), e, "old")); trips != 2 {
		t.Errorf("one of many Puts of an old key took %d round trips, want 2", trips)
	}
}

func TestACallThatCannotGuessCostsOthersNoTripToAFarServer(t *testing.T) {
	w := new(wire)
	e, b := newEngineAndBackend(t, openStore(t, Config{EngineClock: true}, connections(1), w.install), engineConfig{})
	put(t, e, inAnHour, "old")
	for i, c := range []struct {
		far   bool
		trips int64 // 0: it also prepares statements
	}{{false, 0}, {true, 0}, {false, 2}, {true, 1 + 2}} {
		b.encourage()
		w.writes.Store(0)
		hold := func() error { return e.Hold(t.Context(), "old", fmt.Sprint(i)) }
		for _, answer := range b.atOnce(t, c.far, putter(t.Context(), e, fmt.Sprint("a", i)), hold, putter(t.Context(), e, fmt.Sprint("b", i))) {
			must(t, receive(t, "an answer", answer))
		}
		if trips := w.writes.Load(); c.trips > 0 && trips != c.trips {
			t.Errorf("far %v: two Puts and a Hold took %d round trips, want %d", c.far, trips, c.trips)
		}
	}
}

func TestTheServerGivesAGuessedRecordTheGenerationThatItDraws(t *testing.T) {
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		w := new(wire)
		s := openStore(t, Config{EngineClock: true}, connections(1), w.install, func(c *pgxpool.Config) { c.ConnConfig.DefaultQueryExecMode = mode })
		e, b := newEngineAndBackend(t, s, engineConfig{})
		last := uint64(0)
		for i, c := range []struct {
			drawn uint64 // by another replica, last
			trips int64  // 0: it also prepares statements
		}{
			{1, 0}, {50, 0}, {126, 0}, {127, 0},
			{200, 1}, {0x1555, 1}, {0x2aaa, 1}, {1<<14 - 2, 1}, {1<<14 - 1, 1},
			{1 << 21, 0}, {1<<21 + 9000, 1}, {1<<50 - 3, 3}, {1<<50 - 1, 1}, {1<<50 + 128, 1},
		} {
			s.exec(t, "SELECT setval("+generations+", $1::bigint)", max(c.drawn, last))
			b.encourage()
			key, value := fmt.Sprint(i), strings.Repeat("v", i*i*i)
			trips := w.trips(t, func() error { return e.Put(t.Context(), object{Key: key, Value: value, Policy: inAnHour}) })
			got := get(t, e, key) // which checks the checksum
			if got.Generation <= max(c.drawn, last) || got.Value != value || c.trips > 0 && trips != c.trips {
				t.Errorf("%v: after %d, a Put took %d round trips and got generation %d", mode, c.drawn, trips, got.Generation)
			}
			last = got.Generation
			if s.count(t, "{schema}.lapse_records WHERE rank = $1::bigint", last) != 1 {
				t.Errorf("%v: no row has the rank %d", mode, last)
			}
		}
	}
}

func TestAGuessAtTheTimeCountsOnlyIfThatHasJustCome(t *testing.T) {
	e, b := newEngineAndBackend(t, openStore(t, Config{}), engineConfig{})
	put(t, e, inAnHour, "first")
	for _, off := range []time.Duration{-time.Hour, time.Hour} {
		b.encourage()
		b.outlook.clock.read = b.outlook.clock.read.Add(off)
		put(t, e, inAnHour, off.String())
		if late := get(t, e, off.String()).Deadline.Sub(get(t, e, "first").Deadline); late < 0 || late > 30*time.Minute {
			t.Errorf("with a guess that is off by %v, the deadline is %v after that of an earlier Put", off, late)
		}
	}
}

func TestAPutOnAGuessObeysWhatAnotherReplicaHasJustDone(t *testing.T) {
	cfg := Config{EngineClock: true}
	s := openStore(t, cfg)
	cfg.Schema = string(s.schema)
	now := engineConfig{Clock: clock.NewManual(epoch)}
	e, b := newEngineAndBackend(t, s, now)
	other := newEngine(t, openStore(t, cfg), now)
	_, err := other.Define(t.Context(), expiry.Class{Name: "logs", Revision: 1, Policy: inAnHour})
	must(t, errors.Join(err, e.Put(t.Context(), object{Key: "first", Class: "logs"})))

	must(t, other.Put(t.Context(), object{Key: "held", Policy: inAnHour, Holds: []string{"legal"}}))
	b.encourage()
	must(t, e.Put(t.Context(), object{Key: "held", Class: "logs"}))
	wantKeys(t, get(t, e, "held").Holds, "legal")

	must(t, other.Undefine(t.Context(), "logs"))
	b.encourage()
	wantErr(t, e.Put(t.Context(), object{Key: "late", Class: "logs"}), expiry.ErrNotFound)
	wantKeys(t, listKeys(t.Context(), t, e, expiry.Query{Class: "logs"}), "first", "held")
}

func TestAPutOnAGuessReturnsTheErrorOfThePoolsHook(t *testing.T) {
	type role struct{}
	e, b := newEngineAndBackend(t, openStore(t, Config{}, func(c *pgxpool.Config) {
		c.PrepareConn = func(ctx context.Context, conn *pgx.Conn) (_ bool, err error) {
			if name, ok := ctx.Value(role{}).(string); ok {
				_, err = conn.Exec(ctx, "SET ROLE "+name)
			}
			return true, err
		}
	}), engineConfig{})
	b.encourage()
	wantText(t, putter(context.WithValue(t.Context(), role{}, "stranger"), e, "k")(), "stranger")
}

// A solitary backend gives each call a transaction of its own, in two round trips.
type solitary struct{ *backend }

func (b solitary) Update(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	return b.updateAlone(ctx, h, fn)
}

func newSolitaryEngine(t *testing.T, s *Store, cfg engineConfig) *engine {
	s.seal = driver.NewSeal(func(_ context.Context, name string, c clock.Clock) (driver.Backend, error) {
		return solitary{&backend{Store: s, engine: name, clock: c}}, nil
	})
	return newEngine(t, s, cfg)
}

func TestPutsOnAGuessDoWhatTheyWouldWithoutOne(t *testing.T) {
	now, r := clock.NewManual(epoch), rand.New(rand.NewPCG(3, 4))
	cfg := engineConfig{Clock: now, OnExpire: new(journal).handle, OldestMark: epoch}
	plain := newSolitaryEngine(t, openStore(t, Config{EngineClock: true}), cfg)
	guessing, b := newEngineAndBackend(t, openStore(t, Config{EngineClock: true}), cfg)
	for _, e := range []*engine{plain, guessing} {
		_, err := e.Define(t.Context(), expiry.Class{Name: "logs", Revision: 1, Policy: inAnHour})
		must(t, errors.Join(err, e.SetJournal(t.Context(), retention.Never()), e.HoldPrefix(t.Context(), "0/", "legal")))
	}
	kinds := []object{
		{Policy: atOnce}, {Policy: inAnHour}, {Policy: retention.Never()}, {Class: "logs"}, {Class: "logs"}, {Class: "undefined"},
		{Policy: inAnHour, Holds: []string{"h"}}, {Policy: inAnHour, Marks: retention.Marks{"closed": epoch.Add(-1)}},
		{Policy: inAnHour, Stages: []expiry.Stage{{Name: "warned", Before: retention.Exactly(time.Minute)}}},
	}
	for round := range 10 {
		var calls []func() error
		var want []error
		for i := range 1 + round%2*7 {
			o := kinds[r.IntN(len(kinds))]
			o.Key, o.Value = fmt.Sprintf("%d/%d", i, r.IntN(3)), strings.Repeat("v", r.IntN(300))
			calls, want = append(calls, func() error { return guessing.Put(t.Context(), o) }), append(want, plain.Put(t.Context(), o))
		}
		b.encourage()
		for i, answer := range b.together(t, calls...) {
			if got := receive(t, "an answer", answer); fmt.Sprint(got) != fmt.Sprint(want[i]) {
				t.Fatalf("round %d, call %d: got %v, but without a guess %v", round, i, got, want[i])
			}
		}
		now.Advance(20 * time.Minute)
		for _, e := range []*engine{plain, guessing} {
			_, err := e.RunDue(t.Context())
			must(t, err)
		}
		if got, want := stateOf(t, guessing), stateOf(t, plain); !reflect.DeepEqual(got, want) {
			t.Fatalf("round %d: got\n%+v\nbut without a guess\n%+v", round, got, want)
		}
		const lists = "{schema}.lapse_notes WHERE position($1::bytea IN name) = 1"
		members := listKeys(t.Context(), t, plain, expiry.Query{Class: "logs"})
		wantKeys(t, listKeys(t.Context(), t, guessing, expiry.Query{Class: "logs"}), members...)
		if n := b.count(t, lists, []byte(record.Members)); n != len(members) {
			t.Fatalf("round %d: %d members are listed, want %d", round, n, len(members))
		}
	}
}

func TestACommitOnAGuessOfUnknownOutcomeIsNotRepeated(t *testing.T) {
	w := new(wire)
	e, b := newEngineAndBackend(t, openStore(t, Config{EngineClock: true}, connections(1), w.install), engineConfig{})
	put(t, e, inAnHour, "first")
	b.encourage()
	put(t, e, inAnHour, "prepares the statements")
	w.loseNext.Store(true)
	wantErr(t, putter(t.Context(), e, "k")(), errCut)
}

func TestABoundOnTheDatabasesClockIsCloseAndNeverBehind(t *testing.T) {
	const latency = time.Millisecond
	r, local := rand.New(rand.NewPCG(5, 6)), epoch
	var bound clockBound
	for _, ahead := range []time.Duration{0, time.Hour, -time.Hour} {
		for range 200 {
			sent := local
			read := sent.Add(latency + time.Duration(r.Int64N(int64(latency))))
			local = read.Add(latency)
			bound.add(clockBound{sent, read.Add(ahead)}, local)
			if at := bound.at(local); at.Before(local.Add(ahead)) {
				t.Fatalf("the bound is %v when the clock reads %v", at, local.Add(ahead))
			}
		}
		if over := bound.at(local).Sub(local.Add(ahead)); over > latency*11/10 {
			t.Errorf("the bound is %v ahead of the clock, with a latency of %v", over, latency)
		}
	}
}
