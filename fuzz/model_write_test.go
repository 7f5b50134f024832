package fuzz

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lapse/lapse/expiry"
)

// How the machine makes a call on both the Engine and the model.

// agree checks that got is just one of the package's errors, and one that want joins.
func (x *modelMachine) agree(what any, got, want error) {
	x.logf("  %v: %v", what, got)
	is := slices.DeleteFunc(slices.Clone(modelErrors), func(err error) bool { return !errors.Is(got, err) })
	if len(is) == 1 && errors.Is(want, is[0]) {
		x.tally.seen[is[0]]++
	} else if got != nil || want != nil {
		x.failf("%v:\nEngine: %v\nmodel:  %v", what, got, want)
	}
}

func (x *modelMachine) write(ctx context.Context, w modelWrite) {
	x.tally.operations++
	x.storeVerdictsBefore(w)
	ctx = expiry.WithActor(ctx, w.actor)
	var results []modelResult
	var err error
	if w.end == "" {
		results = append(results, w.calls[0].onEngine(ctx, x.engine))
		err = results[0].err
	} else {
		x.logf("  Update:")
		results, err = w.update(ctx, x.engine)
	}

	m, abort := x.m.clone(), modelIf(w.end == "fail" || w.end == "panic", errModelAbort)
	m.actor = w.actor
	for i, got := range results {
		want := m.call(w.calls[i], got.status)
		if w.end == "" {
			want.err = errors.Join(want.err, m.commit())
		}
		x.agree(w.calls[i], got.err, want.err)
		if want.status.Generation == 0 {
			got.status.Generation = 0
		}
		if g, w := modelDescribeStatus(got.status), modelDescribeStatus(want.status); got.err == nil && (g != w || !got.deadline.Equal(want.deadline)) {
			x.failf("Engine: %s, %s\nmodel:  %s, %s", g, modelTime(got.deadline), w, modelTime(want.deadline))
		}
		if w.end == "strict" {
			abort = want.err
		}
	}
	if w.end != "" {
		if abort == nil {
			abort = m.commit()
		}
		x.agree(w.end, err, abort)
	}
	if err == nil {
		*x.m = *m
		x.m.actor = ""
	}
}

func (w modelWrite) update(ctx context.Context, e *expiry.Engine[int]) (results []modelResult, err error) {
	defer func() {
		if p := recover(); p == any(w.end) {
			err = errModelAbort
		} else if p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	err = e.Update(ctx, func(tx *expiry.Tx[int]) error {
		results = nil
		for _, c := range w.calls {
			r := c.onTx(tx)
			if results = append(results, r); r.err != nil && w.end == "strict" {
				return r.err
			}
		}
		if w.end == "panic" {
			panic(w.end)
		}
		return modelIf(w.end == "fail", errModelAbort)
	})
	return results, err
}

func (c modelCall) onEngine(ctx context.Context, e *expiry.Engine[int]) (r modelResult) {
	map[string]func(){
		"Put":       func() { r.err = e.Put(ctx, c.object) },
		"Get":       func() { r.status, r.err = e.Get(ctx, c.key) },
		"SetPolicy": func() { r.err = e.SetPolicy(ctx, c.key, c.policy) },
		"Mark":      func() { r.err = e.Mark(ctx, c.key, c.mark) },
		"Unmark":    func() { r.err = e.Unmark(ctx, c.key, c.mark) },
		"Touch":     func() { r.deadline, r.err = e.Touch(ctx, c.key) },
		"Hold":      func() { r.err = e.Hold(ctx, c.key, c.hold) },
		"Release":   func() { r.err = e.Release(ctx, c.key, c.hold) },
		"Expire":    func() { r.err = e.Expire(ctx, c.key) },
		"Remove":    func() { r.err = e.Remove(ctx, c.key) },
		"Retry":     func() { r.err = e.Retry(ctx, c.key) },
		"Rescue":    func() { r.err = e.Rescue(ctx, c.key, c.policy) },
		"Untrack":   func() { r.err = e.Untrack(ctx, c.key) },
	}[c.verb]()
	return r
}

func (c modelCall) onTx(tx *expiry.Tx[int]) (r modelResult) {
	map[string]func(){
		"Put":       func() { r.err = tx.Put(c.object) },
		"Get":       func() { r.status, r.err = tx.Get(c.key) },
		"SetPolicy": func() { r.err = tx.SetPolicy(c.key, c.policy) },
		"Mark":      func() { r.err = tx.Mark(c.key, c.mark) },
		"Unmark":    func() { r.err = tx.Unmark(c.key, c.mark) },
		"Touch":     func() { r.deadline, r.err = tx.Touch(c.key) },
		"Hold":      func() { r.err = tx.Hold(c.key, c.hold) },
		"Release":   func() { r.err = tx.Release(c.key, c.hold) },
		"Expire":    func() { r.err = tx.Expire(c.key) },
		"Remove":    func() { r.err = tx.Remove(c.key) },
		"Retry":     func() { r.err = tx.Retry(c.key) },
		"Untrack":   func() { r.err = tx.Untrack(c.key) },
	}[c.verb]()
	return r
}

func (x *modelMachine) control(c modelControl) { x.controlWith(x.ctx, c) }

func (x *modelMachine) controlWith(ctx context.Context, c modelControl) {
	x.tally.operations++
	x.m.actor = c.actor
	if c.verb == "Define" || c.verb == "Revert" { // which may bring members back, as a write does
		x.storeVerdictsBefore(modelWrite{})
	}
	x.agree(c, c.onEngine(expiry.WithActor(ctx, c.actor), x.engine), x.m.control(c))
	if x.m.actor = ""; c.verb == "Resume" {
		x.noticeGrace()
	}
}

func (c modelControl) onEngine(ctx context.Context, e *expiry.Engine[int]) error {
	return map[string]func() error{
		"Pause":         func() error { return e.Pause(ctx, c.name) },
		"Resume":        func() error { return e.Resume(ctx, c.name) },
		"HoldPrefix":    func() error { return e.HoldPrefix(ctx, c.prefix, c.name) },
		"ReleasePrefix": func() error { return e.ReleasePrefix(ctx, c.prefix, c.name) },
		"SetBrake":      func() error { return e.SetBrake(ctx, c.brake) },
		"Allow":         func() error { return e.Allow(ctx, c.allowance) },
		"SetJournal":    func() error { return e.SetJournal(ctx, c.keep) },
		"Define":        func() error { _, err := e.Define(ctx, c.class); return err },
		"Revert":        func() error { return e.Revert(ctx, c.class.Name) },
		"Undefine":      func() error { return e.Undefine(ctx, c.class.Name) },
		"PauseClass":    func() error { return e.PauseClass(ctx, c.class.Name, c.name) },
		"ResumeClass":   func() error { return e.ResumeClass(ctx, c.class.Name, c.name) },
	}[c.verb]()
}
