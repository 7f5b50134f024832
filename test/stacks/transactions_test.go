package stacks

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	_ "github.com/lib/pq"
	gormpostgres "gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/store/postgres"
)

type object = expiry.Object[string]

var (
	atOnce = retention.Relative(time.Duration(0))
	never  = retention.Never()
)

// A transaction is one that an application has begun, in whatever library.
type transaction struct {
	ctx              context.Context // carries it
	setting          func(name string) string
	commit, rollback func() error
}

// A stack begins transactions.
type stack func(t *testing.T, level sql.IsolationLevel) transaction

func openDB(t *testing.T, driver string) *sql.DB {
	db, err := sql.Open(driver, pgtest.URL(t))
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func throughSQL(t *testing.T, tx postgres.SQLTx, commit, rollback func() error) transaction {
	return transaction{postgres.WithSQLTx(t.Context(), tx), func(name string) (value string) {
		rows, err := tx.QueryContext(t.Context(), "SELECT current_setting($1)", name)
		must(t, err)
		defer rows.Close()
		rows.Next()
		must(t, rows.Scan(&value))
		return value
	}, commit, rollback}
}

func withDriver(driver string) stack {
	return func(t *testing.T, level sql.IsolationLevel) transaction {
		tx, err := openDB(t, driver).BeginTx(t.Context(), &sql.TxOptions{Isolation: level})
		must(t, err)
		return throughSQL(t, tx, tx.Commit, tx.Rollback)
	}
}

func withGORM(prepare bool) stack {
	return func(t *testing.T, level sql.IsolationLevel) transaction {
		db, err := gorm.Open(gormpostgres.New(gormpostgres.Config{Conn: openDB(t, "pgx")}), &gorm.Config{PrepareStmt: prepare})
		must(t, err)
		tx := db.WithContext(t.Context()).Begin(&sql.TxOptions{Isolation: level})
		must(t, tx.Error)
		return throughSQL(t, tx.Statement.ConnPool, func() error { return tx.Commit().Error }, func() error { return tx.Rollback().Error })
	}
}

var stacks = map[string]stack{
	"pgx": func(t *testing.T, level sql.IsolationLevel) transaction {
		ctx := t.Context()
		tx, err := pgtest.Pool(t).BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.TxIsoLevel(level.String())})
		must(t, err)
		t.Cleanup(func() { _ = tx.Rollback(context.Background()) }) // fails if it has ended
		return transaction{postgres.WithTx(ctx, tx), func(name string) (value string) {
			must(t, tx.QueryRow(ctx, "SELECT current_setting($1)", name).Scan(&value))
			return value
		}, func() error { return tx.Commit(ctx) }, func() error { return tx.Rollback(ctx) }}
	},
	"pgx-stdlib":    withDriver("pgx"),
	"pq":            withDriver("postgres"),
	"gorm":          withGORM(false),
	"gorm-prepared": withGORM(true),
	"sqlx": func(t *testing.T, level sql.IsolationLevel) transaction {
		tx, err := sqlx.NewDb(openDB(t, "postgres"), "postgres").BeginTxx(t.Context(), &sql.TxOptions{Isolation: level})
		must(t, err)
		return throughSQL(t, tx, tx.Commit, tx.Rollback)
	},
}

// A service is an Engine, and the stack through which its application reaches the database.
type service struct {
	*testing.T
	*expiry.Engine[string]
	stack stack
}

func newService(t *testing.T, s stack) *service {
	store, err := postgres.Open(t.Context(), pgtest.Pool(t), postgres.Config{Schema: pgtest.Schema(t)})
	must(t, err)
	e, err := expiry.New(t.Context(), expiry.Config[string]{
		Store: store, Name: "test", OnExpire: func(context.Context, expiry.Event[string]) error { return nil },
	})
	must(t, err)
	return &service{t, e, s}
}

func (s *service) begin() transaction { return s.stack(s.T, sql.LevelReadCommitted) }

func (s *service) wantKeys(ctx context.Context, q expiry.Query, want ...string) {
	s.Helper()
	var got []string
	q.ByKey = true
	for status, err := range s.List(ctx, q) {
		must(s.T, err)
		got = append(got, status.Key)
	}
	n, err := s.Count(ctx, q)
	if !slices.Equal(got, want) || n != len(want) || err != nil {
		s.Fatalf("listed %q and counted %d (%v), want %q", got, n, err, want)
	}
}

func (s *service) wantErr(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("the error is %v, want %v", err, want)
	}
}

func sqlState(err error) string {
	var e interface{ SQLState() string }
	if errors.As(err, &e) {
		return e.SQLState()
	}
	return fmt.Sprint(err)
}

// odd has the bytes that text, SQL and arrays do not take as they are.
const odd = "a\x00\xff'\"\\{,}"

var transactionCases = map[string]func(*service){
	"CallsCommitOrRollBackWithIt": func(s *service) {
		must(s.T, s.SetJournal(s.Context(), never))
		_, err := s.Define(s.Context(), expiry.Class{
			Name: "backups", Revision: 1, Keep: retention.Keep{Last: 1}, Policy: retention.Since(retention.Superseded, time.Hour),
		})
		must(s.T, err)
		for _, commit := range []bool{false, true} {
			tx := s.begin()
			must(s.T, s.Put(tx.ctx, object{Key: odd, Value: "v", Policy: never, Holds: []string{"legal"}}))
			must(s.T, s.Update(tx.ctx, func(u *expiry.Tx[string]) error {
				return errors.Join(u.Put(object{Key: "b", Class: "backups", Group: "db", Owners: []string{odd}}),
					u.Put(object{Key: "c", Policy: atOnce, Uses: []string{"b"}}), u.Put(object{Key: "d", Policy: never}))
			}))
			must(s.T, s.Remove(tx.ctx, "d"))
			s.wantKeys(tx.ctx, expiry.Query{}, odd, "b", "c")
			s.wantKeys(tx.ctx, expiry.Query{Owner: odd}, "b")
			s.wantKeys(tx.ctx, expiry.Query{Class: "backups"}, "b")
			if stats, err := s.Stats(tx.ctx); stats.Objects != 3 || stats.Due != 1 || err != nil {
				s.Fatalf("Stats = %+v, %v", stats, err)
			}
			if x, err := s.Explain(tx.ctx, "b"); !slices.Equal(x.Users, []string{"c"}) || err != nil {
				s.Fatalf("Explain = %v, %v", x, err)
			}
			s.wantKeys(s.Context(), expiry.Query{})
			if commit {
				must(s.T, tx.commit())
			} else {
				must(s.T, tx.rollback())
			}
		}
		if got, err := s.Get(s.Context(), odd); got.Value != "v" || got.Dependents != 1 || err != nil {
			s.Fatalf("Get = %+v, %v", got, err)
		}
		held := 0
		for _, err := range s.Journal(s.Context(), expiry.JournalQuery{Action: expiry.ActionHeld}) {
			must(s.T, err)
			held++
		}
		if held != 1 {
			s.Fatalf("the journal has %d entries of the hold, want 1", held)
		}
	},
	"ALoadInNoOrderFindsAnOddKeyThatIsPresent": func(s *service) {
		keys := make([]string, 1200)
		for i := range keys {
			keys[i] = fmt.Sprintf("%04d%s", i, odd)
		}
		must(s.T, s.Put(s.Context(), object{Key: keys[600], Policy: never, Holds: []string{"legal"}}))
		tx := s.begin()
		must(s.T, s.Update(tx.ctx, func(u *expiry.Tx[string]) (err error) {
			for _, key := range slices.Backward(keys) {
				err = errors.Join(err, u.Put(object{Key: key, Policy: never}))
			}
			return err
		}))
		must(s.T, tx.commit())
		s.wantKeys(s.Context(), expiry.Query{}, keys...)
		s.wantKeys(s.Context(), expiry.Query{Hold: "legal"}, keys[600])
	},
	"ARefusedCallLeavesItUsableAndItsSettingsAlone": func(s *service) {
		tx := s.begin()
		before := tx.setting("enable_seqscan") + tx.setting("lock_timeout")
		s.wantErr(s.Put(tx.ctx, object{Key: "a", Policy: never, Owners: []string{"missing"}}), expiry.ErrNotFound)
		s.wantErr(s.Pause(tx.ctx, "deploy"), expiry.ErrInvalid)
		must(s.T, s.Put(tx.ctx, object{Key: "b", Policy: never}))
		if after := tx.setting("enable_seqscan") + tx.setting("lock_timeout"); after != before {
			s.Fatalf("the settings were %q, and are %q", before, after)
		}
		must(s.T, tx.commit())
		s.wantKeys(s.Context(), expiry.Query{}, "b")
	},
	"DeliveryNeitherJoinsNorWaitsForIt": func(s *service) {
		must(s.T, s.Put(s.Context(), object{Key: "held", Policy: atOnce}))
		must(s.T, s.Put(s.Context(), object{Key: "goes", Policy: atOnce}))
		tx := s.begin()
		must(s.T, s.Hold(tx.ctx, "held", "legal"))
		if n, err := s.RunDue(tx.ctx); n != 1 || err != nil {
			s.Fatalf("RunDue = %d, %v, want 1", n, err)
		}
		must(s.T, tx.rollback())
		s.wantKeys(s.Context(), expiry.Query{Phase: expiry.Due}, "held")
	},
	"ARaceWithItsSnapshotIsASerializationFailure": func(s *service) {
		must(s.T, s.Put(s.Context(), object{Key: "old", Policy: never}))
		for _, key := range []string{"old", "new"} {
			tx := s.stack(s.T, sql.LevelRepeatableRead)
			tx.setting("jit") // which takes the snapshot
			must(s.T, s.Put(s.Context(), object{Key: key, Value: "theirs", Policy: never}))
			if err := s.Put(tx.ctx, object{Key: key, Policy: atOnce}); sqlState(err) != "40001" {
				s.Fatalf("Put(%q) = %v, want a serialization failure", key, err)
			}
			tx.setting("jit") // which shows that it is still usable
			must(s.T, tx.rollback())
		}
	},
	"ACallThatRacesItForAKeyComesAfterIt": func(s *service) {
		first, second := s.begin(), s.begin()
		must(s.T, s.Put(first.ctx, object{Key: "a", Policy: never, Holds: []string{"first"}}))
		done := make(chan error)
		go func() { done <- s.Put(second.ctx, object{Key: "a", Policy: never, Holds: []string{"second"}}) }()
		time.Sleep(100 * time.Millisecond) // mostly it waits for the key by then, but the result is the same
		must(s.T, first.commit())
		must(s.T, <-done)
		must(s.T, second.commit())
		if got, err := s.Get(s.Context(), "a"); !slices.Equal(got.Holds, []string{"first", "second"}) || err != nil {
			s.Fatalf("Get = %+v, %v", got, err)
		}
	},
	"ALargeLoadCommitsWithIt": func(s *service) {
		keys := make([]string, 600) // outside a caller's transaction these would go by COPY
		for i := range keys {
			keys[i] = fmt.Sprintf("%03d%s", i, odd)
		}
		tx := s.begin()
		must(s.T, s.Update(tx.ctx, func(tx *expiry.Tx[string]) (err error) {
			for _, key := range keys {
				err = errors.Join(err, tx.Put(object{Key: key, Policy: never}))
			}
			return err
		}))
		s.wantKeys(s.Context(), expiry.Query{})
		must(s.T, tx.commit())
		s.wantKeys(s.Context(), expiry.Query{}, keys...)
	},
	"ACallAfterItsEndFails": func(s *service) {
		tx := s.begin()
		must(s.T, tx.commit())
		if err := s.Put(tx.ctx, object{Key: "a", Policy: never}); err == nil {
			s.Fatal("the Put succeeded")
		}
		s.wantKeys(s.Context(), expiry.Query{})
	},
}

func TestTheCallersTransaction(t *testing.T) {
	for name, stack := range stacks {
		for what, run := range transactionCases {
			t.Run(name+"/"+what, func(t *testing.T) { run(newService(t, stack)) })
		}
	}
}

func TestWhatIsNoTransactionIsRefused(t *testing.T) {
	s := newService(t, nil)
	conn, err := openDB(t, "postgres").Conn(t.Context())
	must(t, err)
	defer conn.Close()
	for _, tx := range []postgres.SQLTx{nil, (*sql.Tx)(nil), openDB(t, "pgx"), openDB(t, "postgres"), conn} {
		s.wantErr(s.Put(postgres.WithSQLTx(t.Context(), tx), object{Key: "a", Policy: never}), expiry.ErrInvalid)
	}
	s.wantKeys(t.Context(), expiry.Query{})
}
