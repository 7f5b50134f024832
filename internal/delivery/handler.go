package delivery

import (
	"context"
	"errors"
	"sync"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/internal/rules"
)

var errGoexit = errors.New("the handler called runtime.Goexit")

// work calls the handler of j and passes j, with its results, to done. It does so
// even if the handler panics or ends its goroutine. run is the context of Run or
// RunDue.
func (d *dispatcher) work(run context.Context, j *job, done func(*job)) {
	defer done(j)
	j.expectResults()
	if run.Err() != nil {
		return
	}
	ctx := run
	if j.lease != nil {
		d.leases.renewIfLate(run, j)
	}
	if d.cfg.Timeout > 0 {
		var cancel func()
		ctx, cancel = withTimeout(ctx, d.cfg.Clock, d.cfg.Timeout)
		defer cancel()
	}
	if j.lease != nil {
		var cancel func()
		ctx, cancel = j.lease.bind(ctx)
		defer cancel()
		if j.lease.left() <= 0 { // the object may have been held since
			d.engine.Logger().WarnContext(run, "expiry: a lease ran out before its handler could start; the store is slow, or its Lease too short",
				"key", j.events[0].Key)
			return
		}
	}

	var each []error
	all := errGoexit
	defer func() {
		if v := recover(); v != nil {
			each, all = nil, refusal.Panicked(v)
		}
		d.recordOutcomes(ctx, j, each, all, run.Err() != nil)
	}()
	each, all = d.engine.Handle(newHandlerContext(ctx, d.rules, j.events), j.events)

	// Unwrap is the user's code too, and panics in an error that is a nil pointer.
	_ = errors.Is(all, errGoexit)
	for _, err := range each {
		_ = errors.Is(err, errGoexit)
	}
}

// A handlerContext is the context of a handler, by which the rules know its calls.
// It shares nothing with its job, which is used again while the handler may keep it.
type handlerContext struct {
	context.Context
	rules *rules.Rules
	first record.Ticket
	all   func() map[record.Ticket]bool // nil if there is only the first
}

func newHandlerContext(ctx context.Context, rs *rules.Rules, events []rules.Event) *handlerContext {
	c := &handlerContext{Context: ctx, rules: rs, first: events[0].Ticket}
	if len(events) > 1 {
		// Most handlers never call the Engine, and need no map.
		c.all = sync.OnceValue(func() map[record.Ticket]bool {
			all := make(map[record.Ticket]bool, len(events))
			for i := range events {
				all[events[i].Ticket] = true
			}
			return all
		})
	}
	return c
}

// Value makes c known to the rules, through any context derived from it.
func (c *handlerContext) Value(key any) any {
	if key == c.rules {
		return c
	}
	return c.Context.Value(key)
}

// Keys implements [rules.Handler].
func (c *handlerContext) Keys() []string {
	if c.all == nil {
		return []string{c.first.Key}
	}
	var keys []string
	for t := range c.all() {
		keys = append(keys, t.Key)
	}
	return keys
}

// Owns implements [rules.Handler].
func (c *handlerContext) Owns(t record.Ticket) bool {
	return t == c.first || c.all != nil && c.all()[t]
}
