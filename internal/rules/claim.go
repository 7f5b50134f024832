package rules

import (
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
)

// An Event is a claimed piece of work for a handler.
type Event struct {
	record.Ticket
	Value    any
	Deadline record.Instant
	At       record.Instant
	Why      // none for a stage
	Class    string
	Stage    retention.Mark // "": the event is the expiry
	Attempt  int
	Plain    bool // it is the expiry of an object that has no ties to any other
}

// Bytes returns the size of the event's value, if that is encoded.
func (ev *Event) Bytes() int {
	value, _ := ev.Value.([]byte)
	return len(value)
}

// Work is what a record has woken for.
type Work uint8

// The kinds of work. Only the first two need a handler.
const (
	Expiry       Work = iota
	HandledStage      // a stage, for OnStage
	AutoStage         // a stage that only sets its mark
	OthersStage       // a Required stage, whose handler only other replicas have
	Cascade           // the start or the next step of one
	LapsedClaim       // a lease has run out
)

// WorkOf returns what r has woken for, and the stage if that is one.
func (t *Tx) WorkOf(r *record.Record) (Work, retention.Mark) {
	switch {
	case t.lapsed(r):
		return LapsedClaim, ""
	case r.Tied == nil:
		return Expiry, ""
	case sweeping(r):
		return Cascade, ""
	}
	switch s, _ := nextStage(r); {
	case s == nil && awaitsDependents(r):
		return Cascade, ""
	case s == nil:
		return Expiry, ""
	case !t.rules.AutoStages:
		return HandledStage, s.Name
	case s.Required && t.header.HandlesStages:
		return OthersStage, s.Name
	default:
		return AutoStage, s.Name
	}
}

// Advance does the work for which r has woken, which needs no handler. What it
// makes due is so by the given time. The run has no handler for r, and no result
// to settle.
func (t *Tx) Advance(r *record.Record, work Work, by record.Instant, run uint64) {
	switch {
	case work == LapsedClaim:
		t.endLapsedClaim(r, run)
	case work == AutoStage:
		s, _ := nextStage(r)
		t.complete(r, s)
		t.save(r)
	case sweeping(r):
		t.sweep(r)
	default:
		// While r was kept, its dependents lived on, and their stages fell due.
		since := record.Max(r.DueAt, record.Sooner(r.Marks.Builtin[record.Released], by))
		r.EditTies().Drain = record.Drain{Since: since, Order: t.store.NextID()}
		t.sweep(r)
	}
}

// Claim claims the event for which r has woken, which needs a handler.
func (t *Tx) Claim(r *record.Record, run uint64) Event {
	ev := t.claim(r, run)
	t.save(r)
	return ev
}

func (t *Tx) claim(r *record.Record, run uint64) Event {
	ev := Event{Value: r.Value, Class: classOf(r), Deadline: r.Deadline, At: r.DueAt}
	if s, _ := nextStage(r); s != nil {
		ev.Stage, ev.At = s.Name, s.At
	} else {
		ev.Why, ev.Plain = whyOf(r), r.Tied.ArePlain()
		if IsGrouped(r) {
			editMember(r).Attempted = true
		}
		if draining(r) {
			r.EditTies().Drain = record.Drain{Order: r.Tied.Drain.Order}
		}
	}
	r.Claims++
	r.Claim = record.Claim{Life: r.Generation, Run: run, Lease: t.leaseEnd(), Stage: ev.Stage}
	try := editTry(r, ev.Stage)
	try.Attempts++
	try.RetryAt = record.Instant{}
	ev.Ticket, ev.Attempt = r.Ticket(), try.Attempts
	return ev
}

// tryOf returns the attempts at the named stage of r, or at its expiry.
func tryOf(r *record.Record, stage retention.Mark) record.Try {
	if stage == "" {
		return r.Try
	}
	return r.Tied.Stages[findStage(r.Tied.Stages, stage)].Try
}

// editTry returns the attempts at the named stage of r, or at its expiry, for
// the caller to change.
func editTry(r *record.Record, stage retention.Mark) *record.Try {
	if stage == "" {
		return &r.Try
	}
	stages := editStages(r)
	return &stages[findStage(stages, stage)].Try
}

// A Handler is a running one. A context carries it as its value for the engine's
// *Rules.
type Handler interface {
	Owns(record.Ticket) bool
	Keys() []string // of its events
}

// ownsClaim reports whether the caller is the handler that claimed r.
func (t *Tx) ownsClaim(r *record.Record) bool {
	c, ok := t.ctx.Value(t.rules).(Handler)
	return ok && c.Owns(r.Ticket())
}
