package engine

import (
	"cmp"
	"context"
	"sync"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
)

// A call carries one method of an Engine through a transaction. A closure would
// do, but whatever is passed to a Backend escapes to the heap. Calls are pooled,
// and hold the arguments so that apply need capture none.
type call struct {
	run func(*driver.Tx) error // transact, bound once
	callState
}

type callState struct {
	engine *Engine
	ctx    context.Context
	apply  func(*call) error
	may    func(*rules.Tx) error // whether this kind of change is allowed; nil in a view
	tx     rules.Tx
	keys   [1]string
	wake   record.Instant

	// Arguments and results.
	key      string
	name     string
	object   rules.Object
	deadline record.Instant
	more     bool
	touches  bool
}

var calls = sync.Pool{New: func() any {
	c := new(call)
	c.run = c.transact
	return c
}}

func (e *Engine) newCall(ctx context.Context, key string) *call {
	c := calls.Get().(*call)
	c.engine, c.ctx, c.key = e, ctx, key
	return c
}

func (c *call) free() {
	c.callState = callState{}
	calls.Put(c)
}

func (c *call) transact(tx *driver.Tx) error {
	c.tx = c.engine.rules.Begin(c.ctx, tx)
	if err := tx.Err(); err != nil {
		return err
	}
	if c.may == nil {
		err := c.apply(c)
		return cmp.Or(tx.Err(), err)
	}
	if err := c.may(&c.tx); err != nil {
		return err
	}
	if err := c.apply(c); err != nil {
		return err
	}
	err := c.tx.Commit()
	c.wake = record.Sooner(tx.Earliest(), c.tx.Duty())
	c.engine.delivery.Writing(tx.Earliest(), tx.Now())
	return err
}

// commit runs apply in a transaction, and tells delivery of what it scheduled. It
// does so after an error too, since the store may have committed all the same.
func (c *call) commit(h driver.Hint, may func(*rules.Tx) error, apply func(*call) error) error {
	c.apply, c.may = apply, may
	err := c.engine.backend.Update(c.ctx, h, c.run)
	c.engine.delivery.Wrote(c.wake)
	return err
}

// update commits a change to the call's key.
func (c *call) update(apply func(*call) error) error {
	if err := rules.CheckKey(c.key); err != nil {
		return err
	}
	return c.commit(c.hint(), (*rules.Tx).MayCall, apply)
}

// view runs a query on the call's key.
func (c *call) view(apply func(*call) error) error {
	if err := rules.CheckKey(c.key); err != nil {
		return err
	}
	c.apply = apply
	return c.engine.backend.View(c.ctx, c.hint(), c.run)
}

// maxSharedValue is the size above which the value of a Put would slow the calls that
// share its transaction.
const maxSharedValue = 8 << 10

func (c *call) hint() driver.Hint {
	c.keys[0] = c.key
	h := driver.Hint{Keys: c.object.AppendTargets(c.keys[:]), Creates: c.object.Key != "" || c.engine.rules.SeemsToJournal()}
	value, _ := c.object.Value.([]byte)
	h.Shareable = len(h.Keys) == 1 && len(value) <= maxSharedValue && c.object.Group == ""
	h.Puts = h.Shareable && c.object.Key != ""
	h.Touches = c.touches
	return h
}

// update runs fn in a transaction on objects, for a call that need not spare an
// allocation.
func (e *Engine) update(ctx context.Context, h driver.Hint, fn func(*rules.Tx) error) error {
	return e.updateIf(ctx, h, (*rules.Tx).MayCall, fn)
}

// updateIf is update for a change that may, rather than MayCall, must allow.
func (e *Engine) updateIf(ctx context.Context, h driver.Hint, may, fn func(*rules.Tx) error) error {
	c := e.newCall(ctx, "")
	defer c.free()
	return c.commit(h, may, func(c *call) error { return fn(&c.tx) })
}

// always allows a change.
func always(*rules.Tx) error { return nil }

// view is update for a query.
func (e *Engine) view(ctx context.Context, h driver.Hint, fn func(*rules.Tx) error) error {
	c := e.newCall(ctx, "")
	defer c.free()
	c.apply = func(c *call) error { return fn(&c.tx) }
	return e.backend.View(ctx, h, c.run)
}
