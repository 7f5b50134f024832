package expiry

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lapse/lapse/internal/driver"
)

var errLeaseLost = errors.New("expiry: the lease of the claim could not be renewed")

const renewalsPerLease = 3

// A lease is the context of a job whose claims can lapse. It ends before they do.
type lease struct {
	context.Context
	cancel context.CancelCauseFunc
	stop   func() // ends the renewals

	// The claims are safe until then, in real time. That counts from before the
	// store was asked, so that no delay can stretch it.
	safe atomic.Pointer[time.Time]
}

// Err also reads the time, since a process that was frozen runs its timers late.
func (l *lease) Err() error {
	if l.left() <= 0 {
		l.cancel(errLeaseLost)
	}
	return l.Context.Err()
}

// left goes by the wall clock too, since the monotonic one may stop in a suspend.
func (l *lease) left() time.Duration {
	safe := l.safe.Load()
	return min(time.Until(*safe), time.Until(safe.Round(0)))
}

// extend records a lease of the given length that was asked for at the given time.
// The last tenth is for the handler to stop in.
func (l *lease) extend(asked time.Time, length time.Duration) {
	safe := asked.Add(length - length/10)
	l.safe.Store(&safe)
}

// keepLease renews the claims of j until the lease is stopped, even after ctx has ended:
// the handler may still be running.
func (e *Engine[V]) keepLease(ctx context.Context, j *job) *lease {
	length, every := e.traits.Lease, e.traits.Lease/renewalsPerLease
	l := new(lease)
	l.Context, l.cancel = context.WithCancelCause(ctx)
	l.extend(j.claimed, length)
	watchdog := time.AfterFunc(l.left(), func() { l.cancel(errLeaseLost) })

	renewing, quit := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for pause := every - time.Since(j.claimed); ; {
			// Either clock may be the one that the store goes by.
			wait, cancel := withTimeout(renewing, e.cfg.Clock, pause)
			<-wait.Done()
			if cancel(); renewing.Err() != nil {
				return
			}
			_ = l.Err() // closes Done after a suspend, which the watchdog sleeps through
			asked := time.Now()
			switch held, err := e.renew(renewing, j); {
			case err != nil:
				if renewing.Err() == nil {
					e.cfg.logger().WarnContext(ctx, "expiry: cannot renew a lease", "key", j.events[0].Key, "error", err)
				}
				pause = length / 10
			case held:
				l.extend(asked, length)
				watchdog.Reset(l.left())
				pause = every
			default:
				l.cancel(errLeaseLost)
				pause = every // for the claims of a batch that are left
			}
		}
	}()
	l.stop = func() {
		quit()
		<-done
		watchdog.Stop()
		l.cancel(nil)
	}
	return l
}

// renew renews the claims of j, and reports whether they all stand.
func (e *core) renew(ctx context.Context, j *job) (held bool, err error) {
	held = true
	for events := range slices.Chunk(j.events, e.traits.StepSize) {
		hint := driver.Hint{Own: true}
		for i := range events {
			hint.Keys = append(hint.Keys, events[i].Key)
		}
		var all bool
		// A connection that hangs must leave time to try another.
		ctx, cancel := context.WithTimeout(ctx, e.traits.Lease/renewalsPerLease)
		err := e.update(ctx, hint, func(tx *driver.Tx) error {
			t := e.rules.Begin(ctx, tx)
			all = true
			for i := range events {
				all = t.Renew(events[i].Ticket) && all
			}
			return tx.Err()
		})
		if cancel(); err != nil {
			return false, err
		}
		held = held && all
	}
	return held, nil
}

// storeTimeout bounds a transaction of the Engine's own on a server, which may
// have stopped answering without closing the connection.
const storeTimeout = 30 * time.Second

// update runs a transaction that no caller is waiting for.
func (e *core) update(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	if e.traits.Lease > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, storeTimeout)
		defer cancel()
	}
	return e.backend.Update(ctx, h, fn)
}
