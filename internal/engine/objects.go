package engine

import (
	"cmp"
	"context"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/mem"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/retention"
)

// The calls on one object. Package expiry documents them, and package rules does them.

// Put takes an object that has been checked.
func (e *Engine) Put(ctx context.Context, o *rules.Object) error {
	if o.IsPlain() {
		put := func(p *record.Plain, now record.Instant, header []byte) bool {
			return e.rules.PutPlain(p, now, header, o)
		}
		if _, ok := e.editPlain(ctx, o.Key, o.Class, put); ok {
			return nil
		}
	}
	c := e.newCall(ctx, o.Key)
	defer c.free()
	c.object = *o
	return c.update(func(c *call) error { return c.tx.Put(&c.object) })
}

// Get returns a copy of an object's record, and the time at which it was read.
func (e *Engine) Get(ctx context.Context, key string) (r record.Record, now record.Instant, err error) {
	c := e.newCall(ctx, key)
	defer c.free()
	err = c.view(func(c *call) error {
		stored, err := c.tx.Look(key)
		if err == nil {
			r = *stored
		}
		return err
	})
	return r, c.tx.Now(), err
}

// SetPolicy replaces an object's policy.
func (e *Engine) SetPolicy(ctx context.Context, key string, p retention.Policy) error {
	c := e.newCall(ctx, key)
	defer c.free()
	c.object.Policy = p
	return c.update(func(c *call) error { return c.tx.SetPolicy(c.key, c.object.Policy) })
}

// Mark sets a mark, unless it is set.
func (e *Engine) Mark(ctx context.Context, key string, m retention.Mark) error {
	return e.change(ctx, key, string(m), func(c *call) error { return c.tx.Mark(c.key, retention.Mark(c.name)) })
}

// Unmark clears a mark.
func (e *Engine) Unmark(ctx context.Context, key string, m retention.Mark) error {
	return e.change(ctx, key, string(m), func(c *call) error { return c.tx.Unmark(c.key, retention.Mark(c.name)) })
}

// Touch moves the mark Touched to now, and returns the new deadline.
func (e *Engine) Touch(ctx context.Context, key string) (record.Instant, error) {
	if deadline, ok := e.editPlain(ctx, key, "", e.rules.TouchPlain); ok {
		return deadline, nil
	}
	c := e.newCall(ctx, key)
	defer c.free()
	c.touches = true
	err := c.update(func(c *call) (err error) {
		c.deadline, err = c.tx.Touch(c.key)
		return err
	})
	if err != nil {
		return record.Instant{}, err
	}
	return c.deadline, nil
}

// Hold adds a hold.
func (e *Engine) Hold(ctx context.Context, key, name string) error {
	return e.change(ctx, key, name, func(c *call) error { return c.tx.Hold(c.key, c.name) })
}

// Release ends a hold.
func (e *Engine) Release(ctx context.Context, key, name string) error {
	return e.change(ctx, key, name, func(c *call) error { return c.tx.Release(c.key, c.name) })
}

// Expire makes an object due.
func (e *Engine) Expire(ctx context.Context, key string) error {
	return e.change(ctx, key, "", func(c *call) error { return c.tx.Expire(c.key) })
}

// Remove forgets an object, and clears the edges of its orphans in steps.
func (e *Engine) Remove(ctx context.Context, key string) error {
	if e.memory != nil && ctx.Err() == nil && e.memory.RemovePlain(key, e.rules.MayRemovePlain) {
		return nil
	}
	c := e.newCall(ctx, key)
	defer c.free()
	err := c.update(func(c *call) (err error) {
		c.more, err = c.tx.StartRemove(c.key)
		return err
	})
	for err == nil && c.more {
		err = c.goOn(ctx, func(c *call) error {
			c.more = c.tx.Sweep(c.key)
			return nil
		})
	}
	return err
}

// goOn takes a further step of a removal, even though ctx may have ended: it is too
// late to change nothing.
func (c *call) goOn(ctx context.Context, step func(*call) error) error {
	var cancel func()
	c.ctx, cancel = c.engine.delivery.Bounded(context.WithoutCancel(ctx))
	defer cancel()
	return c.update(step)
}

// Retry gives an object new attempts.
func (e *Engine) Retry(ctx context.Context, key string) error {
	return e.change(ctx, key, "", func(c *call) error { return c.tx.Retry(c.key) })
}

// Rescue takes back an object's expiry, and unwinds its cascade in steps.
func (e *Engine) Rescue(ctx context.Context, key string, p retention.Policy) error {
	return e.unwind(ctx, key, func(t *rules.Tx) (rules.Unwinding, error) { return t.Rescue(key, p) }, nil)
}

// Untrack forgets an object in any phase, and clears the edges to it in steps.
func (e *Engine) Untrack(ctx context.Context, key string) error {
	c := e.newCall(ctx, key)
	defer c.free()
	var stuck error
	sweep := func(t *rules.Tx) {
		c.more = t.Sweep(key)
		stuck = t.CheckUntracked(key)
	}
	err := e.unwind(ctx, key, func(t *rules.Tx) (rules.Unwinding, error) { return t.StartUntrack(key) }, sweep)
	for err == nil && c.more {
		err = c.goOn(ctx, func(c *call) error {
			sweep(&c.tx)
			return nil
		})
	}
	return cmp.Or(err, stuck)
}

// unwind runs start, and then as many transactions as its Unwinding takes. The one
// that ends it also runs last, unless that is nil.
func (e *Engine) unwind(ctx context.Context, key string, start func(*rules.Tx) (rules.Unwinding, error), last func(*rules.Tx)) error {
	if err := rules.CheckKey(key); err != nil {
		return err
	}
	step := func(t *rules.Tx) (rules.Unwinding, error) {
		if err := checkGeneration(ctx, t, key); err != nil {
			return rules.Unwinding{}, err
		}
		return start(t)
	}
	for {
		var left rules.Unwinding
		err := e.update(ctx, driver.Hint{Keys: []string{key}}, func(t *rules.Tx) (err error) {
			left, err = step(t)
			if err == nil && left.Done() && last != nil {
				last(t)
			}
			return err
		})
		if err != nil || left.Done() {
			return err
		}
		key, step = left.Key(), func(t *rules.Tx) (rules.Unwinding, error) { return t.Continue(left), nil }
	}
}

// editPlain does a call on a plain object in memory without a transaction, and returns
// the object's deadline. If it reports false, nothing has been done.
func (e *Engine) editPlain(ctx context.Context, key, class string, edit mem.PlainEdit) (deadline record.Instant, ok bool) {
	if e.memory == nil || ctx.Err() != nil {
		return deadline, false
	}
	deadline, now, ok := e.memory.EditPlain(key, class, edit)
	if ok {
		e.delivery.Writing(deadline, now)
		e.delivery.Wrote(deadline)
	}
	return deadline, ok
}

func (e *Engine) change(ctx context.Context, key, name string, apply func(*call) error) error {
	c := e.newCall(ctx, key)
	defer c.free()
	c.name = name
	if ctx.Value(generationKey{}) == nil { // the closure would cost an allocation
		return c.update(apply)
	}
	return c.update(func(c *call) error {
		if err := checkGeneration(ctx, &c.tx, key); err != nil {
			return err
		}
		return apply(c)
	})
}
