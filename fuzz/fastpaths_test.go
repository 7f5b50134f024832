package fuzz

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/multitracer"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.etcd.io/bbolt"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/internal/pgtest"
)

// A fast path gives the same answers as the usual one, so a test would go on passing if a
// changed threshold led it past that path. So tests watch their store from outside, and
// fail unless they see the paths that they are for.
type fastPath string

const (
	deferredPuts fastPath = "deferred Puts"
	copiedRows   fastPath = "a load by COPY"
	alikeRows    fastPath = "a load of rows that are alike"
	packedPages  fastPath = "a load that packs bolt's pages"
	overlapped   fastPath = "overlapped settling"
	behindFlight fastPath = "a step that begins before the last has committed"
	guessedPut   fastPath = "a Put on a guess"
	guessedTouch fastPath = "a Touch on a guess"
)

const (
	// These are how many Puts in one Update are a load to each store, with some to spare.
	postgresLoad, boltLoad = 560, 2100

	// loadBatch is a BatchSize whose results PostgreSQL settles beside the next step.
	loadBatch = 100

	// With flightWorkers for such batches, a backlog of flightLoad on PostgreSQL has two steps in flight.
	flightWorkers, flightLoad = 16, 1400
)

// sightings count how often each path has been reached.
type sightings struct {
	mu     sync.Mutex
	counts map[fastPath]int
}

func newSightings() *sightings { return &sightings{counts: make(map[fastPath]int)} }

func (s *sightings) add(p fastPath) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[p]++
}

func (s *sightings) count(p fastPath) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts[p]
}

// missing returns those of paths that have not been reached.
func (s *sightings) missing(paths ...fastPath) []fastPath {
	return slices.DeleteFunc(slices.Clone(paths), func(p fastPath) bool { return s.count(p) > 0 })
}

func (s *sightings) want(t *testing.T, paths ...fastPath) {
	t.Helper()
	if missing := s.missing(paths...); len(missing) > 0 {
		t.Errorf("these paths were never reached: %q", missing)
	}
}

// watch has the Stores that s opens from now on report the paths that they take. It
// lasts until close.
func (s *site) watch(reached func(fastPath), edits ...func(*pgxpool.Config)) {
	s.reached = reached
	if s.URL == "" {
		return
	}
	s.pool = pgtest.Connect(s.t, s.URL, append(edits, func(cfg *pgxpool.Config) {
		cfg.ConnConfig.Tracer = pathTracer{multitracer.New(), reached}
		cfg.ConnConfig.AfterNetConnect = func(_ context.Context, _ *pgconn.Config, conn net.Conn) (net.Conn, error) {
			return pathTap{conn, reached}, nil
		}
	})...)
}

// watched returns store, or one that is watched if s is.
func (s *site) watched(store expiry.Store) expiry.Store {
	if s.reached == nil {
		return store
	}
	return driver.NewSeal(func(ctx context.Context, name string, c clock.Clock) (driver.Backend, error) {
		b, err := driver.OpenerOf(store)(ctx, name, c)
		return watchedBackend{b, s, name}, err
	})
}

// isUpdate reports whether a transaction is that of Engine.Update.
func isUpdate(h driver.Hint) bool { return h.Slow }

// isStep reports whether a transaction is a step of delivery.
func isStep(h driver.Hint) bool { return h.Own && h.Gate != driver.Ungated }

// isOverlapped reports whether it is a step that settles results and claims nothing. The only
// other such step is the last of a Run that is stopped with results left.
func isOverlapped(h driver.Hint) bool { return isStep(h) && h.Queue == 0 && len(h.Keys) > 1 }

// followsFlight reports whether it is a step that has begun before the last has committed.
func followsFlight(h driver.Hint) bool { return h.After != nil }

type watchedBackend struct {
	driver.Backend
	site *site
	name string
}

func (b watchedBackend) Update(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	err := b.Backend.Update(ctx, h, fn)
	switch {
	case err != nil:
	case followsFlight(h):
		b.site.reached(behindFlight)
	case isOverlapped(h):
		b.site.reached(overlapped)
	case isUpdate(h) && b.site.file != nil && b.packed():
		b.site.reached(packedPages)
	}
	return err
}

// packed reports whether a large table of the bolt file fills its pages, which bbolt by itself
// leaves half empty.
func (b watchedBackend) packed() (packed bool) {
	path := b.site.Path + ".copy"
	defer os.Remove(path)
	err := b.site.file.Backup(context.Background(), path)
	var db *bbolt.DB
	if err == nil {
		db, err = bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	}
	if err != nil {
		b.site.t.Error(err)
		return false
	}
	defer db.Close()
	_ = db.View(func(tx *bbolt.Tx) error {
		tables := tx.Bucket([]byte("engine/" + b.name))
		return tables.ForEachBucket(func(name []byte) error {
			stats := tables.Bucket(name).Stats()
			packed = packed || stats.KeyN > boltLoad/2 && stats.LeafInuse > stats.LeafAlloc*3/4
			return nil
		})
	})
	return packed
}

// A pathTracer knows a path by a statement that only it sends.
type pathTracer struct {
	*multitracer.Tracer
	reached func(fastPath)
}

func (p pathTracer) TraceBatchQuery(_ context.Context, _ *pgx.Conn, q pgx.TraceBatchQueryData) {
	checksGuess := strings.Contains(q.SQL, "clock_timestamp() - $")
	switch {
	case q.Err == nil && strings.Contains(q.SQL, "AS asked WHERE"): // which of the keys of those Puts are present
		p.reached(deferredPuts)
	case q.Err != nil || q.CommandTag.RowsAffected() == 0: // as after a wrong guess
	case checksGuess && q.CommandTag.Update():
		p.reached(guessedTouch)
	case checksGuess:
		p.reached(guessedPut)
	case strings.Contains(q.SQL, "key BETWEEN $"): // whether any is, if they are in order
		p.reached(deferredPuts)
	}
}

func (p pathTracer) TraceCopyFromEnd(_ context.Context, _ *pgx.Conn, end pgx.TraceCopyFromEndData) {
	if end.Err == nil {
		p.reached(copiedRows)
	}
}

// A pathTap looks for the one statement that goes past the tracer.
type pathTap struct {
	net.Conn
	reached func(fastPath)
}

func (p pathTap) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte("overlay(unnest(")) {
		p.reached(alikeRows)
	}
	return p.Conn.Write(data)
}

// A loadSite is a watched site, with what it takes for a load there to reach its fast paths.
type loadSite struct {
	*site
	seen    *sightings
	size    int
	workers int // for its batches; 0: two
	far     bool
	down    bool // its keys descend
	paths   []fastPath
}

func boltLoadSite(t *testing.T) loadSite {
	s := loadSite{site: boltSite(t), seen: newSightings(), size: boltLoad, paths: []fastPath{packedPages}}
	s.watch(s.seen.add)
	return s
}

func nearLoadSite(t *testing.T) loadSite {
	s := loadSite{site: postgresSite(t), seen: newSightings(), size: postgresLoad, paths: []fastPath{deferredPuts, copiedRows}}
	s.watch(s.seen.add)
	return s
}

// flightSite is for delivery in which the commits of steps overlap.
func flightSite(t *testing.T) loadSite {
	s := nearLoadSite(t)
	s.size, s.workers, s.paths = flightLoad, flightWorkers, []fastPath{behindFlight}
	return s
}

// farLoadSite skips all but the long run.
func farLoadSite(t *testing.T) loadSite {
	effort.OnlyLong(t)
	s := loadSite{site: postgresSite(t), seen: newSightings(), size: postgresLoad, far: true, paths: []fastPath{deferredPuts, alikeRows}}
	proxy := pgtest.NewProxy(t, s.URL)
	proxy.Delay(time.Millisecond / 2)
	s.watch(s.seen.add, proxy.Route)
	return s
}

// unsorted returns sites like those of open, for loads whose keys are not in order.
func unsorted(open func(*testing.T) loadSite) func(*testing.T) loadSite {
	return func(t *testing.T) loadSite {
		s := open(t)
		s.down = true
		return s
	}
}

var postgresLoadSites = map[string]func(*testing.T) loadSite{
	"near": nearLoadSite, "near and unsorted": unsorted(nearLoadSite),
	"far": farLoadSite, "far and unsorted": unsorted(farLoadSite),
}

// member returns the key of object i of a load, and how many units of time it is to outlive the
// first. On a busy machine any server seems far, so only rows that differ are sure to go by COPY.
func (s loadSite) member(i int) (key string, longer int) {
	if !s.far && i%8 == 1 {
		longer = 1
	}
	if s.down {
		i = s.size - i
	}
	return fmt.Sprintf("load/%04d", i), longer
}
