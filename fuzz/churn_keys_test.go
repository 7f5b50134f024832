package fuzz

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/rotation"
)

// churnKeys is a churn for a Rotator, on a clock that stands still during a tick.
// The series "timed" moves by time, and "offered" by calls.
type churnKeys struct {
	t     *testing.T
	r     *rotation.Rotator[string]
	unit  time.Duration // of Lead and of Linger
	clock clock.Clock
	ticks int

	repeats bool // OnDestroy may be called again for a value, as when the store fails

	mu                   sync.Mutex
	inUse                map[string]time.Time // each value that is not destroyed, and until when it was active or pinned
	generated, destroyed int
}

type churnCodec struct{}

func (churnCodec) Encode(s string) ([]byte, error) { return []byte(s), nil }
func (churnCodec) Decode(b []byte) (string, error) { return string(b), nil }

func newChurnKeys(t *testing.T, unit time.Duration, c clock.Clock, store expiry.Store) *churnKeys {
	k := &churnKeys{t: t, unit: unit, clock: c, inUse: make(map[string]time.Time)}
	cfg := rotation.Config[string]{
		Generate: k.generate, OnDestroy: k.destroy, Clock: c,
		Store: store, Name: "keys", Codec: churnCodec{}, Logger: slog.New(slog.DiscardHandler),
	}
	must(t, churnCall(func() (err error) { k.r, err = rotation.New(t.Context(), cfg); return err }))
	one := retention.Exactly(unit)
	for _, series := range []string{"timed", "offered"} {
		plan := rotation.Plan{Lead: one, Linger: one, Triggers: []string{"deploy"}}
		if series == "timed" {
			plan.Every, plan.Triggers = retention.Exactly(2*unit), nil
		}
		must(t, churnCall(func() error { return k.r.Define(t.Context(), series, plan) }))
	}
	return k
}

// generate makes a new value even for a Request that is repeated.
func (k *churnKeys) generate(context.Context, rotation.Request) (string, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.generated++
	value := fmt.Sprint("key ", k.generated)
	k.inUse[value] = time.Time{}
	return value, nil
}

func (k *churnKeys) use(value string, until time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if last, ok := k.inUse[value]; !ok || until.After(last) {
		k.inUse[value] = until
	}
}

func (k *churnKeys) destroy(_ context.Context, v rotation.Version[string]) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if until, ok := k.inUse[v.Value]; !ok && !k.repeats || k.clock.Now().Sub(until) < k.unit {
		k.t.Errorf("at %v, %+v is destroyed; it exists: %v, in use until %v", k.clock.Now(), v, ok, until)
	}
	delete(k.inUse, v.Value)
	k.destroyed++
	return nil
}

// tick makes some calls. About a unit passes before each.
func (k *churnKeys) tick() {
	ctx, r, t := k.t.Context(), k.r, k.t
	k.ticks++
	v := k.active("timed")
	if v.Number > 1 && v.ActivatedAt.Sub(v.PublishedAt) < k.unit {
		t.Errorf("at %v, the active version is %+v", k.clock.Now(), v)
	}
	holder := fmt.Sprint("token ", k.ticks)
	pin := func(p retention.Policy) {
		must(t, churnCall(func() error { return r.Pin(ctx, "timed", v.Number, holder, p) }))
	}
	switch k.ticks % 4 {
	case 1:
		k.use(v.Value, k.clock.Now().Add(3*k.unit))
		pin(retention.Relative(3 * k.unit))
		fallthrough
	case 2:
		k.use(holder, time.Time{})
		must(t, churnCall(func() error {
			_, err := r.Offer(ctx, "offered", rotation.Candidate[string]{ID: holder, Value: holder})
			return err
		}))
	case 3:
		must(t, churnCall(func() error { _, err := r.Signal(ctx, "", "deploy"); return err }))
		if got, want := k.active("offered").ID, fmt.Sprint("token ", k.ticks-1); got != want {
			t.Errorf("after a signal %q is active, want %q", got, want)
		}
	case 0:
		pin(retention.Never())
		must(t, churnCall(func() error { return r.Unpin(ctx, "timed", v.Number, holder) }))
		must(t, churnCall(func() error { _, err := r.Promote(ctx, "offered", 0); return err }))
	}
}

// active returns the one version of a series that is published as active.
func (k *churnKeys) active(series string) (v rotation.Version[string]) {
	ctx := k.t.Context()
	var all []rotation.Version[string]
	must(k.t, churnCall(func() (err error) { v, err = k.r.Active(ctx, series); return err }))
	must(k.t, churnCall(func() (err error) { all, err = k.r.Published(ctx, series); return err }))
	all = slices.DeleteFunc(all, func(v rotation.Version[string]) bool { return v.State != rotation.Active })
	if len(all) != 1 || all[0].Number < v.Number {
		k.t.Errorf("%+v is active, and then these are: %+v", v, all)
	}
	k.use(v.Value, k.clock.Now())
	return v
}

// end deletes both series.
func (k *churnKeys) end() {
	for _, series := range []string{"timed", "offered"} {
		must(k.t, churnCall(func() error { return k.r.Delete(k.t.Context(), series) }, expiry.ErrNotFound))
	}
}

// left returns the values that are not destroyed.
func (k *churnKeys) left() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Sorted(maps.Keys(k.inUse))
}
