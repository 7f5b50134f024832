package fuzz

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/store/postgres"
)

// On PostgreSQL, another replica may put a member while its class is being revised. The
// model does the one after the other.

// reviseBesideAPut does so under a pause, in which RunDue only catches up.
func (x *modelMachine) reviseBesideAPut() {
	put := modelCall{verb: "Put", object: x.member(x.object())}
	if x.oneIn(2) {
		put.object.Owners, put.object.Uses = nil, nil
	}
	revise := modelControl{verb: "Define", class: x.class(cmp.Or(put.object.Class, modelClasses[0]))}
	if x.oneIn(4) {
		revise.verb = "Revert"
	}
	config := x.config
	config.Store = x.site.reopen()
	replica, err := expiry.New(x.ctx, config)
	if err != nil {
		x.t.Fatal(err)
	}

	x.control(modelControl{verb: "Pause", name: "revising"})
	x.storeVerdictsBefore(modelWrite{})
	hadKeep := x.m.hasKeep(revise.class.Name)
	if x.oneIn(2) && x.m.commute(put, revise) {
		x.race(replica, put, revise)
	} else {
		x.reviseInOpenTransaction(replica, put, revise)
	}
	if !hadKeep && x.m.hasKeep(revise.class.Name) { // the Put knew of no history, and joins it when it is found
		x.catchUp()
	}
	// The member may have been committed behind the catch-up, where Stats does not see it.
	x.m.lagging, x.m.raced = true, true
	x.control(modelControl{verb: "Resume", name: "revising"})
}

// reviseInOpenTransaction commits the Put only after the revision, and maybe its catch-up.
func (x *modelMachine) reviseInOpenTransaction(replica *expiry.Engine[int], put modelCall, revise modelControl) {
	x.tally.seen[modelOpenTransaction]++
	x.logf("in an open transaction:")
	tx, err := x.site.pool.Begin(x.ctx)
	if err != nil {
		x.t.Fatal(err)
	}
	defer func() { _ = tx.Rollback(x.ctx) }()
	// RunDue tries for a second to get what the transaction has locked.
	o := put.object
	locks := x.m.objects[o.Key] != nil || len(o.Owners)+len(o.Uses) > 0 || (o.Group != "" && x.m.hasKeep(o.Class))
	own, defers := x.engine, x.defers
	x.engine, x.defers = replica, false // storing verdicts would wait for the transaction
	x.write(postgres.WithTx(x.ctx, tx), modelWrite{calls: []modelCall{put}})
	x.engine = own
	drained := x.m.where(func(o *modelObject) bool { return o.drained })
	if len(drained) > 0 { // the lock would leave their rescue to the catch-up, and the model has none
		x.noError("Commit", tx.Commit(x.ctx))
	}
	x.control(revise)
	x.defers = defers
	if !locks || (*soaking && x.oneIn(4)) {
		x.catchUp()
	}
	if len(drained) == 0 {
		x.noError("Commit", tx.Commit(x.ctx))
	}
}

// race makes the two calls at once, with the catch-up on the heels of the revision.
func (x *modelMachine) race(replica *expiry.Engine[int], put modelCall, revise modelControl) {
	x.tally.seen[modelRace]++
	x.logf("at once:")
	done := make(chan error)
	go func() { done <- put.onEngine(x.ctx, replica).err }()
	want := errors.Join(x.m.call(put, expiry.Status[int]{}).err, x.m.commit())
	defers := x.defers
	x.defers = false
	x.control(revise)
	x.defers = defers
	x.catchUp()
	x.agree(put, <-done, want)
}

// catchUp is RunDue under a pause. It compares nothing, since a Put may be uncommitted.
func (x *modelMachine) catchUp() {
	x.logf("catch up")
	x.m.beginDelivery()
	_, err := x.engine.RunDue(x.ctx)
	x.noError("RunDue", err)
}

// commute reports whether both orders of a Put and a revision succeed, and end alike.
func (m *model) commute(put modelCall, revise modelControl) bool {
	a, b := m.clone(), m.clone()
	err := errors.Join(a.call(put, expiry.Status[int]{}).err, a.commit(), a.control(revise),
		b.control(revise), b.call(put, expiry.Status[int]{}).err, b.commit())
	entries := func(m *model) []modelEntry {
		return slices.DeleteFunc(slices.Clone(m.journal), func(e modelEntry) bool { return e.Key == "" })
	}
	return err == nil && reflect.DeepEqual(a.objects, b.objects) && reflect.DeepEqual(entries(a), entries(b)) &&
		len(m.where(func(o *modelObject) bool { return o.drained })) == 0
}

// What a tally counts of these.
const (
	modelOpenTransaction = "a revision beside an open transaction"
	modelRace            = "a revision that races a Put"
)
