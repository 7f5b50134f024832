package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
)

// A heldCommit is a backlog of three steps, in which the commit of the first waits for the test.
// The table claims gets a row for each claim, in the order of their commits.
type heldCommit struct {
	*testing.T
	s              *Store
	e, running     *engine // the second delivers, and hears of no call on the first
	delivered, log journal
	letGo          func()
}

const heldBacklog = 3 * stepSize

// holdCommit starts delivery. Once it is let go, the commit fails with the given code, unless that is "".
func holdCommit(t *testing.T, code string, edits ...func(*pgxpool.Config)) *heldCommit {
	h := &heldCommit{T: t, s: openStore(t, Config{Poll: time.Hour}, connections(8))}
	h.e = newEngine(t, h.s, engineConfig{OnExpire: new(journal).handle})
	_, err := h.e.RunDue(t.Context()) // an engine's very first step runs alone
	must(t, err)
	putMany(t, h.e, "", heldBacklog)
	// A sequence counts at once, and keeps its count through a rollback.
	h.s.exec(t, `CREATE SEQUENCE {schema}.writes; CREATE SEQUENCE {schema}.ticks;
		CREATE TABLE {schema}.claims (tick bigint, number integer);
		CREATE FUNCTION {schema}.note_claim() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS $$
		DECLARE tick bigint := nextval({schema text} || '.' || TG_NAME);
		BEGIN
			IF TG_NAME = 'writes' THEN RETURN NULL; END IF;
			INSERT INTO {schema}.claims SELECT tick, encode(NEW.key, 'escape')::integer;
			IF tick = 1 THEN PERFORM pg_advisory_xact_lock(hashtext({schema text})); END IF;
			IF tick = 1 AND TG_ARGV[0] <> '' THEN RAISE 'on purpose' USING ERRCODE = TG_ARGV[0]; END IF;
			RETURN NULL;
		END $$;
		CREATE TRIGGER writes AFTER UPDATE ON {schema}.lapse_records FOR EACH ROW EXECUTE FUNCTION {schema}.note_claim();
		CREATE CONSTRAINT TRIGGER ticks AFTER UPDATE ON {schema}.lapse_records INITIALLY DEFERRED FOR EACH ROW
			WHEN (OLD.trying_sec IS NULL AND NEW.trying_sec IS NOT NULL) EXECUTE FUNCTION {schema}.note_claim('`+code+`')`)
	_, tx := beginTx(t, h.s, levels[0])
	_, err = tx.Exec(t.Context(), h.s.schema.expand(`SELECT pg_advisory_xact_lock(hashtext({schema text}))`))
	must(t, err)
	h.letGo = func() { must(t, tx.Commit(t.Context())) }

	own := openStore(t, Config{Schema: string(h.s.schema), Poll: time.Hour}, edits...)
	cfg := engineConfig{BatchSize: 100, Logger: h.log.logger(), OnExpireBatch: func(ctx context.Context, events []event) (err error) {
		for _, ev := range events {
			if err = errors.Join(err, h.delivered.handle(ctx, ev)); ev.Attempt != 1 {
				t.Errorf("%s has come with attempt %d", ev.Key, ev.Attempt)
			}
		}
		return err
	}}
	h.running = newEngineThrough(t, own, cfg, func(b driver.Backend) driver.Backend { return unwatched{b} })
	run(t, h.running)
	return h
}

// An unwatched store tells Run of no changes, which would send it to the front of the queue by chance.
type unwatched struct{ driver.Backend }

func (unwatched) Watch(ctx context.Context, _ func(), _ func(error)) { <-ctx.Done() }

// newEngineThrough is newEngine with a wrapper around the store's backend.
func newEngineThrough(t *testing.T, s *Store, cfg engineConfig, wrap func(driver.Backend) driver.Backend) *engine {
	open := driver.OpenerOf(s)
	s.seal = driver.NewSeal(func(ctx context.Context, name string, c clock.Clock) (driver.Backend, error) {
		b, err := open(ctx, name, c)
		return wrap(b), err
	})
	return newEngine(t, s, cfg)
}

// awaitWrites waits until the given number of steps have written their claims.
func (h *heldCommit) awaitWrites(steps int) {
	h.Helper()
	eventually(h, "the claims to be written", func() bool {
		return h.s.count(h, "{schema}.writes WHERE last_value >= $1", steps*stepSize) > 0
	})
}

func (h *heldCommit) wantNoClaim() {
	h.Helper()
	if claims, delivered := h.s.count(h, "{schema}.claims"), len(h.delivered.lines()); claims+delivered > 0 {
		h.Fatalf("%d claims have been committed, and %d delivered", claims, delivered)
	}
}

// finish checks that each object is claimed and delivered once, and after those of the steps before.
func (h *heldCommit) finish(failures int) {
	h.Helper()
	eventually(h, "the backlog to go", func() bool { return h.s.count(h, "{schema}.lapse_records") == 0 })
	if claims, delivered := h.s.count(h, "{schema}.claims"), len(h.delivered.lines()); claims != heldBacklog || delivered != heldBacklog {
		h.Errorf("%d claims were committed and %d delivered, want %d", claims, delivered, heldBacklog)
	}
	const overtaken = `(SELECT max(number) OVER (ORDER BY tick) - number AS lead FROM {schema}.claims) AS c WHERE lead >= $1`
	if n := h.s.count(h, overtaken, stepSize); n > 0 {
		h.Errorf("%d claims were committed after those of a later step", n)
	}
	if lines := h.log.lines(); len(lines) != failures || failures > 0 && !strings.Contains(lines[0], "on purpose") {
		h.Errorf("logged %q, want %d failures", lines, failures)
	}
}

func TestAStepCommitsOnlyAfterTheOneBeforeIt(t *testing.T) {
	t.Parallel()
	const raiseException = "P0001"
	for name, c := range map[string]struct {
		code     string
		failures int
	}{"which succeeds": {}, "which fails": {raiseException, 1}, "which runs again": {serializationFailure, 0}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := holdCommit(t, c.code)
			h.awaitWrites(2)
			h.wantNoClaim()
			h.letGo()
			h.finish(c.failures)
		})
	}
}

func TestACommitThatHangsKeepsNoCallerFromTheRecordsOfTheNextStep(t *testing.T) {
	t.Parallel()
	h, key := holdCommit(t, ""), fmt.Sprint(stepSize)
	h.awaitWrites(2)
	held := make(chan error, 1)
	go func() { held <- h.e.Hold(t.Context(), key, "legal") }()
	must(t, receive(t, "the hold", held))
	h.wantNoClaim()
	h.letGo()
	awaitKeys(t, h.e, key)
}

func TestAPauseThatComesBetweenAStepAndItsSecondRunStopsBothSteps(t *testing.T) {
	t.Parallel()
	h := holdCommit(t, serializationFailure)
	h.awaitWrites(2)
	paused := make(chan error, 1)
	go func() { paused <- h.e.Pause(t.Context(), "incident") }()
	eventually(t, "the pause to reach the gate", func() bool {
		const waits = "pg_locks WHERE locktype = 'advisory' AND NOT granted AND (classid::bigint << 32 | objid::bigint) = $1"
		return h.s.count(t, waits, h.s.schema.lockID("test", "gate")) > 0
	})
	h.letGo()
	must(t, receive(t, "the pause", paused))
	h.wantNoClaim()
	must(t, h.running.Resume(t.Context(), "incident"))
	h.finish(0)
}

func TestStepsOverlapNoFurtherThanAPoolOfOneAllows(t *testing.T) {
	t.Parallel()
	for _, code := range []string{"", serializationFailure} {
		h := holdCommit(t, code, connections(1))
		h.awaitWrites(1)
		h.letGo()
		h.finish(0)
	}
}

// A lingeringStep is a store in which the first step that claims fails, and its transaction keeps the
// record locked for a while, as after a lost connection. The lock is there only for the steps that
// try to end that claim, as if it went just after each.
type lingeringStep struct {
	driver.Backend
	lock   func() (unlock func())
	failed atomic.Bool
	tries  atomic.Int32 // that have ended
}

const lockedTries = 4

func (l *lingeringStep) Update(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	if h.Gate == driver.Shared && len(h.Keys) > 0 {
		defer l.tries.Add(1)
		if l.tries.Load() < lockedTries {
			defer l.lock()()
		}
	}
	return l.Backend.Update(ctx, h, func(tx *driver.Tx) error {
		err := fn(tx)
		if h.Queue > 0 && tx.Writes("k") && !l.failed.Swap(true) {
			return errors.New("the connection is lost")
		}
		return err
	})
}

func TestTheEndOfAClaimThatWasNeverCommittedDoesNotEndTheNext(t *testing.T) {
	t.Parallel()
	s, handler := openStore(t, Config{Poll: 2 * time.Millisecond}), newStall()
	defer handler.letGo()
	store := &lingeringStep{lock: func() func() {
		_, tx := beginTx(t, s, levels[0])
		_, err := tx.Exec(t.Context(), s.schema.expand("SELECT FROM {schema}.lapse_records FOR UPDATE"))
		must(t, err)
		return func() { must(t, tx.Commit(t.Context())) }
	}}
	e := newEngineThrough(t, s, engineConfig{OnExpire: handler.handle, Logger: new(journal).logger()}, func(b driver.Backend) driver.Backend {
		store.Backend = b
		return store
	})
	put(t, e, atOnce, "k")
	run(t, e)
	handler.awaitCalls(t, 1)
	eventually(t, "the end of the first claim", func() bool { return store.tries.Load() > lockedTries })
	wantErr(t, e.Hold(t.Context(), "k", "legal"), expiry.ErrExpiring)
}
