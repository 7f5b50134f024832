package bolt

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/bbolt"
	"pgregory.net/rapid"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/seeded"
	"github.com/lapse/lapse/retention"
)

var fewKeys = []string{"a", "ab", "b", "c", "d"}

// observe returns the answers to every kind of read.
func observe(ctx context.Context, e *testEngine) (answers []any) {
	stats, err := e.Stats(ctx)
	answers = append(answers, stats, err)
	queries := []expiry.Query{{}, {Prefix: "a"}, {DueBy: t0.Add(time.Hour)}}
	for _, key := range fewKeys {
		s, err := e.Get(ctx, key)
		answers = append(answers, fmt.Sprint(s.Deadline, s.Phase, s.Holds, s.Owners, s.Dependents, err))
		queries = append(queries, expiry.Query{Owner: key})
	}
	for _, q := range queries {
		keys, err := list(ctx, e, q)
		if q.DueBy.IsZero() {
			slices.Sort(keys)
		}
		answers = append(answers, keys, err)
	}
	return answers
}

// drawChange returns a few calls, of which those that are refused do nothing.
func drawChange(t *rapid.T) func(*txn) error {
	key := rapid.SampledFrom(fewKeys)
	calls := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) func(*txn) error {
		o := plain(key.Draw(t, "key"))
		o.Policy = retention.Absolute(t0.Add(time.Duration(rapid.IntRange(-2, 2).Draw(t, "hours")) * time.Hour))
		switch rapid.IntRange(0, 6).Draw(t, "call") {
		case 0:
			return func(tx *txn) error { return tx.Remove(o.Key) }
		case 1:
			return func(tx *txn) error { return tx.Hold(o.Key, "audit") }
		case 2:
			return func(tx *txn) error { return tx.Release(o.Key, "audit") }
		case 3:
			o.Owners = []string{key.Draw(t, "owner")}
		}
		return func(tx *txn) error { return tx.Put(o) }
	}), 1, 4).Draw(t, "calls")
	return func(tx *txn) error {
		for _, call := range calls {
			_ = call(tx)
		}
		return nil
	}
}

func TestReadsAgreeWithMemoryAndShowACommitOnlyOnceItIsSynced(t *testing.T) {
	s, ctx, names, checked := open(t, newPath(t)), t.Context(), 0, 0
	s.db.NoSync = true
	seeded.CheckCostly(t, func(rt *rapid.T) {
		names++
		s.commitTx = (*bbolt.Tx).Commit
		e := newEngine(t, s, config{Name: fmt.Sprint(names)})
		model, err := expiry.New(ctx, config{Clock: clock.NewManual(t0)})
		must(t, err)
		var during []any
		s.commitTx = func(tx *bbolt.Tx) error {
			err := tx.Commit()
			during = observe(ctx, e) // bbolt shows the commit, and the store takes it for unsynced
			return err
		}
		for range 12 {
			change, before := drawChange(rt), observe(ctx, model)
			during = nil
			if got, want := e.Update(ctx, change), model.Update(ctx, change); fmt.Sprint(got) != fmt.Sprint(want) {
				rt.Fatalf("error %v, want %v", got, want)
			}
			if during != nil {
				if checked++; !reflect.DeepEqual(during, before) {
					rt.Fatalf("during the sync:\n%v, want\n%v", during, before)
				}
			}
			if got, want := observe(ctx, e), observe(ctx, model); !reflect.DeepEqual(got, want) {
				rt.Fatalf("after the sync:\n%v, want\n%v", got, want)
			}
		}
	})
	if checked == 0 {
		t.Error("nothing was committed")
	}
}

func TestAReadDuringASyncSeesNoMemberOfTheGroup(t *testing.T) {
	inLineup(t, func(l *lineup) {
		errGet := errBoom
		l.s.commitTx = func(tx *bbolt.Tx) error {
			err := tx.Commit()
			wantKeys(l, l.e, "")
			_, errGet = l.e.Get(l.Context(), "a")
			return err
		}
		calls := []*outcome{l.put("a"), l.update(func(tx *txn) error { return tx.Hold("a", "audit") }), l.put("b")}
		l.run()
		l.wantReturned(nil, calls...)
		if !errors.Is(errGet, expiry.ErrNotFound) {
			l.Errorf("Get during the sync: %v, want ErrNotFound", errGet)
		}
		wantKeys(l, l.e, "a b")
	})
}

func TestAReadThatBeganDuringASyncKeepsItsViewThroughLaterCommits(t *testing.T) {
	s, ctx := open(t, newPath(t)), t.Context()
	e := newEngine(t, s, config{})
	// This leaves free pages. On a 32-bit system a file that has to grow waits for its readers.
	must(t, e.Put(ctx, expiry.Object[string]{Key: "a", Value: strings.Repeat("v", 512<<10), Policy: retention.Never()}))
	must(t, e.Put(ctx, plain("a")))

	var before, after []byte
	began, resume, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	s.commitTx = func(tx *bbolt.Tx) error {
		err := tx.Commit()
		s.commitTx = (*bbolt.Tx).Commit
		go func() {
			ended <- s.engines["test"].read(ctx, func(snap *snapshot) error {
				before = slices.Clone(snap.get(records, []byte("a")))
				close(began)
				<-resume
				after = slices.Clone(snap.get(records, []byte("a")))
				return nil
			})
		}()
		<-began
		return err
	}
	must(t, e.Remove(ctx, "a"))
	for _, prefix := range []string{"b", "c", "d"} { // each would use the memory of the last again
		fill(t, e, prefix, 20)
	}
	close(resume)
	must(t, <-ended)
	if before == nil || !slices.Equal(after, before) {
		t.Errorf("the record was %q, and then %q", before, after)
	}
}

func TestReadsBesideCommitsSeeOnlyWhatWasWritten(t *testing.T) {
	s, ctx := open(t, newPath(t)), t.Context()
	s.db.NoSync = true
	s.commitTx = func(tx *bbolt.Tx) error {
		defer runtime.Gosched() // while readers take the commit for unsynced
		return tx.Commit()
	}
	e := newEngine(t, s, config{})
	fill(t, e, "k", 10)
	var done atomic.Bool
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for !done.Load() {
				if got, err := e.Get(ctx, "k0003"); err != nil || got.Value != plain("k0003").Value {
					t.Errorf("Get = %q, %v", got.Value, err)
					return
				}
				runtime.Gosched()
			}
		})
	}
	for i := range 300 {
		o := plain("k0003")
		o.Policy = retention.Relative(time.Duration(1+i) * time.Minute)
		if err := e.Put(ctx, o); err != nil {
			t.Error(err)
		}
	}
	done.Store(true)
	readers.Wait()
}

func TestAReadDuringASyncSeesAClaimThatTheGroupWritesAgain(t *testing.T) {
	inLineup(t, func(l *lineup) {
		claim := func(r *record.Record) { r.Claim.Life, r.Claim.Run = r.Generation, r.Claim.Run+1 }
		l.put("a")
		l.edit(driver.Hint{}, []string{"a"}, claim)
		l.run()
		l.closeGate()
		var during []byte
		l.s.commitTx = func(tx *bbolt.Tx) error {
			return errors.Join(tx.Commit(), l.backend().read(l.Context(), func(snap *snapshot) error {
				during = slices.Clone(snap.get(claims, []byte("a")))
				return nil
			}))
		}
		again := l.edit(driver.Hint{}, []string{"a"}, claim)
		l.run()
		l.wantReturned(nil, again)
		if during == nil {
			l.Error("the claim was hidden during the sync")
		}
	})
}
