package engine

import (
	"context"
	"iter"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
)

// Control runs fn, which changes a control, while no step of delivery runs on any
// replica. It waits for no record. It is allowed under the name of a Rotator too.
func (e *Engine) Control(ctx context.Context, fn func(*rules.Tx) error) error {
	defer e.delivery.Changed() // after an error too, since the store may have committed
	return e.updateIf(ctx, driver.Hint{Gate: driver.Exclusive, Impatient: true}, (*rules.Tx).MayControl, fn)
}

// ControlPrefix is Control for a hold of a prefix. If a handler calls it, its own objects
// follow in a transaction of their own, which may wait for them.
func (e *Engine) ControlPrefix(ctx context.Context, prefix string, fn func(*rules.Tx) error) error {
	keys := e.rules.HandledUnder(ctx, prefix)
	if err := e.Control(ctx, fn); err != nil || len(keys) == 0 {
		return err
	}
	return e.update(ctx, driver.Hint{Keys: keys}, func(t *rules.Tx) error {
		for _, key := range keys {
			t.SpareIfKept(key)
		}
		return nil
	})
}

// Controls returns the engine's controls, but for prefix holds and classes.
func (e *Engine) Controls(ctx context.Context) (c rules.Controls, err error) {
	err = e.view(ctx, driver.Hint{Notes: []string{record.AllowancesNote}}, func(t *rules.Tx) error {
		c = t.Controls()
		return nil
	})
	return c, err
}

// PrefixHolds yields them all, in order of prefix and name.
func (e *Engine) PrefixHolds(ctx context.Context) iter.Seq2[record.PrefixHold, error] {
	return paged(ctx, e, (*rules.Tx).PrefixHolds, func(h *record.PrefixHold) string { return h.Prefix })
}

// Class returns the class of the given name.
func (e *Engine) Class(ctx context.Context, name string) (c record.Class, err error) {
	err = e.view(ctx, driver.Hint{}, func(t *rules.Tx) (err error) {
		c, err = t.Class(name)
		return err
	})
	return c, err
}

// Classes yields them all, in order of name.
func (e *Engine) Classes(ctx context.Context) iter.Seq2[record.Class, error] {
	return paged(ctx, e, (*rules.Tx).Classes, func(c *record.Class) string { return c.Name })
}

// paged yields all that page gives, and holds no lock in between. page is called with
// the name of the last that was yielded, or "", and gives nothing at the end.
func paged[T any](ctx context.Context, e *Engine, page func(t *rules.Tx, after string) []T, name func(*T) string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for after := ""; ; {
			var all []T
			err := e.view(ctx, driver.Hint{}, func(t *rules.Tx) error {
				all = page(t, after)
				return nil
			})
			if err != nil {
				yield(*new(T), err)
			}
			if err != nil || len(all) == 0 {
				return
			}
			for _, v := range all {
				if !yield(v, nil) {
					return
				}
			}
			after = name(&all[len(all)-1])
		}
	}
}
