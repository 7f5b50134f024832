package expiry_test

import (
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
)

func TestPutTouchAndRemoveAllocateNothingInASteadyState(t *testing.T) {
	if effort.Race {
		t.Skip("the race detector makes a sync.Pool drop items")
	}
	m, ctx, keys := clock.NewManual(t0), t.Context(), numbered(1000)
	e := newEngine(t, expiry.Config[*int]{Clock: m})
	value := new(int) // a pointer needs no box
	put := func(key string) error {
		return e.Put(ctx, expiry.Object[*int]{Key: key, Value: value, Policy: retention.Idle(time.Hour)})
	}
	for _, key := range keys {
		must(t, put(key))
	}
	for name, call := range map[string]func(key string) error{
		"Put":   put,
		"Touch": func(key string) error { _, err := e.Touch(ctx, key); return err },
		"Remove and Put": func(key string) error {
			must(t, e.Remove(ctx, key))
			return put(key)
		},
	} {
		i := 0
		allocs := testing.AllocsPerRun(5*len(keys), func() {
			m.Advance(time.Millisecond)
			must(t, call(keys[i%len(keys)]))
			i++
		})
		if allocs != 0 {
			t.Errorf("%s allocates %v times", name, allocs)
		}
	}
}
