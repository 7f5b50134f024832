package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
)

var idleHour = retention.Idle(time.Hour)

// touchAndStay touches key in a transaction of the application's, which stays open.
func touchAndStay(t *testing.T, s *Store, e *engine, key string) (context.Context, pgx.Tx) {
	t.Helper()
	ctx, tx := beginTx(t, s, pgx.ReadCommitted)
	_, err := e.Touch(ctx, key)
	must(t, err)
	return ctx, tx
}

// awaitKeys waits until the engine has just these objects.
func awaitKeys(t *testing.T, e *engine, keys ...string) {
	t.Helper()
	eventually(t, "the other objects to go", func() bool {
		return slices.Equal(listKeys(t.Context(), t, e, expiry.Query{}), keys)
	})
}

// putCoOwned puts "a" and "z", each with the owners "p" and "q".
func putCoOwned(t *testing.T, e *engine) {
	t.Helper()
	put(t, e, retention.Never(), "p", "q")
	for _, key := range []string{"a", "z"} {
		must(t, e.Put(t.Context(), object{Key: key, Policy: idleHour, Owners: []string{"p", "q"}}))
	}
}

func TestACascadeThatMeetsALockedDependentKeepsNoOtherLocked(t *testing.T) {
	t.Parallel()
	s, delivered := openStore(t, Config{}), new(journal)
	e := newEngine(t, s, engineConfig{OnExpire: delivered.handle})
	putCoOwned(t, e)
	inTx, tx := touchAndStay(t, s, e, "z")
	run(t, e)
	must(t, e.Expire(t.Context(), "p"))
	put(t, e, atOnce, "bystander")
	delivered.await(t, "bystander")
	eventually(t, "the cascade to pass a", func() bool { return len(get(t, e, "a").Owners) == 1 })

	for _, ctx := range []context.Context{t.Context(), t.Context(), inTx} {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		_, err := e.Touch(ctx, "a")
		cancel()
		must(t, err)
	}
	must(t, tx.Commit(t.Context()))
	awaitKeys(t, e, "a", "q", "z")
	wantKeys(t, delivered.lines(), "bystander", "p")
}

func TestRunDueLeavesACascadeThatStaysLockedToALaterCall(t *testing.T) {
	effort.OnlyLong(t)
	t.Parallel()
	s, delivered := openStore(t, Config{}), new(journal)
	e := newEngine(t, s, engineConfig{OnExpire: delivered.handle})
	putCoOwned(t, e)
	inTx, tx := touchAndStay(t, s, e, "z")
	must(t, e.Expire(t.Context(), "p"))
	put(t, e, atOnce, "bystander")
	_, err := e.RunDue(inTx)
	must(t, err)
	wantKeys(t, delivered.lines(), "bystander")

	must(t, tx.Commit(t.Context()))
	_, err = e.RunDue(t.Context())
	must(t, err)
	wantKeys(t, delivered.lines(), "bystander", "p")
}

// A lockedTarget is an engine whose object "due" has an edge to "target", which an open
// transaction has locked. So the result of its handler cannot be recorded.
type lockedTarget struct {
	*engine
	tx        pgx.Tx
	delivered journal
}

func lockTarget(t *testing.T, due object) *lockedTarget {
	t.Helper()
	s, l := openStore(t, Config{}), new(lockedTarget)
	l.engine = newEngine(t, s, engineConfig{OnExpire: l.delivered.handle, MaxAttempts: 1})
	put(t, l.engine, idleHour, "target")
	due.Key, due.Policy = "due", atOnce
	must(t, l.Put(t.Context(), due))
	_, l.tx = touchAndStay(t, s, l.engine, "target")
	return l
}

var target = []string{"target"}

func TestAResultThatNeedsALockedRecordWaitsAlone(t *testing.T) {
	t.Parallel()
	for name, due := range map[string]object{"Owner": {Owners: target}, "Used": {Uses: target}} {
		t.Run(name, func(t *testing.T) {
			l := lockTarget(t, due)
			run(t, l.engine)
			l.delivered.await(t, "due")
			put(t, l.engine, atOnce, "bystander")
			awaitKeys(t, l.engine, "due", "target")
			must(t, l.tx.Commit(t.Context()))
			awaitKeys(t, l.engine, "target")
			wantKeys(t, l.delivered.lines(), "due", "bystander")
			if st := get(t, l.engine, "target"); st.Dependents+st.Users != 0 {
				t.Errorf("the target still counts an edge: %+v", st)
			}
		})
	}
}

func TestRunAndRunDueRecordAResultThatWasPutOffBeforeTheyReturn(t *testing.T) {
	t.Parallel()
	for name, deliver := range map[string]func(*engine, context.Context) error{
		"Run": (*engine).Run,
		"RunDue": func(e *engine, ctx context.Context) error {
			_, err := e.RunDue(ctx)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := lockTarget(t, object{Owners: target})
			put(t, l.engine, atOnce, "bystander")
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			done := make(chan error, 1)
			go func() { done <- deliver(l.engine, ctx) }()
			l.delivered.await(t, "due")
			awaitKeys(t, l.engine, "due", "target")
			stop()
			time.Sleep(50 * time.Millisecond) // for it to meet the lock again
			must(t, l.tx.Commit(t.Context()))
			if err := receive(t, "its return", done); !errors.Is(err, context.Canceled) {
				must(t, err)
			}
			wantKeys(t, listKeys(t.Context(), t, l.engine, expiry.Query{}), "target")
			wantKeys(t, slices.Sorted(slices.Values(l.delivered.lines())), "bystander", "due")
		})
	}
}

func TestDeliveryGetsItsTurnAtARecordThatCallersLockWithoutAGap(t *testing.T) {
	t.Parallel()
	s, delivered := openStore(t, Config{}, connections(8)), new(journal)
	e := newEngine(t, s, engineConfig{OnExpire: delivered.handle})
	put(t, e, idleHour, "owner")
	must(t, e.Put(t.Context(), object{Key: "due", Policy: atOnce, Owners: []string{"owner"}}))

	// Each caller keeps the lock for long enough that the others queue behind it.
	var callers sync.WaitGroup
	defer callers.Wait()
	busy, stop := context.WithCancel(t.Context())
	defer stop()
	touches := new(journal)
	for range 3 {
		callers.Go(func() {
			for busy.Err() == nil && !t.Failed() {
				err := pgx.BeginFunc(t.Context(), s.pool, func(tx pgx.Tx) error {
					_, err := e.Touch(WithTx(t.Context(), tx), "owner")
					time.Sleep(5 * time.Millisecond)
					return errors.Join(err, touches.handle(busy, event{Key: "owner"}))
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	eventually(t, "the callers to queue", func() bool { return len(touches.lines()) > 3 })
	run(t, e)
	awaitKeys(t, e, "owner")
	wantKeys(t, delivered.lines(), "due")
}

func TestOneLockedRecordHoldsUpNoOtherResultOfALargeBatch(t *testing.T) {
	t.Parallel()
	s, delivered, keys := openStore(t, Config{}), new(journal), make([]string, 300)
	for i := range keys {
		keys[i] = fmt.Sprintf("%03d", i)
	}
	_, tx := beginTx(t, s, pgx.ReadCommitted)
	e := newEngine(t, s, engineConfig{Workers: 1, BatchSize: 100, OnExpireBatch: func(ctx context.Context, events []event) (err error) {
		if events[0].Key == keys[0] {
			_, err = tx.Exec(ctx, s.schema.expand(`SELECT FROM {schema}.lapse_records WHERE key = '000' FOR UPDATE`))
		}
		for _, ev := range events {
			err = errors.Join(err, delivered.handle(ctx, ev))
		}
		return err
	}})
	put(t, e, atOnce, keys...)
	run(t, e)
	awaitKeys(t, e, keys[0])
	must(t, tx.Commit(t.Context()))
	awaitKeys(t, e)
	wantKeys(t, delivered.lines(), keys...)
}
