package bolt

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/bbolt"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
)

// A lineup makes calls queue in a known order, so that they form one group.
type lineup struct {
	*testing.T
	s       *Store
	e       *testEngine
	clock   *clock.Manual
	commits int
	gate    chan struct{}
}

// An outcome is how a call ended.
type outcome struct {
	ended, returned bool
	err             error
	panicked        any
}

func inLineup(t *testing.T, test func(*lineup)) {
	synctest.Test(t, func(t *testing.T) {
		l := &lineup{T: t, s: open(t, newPath(t)), clock: clock.NewManual(t0)}
		l.e = newEngine(t, l.s, config{Clock: l.clock})
		l.s.commitTx = func(tx *bbolt.Tx) error {
			l.commits++
			return tx.Commit()
		}
		l.closeGate()
		test(l)
		wantSound(t, l.s)
	})
}

// start makes a call on a goroutine of its own, and waits until it blocks.
func start(call func() error) *outcome {
	o := new(outcome)
	go func() {
		defer func() { o.ended, o.panicked = true, recover() }()
		o.err = call()
		o.returned = true
	}()
	synctest.Wait()
	return o
}

func (l *lineup) update(fn func(*txn) error) *outcome {
	return start(func() error { return l.e.Update(l.Context(), fn) })
}

func (l *lineup) put(key string) *outcome {
	return start(func() error { return l.e.Put(l.Context(), plain(key)) })
}

// closeGate makes the next calls wait for run.
func (l *lineup) closeGate() {
	l.gate = make(chan struct{})
	l.update(func(*txn) error {
		<-l.gate
		return nil
	})
}

// run lets the calls go.
func (l *lineup) run() {
	close(l.gate)
	synctest.Wait()
}

func (l *lineup) wantReturned(want error, outcomes ...*outcome) {
	l.Helper()
	for i, o := range outcomes {
		if !o.returned || !errors.Is(o.err, want) {
			l.Errorf("call %d: %+v, want it to return %v", i, *o, want)
		}
	}
}

func (l *lineup) wantCommits(n int) {
	l.Helper()
	if l.commits != n {
		l.Errorf("%d commits, want %d", l.commits, n)
	}
}

func TestQueuedCallsShareOneCommitAndNoneReturnsBeforeIt(t *testing.T) {
	inLineup(t, func(l *lineup) {
		synced, commit := make(chan struct{}), l.s.commitTx
		l.s.commitTx = func(tx *bbolt.Tx) error {
			<-synced
			return commit(tx)
		}
		calls := []*outcome{l.put("a"), l.put("b"), l.update(func(tx *txn) error {
			_, err := tx.Get("a")
			return err
		})}
		l.run()
		if slices.ContainsFunc(calls, func(o *outcome) bool { return o.ended }) {
			l.Error("a call returned before the commit")
		}
		close(synced)
		synctest.Wait()
		l.wantReturned(nil, calls...)
		l.wantCommits(1)
		wantKeys(l, l.e, "a b")
	})
}

func TestAGroupIsBounded(t *testing.T) {
	inLineup(t, func(l *lineup) {
		var calls []*outcome
		for i := range maxMembers + 1 {
			calls = append(calls, l.put(fmt.Sprint(i)))
		}
		l.run()
		l.wantReturned(nil, calls...)
		l.wantCommits(2)
	})
}

func TestAMemberThatFailsChangesNothingAndHarmsNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		fail func() error
		want outcome
	}{
		"error":  {func() error { return errBoom }, outcome{returned: true, err: errBoom}},
		"panic":  {func() error { panic(errBoom) }, outcome{panicked: errBoom}},
		"Goexit": {func() error { runtime.Goexit(); return nil }, outcome{}},
	} {
		for place := range 3 { // the last one commits
			t.Run(fmt.Sprint(name, place), func(t *testing.T) {
				inLineup(t, func(l *lineup) {
					var bad *outcome
					var good []*outcome
					for i := range 3 {
						if i != place {
							good = append(good, l.put(fmt.Sprint(len(good))))
							continue
						}
						bad = l.update(func(tx *txn) error { return errors.Join(tx.Put(plain("bad")), c.fail()) })
					}
					l.run()
					if !bad.ended || bad.returned != c.want.returned || !errors.Is(bad.err, c.want.err) || bad.panicked != c.want.panicked {
						l.Errorf("the call ended as %+v, want %+v", *bad, c.want)
					}
					l.wantReturned(nil, good...)
					l.wantCommits(1)
					wantKeys(l, l.e, "0 1")
				})
			})
		}
	}
}

func TestACallerWhoseContextEndsIsDropped(t *testing.T) {
	inLineup(t, func(l *lineup) {
		queuedCtx, cancelQueued := context.WithCancel(l.Context())
		runningCtx, cancelRunning := context.WithCancel(l.Context())
		first := l.put("a")
		running := start(func() error {
			return l.e.Update(runningCtx, func(tx *txn) error {
				defer cancelRunning()
				return tx.Put(plain("running"))
			})
		})
		queued := start(func() error { return l.e.Put(queuedCtx, plain("queued")) })
		cancelQueued()
		synctest.Wait()
		l.wantReturned(context.Canceled, queued)
		l.run()
		l.wantReturned(context.Canceled, running)
		l.wantReturned(nil, first)
		wantKeys(l, l.e, "a")
	})
}

func TestACallerThatGetsItsTurnAsItsContextEndsStillCommitsTheOthers(t *testing.T) {
	for range 20 { // the scheduler decides which of the two the caller sees first
		inLineup(t, func(l *lineup) {
			ctx, cancel := context.WithCancel(l.Context())
			first := l.update(func(tx *txn) error {
				defer cancel()
				return tx.Put(plain("a"))
			})
			last := start(func() error { return l.e.Put(ctx, plain("b")) })
			l.run()
			l.wantReturned(nil, first)
			l.wantReturned(context.Canceled, last)
			wantKeys(l, l.e, "a")
		})
	}
}

func TestALoneCallDoesNotWaitAndOneThatWritesNothingDoesNotSync(t *testing.T) {
	inLineup(t, func(l *lineup) {
		l.run()
		l.wantReturned(nil, l.put("a")) // with no time passing in the bubble
		l.wantCommits(1)

		l.wantReturned(nil, l.put("a"))
		l.wantReturned(expiry.ErrNotFound, l.update(func(tx *txn) error { return tx.Remove("b") }))
		newEngine(l, l.s, config{})
		l.wantCommits(1)
	})
}

func TestEachMemberReadsTheTimeInItsTurn(t *testing.T) {
	inLineup(t, func(l *lineup) {
		var got []time.Duration
		for i := range 3 {
			l.update(func(tx *txn) error {
				got = append(got, tx.Now().Sub(t0))
				l.clock.Advance(1)
				return tx.Put(plain(fmt.Sprint(i)))
			})
		}
		l.run()
		if want := []time.Duration{0, 1, 2}; !slices.Equal(got, want) {
			l.Errorf("times %v, want %v", got, want)
		}
		l.wantCommits(1)
	})
}

func TestAFailedCommitFailsEveryMemberButNoLaterCall(t *testing.T) {
	inLineup(t, func(l *lineup) {
		commit := l.s.commitTx
		l.s.commitTx = func(*bbolt.Tx) error { return errBoom }
		calls := []*outcome{
			l.put("a"),
			l.put("a"), // which writes nothing
			l.update(func(tx *txn) error { return tx.Hold("a", "audit") }),
			l.update(func(tx *txn) error { return tx.Remove("a") }), // refused for a hold that is never stored
			start(func() error {
				_, err := expiry.New(l.Context(), config{Store: l.s, Name: "new"})
				return err
			}),
		}
		l.run()
		l.wantReturned(errBoom, calls...)

		l.s.commitTx = commit
		l.wantReturned(nil, l.put("b"))
		wantKeys(l, l.e, "b")
		must(l, newEngine(l, l.s, config{Name: "new"}).Put(l.Context(), plain("c")))
	})
}

func TestAFailedLastSyncStopsTheStore(t *testing.T) {
	path, ctx := newPath(t), t.Context()
	s := open(t, path)
	e := newEngine(t, s, config{})
	must(t, e.Put(ctx, plain("a")))
	s.commitTx = func(tx *bbolt.Tx) error { return errors.Join(tx.Commit(), errBoom) }

	errFirst, errRepeated := e.Put(ctx, plain("b")), e.Put(ctx, plain("b"))
	_, errGet := e.Get(ctx, "b")
	for _, err := range []error{errFirst, errRepeated, errGet} {
		wantError(t, err, "boom; the store takes no more calls until it is opened again")
	}
	must(t, s.Close())
	_, err := newEngine(t, open(t, path), config{}).Get(ctx, "a")
	must(t, err)
}

func TestALoadMayShareACommitWithTheRemovalOfAllObjects(t *testing.T) {
	inLineup(t, func(l *lineup) {
		const old = 300 // they take many pages
		each := func(prefix string, n int, call func(tx *txn, key string) error) *outcome {
			return l.update(func(tx *txn) (err error) {
				for i := 0; i < n && err == nil; i++ {
					err = call(tx, fmt.Sprint(prefix, i))
				}
				return err
			})
		}
		put := func(tx *txn, key string) error { return tx.Put(plain(key)) }
		filled := each("old", old, put)
		l.run()

		l.closeGate()
		removed, loaded := each("old", old, (*txn).Remove), each("new", minLoad, put)
		l.run()
		l.wantReturned(nil, filled, removed, loaded)
		l.wantCommits(2)
		wantEntries(l.T, l.s, map[string]int{"records": minLoad, "wake": minLoad, "summary": 1})
	})
}
