package postgres

import (
	"testing"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lapse/lapse/internal/driver"
)

func TestAStreamComesAfterWhatWasQueuedAndLeavesItsConnectionUsable(t *testing.T) {
	store := openStore(t, Config{}, connections(1))
	_, b := newEngineAndBackend(t, store, engineConfig{})
	store.exec(t, `CREATE TABLE {schema}.numbers (n bigint PRIMARY KEY)`)
	insert := func(numbers ...any) error {
		s, err := b.begin(t.Context(), locking, driver.Hint{})
		must(t, err)
		defer s.close()
		s.batch.Queue(store.schema.expand(`DELETE FROM {schema}.numbers`))
		if err := s.stream(store.schema.expand(`INSERT INTO {schema}.numbers VALUES ($1)`), []uint32{pgtype.Int8OID}, func() (args []any) {
			if len(numbers) > 0 {
				args, numbers = numbers[:1], numbers[1:]
			}
			return args
		}); err != nil {
			return err
		}
		return s.commit()
	}
	must(t, insert(1, 2))
	if err := insert(1, 1, 2); code(err) != uniqueViolation {
		t.Errorf("a number twice: %v, want the server's refusal", err)
	}
	if insert(1, struct{}{}, 2) == nil {
		t.Error("what is no number was sent")
	}
	must(t, insert(1, 2, 3))
	if n, opened := store.count(t, "{schema}.numbers"), store.pool.Stat().NewConnsCount(); n != 3 || opened != 1 {
		t.Errorf("%d rows and %d connections, want 3 and 1", n, opened)
	}
}

func TestAStreamTellsWhyTheServerHasEndedItsSession(t *testing.T) {
	const adminShutdown = "57P01"
	_, b := newEngineAndBackend(t, openStore(t, Config{}), engineConfig{})
	s, err := b.begin(t.Context(), locking, driver.Hint{})
	must(t, err)
	defer s.close()
	left := 1
	// The server first waits for all to be sent. Otherwise a write may fail before its reason is read.
	const sql = `SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep($1) FROM pg_sleep($1)`
	err = s.stream(sql, []uint32{pgtype.Float8OID}, func() (args []any) {
		if left--; left >= 0 {
			args = []any{1.0}
		}
		return args
	})
	if code(err) != adminShutdown {
		t.Errorf("got %v, want the server's reason", err)
	}
}
