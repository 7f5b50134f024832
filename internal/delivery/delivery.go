// Package delivery calls an engine's handlers for what falls due.
//
// The rules give each record one time, its Wake, at which it next needs attention. A
// record has woken once that has come, and the queue is the store's order by Wake.
//
// Each call of Run (run.go) or RunDue (rundue.go) has one dispatcher, which takes
// steps. A step is one transaction (step.go):
//
//  1. It settles the results of the handlers that have returned: the object goes, or
//     gets a time for its retry.
//  2. It sees whether a control or a task needs attention first (controls.go).
//  3. It goes through the records that have woken, from where the last step ended
//     (bookmark.go), and claims events while a worker is free (claim.go). A claim is
//     written in the record, and keeps any other handler off it.
//
// Once it has committed, the claimed events are put into jobs, each of which is one
// call of a handler (job.go). Run hands them to goroutines (workers.go), RunDue calls
// them itself, and a later step settles their results. With a database server, Run lets
// the steps of a large backlog overlap (overlap.go, flight.go).
//
// No transaction is open while a handler runs, and a step never waits for a record
// that is locked: it puts that piece of work off (putoff.go).
package delivery

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/loop"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
)

// An Engine is all that delivery needs from above.
type Engine interface {
	// Handle calls the user's handler for one stage, or for a batch of expiries.
	// It returns a result for each event, or else one for them all.
	Handle(ctx context.Context, events []rules.Event) (each []error, all error)

	// CatchUp does a bounded piece of a task. It reports false if another transaction
	// was in the way.
	CatchUp(ctx context.Context, task *record.Task) (progressed bool, err error)

	// Logger returns where failures go.
	Logger() *slog.Logger
}

// Config holds the settings of the same names in package expiry, with their defaults
// filled in.
type Config struct {
	Clock     clock.Clock
	Workers   int
	BatchSize int
	BatchWait time.Duration
	Rate      float64
	Timeout   time.Duration
	Backoff   func(attempt int) time.Duration
}

// A Delivery is what all calls of one engine's Run and RunDue share. Its methods may
// be called concurrently.
type Delivery struct {
	cfg     Config
	engine  Engine
	backend driver.Backend
	rules   *rules.Rules
	traits  *driver.Traits
	loop    *loop.Loop
	runs    runs

	outcomes     [rules.NumOutcomes]atomic.Uint64
	toldOfStages atomic.Bool // that Required stages are left to other replicas

	// lateArrival is when a call last wrote something that was already overdue,
	// or else when the engine was opened. BatchWait counts from no earlier.
	lateArrival atomic.Pointer[record.Instant]

	// reached is the latest time that a step has read, in Unix microseconds. No
	// bookmark is beyond it. rewinds counts the changes that may lie before one.
	reached atomic.Int64
	rewinds atomic.Uint64

	// news counts the calls of Changed. After one, Run steps even if no worker is free.
	news atomic.Uint64

	// skew is how far the engine's clock is ahead of a store's own, in
	// nanoseconds. It only places wake-ups: the store's time decides what is due.
	skew atomic.Int64
}

// New returns the Delivery of an engine that was opened at the given time.
func New(e Engine, b driver.Backend, rs *rules.Rules, cfg Config, now record.Instant) *Delivery {
	d := &Delivery{cfg: cfg, engine: e, backend: b, rules: rs, traits: &rs.Traits, loop: loop.New(cfg.Clock)}
	d.lateArrival.Store(&now)
	return d
}

// Running reports whether Run is running.
func (d *Delivery) Running() bool { return d.loop.Running() }

// Delivering reports whether the call of Run or RunDue with the given number is
// under way.
func (d *Delivery) Delivering(run uint64) bool { return d.runs.has(run) }

// Delivered returns how many events have had the given outcome.
func (d *Delivery) Delivered(o rules.Outcome) uint64 { return d.outcomes[o].Load() }

// Writing tells delivery that a call at the given time is about to commit a record with
// the given Wake. Wrote must follow the transaction.
func (d *Delivery) Writing(wake, now record.Instant) {
	if wake.Reached(now) {
		at := now // only this one escapes
		d.lateArrival.Store(&at)
	}
}

// Wrote tells delivery that a record may have been committed with the given Wake,
// unless that is none.
func (d *Delivery) Wrote(wake record.Instant) { d.wrote(wake) }

// wrote is Wrote, and reports whether it has asked for a rewind.
func (d *Delivery) wrote(wake record.Instant) (rewind bool) {
	if wake.IsZero() {
		return false
	}
	micros := wake.UnixMicro()
	rewind = micros <= d.reached.Load()
	if rewind {
		d.rewinds.Add(1)
	}
	d.loop.NotifyMicros(micros + d.skew.Load()/1e3)
	return rewind
}

// Changed tells delivery that anything may have changed in the store.
func (d *Delivery) Changed() {
	d.rewinds.Add(1)
	d.news.Add(1)
	d.loop.Wake()
}

// onOwnClock converts a time of the store, or none, to one of the engine's clock.
func (d *Delivery) onOwnClock(at record.Instant) time.Time {
	if d.traits.OwnClock && !at.IsZero() {
		return at.Time().Add(time.Duration(d.skew.Load()))
	}
	return at.Time()
}

// leased reports whether claims are leases. Only then are there other processes,
// and locks.
func (d *Delivery) leased() bool { return d.traits.Lease > 0 }

// storeTimeout is the last resort against a server that has stopped answering. The
// store itself should notice sooner.
const storeTimeout = 30 * time.Second

// Bounded returns a context for a transaction that no caller is waiting for.
func (d *Delivery) Bounded(ctx context.Context) (context.Context, func()) {
	if !d.leased() {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, storeTimeout)
}
