package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/seeded"
	"github.com/lapse/lapse/retention"
)

// descending returns n keys, of which each sorts before the last.
func descending(n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprintf("k%05d", n-i))
	}
	return keys
}

func TestAnUpdateOfManyPutsTakesFewRoundTripsAndKeepsTheirOrder(t *testing.T) {
	w, keys := new(wire), descending(600)
	e := newEngine(t, openStore(t, Config{}, connections(1), w.install), engineConfig{})
	must(t, errors.Join(e.SetJournal(t.Context(), retention.Never()), e.HoldPrefix(t.Context(), "k00001", "legal")))
	put(t, e, inAnHour, "owner")
	for _, round := range []string{"new", "existing"} {
		runs := 0
		w.writes.Store(0)
		must(t, e.Update(t.Context(), func(tx *engineTx) (err error) {
			runs++
			for _, key := range keys {
				err = errors.Join(err, tx.Put(object{Key: key, Value: round, Policy: inAnHour, Owners: []string{"owner"}, Holds: []string{round}}))
			}
			return err
		}))
		if trips := w.writes.Load(); trips > 30 || runs != 1 {
			t.Errorf("%s keys took %d round trips and %d runs", round, trips, runs)
		}
		// Dependents are listed in order of generation.
		wantKeys(t, listKeys(t.Context(), t, e, expiry.Query{Owner: "owner", Hold: round}), keys...)
	}
}

func TestOnlyTheFirstEightPutsInARowLearnOfARefusalAtOnce(t *testing.T) {
	e, keys := newEngine(t, openStore(t, Config{}), engineConfig{}), descending(9)
	for refused, wantRuns := range map[int]int{0: 1, 7: 1, 8: 2} {
		runs := 0
		err := e.Update(t.Context(), func(tx *engineTx) (err error) {
			runs++
			for i, o := range plainObjects(keys) {
				if i == refused {
					o.Class = "undefined"
				}
				err = errors.Join(err, tx.Put(o))
			}
			return err
		})
		if !errors.Is(err, expiry.ErrNotFound) || runs != wantRuns {
			t.Errorf("with Put %d refused it ran %d times and returned %v, want %d times and the refusal", refused, runs, err, wantRuns)
		}
	}
}

func TestCallsAfterADeferredPutThatIsRefusedGetTrueAnswers(t *testing.T) {
	e, all := newEngine(t, openStore(t, Config{}), engineConfig{}), plainObjects(append(descending(8), "refused", "c"))
	all[8].Class = "undefined"
	must(t, e.Update(t.Context(), func(tx *engineTx) error {
		for _, o := range all {
			_ = tx.Put(o)
		}
		_, err := tx.Get("refused")
		wantErr(t, err, expiry.ErrNotFound)
		must(t, tx.Hold("c", "legal"))
		return nil
	}))
	wantKeys(t, listKeys(t.Context(), t, e, expiry.Query{Hold: "legal"}), "c")
}

func TestAPanicEndsAnUpdateOnlyIfNoDeferredPutHasMisledIt(t *testing.T) {
	e, all := newEngine(t, openStore(t, Config{}), engineConfig{}), plainObjects(descending(9))
	update := func(lastClass string) (panicked any, err error) {
		defer func() { panicked = recover() }()
		all[8].Class = lastClass
		return nil, e.Update(t.Context(), func(tx *engineTx) (err error) {
			for _, o := range all {
				err = tx.Put(o)
			}
			if err == nil {
				panic("the last was accepted")
			}
			return nil
		})
	}
	if panicked, err := update(""); panicked != "the last was accepted" {
		t.Errorf("it returned %v and panicked with %v, want the panic of its function", err, panicked)
	}
	wantKeys(t, listKeys(t.Context(), t, e, expiry.Query{}))
	if panicked, err := update("undefined"); err != nil || panicked != nil {
		t.Errorf("it returned %v and panicked with %v, want neither", err, panicked)
	}
	wantKeys(t, listKeys(t.Context(), t, e, expiry.Query{}), slices.Sorted(slices.Values(descending(9)[:8]))...)
}

func TestAFailureOfTheStoreInDeferredPutsHidesNoPanic(t *testing.T) {
	e := newEngine(t, openStore(t, Config{}), engineConfig{})
	ctx, cancel := context.WithCancel(t.Context())
	defer func() {
		if panicked := recover(); panicked != "its own" {
			t.Errorf("it panicked with %v, want the panic of its function", panicked)
		}
	}()
	_ = e.Update(ctx, func(tx *engineTx) error {
		for _, o := range plainObjects(descending(9)) {
			must(t, tx.Put(o))
		}
		cancel()
		panic("its own")
	})
}

func TestADeferredPutKeepsWhatItWasGivenAndLaterCallsSeeIt(t *testing.T) {
	e, keys := newEngine(t, openStore(t, Config{}), engineConfig{}), descending(20)
	must(t, e.Update(t.Context(), func(tx *engineTx) error {
		o := object{Policy: inAnHour, Holds: []string{""}, Marks: retention.Marks{}}
		for i, key := range keys {
			o.Key, o.Holds[0], o.Marks["seen"] = key, key, epoch.Add(time.Duration(i))
			must(t, tx.Put(o))
		}
		for i, key := range keys {
			got, err := tx.Get(key)
			if err != nil || !slices.Equal(got.Holds, []string{key}) || !got.Marks["seen"].Equal(epoch.Add(time.Duration(i))) {
				t.Errorf("Get(%q) = %+v, %v", key, got, err)
			}
		}
		return nil
	}))
}

func TestAnUpdateLearnsOfEachPutThatIsRefusedAmongMany(t *testing.T) {
	w, keys := new(wire), descending(200)
	e := newEngine(t, openStore(t, Config{}, connections(1), w.install), engineConfig{OldestMark: epoch})
	load := func(onRefusal func(key string, err error) error) error {
		return e.Update(t.Context(), func(tx *engineTx) error {
			for i, key := range keys {
				o := object{Key: key, Policy: inAnHour}
				if i%100 == 50 {
					o.Marks = retention.Marks{retention.Created: time.Unix(0, 0)}
				}
				if err := tx.Put(o); err != nil && onRefusal(key, err) != nil {
					return err
				}
			}
			return nil
		})
	}
	err := load(func(_ string, err error) error { return err })
	wantErr(t, err, expiry.ErrInvalid)
	wantText(t, err, keys[50])
	wantKeys(t, listKeys(t.Context(), t, e, expiry.Query{}))

	var refused []string
	w.writes.Store(0)
	must(t, load(func(key string, _ error) error {
		refused = append(refused, key)
		return nil
	}))
	if trips := w.writes.Load(); trips > 40 {
		t.Errorf("it took %d round trips", trips)
	}
	wantKeys(t, refused, keys[50], keys[150])
	if n := len(listKeys(t.Context(), t, e, expiry.Query{})); n != len(keys)-2 {
		t.Errorf("%d objects were put, want %d", n, len(keys)-2)
	}
}

func TestALoadFromAStreamFailsIfADeferredPutIsRefused(t *testing.T) {
	e, rest := newEngine(t, openStore(t, Config{}), engineConfig{}), descending(40)
	bad := rest[15]
	err := e.Update(t.Context(), func(tx *engineTx) error {
		batch := rest[:20] // a second run gets other keys
		rest = rest[20:]
		for _, key := range batch {
			o := object{Key: key, Policy: inAnHour}
			if key == bad {
				o.Class = "undefined"
			}
			if err := tx.Put(o); err != nil {
				return err
			}
		}
		return tx.Hold(batch[0], "loaded")
	})
	wantErr(t, err, expiry.ErrNotFound)
	wantText(t, err, bad)
	wantKeys(t, listKeys(t.Context(), t, e, expiry.Query{}))
}

func loadAll(t *testing.T, e *engine, keys []string, last func()) error {
	return e.Update(t.Context(), func(tx *engineTx) (err error) {
		for _, key := range keys {
			err = errors.Join(err, tx.Put(object{Key: key, Value: "loaded", Policy: inAnHour}))
		}
		_, _ = tx.Get(keys[0]) // so that all have been read
		last()
		return err
	})
}

func TestALoadRunsAgainIfOneOfItsKeysIsTakenMeanwhile(t *testing.T) {
	for _, far := range []bool{false, true} {
		loadOverATakenKey(t, openStore(t, Config{}), far)
	}
}

func loadOverATakenKey(t *testing.T, s *Store, far bool) {
	e, b := newEngineAndBackend(t, s, engineConfig{})
	keys := descending(3 * maxAlike)
	taken := keys[len(keys)/2]
	take := sync.OnceFunc(func() { must(t, e.Put(t.Context(), object{Key: taken, Policy: inAnHour, Holds: []string{"first"}})) })
	must(t, loadAll(t, e, keys, func() {
		take()
		b.setFar(far)
	}))
	if got := get(t, e, taken); got.Value != "loaded" || len(got.Holds) != 1 {
		t.Errorf("far %v: got %+v, want the value of the load and the hold of the Put", far, got)
	}
	if n := len(listKeys(t.Context(), t, e, expiry.Query{DueBy: time.Now().AddDate(1, 0, 0)})); n != len(keys) {
		t.Errorf("far %v: %d objects have a deadline, want %d", far, n, len(keys))
	}
}

func TestALoadOfMostlyNewKeysKeepsWhatTheOthersHave(t *testing.T) {
	e, keys := newEngine(t, openStore(t, Config{}), engineConfig{}), descending(40)
	for _, key := range keys[30:33] {
		must(t, e.Put(t.Context(), object{Key: key, Policy: inAnHour, Holds: []string{"first"}}))
	}
	runs := 0
	must(t, loadAll(t, e, keys, func() { runs++ }))
	wantKeys(t, listKeys(t.Context(), t, e, expiry.Query{Hold: "first"}), keys[32], keys[31], keys[30])
	for _, key := range keys {
		if got := get(t, e, key).Value; got != "loaded" || runs != 1 {
			t.Errorf("after %d runs, %q has the value %q", runs, key, got)
		}
	}
}

// Otherwise the load would write over a Hold that came after it had read the object.
func TestALoadLocksTheKeysThatItFindsPresent(t *testing.T) {
	s, keys := openStore(t, Config{}), descending(40)
	e := newEngine(t, s, engineConfig{})
	put(t, e, inAnHour, append([]string{"other"}, keys[30:33]...)...)
	must(t, loadAll(t, e, keys, func() {
		if n := s.count(t, "(SELECT FROM {schema}.lapse_records FOR UPDATE SKIP LOCKED) AS free"); n != 1 {
			t.Errorf("%d rows are not locked, want only the one that is no part of the load", n)
		}
	}))
}

func TestALoadFindsAKeyThatIsPresentAtEitherEndOfABatchOrWithin(t *testing.T) {
	s, down := openStore(t, Config{}), descending(keysToSearch+20)
	for order, keys := range [][]string{down, slices.Sorted(slices.Values(down))} {
		for _, taken := range []string{keys[8], keys[20], keys[len(keys)-1]} { // the first eight are not deferred
			e := newEngine(t, s, engineConfig{Name: fmt.Sprint(order, taken)})
			must(t, e.Put(t.Context(), object{Key: taken, Policy: inAnHour, Holds: []string{"first"}}))
			runs := 0
			must(t, loadAll(t, e, keys, func() { runs++ }))
			if got := get(t, e, taken); got.Value != "loaded" || len(got.Holds) != 1 || runs != 1 {
				t.Errorf("after %d runs: %+v, want the value of the load and the hold of the Put", runs, got)
			}
		}
	}
}

func TestAnUpdateComesInTheJournalAfterALifeThatItsKeyHadMeanwhile(t *testing.T) {
	s, ctx := openStore(t, Config{}), t.Context()
	for lastRun := 1; lastRun <= 2; lastRun++ {
		e, runs := newEngine(t, s, engineConfig{Name: fmt.Sprint(lastRun)}), 0
		must(t, e.SetJournal(ctx, retention.Never()))
		put(t, e, inAnHour, "other")
		must(t, e.Update(ctx, func(tx *engineTx) error {
			runs++
			err := tx.Put(object{Key: "a", Policy: inAnHour, Holds: []string{"legal"}})
			_, _ = tx.Get("taken")
			_, _ = tx.Get("other") // which draws an ID that is not used
			if runs < lastRun {
				return errors.Join(err, e.Put(ctx, object{Key: "taken", Policy: inAnHour}))
			}
			put(t, e, inAnHour, "a")
			return errors.Join(err, e.Remove(ctx, "a"))
		}))
		var actions []expiry.Action
		for entry, err := range e.Journal(ctx, expiry.JournalQuery{Key: "a"}) {
			must(t, err)
			actions = append(actions, entry.Action)
		}
		if want := []expiry.Action{expiry.ActionRemoved, expiry.ActionHeld}; !slices.Equal(actions, want) || runs != lastRun {
			t.Errorf("after %d runs the journal has %v, want %v after %d", runs, actions, want, lastRun)
		}
	}
}

func TestALoadUsesOnlyTheGenerationsThatItHasDrawn(t *testing.T) {
	for _, step := range []int{1, 3} { // 3 leaves gaps, as others who draw meanwhile do
		s, keys := openStore(t, Config{}), descending(20)
		s.exec(t, fmt.Sprintf("ALTER SEQUENCE {schema}.lapse_generations INCREMENT %d", step))
		e := newEngine(t, s, engineConfig{})
		must(t, loadAll(t, e, keys, func() {}))
		for i, key := range keys[1:] {
			if got, want := get(t, e, key).Generation, get(t, e, keys[i]).Generation+uint64(step); got != want {
				t.Errorf("%q has the generation %d, want %d", key, got, want)
			}
		}
	}
}

func TestLoadsAmongOtherCallsGiveWhatTheyDoInMemory(t *testing.T) {
	s, ctx, names := openStore(t, Config{EngineClock: true}), t.Context(), 0
	seeded.CheckCostly(t, func(rt *rapid.T) {
		names++
		memory, err := expiry.New(ctx, engineConfig{Clock: clock.NewManual(epoch)})
		must(t, err)
		stored := newEngine(t, s, engineConfig{Name: fmt.Sprint(names), Clock: clock.NewManual(epoch)})
		for round := range 3 {
			calls := drawLoad(rt, fmt.Sprint("hold", round))
			var answers [2][]string
			for i, e := range []*engine{memory, stored} {
				must(t, e.Update(ctx, func(tx *engineTx) error {
					for _, call := range calls { // a second run would add its answers too
						answers[i] = append(answers[i], call(tx))
					}
					return nil
				}))
				for o, err := range e.List(ctx, expiry.Query{ByKey: true}) {
					answers[i] = append(answers[i], fmt.Sprint(o.Key, o.Holds, err))
				}
			}
			if !slices.Equal(answers[1], answers[0]) {
				rt.Fatalf("got\n%q, want\n%q", answers[1], answers[0])
			}
		}
	})
}

// drawLoad returns runs of Puts, whose keys mostly ascend, with a Get after each run.
func drawLoad(t *rapid.T, hold string) (calls []func(*engineTx) string) {
	const keys = 200
	name := func(n int) string { return fmt.Sprintf("k%03d", (n%keys+keys)%keys) }
	for range rapid.IntRange(1, 3).Draw(t, "runs") {
		from, stride := rapid.IntRange(0, keys).Draw(t, "from"), rapid.IntRange(-1, 5).Draw(t, "stride")
		for i := range rapid.IntRange(1, 30).Draw(t, "length") {
			o := object{Key: name(from + i*stride), Policy: inAnHour, Holds: []string{hold}}
			calls = append(calls, func(tx *engineTx) string { return fmt.Sprint(tx.Put(o)) })
		}
		key := name(rapid.IntRange(0, keys).Draw(t, "get"))
		calls = append(calls, func(tx *engineTx) string {
			o, err := tx.Get(key)
			return fmt.Sprint(o.Holds, err)
		})
	}
	return calls
}

func TestALoadWorksUnderRowLevelSecurity(t *testing.T) {
	owner := openStore(t, Config{})
	owner.exec(t, `ALTER TABLE {schema}.lapse_records ENABLE ROW LEVEL SECURITY;
		CREATE POLICY one_engine ON {schema}.lapse_records USING (engine = 'test');
		GRANT USAGE ON SCHEMA {schema} TO pg_monitor;
		GRANT ALL ON ALL TABLES IN SCHEMA {schema} TO pg_monitor;
		GRANT ALL ON ALL SEQUENCES IN SCHEMA {schema} TO pg_monitor`) // a role that every server has
	s := openStore(t, Config{Schema: string(owner.schema)}, setting("role", "pg_monitor"))
	must(t, loadAll(t, newEngine(t, s, engineConfig{}), descending(minLoad), func() {}))
	if n := s.count(t, "{schema}.lapse_records WHERE row_security_active(tableoid)"); n != minLoad {
		t.Errorf("%d rows are there, want %d", n, minLoad)
	}
}
