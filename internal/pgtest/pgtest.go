// Package pgtest gives tests a real PostgreSQL.
//
// It uses the server that LAPSE_POSTGRES_URL names, or else starts one from the
// installed binaries, in a temporary folder and on a unix socket only. Without
// either a test skips, or fails if the variable CI is set.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/internal/scratch"
)

const urlVariable = "LAPSE_POSTGRES_URL"

// patience bounds each wait for a server, on a machine that may be busy.
const patience = time.Minute

var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Main runs the tests, and then stops the shared server if one was started:
//
//	func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
//
// Without it the server goes a moment after the process.
func Main(m *testing.M) int {
	code := effort.Run(m)
	if shared.server != nil {
		shared.server.remove()
	}
	return code
}

// URL returns the address of the server that all tests of this process share.
// If the package started it, it does not sync.
func URL(t testing.TB) string {
	t.Helper()
	if url := os.Getenv(urlVariable); url != "" {
		return url
	}
	shared.once.Do(func() {
		shared.server, shared.err = create(scratch.Root(), []string{"fsync=off", "full_page_writes=off"}, (*Server).initialize)
	})
	require(t, shared.err, ", or set "+urlVariable)
	return shared.server.URL()
}

// DurableURL is like [URL], for a benchmark: a server that it starts is the
// caller's own, and syncs.
func DurableURL(t testing.TB) string {
	t.Helper()
	if url := os.Getenv(urlVariable); url != "" {
		return url
	}
	return NewServer(t).URL()
}

// require ends the test if err says that there is no server.
func require(t testing.TB, err error, otherwise string) {
	t.Helper()
	switch {
	case err == nil:
	case !errors.Is(err, errNotInstalled):
		t.Fatalf("pgtest: %v", err)
	case os.Getenv("CI") != "":
		t.Fatalf("pgtest: %v, and CI is set: install them (apt-get install postgresql)%s", err, otherwise)
	default:
		t.Skipf("pgtest: %v: install them (apt-get install postgresql, brew install postgresql)%s", err, otherwise)
	}
}

// Pool returns a new pool on the shared server, which is closed when the test ends.
func Pool(t testing.TB, edits ...func(*pgxpool.Config)) *pgxpool.Pool {
	t.Helper()
	return Connect(t, URL(t), edits...)
}

// Connect returns a new pool on the server at url, which is closed when the test ends.
func Connect(t testing.TB, url string, edits ...func(*pgxpool.Config)) *pgxpool.Pool {
	t.Helper()
	cfg, err := pgxpool.ParseConfig(url)
	if err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	for _, edit := range edits {
		edit(cfg)
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), cfg)
	if err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	t.Cleanup(pool.Close)
	return pool
}

// Schema returns a name that no schema on the shared server has. A schema of that
// name is dropped when the test ends, unless the whole server goes with this process.
func Schema(t testing.TB) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	if url := URL(t); shared.server == nil {
		DropLater(t, url, name)
	}
	return name
}

// DropLater drops a schema of the server at url when the test ends.
func DropLater(t testing.TB, url, schema string) {
	t.Cleanup(func() {
		if err := execute(url, "DROP SCHEMA IF EXISTS "+pgx.Identifier{schema}.Sanitize()+" CASCADE"); err != nil {
			t.Errorf("pgtest: drop schema %q: %v", schema, err)
		}
	})
}

// execute runs sql on a connection of its own.
func execute(url, sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cfg, err := pgxpool.ParseConfig(url) // which knows the pool's own parameters
	if err != nil {
		return err
	}
	conn, err := pgx.ConnectConfig(ctx, cfg.ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}
