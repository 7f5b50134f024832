package expiry

import (
	"context"
	"sync"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/loop"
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
	ctx     context.Context
	backend driver.Backend
	rules   *rules.Rules
	loop    *loop.Loop
	apply   func(*call) error
	tx      rules.Tx
	keys    [1]string
	wake    driver.Instant

	// Arguments and results.
	key      string
	name     string
	object   rules.Object
	deadline driver.Instant
	more     bool
}

var calls = sync.Pool{New: func() any {
	c := new(call)
	c.run = c.transact
	return c
}}

func (e *Engine[V]) newCall(ctx context.Context, key string) *call {
	c := calls.Get().(*call)
	c.ctx, c.backend, c.rules, c.loop, c.key = ctx, e.backend, &e.rules, e.loop, key
	return c
}

func (c *call) free() {
	c.callState = callState{}
	calls.Put(c)
}

func (c *call) transact(tx *driver.Tx) error {
	c.tx = c.rules.Begin(c.ctx, tx)
	if err := c.apply(c); err != nil {
		return err
	}
	err := c.tx.Commit()
	c.wake = tx.Earliest()
	return err
}

// commit runs apply in a transaction, and tells the loop of what it scheduled.
func (c *call) commit(h driver.Hint, apply func(*call) error) error {
	c.apply = apply
	if err := c.backend.Update(c.ctx, h, c.run); err != nil {
		return err
	}
	if !c.wake.IsZero() {
		c.loop.Notify(c.wake.Time())
	}
	return nil
}

// update commits a change to the call's key.
func (c *call) update(op string, apply func(*call) error) error {
	h, err := c.hint()
	if err == nil {
		err = c.commit(h, apply)
	}
	return keyError(op, c.key, err)
}

// view runs a query on the call's key.
func (c *call) view(op string, apply func(*call) error) error {
	h, err := c.hint()
	if err == nil {
		c.apply = apply
		err = c.backend.View(c.ctx, h, c.run)
	}
	return keyError(op, c.key, err)
}

func (c *call) hint() (driver.Hint, error) {
	c.keys[0] = c.key
	return driver.Hint{Keys: c.keys[:]}, rules.CheckKey(c.key)
}
