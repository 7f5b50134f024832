package rules

import (
	"time"

	"github.com/lapse/lapse/internal/record"
)

// minWait is the least time between two deliveries of an event, so that no
// handler can make the loop spin.
const minWait = 10 * time.Millisecond

// An Outcome is how a handler ended.
type Outcome uint8

// The outcomes. The zero one destroys nothing.
const (
	Unstarted Outcome = iota // the engine stopped before the handler was called
	Succeeded
	Snoozed
	Errored
	GaveUp
	Abandoned // its process ended, or its lease lapsed

	NumOutcomes = iota
)

// A Result is the end of a claim.
type Result struct {
	record.Ticket
	Outcome Outcome
	Plain   bool          // that of the event
	Wait    time.Duration // after Snoozed or Errored
	Error   string        // after Errored or GaveUp

	// Why is that of the event, if it is known. The record may no longer tell: its
	// owner can be rescued while the handler runs.
	Why
}

// LastAttempt reports whether no attempt may follow the given one.
func (rs *Rules) LastAttempt(attempt int) bool {
	return rs.MaxAttempts > 0 && attempt >= rs.MaxAttempts
}

// Settle ends a claim. A result counts only under its own claim, so settling one
// twice does no harm. Dependents that go after their owner fall due at the given
// time, which is not after now.
func (t *Tx) Settle(res *Result, at record.Instant) {
	if t.settlePlain(res) {
		return
	}
	r := t.fetch(res.Key)
	if r.Ticket() != res.Ticket {
		return
	}
	claim := r.Claim
	r.Claim = record.Claim{}
	switch {
	case claim.Void:
		if claim.Stage == "" || claim.Life != r.Generation {
			t.restart(r)
		}
	case res.Outcome != Succeeded:
		t.postpone(editTry(r, claim.Stage), res)
		if tryOf(r, claim.Stage).GaveUp {
			t.enterResult(r, record.ActionGaveUp, claim.Stage, res.Why)
		}
	case claim.Stage != "":
		stages := r.Ties().Stages
		t.complete(r, &stages[findStage(stages, claim.Stage)])
		t.save(r)
		t.enterResult(r, record.ActionStaged, claim.Stage, res.Why)
		return
	default:
		t.enterResult(r, record.ActionExpired, "", res.Why)
		t.end(r, at)
		if r.Exists() && !t.Paused(r) && !t.HasNewGap() {
			t.sweep(r) // most owners have few dependents, and are gone at once
		}
		return
	}
	t.save(r)
}

// restart lets an object that outlived its handler start afresh.
func (t *Tx) restart(r *record.Record) {
	r.Try = record.Try{}
	if t.goes(r) {
		r.Try.RetryAt = t.now.Add(minWait)
	}
}

// postpone records an attempt that did not succeed.
func (t *Tx) postpone(try *record.Try, res *Result) {
	retryAt := t.now.Add(max(res.Wait, minWait))
	switch res.Outcome {
	case Unstarted:
		try.Attempts = max(try.Attempts-1, 0)
	case Snoozed:
		try.Attempts, try.RetryAt = max(try.Attempts-1, 0), retryAt
	case Errored:
		try.LastError, try.RetryAt = res.Error, retryAt
	case GaveUp:
		try.LastError, try.GaveUp = res.Error, true
	case Abandoned:
		try.LastError = "the handler's result is unknown: its process ended, or lost the store"
		try.GaveUp = t.rules.LastAttempt(try.Attempts)
		if !try.GaveUp {
			try.RetryAt = record.First // at once: the restart or the lease was the wait
		}
	}
}
