// Package loop drives the one timer of a Scheduler or an Engine.
package loop

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/lapse/lapse/clock"
)

// ErrRunning is returned by a Run that overlaps another.
var ErrRunning = errors.New("Run is already running")

// Values of Loop.until that are not times.
const (
	stopped = math.MinInt64 // nothing is earlier, so Notify does nothing
	never   = math.MaxInt64 // everything is earlier, so Notify loses nothing
)

// A Loop calls a step function whenever work may have fallen due. Its methods
// may be called concurrently.
type Loop struct {
	clock   clock.Clock
	running atomic.Bool
	wake    chan struct{}

	// until is the earliest time, in Unix microseconds, for which a step is sure to
	// come. It spares callers of Notify a lock and the loop a wake-up.
	until    atomic.Int64
	stepping atomic.Bool // the loop is yet to compare until with what step returns

	micros func() int64 // see microsOf
}

// New returns a stopped Loop on the clock c.
func New(c clock.Clock) *Loop {
	l := &Loop{clock: c, wake: make(chan struct{}, 1), micros: microsOf(c)}
	l.until.Store(stopped)
	return l
}

// Run calls step, sleeps until the time that it returned, and repeats until ctx
// ends. The zero time means to sleep until Notify or Wake is called. A wake-up is
// only a hint: step must read the clock itself.
//
// If drain is not nil, Run calls it last, while a second Run is still refused.
func (l *Loop) Run(ctx context.Context, step func() time.Time, drain func()) error {
	if !l.running.CompareAndSwap(false, true) {
		return ErrRunning
	}
	defer l.running.Store(false)
	if drain != nil {
		defer drain()
	}
	defer l.until.Store(stopped)
	alarm := l.clock.NewAlarm(l.Wake)
	defer alarm.Stop()

	for ctx.Err() == nil {
		l.stepping.Store(true)
		l.until.Store(never)
		next := step()
		l.stepping.Store(false)
		until := int64(never)
		if next.IsZero() {
			alarm.Stop()
		} else {
			until = next.Add(time.Microsecond - 1).UnixMicro()
			alarm.Set(next)
		}
		if l.lowerUntil(until) < until {
			l.Wake() // for work that came during the step
		}
		select {
		case <-l.wake:
		case <-ctx.Done():
		}
	}
	return nil
}

// Running reports whether Run is running.
func (l *Loop) Running() bool { return l.running.Load() }

// Notify tells the loop of work that falls due at the given time. The caller
// must first have put that work where step will see it.
func (l *Loop) Notify(at time.Time) { l.NotifyMicros(at.UnixMicro()) }

// NotifyMicros is Notify for a time in Unix microseconds.
func (l *Loop) NotifyMicros(us int64) {
	// Work that comes during a step calls for another only if it is earlier than what the
	// step returns. Otherwise a steady caller would keep the loop stepping, and would have
	// to share its lock with it.
	if us < l.lowerUntil(us) && !l.stepping.Load() {
		l.Wake()
	}
}

// lowerUntil makes l.until no later than us, and returns what it was.
func (l *Loop) lowerUntil(us int64) int64 {
	for {
		if was := l.until.Load(); was <= us || l.until.CompareAndSwap(was, us) {
			return was
		}
	}
}

// Wake makes the loop step again. It does not block.
func (l *Loop) Wake() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}
