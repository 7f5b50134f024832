package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/retention"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type (
	engine       = expiry.Engine[string]
	engineConfig = expiry.Config[string]
	object       = expiry.Object[string]
	event        = expiry.Event[string]
	engineTx     = expiry.Tx[string]
)

var (
	atOnce   = retention.Relative(time.Duration(0))
	inAnHour = retention.Relative(time.Hour)
	epoch    = time.Date(2026, 1, 1, 0, 0, 0, 123456789, time.UTC)
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantText(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
}

// eventually waits for a real server to make something true.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func receive[T any](t testing.TB, what string, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(time.Minute):
		t.Fatalf("still waiting for %s", what)
	}
	return v
}

// openStore opens a store on the shared server, in a new schema unless cfg names one.
func openStore(t testing.TB, cfg Config, edits ...func(*pgxpool.Config)) *Store {
	t.Helper()
	if cfg.Schema == "" {
		cfg.Schema = pgtest.Schema(t)
	}
	s, err := Open(t.Context(), pgtest.Pool(t, edits...), cfg)
	must(t, err)
	return s
}

func connections(n int32) func(*pgxpool.Config) {
	return func(c *pgxpool.Config) { c.MaxConns = n }
}

func setting(name, value string) func(*pgxpool.Config) {
	return func(c *pgxpool.Config) { c.ConnConfig.RuntimeParams[name] = value }
}

// exec runs SQL in which {schema} stands for that of s.
func (s *Store) exec(t testing.TB, sql string, args ...any) {
	t.Helper()
	_, err := s.pool.Exec(t.Context(), s.schema.expand(sql), args...)
	must(t, err)
}

func (s *Store) count(t testing.TB, from string, args ...any) (n int) {
	t.Helper()
	must(t, s.pool.QueryRow(t.Context(), s.schema.expand("SELECT count(*) FROM "+from), args...).Scan(&n))
	return n
}

func newEngine(t testing.TB, s *Store, cfg engineConfig) *engine {
	t.Helper()
	cfg.Store, cfg.Name = s, cmp.Or(cfg.Name, "test")
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.NewTextHandler(t.Output(), nil)))
	e, err := expiry.New(t.Context(), cfg)
	must(t, err)
	return e
}

// run runs e until the test ends, or stop is called.
func run(t testing.TB, e *engine) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := e.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func put(t testing.TB, e *engine, p retention.Policy, keys ...string) {
	t.Helper()
	for _, key := range keys {
		must(t, e.Put(t.Context(), object{Key: key, Policy: p}))
	}
}

func get(t testing.TB, e *engine, key string) expiry.Status[string] {
	t.Helper()
	s, err := e.Get(t.Context(), key)
	must(t, err)
	return s
}

func listKeys(ctx context.Context, t testing.TB, e *engine, q expiry.Query) (keys []string) {
	t.Helper()
	for s, err := range e.List(ctx, q) {
		must(t, err)
		keys = append(keys, s.Key)
	}
	return keys
}

func wantKeys(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

// A journal collects lines from any goroutine: those of a log, or the keys of events.
type journal struct {
	mu  sync.Mutex
	all []string
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.all = append(j.all, string(p))
	return len(p), nil
}

func (j *journal) handle(_ context.Context, ev event) error {
	_, err := fmt.Fprint(j, ev.Key)
	return err
}

func (j *journal) lines() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.all)
}

func (j *journal) logger() *slog.Logger { return slog.New(slog.NewTextHandler(j, nil)) }

func (j *journal) await(t testing.TB, text string) {
	t.Helper()
	eventually(t, text, func() bool { return strings.Contains(strings.Join(j.lines(), "\n"), text) })
}

// exercise uses every statement of s, with awkward keys and times.
func exercise(t *testing.T, s *Store) {
	t.Helper()
	const owner, a, b = "'; DROP TABLE x; --", "k\x00\\x00$1", "k\xff\xff"
	ctx, now, delivered := t.Context(), clock.NewManual(epoch), new(journal)
	if !s.engineClock {
		now.Set(time.Now())
	}
	e := newEngine(t, s, engineConfig{Name: `e'$1"\`, Clock: now, OnExpire: delivered.handle})
	early := time.Date(1, 1, 1, 0, 0, 0, 1, time.UTC)
	must(t, e.Update(ctx, func(tx *engineTx) error {
		_, err := tx.Get("absent")
		wantErr(t, err, expiry.ErrNotFound)
		return errors.Join(
			tx.Put(object{Key: owner, Policy: retention.Absolute(early), Holds: []string{"h"}}),
			tx.Put(object{Key: a, Value: "v", Policy: inAnHour, Owners: []string{owner}}),
			tx.Put(object{Key: b, Policy: retention.Never(), Owners: []string{owner}}))
	}))
	put(t, e, retention.Absolute(early.Add(1)), "first")
	if got := get(t, e, owner); !got.Deadline.Equal(early) || get(t, e, a).Value != "v" {
		t.Fatalf("got %+v", got)
	}
	wantKeys(t, listKeys(ctx, t, e, expiry.Query{Prefix: "k"}), a, b)
	wantKeys(t, listKeys(ctx, t, e, expiry.Query{Owner: owner}), a, b)
	wantKeys(t, listKeys(ctx, t, e, expiry.Query{DueBy: epoch.AddDate(500, 0, 0)}), owner, "first", a)
	if x, err := e.Explain(ctx, owner); err != nil || !slices.Equal(x.Dependents, []string{a, b}) {
		t.Fatalf("Explain = %v, %v", x, err)
	}
	if st, err := e.Stats(ctx); err != nil || st.Live != 2 || st.Blocked != 1 || st.Due != 1 || !st.OldestDue.Equal(early.Add(1)) {
		t.Fatalf("Stats = %+v, %v", st, err)
	}
	must(t, e.Release(ctx, owner, "h"))
	eventually(t, "four events", func() bool {
		_, err := e.RunDue(ctx)
		must(t, err)
		return len(delivered.lines()) >= 4
	})
	wantKeys(t, slices.Sorted(slices.Values(delivered.lines())), owner, "first", a, b)
	if n := s.count(t, "{schema}.lapse_records") + s.count(t, "{schema}.lapse_edges"); n != 0 {
		t.Fatalf("%d rows are left", n)
	}
}

func TestEveryQueryExecModeWorks(t *testing.T) {
	for _, mode := range []pgx.QueryExecMode{
		pgx.QueryExecModeCacheStatement, pgx.QueryExecModeCacheDescribe, pgx.QueryExecModeDescribeExec,
		pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol,
	} {
		for _, engineClock := range []bool{false, true} {
			t.Run(fmt.Sprintf("%v/EngineClock=%v", mode, engineClock), func(t *testing.T) {
				exercise(t, openStore(t, Config{EngineClock: engineClock}, connections(1), setting("timezone", "Asia/Kathmandu"),
					func(c *pgxpool.Config) { c.ConnConfig.DefaultQueryExecMode = mode }))
			})
		}
	}
}

func TestABadConfigIsRefusedByTheNameOfItsField(t *testing.T) {
	pool := pgtest.Pool(t)
	for cfg, want := range map[Config]string{
		{Lease: -time.Second}:             "Config.Lease",
		{Lease: 30}:                       "Config.Lease",
		{Poll: -1}:                        "Config.Poll",
		{Schema: strings.Repeat("é", 32)}: "Config.Schema has 64 bytes",
		{Schema: "a\x00b"}:                "Config.Schema",
		{Schema: "\xff"}:                  "Config.Schema",
		{Schema: "pg_temp"}:               "Config.Schema",
	} {
		_, err := Open(t.Context(), pool, cfg)
		wantErr(t, err, expiry.ErrInvalid)
		wantText(t, err, want)
	}
	if n := pool.Stat().AcquireCount(); n != 0 {
		t.Errorf("the database was asked %d times", n)
	}
	_, err := Open(t.Context(), nil, Config{})
	wantErr(t, err, expiry.ErrInvalid)
}

func TestTheClockOfTheDatabaseDecides(t *testing.T) {
	delivered := new(journal)
	e := newEngine(t, openStore(t, Config{}), engineConfig{Clock: clock.NewManual(time.Now().AddDate(10, 0, 0)), OnExpire: delivered.handle})
	put(t, e, retention.Absolute(time.Now().Add(24*time.Hour)), "tomorrow")
	put(t, e, atOnce, "now")
	_, err := e.RunDue(t.Context())
	must(t, err)
	wantKeys(t, delivered.lines(), "now")
}

func TestEnginesOfDifferentNamesShareNothing(t *testing.T) {
	s, delivered := openStore(t, Config{}), new(journal)
	a, b := newEngine(t, s, engineConfig{Name: "a"}), newEngine(t, s, engineConfig{Name: "b", OnExpire: delivered.handle})
	put(t, a, atOnce, "both", "a's")
	put(t, b, atOnce, "both")
	_, err := b.RunDue(t.Context())
	must(t, err)
	wantKeys(t, delivered.lines(), "both")
	wantKeys(t, listKeys(t.Context(), t, a, expiry.Query{}), "a's", "both")
}

func TestAnUnreadableRecordIsKeptAndStopsNothingElse(t *testing.T) {
	s, delivered, log := openStore(t, Config{}), new(journal), new(journal)
	e := newEngine(t, s, engineConfig{OnExpire: delivered.handle, Logger: log.logger()})
	put(t, e, atOnce, "empty", "newer", "sound")
	s.exec(t, `UPDATE {schema}.lapse_records SET record = '' WHERE key = 'empty'`)
	s.exec(t, `UPDATE {schema}.lapse_records SET record = set_byte(record, 0, 2) WHERE key = 'newer'`)
	_, err := e.RunDue(t.Context())
	must(t, err)
	wantKeys(t, delivered.lines(), "sound")
	log.await(t, "key=newer")
	wantText(t, e.Put(t.Context(), object{Key: "empty", Policy: atOnce}), "cannot be read")
	wantText(t, e.Update(t.Context(), func(tx *engineTx) error { return tx.Remove("newer") }), "cannot be read")
	if n := s.count(t, "{schema}.lapse_records"); n != 2 {
		t.Errorf("%d records are kept, want 2", n)
	}
}
