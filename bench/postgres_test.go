package bench

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/store/postgres"
)

// pgClients is how many goroutines call at once, each with a connection.
const pgClients = 8

// A pgBench is an Engine's tables, and beside them the one table that a service
// would write for itself.
type pgBench struct {
	*testing.B
	pool  *pgxpool.Pool
	store *postgres.Store
}

func newPGBench(b *testing.B, url string) *pgBench {
	const schema = "lapse_bench"
	pgtest.DropLater(b, url, schema)
	pool := pgtest.Connect(b, url, func(c *pgxpool.Config) { c.MaxConns = pgClients })
	store, err := postgres.Open(b.Context(), pool, postgres.Config{Schema: schema})
	must(b, err)
	_, err = pool.Exec(b.Context(), `
		CREATE TABLE lapse_bench.bare (key text PRIMARY KEY, value bytea NOT NULL, due timestamptz NOT NULL);
		CREATE INDEX ON lapse_bench.bare (due)`)
	must(b, err)
	return &pgBench{b, pool, store}
}

// compare runs bare and lapse in turns, on n new keys a turn, and reports the rate
// of each and their ratio. Each returns how long its work took.
func (b *pgBench) compare(n int, bare, lapse func(keys []string) time.Duration) {
	var bareTime, lapseTime time.Duration
	keys := objectKeys(n * b.N)
	for ; len(keys) > 0; keys = keys[n:] {
		bareTime += bare(keys[:n])
		lapseTime += lapse(keys[:n])
	}
	b.ReportMetric(float64(n*b.N)/bareTime.Seconds(), "bare/s")
	b.ReportMetric(float64(n*b.N)/lapseTime.Seconds(), "lapse/s")
	b.ReportMetric(bareTime.Seconds()/lapseTime.Seconds(), "lapse/bare")
	b.ReportMetric(0, "ns/op")
}

// together calls f in n goroutines until it returns false in each.
func (b *pgBench) together(n int, f func() (more bool, err error)) time.Duration {
	start := time.Now()
	var wg sync.WaitGroup
	for range n {
		wg.Go(func() {
			more, err := f()
			for more && err == nil {
				more, err = f()
			}
			if err != nil {
				b.Error(err)
			}
		})
	}
	wg.Wait()
	return time.Since(start)
}

// BenchmarkPostgres measures an Engine beside bare SQL, on a server that syncs.
func BenchmarkPostgres(b *testing.B) {
	url := pgtest.DurableURL(b)
	b.Run("put", func(b *testing.B) { newPGBench(b, url).put() })
	b.Run("expiry", func(b *testing.B) { newPGBench(b, url).expiry() })
}

// put compares Put with an upsert, of new keys.
func (b *pgBench) put() {
	ctx := b.Context()
	e := newEngine(b.B, engineConfig{Store: b.store, Name: "bench"})
	each := func(put func(key string) error) func([]string) time.Duration {
		return func(keys []string) time.Duration {
			var taken atomic.Int64
			return b.together(pgClients, func() (bool, error) {
				i := int(taken.Add(1)) - 1
				if i >= len(keys) {
					return false, nil
				}
				return true, put(keys[i])
			})
		}
	}
	b.compare(2000, each(func(key string) error {
		_, err := b.pool.Exec(ctx, `INSERT INTO lapse_bench.bare VALUES ($1, '{}', now() + interval '1 hour')
			ON CONFLICT (key) DO UPDATE SET value = excluded.value, due = excluded.due`, key)
		return err
	}), each(func(key string) error {
		return e.Put(ctx, object{Key: key, Policy: retention.Idle(time.Hour)})
	}))
}

// expiry compares Run with a loop that leases a batch, commits, and deletes it.
// Each side has one loop, which writes on one connection at a time.
func (b *pgBench) expiry() {
	const batch = 100
	ctx := b.Context()
	bare := func(keys []string) time.Duration {
		_, err := b.pool.Exec(ctx, `INSERT INTO lapse_bench.bare SELECT unnest($1::text[]), '{}', clock_timestamp()`, keys)
		must(b.B, err)
		_, err = b.pool.Exec(ctx, `VACUUM ANALYZE lapse_bench.bare`)
		must(b.B, err)
		return b.together(1, func() (bool, error) {
			rows, _ := b.pool.Query(ctx, `UPDATE lapse_bench.bare SET due = now() + interval '30 seconds' WHERE key = ANY (ARRAY(
				SELECT key FROM lapse_bench.bare WHERE due <= now() ORDER BY due LIMIT 100 FOR UPDATE SKIP LOCKED)) RETURNING key`)
			claimed, err := pgx.CollectRows(rows, pgx.RowTo[string])
			if err == nil {
				_, err = b.pool.Exec(ctx, `DELETE FROM lapse_bench.bare WHERE key = ANY ($1)`, claimed)
			}
			return len(claimed) == batch, err
		})
	}
	lapse := func(keys []string) time.Duration {
		running, stop := context.WithCancel(ctx)
		defer stop()
		var delivered atomic.Int64
		e := newEngine(b.B, engineConfig{Store: b.store, Name: "bench", BatchSize: batch,
			OnExpireBatch: func(_ context.Context, events []event) error {
				if delivered.Add(int64(len(events))) == int64(len(keys)) {
					stop()
				}
				return nil
			}})
		must(b.B, e.Update(ctx, func(tx *expiry.Tx[struct{}]) error {
			for _, key := range keys {
				must(b.B, tx.Put(object{Key: key, Policy: retention.Relative(time.Duration(0))}))
			}
			return nil
		}))
		_, err := b.pool.Exec(ctx, `VACUUM ANALYZE lapse_bench.lapse_records`)
		must(b.B, err)
		return b.together(1, func() (bool, error) { return false, e.Run(running) })
	}
	b.compare(20_000, bare, lapse)
}
