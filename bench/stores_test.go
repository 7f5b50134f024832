package bench

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/store/bolt"
	"github.com/lapse/lapse/store/postgres"
)

// A site is a store in which a benchmark opens engines.
type site struct {
	*testing.B
	store expiry.Store

	// scale divides the sizes of a benchmark, so that a durable store fills in seconds.
	scale int
}

// onEachStore runs f in memory, on bolt and on PostgreSQL.
func onEachStore(b *testing.B, f func(site)) {
	b.Run("memory", func(b *testing.B) { f(site{b, nil, 1}) })
	b.Run("bolt", func(b *testing.B) {
		store, err := bolt.Open(filepath.Join(b.TempDir(), "lapse.db"), bolt.Config{})
		must(b, err)
		defer store.Close()
		f(site{b, store, 10})
	})
	b.Run("postgres", func(b *testing.B) {
		const schema = "lapse_controls"
		url := pgtest.DurableURL(b)
		pgtest.DropLater(b, url, schema)
		store, err := postgres.Open(b.Context(), pgtest.Connect(b, url), postgres.Config{Schema: schema, EngineClock: true})
		must(b, err)
		f(site{b, store, 10})
	})
}

// A subject is an engine on a manual clock, whose handler only counts.
type subject struct {
	*engine
	b     *testing.B
	ctx   context.Context
	clock *clock.Manual
	left  atomic.Int64 // events until done is called
	done  func()
}

func (s site) open() *subject {
	x := &subject{b: s.B, ctx: s.Context(), clock: clock.NewManual(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))}
	x.engine = newEngine(s.B, engineConfig{Store: s.store, Name: rand.Text(), Clock: x.clock, OnExpire: func(context.Context, event) error {
		if x.left.Add(-1) == 0 {
			x.done()
		}
		return nil
	}})
	return x
}

// load puts a copy of o under each key, many to a transaction.
func (x *subject) load(o object, keys []string) {
	for chunk := range slices.Chunk(keys, 5000) {
		x.update(o, chunk)
	}
}

// update is load in one transaction.
func (x *subject) update(o object, keys []string) {
	must(x.b, x.Update(x.ctx, func(tx *expiry.Tx[struct{}]) error {
		for _, o.Key = range keys {
			if err := tx.Put(o); err != nil {
				return err
			}
		}
		return nil
	}))
}

// catchUp does all the work that is due, which must be no event.
func (x *subject) catchUp() {
	n, err := x.RunDue(x.ctx)
	must(x.b, err)
	if n > 0 {
		x.b.Fatalf("%d events were delivered", n)
	}
}

// deliver returns how long Run takes to deliver n events.
func (x *subject) deliver(n int) time.Duration {
	ctx, stop := context.WithCancel(x.ctx)
	defer stop()
	x.left.Store(int64(n))
	x.done = stop
	return timeOf(func() { must(x.b, x.Run(ctx)) })
}

func timeOf(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

// ratio runs base and other in turns, and reports the median of other's time over base's.
func (s site) ratio(name string, base, other func() time.Duration) {
	ratios := make([]float64, 7)
	for i := range ratios {
		ratios[i] = 1 / base().Seconds() * other().Seconds()
	}
	slices.Sort(ratios)
	s.ReportMetric(ratios[len(ratios)/2], name)
	s.ReportMetric(0, "ns/op")
}
