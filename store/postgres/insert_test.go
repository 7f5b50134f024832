package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"pgregory.net/rapid"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/seeded"
	"github.com/lapse/lapse/retention"
)

// loadFrom puts the objects in one Update, which takes the server to be far, or near.
func (b *backend) loadFrom(ctx context.Context, far bool, e *engine, all []object) error {
	return e.Update(ctx, func(tx *engineTx) (err error) {
		for _, o := range all {
			err = errors.Join(err, tx.Put(o))
		}
		b.setFar(far)
		return err
	})
}

func plainObjects(keys []string) (all []object) {
	for _, key := range keys {
		all = append(all, object{Key: key, Policy: inAnHour})
	}
	return all
}

func TestALoadStoresTheSameRowsOnAFarServerAsOnANearOne(t *testing.T) {
	runs := []struct {
		n    int
		edit func(i int, o *object)
	}{
		{2*maxAlike + minAlike, func(int, *object) {}}, // in which the generation grows by a byte
		{minAlike, func(_ int, o *object) { o.Policy = retention.Never() }},
		{40, func(i int, o *object) { o.Value, o.Holds = strings.Repeat("v", 10*i), []string{fmt.Sprint(i)} }},
		{40, func(i int, o *object) { o.Value, o.Holds = strings.Repeat("v", i*i), []string{fmt.Sprint(i)} }},
		{40, func(i int, o *object) { o.Key, o.Value = "\x00\xff'"+o.Key, fmt.Sprint(i%10) }},
		{minLoad, func(i int, o *object) { o.Policy = retention.Absolute(epoch.Add(time.Duration(i))) }},
	}
	var all []object
	for place, run := range runs {
		for i := range run.n {
			// A load is sorted by key, so the prefix keeps a run together.
			o := object{Key: fmt.Sprint(place, "/", len(all)*7919%10007), Policy: inAnHour}
			run.edit(i, &o)
			all = append(all, o)
		}
	}
	rowsAfter := func(far bool, mode pgx.QueryExecMode) (rows string) {
		s := openStore(t, Config{EngineClock: true}, func(c *pgxpool.Config) { c.ConnConfig.DefaultQueryExecMode = mode })
		e, b := newEngineAndBackend(t, s, engineConfig{Clock: clock.NewManual(epoch)})
		must(t, b.loadFrom(t.Context(), far, e, all))
		if n := len(listKeys(t.Context(), t, e, expiry.Query{})); n != len(all) {
			t.Fatalf("%d objects are there, want %d", n, len(all))
		}
		must(t, s.pool.QueryRow(t.Context(), s.schema.expand(`SELECT string_agg(r::text, ' ' ORDER BY key) FROM {schema}.lapse_records AS r`)).Scan(&rows))
		return rows
	}
	want := rowsAfter(false, pgx.QueryExecModeCacheStatement)
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		if rowsAfter(true, mode) != want {
			t.Errorf("%v: the rows differ", mode)
		}
	}
}

func TestALoadSendsAFarServerWhatItsRowsShareOnce(t *testing.T) {
	sent := func(far bool) int64 {
		w := new(wire)
		e, b := newEngineAndBackend(t, openStore(t, Config{}, connections(1), w.install), engineConfig{})
		must(t, b.loadFrom(t.Context(), far, e, plainObjects(descending(2000))))
		return w.bytes.Load()
	}
	if far, near := sent(true), sent(false); far > near/3 {
		t.Errorf("it sent %d bytes, and %d to a near one", far, near)
	}
}

func TestTheSharedStretchIsTheLongestThatAllHave(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(rapid.SliceOfN(rapid.ByteRange(0, 1), 0, 12), 1, 3).Draw(t, "all")
		shared := func(from, to int) bool {
			return !slices.ContainsFunc(all, func(b []byte) bool { return len(b) < to || !bytes.Equal(b[from:to], all[0][from:to]) })
		}
		from, to := sharedStretch(all)
		if !shared(from, to) {
			t.Fatalf("not all have %d to %d", from, to)
		}
		for i := range all[0] {
			if shared(i, i+to-from+1) {
				t.Fatalf("got %d to %d, but a longer one starts at %d", from, to, i)
			}
		}
	})
}

// pauseAt has the server pause before it inserts key.
func (s *Store) pauseAt(t *testing.T, key string, pause time.Duration) {
	s.exec(t, fmt.Sprintf(`CREATE FUNCTION {schema}.pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(%f); RETURN NEW; END';
		CREATE TRIGGER pause BEFORE INSERT ON {schema}.lapse_records FOR EACH ROW WHEN (NEW.key = '%s') EXECUTE FUNCTION {schema}.pause()`,
		pause.Seconds(), key))
}

func TestALoadInsertsInTheOrderOfItsKeysAndSoDeadlocksWithNobody(t *testing.T) {
	for _, far := range []bool{false, true} {
		s, keys := openStore(t, Config{}), descending(minLoad)
		e, b := newEngineAndBackend(t, s, engineConfig{})
		s.exec(t, `CREATE TABLE {schema}.seen (n serial, key bytea);
			CREATE FUNCTION {schema}.see() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO {schema}.seen (key) VALUES (NEW.key); RETURN NEW; END';
			CREATE TRIGGER see BEFORE INSERT ON {schema}.lapse_records FOR EACH ROW EXECUTE FUNCTION {schema}.see()`)
		must(t, loadAll(t, e, keys, func() { b.setFar(far) }))
		if n := s.count(t, `(SELECT key > lag(key) OVER (ORDER BY n) AS ascends FROM {schema}.seen) AS steps WHERE ascends`); n != len(keys)-1 {
			t.Errorf("far %v: %d of %d keys came after a lesser one", far, n, len(keys))
		}
	}
}

// They share no key, but wait for each other to extend the table and its indexes.
func TestManyUnsortedLoadsAtOnceEachRunOnce(t *testing.T) {
	const loaders, size = 8, 1000
	s, rounds := openStore(t, Config{}, connections(loaders)), effort.Pick(1, 2, 30)
	e, padding := newEngine(t, s, engineConfig{}), strings.Repeat("x", 60)
	var done sync.WaitGroup
	for loader := range loaders {
		done.Go(func() {
			for round := range rounds {
				keys, runs := make([]string, size), 0
				for i := range keys {
					keys[i] = fmt.Sprint(i*7919%size, "/", loader, "/", round, padding)
				}
				if err := loadAll(t, e, keys, func() { runs++ }); err != nil || runs != 1 {
					t.Errorf("a load ran %d times, and returned %v", runs, err)
				}
			}
		})
	}
	done.Wait()
	if n := s.count(t, "{schema}.lapse_records"); n != loaders*rounds*size {
		t.Errorf("%d rows are there, want %d", n, loaders*rounds*size)
	}
}

func TestALoadCanBeCancelledWhileItInserts(t *testing.T) {
	for _, far := range []bool{false, true} {
		s := openStore(t, Config{})
		e, b := newEngineAndBackend(t, s, engineConfig{})
		s.pauseAt(t, "k00250", patience/2) // after which a load that was part of the commit would succeed
		ctx, cancel := context.WithCancel(t.Context())
		answer := make(chan error, 1)
		go func() { answer <- b.loadFrom(ctx, far, e, plainObjects(descending(minLoad))) }()
		eventually(t, "the pause", func() bool {
			return s.count(t, `pg_stat_activity JOIN pg_locks USING (pid)
				WHERE wait_event = 'PgSleep' AND relation = '{schema}.lapse_records'::regclass`) > 0
		})
		cancel()
		wantErr(t, receive(t, "the answer", answer), context.Canceled)
	}
}

func TestALoadOnAFarServerIsPartOfTheCallersTransaction(t *testing.T) {
	s := openStore(t, Config{})
	e, b := newEngineAndBackend(t, s, engineConfig{})
	inTx, tx := beginTx(t, s, pgx.ReadCommitted)
	must(t, b.loadFrom(inTx, true, e, plainObjects(descending(minLoad))))
	if inside, outside := len(listKeys(inTx, t, e, expiry.Query{})), s.count(t, "{schema}.lapse_records"); inside != minLoad || outside != 0 {
		t.Errorf("%d objects in the transaction and %d outside, want %d and none", inside, outside, minLoad)
	}
	must(t, tx.Commit(t.Context()))
}

func TestALoadWithTheEarliestWakeUpIsAnnounced(t *testing.T) {
	for _, far := range []bool{false, true} {
		s := openStore(t, Config{Poll: time.Hour})
		e, b := newEngineAndBackend(t, s, engineConfig{})
		announced := s.overhear(t)
		must(t, b.loadFrom(t.Context(), far, e, plainObjects(descending(minLoad))))
		if !announced() {
			t.Errorf("far %v: it was not announced", far)
		}
	}
}

func TestOnlyRecordsWithSmallValuesAreAlike(t *testing.T) {
	all := make([]*record.Record, minAlike+1)
	for i := range all {
		all[i] = &record.Record{Value: make([]byte, maxAlikeValue+i/minAlike)}
	}
	if n, without := alikeRun(all), alikeRun(all[1:]); n != minAlike || without != 0 {
		t.Errorf("runs of %d and %d, want %d and 0", n, without, minAlike)
	}
}

func TestLoadsOfTheSameKeysInOppositeOrdersBothSucceed(t *testing.T) {
	s, keys := openStore(t, Config{}), descending(minLoad)
	s.pauseAt(t, "k00250", 100*time.Millisecond) // so that they are sure to meet
	e := newEngine(t, s, engineConfig{})
	var read, done sync.WaitGroup
	read.Add(2)
	for hold, order := range map[string][]string{"down": keys, "up": slices.Sorted(slices.Values(keys))} {
		meet := sync.OnceFunc(func() {
			read.Done()
			read.Wait()
		})
		done.Go(func() {
			err := e.Update(t.Context(), func(tx *engineTx) (err error) {
				for _, key := range order {
					err = errors.Join(err, tx.Put(object{Key: key, Policy: inAnHour, Holds: []string{hold}}))
				}
				_, _ = tx.Get(order[0]) // so that all have been read
				meet()
				return err
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	done.Wait()
	for _, hold := range []string{"down", "up"} {
		if n := len(listKeys(t.Context(), t, e, expiry.Query{Hold: hold})); n != len(keys) {
			t.Errorf("%d objects have the hold %q, want %d", n, hold, len(keys))
		}
	}
}
