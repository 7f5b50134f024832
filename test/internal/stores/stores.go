// Package stores runs a test on every kind of store.
package stores

import (
	"flag"
	"path/filepath"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/internal/scratch"
	"github.com/lapse/lapse/store/bolt"
	"github.com/lapse/lapse/store/postgres"
)

var kinds = []struct {
	name string
	open func(testing.TB) expiry.Store
}{
	{"memory", func(testing.TB) expiry.Store { return nil }},
	{"bolt", openBolt},
	{"postgres", openPostgres},
}

// Each runs f in the parallel subtests memory, bolt and postgres, on an empty store
// that is opened only if the subtest runs. Memory is the nil store.
//
// A store takes its time from the clocks of its Engines, and lets no lease lapse in
// real time. The package's TestMain should call [pgtest.Main].
func Each(t *testing.T, f func(*testing.T, expiry.Store)) {
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			f(t, kind.open(t))
		})
	}
}

// All returns an empty store of each kind, by the names that Each gives them.
func All(t testing.TB) map[string]expiry.Store {
	all := make(map[string]expiry.Store)
	for _, kind := range kinds {
		all[kind.name] = kind.open(t)
	}
	return all
}

// ManyCommits marks a test that takes hundreds of commits. It always runs in memory,
// and on any other store only in the long run.
func ManyCommits(t testing.TB, store expiry.Store) {
	t.Helper()
	if store != nil {
		effort.OnlyLong(t)
	}
}

// Sample marks the ith case of a topic. On PostgreSQL, where a case takes several times as long,
// the usual run has only every third. The long run, the race detector and -run have them all.
func Sample(t testing.TB, store expiry.Store, i int) {
	t.Helper()
	_, onServer := store.(*postgres.Store)
	if onServer && i%3 != 0 && !effort.Race && flag.Lookup("test.run").Value.String() == "" {
		effort.OnlyLong(t)
	}
}

func openBolt(t testing.TB) expiry.Store {
	store, err := bolt.Open(filepath.Join(scratch.Dir(t), "lapse.db"), bolt.Config{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
	return store
}

func openPostgres(t testing.TB) expiry.Store {
	cfg := postgres.Config{Schema: pgtest.Schema(t), EngineClock: true, Lease: time.Hour}
	store, err := postgres.Open(t.Context(), pgtest.Pool(t), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return store
}
