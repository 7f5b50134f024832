package fuzz

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/internal/mem"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/rotation"
)

// A faultMode is how far an Update gets before it fails. A read just fails.
type faultMode string

const (
	faultRefused    faultMode = "refused"
	faultRolledBack faultMode = "rolled back"
	faultCommitted  faultMode = "committed"
)

// A fault is an outage of a store, counted in its operations.
type fault struct {
	mode          faultMode
	first, length int64
	operations    atomic.Int64
	aim           func(driver.Hint) bool // if set, only the Updates that it selects are operations
}

// strikes is for an operation other than Update.
func (f *fault) strikes() bool { return f.aim == nil && f.next() }

func (f *fault) strikesUpdate(h driver.Hint) bool { return (f.aim == nil || f.aim(h)) && f.next() }

// next counts an operation, and reports whether it is in the outage.
func (f *fault) next() bool {
	n := f.operations.Add(1)
	return f.first <= n && n < f.first+f.length
}

// strikeNext moves the fault to the next operation. None may be under way.
func (f *fault) strikeNext() { f.first, f.length = f.operations.Load()+1, 1 }

// in returns a Store that is store but for the fault.
func (f *fault) in(store expiry.Store) expiry.Store {
	return driver.NewSeal(func(ctx context.Context, name string, c clock.Clock) (driver.Backend, error) {
		if f.strikes() {
			return nil, errChurnStore
		}
		b, err := driver.OpenerOf(store)(ctx, name, c)
		return faultyBackend{b, f}, err
	})
}

type faultyBackend struct {
	driver.Backend
	*fault
}

func (b faultyBackend) Update(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	switch {
	case !b.strikesUpdate(h):
		return b.Backend.Update(ctx, h, fn)
	case b.mode == faultRolledBack:
		_ = b.Backend.Update(ctx, h, func(tx *driver.Tx) error { return errors.Join(fn(tx), errChurnStore) })
	case b.mode == faultCommitted:
		_ = b.Backend.Update(ctx, h, fn)
	}
	return errChurnStore
}

func (b faultyBackend) View(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	if b.strikes() {
		return errChurnStore
	}
	return b.Backend.View(ctx, h, fn)
}

func (b faultyBackend) Scan(ctx context.Context, f *driver.Filter, c *driver.Cursor) (page driver.Page, err error) {
	if b.strikes() {
		return page, errChurnStore
	}
	return b.Backend.Scan(ctx, f, c)
}

func (b faultyBackend) Count(ctx context.Context, f *driver.Filter) (int, error) {
	if b.strikes() {
		return 0, errChurnStore
	}
	return b.Backend.Count(ctx, f)
}

func (b faultyBackend) Census(ctx context.Context) (driver.Census, error) {
	if b.strikes() {
		return driver.Census{}, errChurnStore
	}
	return b.Backend.Census(ctx)
}

// A faultTrial is one run of a script, on a store that starts and ends empty.
type faultTrial struct {
	*testing.T
	store   expiry.Store
	clock   *clock.Manual
	settle  func() // gives Run time to work, and to back off
	runDue  bool   // deliver with RunDue, and not with Run
	variant int    // of the script

	aim func(driver.Hint) bool // that of its fault
}

// deliver returns a function that lets a unit of time pass with its deliveries,
// and one that ends them.
func (t *faultTrial) deliver(unit time.Duration, by interface {
	Run(context.Context) error
	RunDue(context.Context) (int, error)
},
) (pass, stop func()) {
	if !t.runDue {
		return func() { t.clock.Advance(unit); t.settle() }, churnRun(t.T, by.Run)
	}
	return func() {
		t.clock.Advance(unit)
		must(t, churnCall(func() error { _, err := by.RunDue(t.Context()); return err }))
	}, func() {}
}

// faultUnits is how many units of time a script gets to finish in.
const faultUnits = 2000

// failEach runs a script once to count its operations on the store, and then with
// a fault at each: in each mode, alone and with the next two, in each variant of
// the script. It takes one in every stride of these trials; a prime spreads them well.
func failEach(base faultTrial, variants, stride int, script func(*faultTrial)) {
	t, store := base.T, base.store
	try := func(f *fault, variant int) int64 {
		defer func() {
			if t.Failed() {
				t.Fatalf("in variant %d, %d operations from number %d on failed, and were %s", variant, f.length, f.first, f.mode)
			}
		}()
		trial := base
		f.aim = base.aim
		trial.store, trial.clock, trial.variant = f.in(store), clock.NewManual(t0), variant
		script(&trial)
		return f.operations.Load()
	}
	var operations, trials int64
	index := 0
	for variant := range variants {
		operations = try(new(fault), variant)
		for _, mode := range []faultMode{faultRefused, faultRolledBack, faultCommitted} {
			for _, length := range []int64{1, 3} {
				for first := int64(1); first <= operations; first++ {
					if index++; index%stride != 0 {
						continue
					}
					// Run does not take the same number of steps each time, so a
					// fault that comes after the end is tried again earlier.
					trials++
					for at := first; try(&fault{mode: mode, first: at, length: length}, variant) < at; {
						if at = at * 3 / 4; at == 0 {
							t.Fatalf("no fault struck, at operation %d or before", first)
						}
					}
				}
			}
		}
	}
	if t.Logf("%d faults struck, in a script of %d operations", trials, operations); trials == 0 {
		t.Error("the stride is longer than the script, or that never came to what the fault is aimed at")
	}
}

// failEachEverywhere is failEach on every store, with Run and with RunDue. The
// strides are those for memory, bolt and PostgreSQL.
func failEachEverywhere(t *testing.T, variants int, strides [3]int, script func(*faultTrial)) {
	t.Parallel()
	inMemory := driver.NewSeal(func(_ context.Context, _ string, c clock.Clock) (driver.Backend, error) { return mem.New(c), nil })
	for name, runDue := range map[string]bool{"Run": false, "RunDue": true} {
		for i, store := range []string{"memory", "bolt", "postgres"} {
			t.Run(fmt.Sprint(store, "/", name), func(t *testing.T) {
				t.Parallel()
				on := func(t *testing.T, s expiry.Store, pause time.Duration) {
					failEach(faultTrial{T: t, store: s, settle: func() { time.Sleep(pause) }, runDue: runDue}, variants, strides[i], script)
				}
				switch store {
				case "memory":
					synctest.Test(t, func(t *testing.T) { on(t, inMemory, time.Minute) })
				case "bolt":
					synctest.Test(t, func(t *testing.T) { on(t, boltSite(t).reopen(), time.Minute) })
				default:
					on(t, postgresSite(t).reopen(), 20*time.Millisecond)
				}
			})
		}
	}
}

func TestStoreFaultsLoseNothingAndDeliverNothingEarly(t *testing.T) {
	const unit = 20 * time.Millisecond
	strides := orSoak(effort.Bulk([3]int{13, 131, 227}, [3]int{7, 131, 227}, [3]int{1, 23, 61}), [3]int{1, 1, 1})
	failEachEverywhere(t, 3, strides, func(t *faultTrial) {
		// Each variant has its own cascade, and the last has batches.
		c := newChurn(t.T, unit, config{Store: t.store, Clock: t.clock, Workers: 3, BatchSize: t.variant / 2 * 4})
		c.families = t.variant
		pass, stop := t.deliver(unit, c.e)
		defer stop()
		c.add()
		c.drain(faultUnits, pass)
	})
}

func TestStoreFaultsLeaveOneActiveVersionAndLeakNoValue(t *testing.T) {
	const unit = 2 * time.Second // more than a Rotator's first backoff
	strides := orSoak(effort.Bulk([3]int{31, 193, 229}, [3]int{17, 193, 229}, [3]int{1, 31, 97}), [3]int{1, 1, 1})
	failEachEverywhere(t, 1, strides, func(t *faultTrial) {
		k := newChurnKeys(t.T, unit, t.clock, t.store)
		k.repeats = true
		pass, stop := t.deliver(unit, k.r)
		defer stop()
		until := func(what string, done func() bool) {
			for units := 0; !done(); units++ {
				if pass(); units == faultUnits {
					t.Fatalf("waited in vain for %s; these values are not destroyed: %q", what, k.left())
				}
			}
		}
		for range 4 {
			pass()
			k.tick()
		}
		until("a second promotion by time", func() bool { return k.active("timed").Number >= 3 })
		k.end()
		until("everything to go", func() bool {
			var stats expiry.Stats
			must(t, churnCall(func() (err error) { stats, err = k.r.Stats(t.Context()); return err }))
			return stats.Objects == 0 && len(k.left()) == 0
		})
	})
}

func TestRunDeliversWhatAFailedCallCommitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &fault{mode: faultCommitted}
		s := newService(t, boltSite(t), config{})
		s.start(f.in(s.site.reopen()))
		s.put(object{Key: "a", Policy: retention.Absolute(t0), Holds: []string{"legal"}})
		defer churnRun(t, s.e.Run)()
		synctest.Wait()
		f.strikeNext()
		s.wantErr(s.e.Release(s.ctx, "a", "legal"), errChurnStore)
		time.Sleep(time.Minute)
		s.wantObjects(0)
	})
}

func TestAValueWhoseCommitSeemedToFailServesALongerLinger(t *testing.T) {
	ctx, f, now := t.Context(), &fault{mode: faultCommitted}, clock.NewManual(t0)
	var destroyed []int
	r, err := rotation.New(ctx, rotation.Config[string]{
		Generate: func(_ context.Context, req rotation.Request) (string, error) {
			if req.Number == 1 {
				f.strikeNext()
			}
			return req.Token, nil
		},
		OnDestroy: func(_ context.Context, v rotation.Version[string]) error {
			destroyed = append(destroyed, v.Number)
			return nil
		},
		Clock: now, Store: f.in(boltSite(t).reopen()), Name: "keys", Codec: churnCodec{},
	})
	must(t, err)
	must(t, r.Define(ctx, "s", rotation.Plan{Linger: retention.Days(1)}))
	must(t, churnCall(func() error { _, err := r.Promote(ctx, "s", 0); return err }))
	must(t, r.Define(ctx, "s", rotation.Plan{Linger: retention.Days(2)}))
	for days := 1; days <= 2; days++ {
		now.Advance(day)
		_, err := r.RunDue(ctx)
		if must(t, err); slices.Contains(destroyed, 1) != (days == 2) {
			t.Fatalf("after %d of 2 days, these versions are destroyed: %v", days, destroyed)
		}
	}
}
