package postgres

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/internal/record"
)

var (
	asStep    = driver.Hint{Own: true, Gate: driver.Shared}
	asControl = driver.Hint{Gate: driver.Exclusive}
)

func backendOf(t testing.TB, s *Store, name string) driver.Backend {
	t.Helper()
	b, err := driver.OpenerOf(s)(t.Context(), name, clock.NewManual(epoch))
	must(t, err)
	return b
}

// transact runs fn in an update that must succeed.
func transact(t testing.TB, b driver.Backend, h driver.Hint, fn func(*driver.Tx)) {
	t.Helper()
	must(t, b.Update(t.Context(), h, func(tx *driver.Tx) error {
		fn(tx)
		return nil
	}))
}

func setNote(ctx context.Context, b driver.Backend, h driver.Hint, name, value string) error {
	return b.Update(ctx, h, func(tx *driver.Tx) error {
		tx.SetNote(name, []byte(value))
		return nil
	})
}

// keepOpen runs fn in an update, and keeps that open until commit is called.
func keepOpen(t *testing.T, b driver.Backend, h driver.Hint, fn func(*driver.Tx)) (commit func()) {
	t.Helper()
	inside, leave, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	arrive := sync.OnceFunc(func() { close(inside) })
	go func() {
		done <- b.Update(context.WithoutCancel(t.Context()), h, func(tx *driver.Tx) error {
			fn(tx)
			arrive()
			<-leave
			return nil
		})
	}()
	commit = sync.OnceFunc(func() {
		close(leave)
		must(t, receive(t, "the commit", done))
	})
	t.Cleanup(commit)
	receive(t, "the update to begin", inside)
	return commit
}

// atGate starts f, and returns once it waits at the gate of the engine "test".
func atGate(t *testing.T, s *Store, f func() error) <-chan error {
	t.Helper()
	done := make(chan error, 1)
	go func() { done <- f() }()
	eventually(t, "a wait at the gate", func() bool {
		return s.count(t, "pg_locks WHERE NOT granted AND (classid::bigint << 32 | objid::bigint) = $1", s.schema.lockID("test", "gate")) > 0
	})
	return done
}

func TestNotesAreKeptInOrderAndApartForEachEngine(t *testing.T) {
	long := strings.Repeat("\xff", 2400)
	names := []string{"\x00", "a", "a\x00'", record.HeaderNote, long}
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		s := openStore(t, Config{}, func(c *pgxpool.Config) { c.ConnConfig.DefaultQueryExecMode = mode })
		b := backendOf(t, s, "test")
		must(t, b.Traits().NoNotes)
		must(t, setNote(t.Context(), backendOf(t, s, "other"), asControl, "b", "other's"))
		must(t, setNote(t.Context(), b, asStep, "gone", "soon"))
		must(t, setNote(t.Context(), b, asStep, "a", "old"))
		transact(t, b, driver.Hint{Seize: []string{"a", long}, Gate: driver.Exclusive}, func(tx *driver.Tx) {
			for _, name := range names {
				tx.SetNote(name, []byte("of "+name))
			}
			tx.SetNote("gone", nil)
			tx.Fence()
		})
		check := func(tx *driver.Tx) error {
			for _, name := range names {
				if got := tx.Note(name); string(got) != "of "+name && tx.Err() == nil {
					return fmt.Errorf("note %.9q is %.20q", name, got)
				}
			}
			got := fmt.Sprintf("%q %q", tx.Notes("\x00\x00", long, 9), tx.Notes("", "b", 1))
			if want := `[{"a" "of a"} {"a\x00'" "of a\x00'"} {"header" "of header"}] [{"\x00" "of \x00"}]`; got != want && tx.Err() == nil {
				return fmt.Errorf("got %s, want %s", got, want)
			}
			if tx.Note("b") != nil || tx.Note("gone") != nil {
				return fmt.Errorf("found %q and %q", tx.Note("b"), tx.Note("gone"))
			}
			return tx.Err()
		}
		joined, _ := beginTx(t, s, pgx.ReadCommitted)
		for _, ctx := range []context.Context{t.Context(), joined} {
			for _, h := range []driver.Hint{{}, {Keys: []string{"k"}}, {Notes: names}} {
				must(t, b.View(ctx, h, check))
				must(t, b.Update(ctx, h, check))
			}
		}
	}
}

func TestTheHeaderAndHintedNotesTakeNoRoundTripOfTheirOwn(t *testing.T) {
	w := new(wire)
	b := backendOf(t, openStore(t, Config{}, connections(1), w.install), "test")
	for _, name := range []string{record.HeaderNote, "hinted", "seized", "some/1"} {
		must(t, setNote(t.Context(), b, asControl, name, "v"))
	}
	read := func(tx *driver.Tx) error {
		if !tx.Seize("seized") || len(tx.Note(record.HeaderNote))+len(tx.Note("hinted"))+len(tx.Note("seized")) != 3 {
			t.Error("a note is missing")
		}
		first, _ := tx.FirstNote("some/")
		if _, found := tx.FirstNote("none/"); found || first.Name != "some/1" {
			t.Error("a first note is wrong")
		}
		tx.SetNote("seized", []byte("w"))
		return nil
	}
	prefixes := []string{"some/", "none/"}
	for want, call := range map[int64]func() error{
		1: func() error {
			return b.View(t.Context(), driver.Hint{Notes: []string{"hinted", "seized"}, First: prefixes}, read)
		},
		2: func() error {
			return b.Update(t.Context(), driver.Hint{Gate: driver.Shared, Notes: []string{"hinted"}, Seize: []string{"seized"}, First: prefixes}, read)
		},
	} {
		must(t, call()) // prepares the statements
		w.writes.Store(0)
		must(t, call())
		if got := w.writes.Load(); got != want {
			t.Errorf("took %d round trips, want %d", got, want)
		}
	}
}

func TestNotesCommitOrRollBackWithTheCallersTransaction(t *testing.T) {
	s := openStore(t, Config{})
	for commits, end := range []func(pgx.Tx, context.Context) error{pgx.Tx.Rollback, pgx.Tx.Commit} {
		ctx, tx := beginTx(t, s, pgx.RepeatableRead)
		must(t, setNote(ctx, backendOf(t, s, "test"), driver.Hint{}, "n", "v"))
		must(t, end(tx, ctx))
		if n := s.count(t, "{schema}.lapse_notes"); n != commits {
			t.Errorf("%d notes after %d commits", n, commits)
		}
	}
}

func TestANoteIsReadAfterTheLockOfItsRecord(t *testing.T) {
	s := openStore(t, Config{})
	b, h := backendOf(t, s, "test"), driver.Hint{Keys: []string{"k"}, Notes: []string{"n"}}
	put(t, newEngine(t, s, engineConfig{}), inAnHour, "k")
	add := func(tx *driver.Tx) { tx.SetNote("n", append(bytes.Clone(tx.Note("n")), 'x')) }
	commit := keepOpen(t, b, h, add)
	done := inBackground(t, s, func() error {
		return b.Update(t.Context(), h, func(tx *driver.Tx) error { add(tx); return nil })
	})
	commit()
	must(t, receive(t, "the second update", done))
	if s.count(t, "{schema}.lapse_notes WHERE name = 'n' AND value = 'xx'") != 1 {
		t.Error("a write was lost")
	}
}

func TestOneTransactionAtATimeSeizesANoteAndSeesWhatTheLastWrote(t *testing.T) {
	s := openStore(t, Config{})
	b := backendOf(t, s, "test")
	commit := keepOpen(t, b, driver.Hint{Seize: []string{"n"}}, func(tx *driver.Tx) { tx.SetNote("n", []byte("first")) })
	transact(t, b, driver.Hint{Seize: []string{"n", "free"}}, func(tx *driver.Tx) {
		if tx.Seize("n") || !tx.Seize("free") {
			t.Error("of the two notes, only the free one should be seized")
		}
	})
	transact(t, backendOf(t, s, "other"), driver.Hint{}, func(tx *driver.Tx) {
		if !tx.Seize("n") {
			t.Error("another engine's note is in the way")
		}
	})
	transact(t, b, driver.Hint{Notes: []string{"n"}}, func(tx *driver.Tx) {
		commit()
		if !tx.Seize("n") || string(tx.Note("n")) != "first" {
			t.Errorf("the note is %q after its holder has committed", tx.Note("n"))
		}
	})
}

func TestAControlWaitsForStepsAndStepsForIt(t *testing.T) {
	s := openStore(t, Config{}, connections(6))
	b, nothing := backendOf(t, s, "test"), func(*driver.Tx) {}
	commit := keepOpen(t, b, asStep, nothing)
	transact(t, b, asStep, nothing)
	transact(t, backendOf(t, s, "other"), asControl, nothing)
	transact(t, backendOf(t, openStore(t, Config{}), "test"), asControl, nothing)
	done := atGate(t, s, func() error { return setNote(t.Context(), b, asControl, "n", "v") })
	commit()
	must(t, receive(t, "the control", done))

	commit = keepOpen(t, b, asControl, func(tx *driver.Tx) { tx.SetNote(record.HeaderNote, []byte("new")) })
	transact(t, b, driver.Hint{}, nothing)
	var seen string
	done = atGate(t, s, func() error {
		return b.Update(t.Context(), asStep, func(tx *driver.Tx) error {
			seen = string(tx.Note(record.HeaderNote))
			return nil
		})
	})
	commit()
	must(t, receive(t, "the step", done))
	if seen != "new" {
		t.Errorf("the step saw the header %q", seen)
	}
}

func TestStepsOnThreeReplicasCannotStarveAControl(t *testing.T) {
	cfg := Config{Schema: pgtest.Schema(t)}
	var stop atomic.Bool
	var steps atomic.Int64
	var replicas sync.WaitGroup
	defer replicas.Wait()
	defer stop.Store(true)
	for range 3 {
		b := backendOf(t, openStore(t, cfg), "test")
		replicas.Go(func() {
			for !stop.Load() {
				// A step stays until another has entered, if one can: the gate is never empty by chance.
				err := b.Update(t.Context(), asStep, func(*driver.Tx) error {
					for mine, polls := steps.Add(1), 0; steps.Load() == mine && polls < 20; polls++ {
						time.Sleep(time.Millisecond)
					}
					return nil
				})
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	b := backendOf(t, openStore(t, cfg), "test")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for range effort.Pick(2, 3, 20) {
		before := steps.Load()
		eventually(t, "more steps", func() bool { return steps.Load() > before+6 })
		must(t, setNote(ctx, b, asControl, "n", "v"))
	}
}

func TestAControlNeitherJoinsNorWaitsForTheCallersTransaction(t *testing.T) {
	s := openStore(t, Config{})
	e, b := newEngine(t, s, engineConfig{}), backendOf(t, s, "test")
	ctx, tx := beginTx(t, s, pgx.ReadCommitted)
	must(t, e.Put(ctx, object{Key: "k", Policy: inAnHour}))
	err := setNote(ctx, b, asControl, "refused", "v")
	wantErr(t, err, expiry.ErrInvalid)
	wantText(t, err, "a control cannot be part of a transaction")
	must(t, setNote(ctx, b, driver.Hint{Own: true, Gate: driver.Exclusive}, "own", "v"))
	must(t, fence(t, b))
	if s.count(t, "{schema}.lapse_notes WHERE name IN ('own', 'refused')") != 1 {
		t.Error("only the engine's own note should be there")
	}
	must(t, tx.Commit(ctx))
	get(t, e, "k")
}

func TestAControlNotifiesOtherReplicas(t *testing.T) {
	s := openStore(t, Config{})
	announced := s.overhear(t)
	must(t, setNote(t.Context(), backendOf(t, s, "test"), asControl, "n", "v"))
	if !announced() {
		t.Error("it was not announced")
	}
}
