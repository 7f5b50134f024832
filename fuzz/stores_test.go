package fuzz

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.etcd.io/bbolt"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/internal/scratch"
	"github.com/lapse/lapse/store/bolt"
	"github.com/lapse/lapse/store/postgres"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An address says where state is kept: in a bolt file, or else in PostgreSQL.
type address struct {
	Path     string
	URL      string
	Postgres postgres.Config
}

// A site is durable state that one test owns, and at most one open Store on it.
type site struct {
	address
	t    testing.TB
	file *bolt.Store
	pool *pgxpool.Pool

	reached func(fastPath) // nil unless it is watched
}

func newSite(t testing.TB, a address) *site {
	s := &site{address: a, t: t}
	t.Cleanup(s.close)
	return s
}

func boltSite(t testing.TB) *site {
	return newSite(t, address{Path: filepath.Join(scratch.Dir(t), "lapse.db")})
}

// postgresSite takes its time from the Engine's clock.
func postgresSite(t testing.TB) *site {
	cfg := postgres.Config{Schema: pgtest.Schema(t), EngineClock: true, Lease: time.Hour}
	return newSite(t, address{URL: pgtest.URL(t), Postgres: cfg})
}

// onEachStore runs f on a new site of each kind, in parallel.
func onEachStore(t *testing.T, f func(*testing.T, *site)) {
	t.Parallel()
	for name, site := range map[string]func(testing.TB) *site{"bolt": boltSite, "postgres": postgresSite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f(t, site(t))
		})
	}
}

// reopen returns a new Store, in place of the last one. A pool holds no state, and
// is slow to fill, so it stays until close.
func (s *site) reopen() expiry.Store {
	s.t.Helper()
	var err error
	if s.Path != "" {
		s.close()
		s.file, err = bolt.Open(s.Path, bolt.Config{})
		must(s.t, err)
		return s.watched(s.file)
	}
	if s.pool == nil {
		s.pool, err = pgxpool.New(context.Background(), s.URL)
		must(s.t, err)
	}
	store, err := postgres.Open(s.t.Context(), s.pool, s.Postgres)
	must(s.t, err)
	return s.watched(store)
}

// close makes the calls on the last Store fail.
func (s *site) close() {
	s.t.Helper()
	if s.file != nil {
		must(s.t, s.file.Close())
	}
	if s.pool != nil {
		s.pool.Close()
	}
	s.file, s.pool = nil, nil
}

// swapRecord closes the Store, and behind its back replaces the bytes of a record
// of the named engine. It returns those that were there.
func (s *site) swapRecord(name, key string, record []byte) (old []byte) {
	s.t.Helper()
	s.close()
	if s.Path != "" {
		db, err := bbolt.Open(s.Path, 0o600, nil)
		must(s.t, err)
		must(s.t, errors.Join(db.Update(func(tx *bbolt.Tx) error {
			records := tx.Bucket([]byte("engine/" + name)).Bucket([]byte("records"))
			old = append(old, records.Get([]byte(key))...)
			return records.Put([]byte(key), record)
		}), db.Close()))
		return old
	}
	ctx := s.t.Context()
	conn, err := pgx.Connect(ctx, s.URL)
	must(s.t, err)
	defer conn.Close(ctx)
	table := pgx.Identifier{s.Postgres.Schema, "lapse_records"}.Sanitize()
	const where = " WHERE engine = $1 AND key = $2"
	must(s.t, conn.QueryRow(ctx, "SELECT record FROM "+table+where, name, []byte(key)).Scan(&old))
	_, err = conn.Exec(ctx, "UPDATE "+table+" SET record = $3"+where, name, []byte(key), record)
	must(s.t, err)
	return old
}
