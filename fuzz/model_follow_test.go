package fuzz

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lapse/lapse/expiry"
)

// How the model follows the Engine through a RunDue.

func (x *modelMachine) runDue(reactions []modelReaction) {
	x.tally.operations++
	x.logf("RunDue")
	x.reactions, x.delivered = reactions, 0
	x.m.beginDelivery()
	paused := x.m.paused()
	if n, err := x.engine.RunDue(x.ctx); err != nil || n != x.delivered {
		x.failf("RunDue = %d, %v after %d events", n, err, x.delivered)
	}
	x.m.lagging, x.m.raced = false, false
	x.follow(nil)
	clear(x.m.served)
	x.readJournal()
	x.ageJournal(paused && x.delivered == 0)
}

// follow takes the model to where the Engine is: at the start of a handler for
// events, or with none at the end of RunDue.
func (x *modelMachine) follow(events []expiry.Event[int]) {
	got := x.observe()
	m, diff := x.m.reach(events, len(events) == 0, got)
	if diff != "" {
		x.failf("%s\nbefore these events:%s", diff, x.m.differ(got))
		return
	}
	*x.m = *m
}

// reach searches the orders of events that the guarantees allow for one that claims
// just these events, and ends with the view got; at the end of RunDue, also with
// nothing left that must start. Events go in order of time and generation, but one
// that needs no handler may go ahead of one that does, and the brake may trip
// between any two. If there is no such order, reach tells what was wrong with the first.
func (m *model) reach(events []expiry.Event[int], end bool, got modelView) (*model, string) {
	agenda := m.agenda()
	var diffs []string
	if len(events) == 0 && !(end && slices.ContainsFunc(agenda, func(e modelEvent) bool { return m.reached(e.latest) })) {
		diff := m.differ(got)
		if diff == "" {
			return m, ""
		}
		diffs = append(diffs, diff)
	}
	for _, e := range agenda {
		if slices.ContainsFunc(agenda, func(f modelEvent) bool { return f.precedes(e) && (f.silent || !e.silent) }) {
			continue
		}
		next := m.clone()
		rest, diff := next.start(e, events)
		if diff == "" {
			next.judge()
			if next, diff = next.reach(rest, end, got); diff == "" {
				return next, ""
			}
		}
		diffs = append(diffs, diff)
	}
	short := slices.DeleteFunc(modelSet(modelClasses, []string{""}), func(class string) bool { return !m.mayTrip(class) })
	for subset := 1; subset < 1<<len(short); subset++ { // one look ahead may trip several
		next := m.clone()
		for i, class := range short {
			if subset>>i&1 == 1 {
				next.trip(class)
			}
		}
		next, diff := next.reach(events, end, got)
		if diff == "" {
			return next, ""
		}
		diffs = append(diffs, "after a trip: "+diff)
	}
	return nil, append(diffs, "the model has nothing to deliver"+m.differ(got))[0]
}

// start starts e, and returns the events that are left; or else why that is not what
// the Engine has started.
func (m *model) start(e modelEvent, events []expiry.Event[int]) (rest []expiry.Event[int], diff string) {
	if diff = m.pay(e); e.silent {
		m.pass(e)
		return events, diff
	}
	var got expiry.Event[int]
	if len(events) > 0 {
		got, rest = events[0], events[1:]
	}
	if _, causes := m.objects[e.key].dueAt(); e.stage == "" {
		e.cause = causes[max(0, slices.Index(causes, got.Cause))]
		e.via = m.objects[e.key].via
	}
	if g, w := modelDescribeEvent(got), modelDescribeEvent(m.claim(e)); g != w {
		return nil, "Engine: " + g + "\nmodel:  " + w
	}
	return rest, diff
}

func modelDescribeEvent(e expiry.Event[int]) string {
	return fmt.Sprintf("%q=%d of %q #%d %s%s at %s, deadline %s, attempt %d", e.Key, e.Value, e.Class, e.Generation, e.Cause, e.Stage,
		modelTime(e.At), modelTime(e.Deadline), e.Attempt)
}

func (x *modelMachine) handleOne(ctx context.Context, e expiry.Event[int]) error {
	return x.handle(ctx, e)[0]
}

// handle is every handler. It plays the next reactions, to the model too.
func (x *modelMachine) handle(ctx context.Context, events ...expiry.Event[int]) expiry.BatchError {
	results := make(expiry.BatchError, len(events))
	x.delivered += len(events)
	x.tally.deliveries += len(events)
	var keys []string
	for _, e := range events {
		x.logf(" handle %s", modelDescribeEvent(e))
		x.tally.seen[e.Cause]++
		if e.Claim <= x.claims[e.Generation] {
			x.failf("claim %d of %q follows %d", e.Claim, e.Key, x.claims[e.Generation])
		}
		x.claims[e.Generation], keys = e.Claim, append(keys, e.Key)
	}
	if x.follow(events); x.fault != "" {
		return results
	}

	outcomes := make([]modelOutcome, len(events))
	x.m.handled = keys
	for i, key := range keys {
		r := modelReaction{modelOutcome: modelOutcome{kind: "succeed"}}
		if len(x.reactions) > 0 {
			r, x.reactions = x.reactions[0], x.reactions[1:]
		}
		for _, c := range r.callbacks {
			x.callBack(ctx, c, key, keys)
		}
		for _, c := range r.controls {
			if r.ownControls {
				x.m.own = keys
				x.controlWith(ctx, c)
				x.m.own = nil
			} else {
				x.control(c)
			}
		}
		outcomes[i] = r.modelOutcome
	}
	panics := slices.Contains(outcomes, modelOutcome{kind: "panic"})
	for i, o := range outcomes {
		if panics {
			o = modelOutcome{kind: "panic"}
		}
		x.logf(" %q: %v", keys[i], o)
		x.m.settle(keys[i], o)
		x.outcomes[o.kind]++
		results[i] = map[string]error{
			"fail": errors.New(o.kind), "permanent": expiry.Permanent(errors.New(o.kind)), "snooze": expiry.Snooze(o.snooze),
		}[o.kind]
	}
	x.m.handled = nil
	x.m.sweep(keys)
	if panics {
		panic("panic")
	}
	return results
}

// callBack makes a write from the handler of key, whose ctx owns keys.
func (x *modelMachine) callBack(ctx context.Context, c modelCallback, key string, keys []string) {
	if c.ownKey {
		c.calls[0].key, c.calls[0].object.Key = key, key
	}
	if !c.ownCtx {
		ctx, keys = x.ctx, nil
	}
	x.logf("  with the ctx of %q:", keys)
	x.m.own = keys
	x.write(ctx, c.modelWrite)
	x.m.own = nil
	x.compare()
}
