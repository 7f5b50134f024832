package rules

import (
	"context"

	"github.com/lapse/lapse/internal/driver"
)

// A Cause is why an object fell due.
type Cause uint8

// The causes, in the order in which they win a tie.
const (
	DeadlinePassed Cause = iota
	OwnerExpired
	Forced
)

// A Ticket names one claim of one key.
type Ticket struct {
	Key        string
	Generation uint64
	Claim      uint64
}

func ticket(r *driver.Record) Ticket {
	return Ticket{Key: r.Key, Generation: r.Claim.Life, Claim: r.Claims}
}

// An Event is a claimed piece of work for a handler.
type Event struct {
	Ticket
	Value    any
	Deadline driver.Instant
	At       driver.Instant
	Cause    Cause
	Attempt  int
}

// Next returns the record with the first event in the store's open queue. If
// there is none, it returns the time to look again, as [driver.Tx.Head] does.
func (t *Tx) Next() (r *driver.Record, next driver.Instant) {
	return t.store.Head()
}

// Claim claims the event of a record that Next returned.
func (t *Tx) Claim(r *driver.Record) Event {
	r.Claims++
	r.Claim = driver.Claim{Life: r.Generation}
	r.Try.Attempts++
	r.Try.RetryAt = driver.Instant{}
	t.save(r)
	return Event{
		Ticket:   ticket(r),
		Value:    r.Value,
		Deadline: r.Deadline,
		At:       r.DueAt,
		Cause:    cause(r),
		Attempt:  r.Try.Attempts,
	}
}

func cause(r *driver.Record) Cause {
	if r.Deadline == r.DueAt {
		return DeadlinePassed
	}
	return Forced
}

// A Claimant is a running handler. A context carries one as its value for the
// engine's *Rules.
type Claimant interface {
	context.Context
	Owns(Ticket) bool
}

// ownsClaim reports whether the caller is the handler that claimed r.
func (t *Tx) ownsClaim(r *driver.Record) bool {
	c, ok := t.ctx.Value(t.rules).(Claimant)
	return ok && c.Owns(ticket(r))
}
