package clock

import (
	"sync"
	"time"
)

// A waiter is the part of an alarm that differs from clock to clock. Its methods
// are called with the alarm's lock held.
type waiter interface {
	// wait reports whether at is still to come. If it is, wait arranges for a
	// call of the alarm's check no later than that. Early and extra calls do
	// no harm.
	wait(at time.Time) bool

	// release ends any wait and frees what the waiter holds.
	release()
}

// An alarm is the Alarm of every clock that cannot announce its own movement.
// It trusts no timer: it wakes only once its waiter has read the clock and found
// that the time has come.
type alarm struct {
	wake func()

	mu     sync.Mutex
	waiter waiter
	at     time.Time
	armed  bool
}

// newAlarm returns an alarm whose waiter comes from newWaiter.
func newAlarm(wake func(), newWaiter func(check func()) waiter) *alarm {
	requireWake(wake)
	a := &alarm{wake: wake}
	a.waiter = newWaiter(a.check)
	return a
}

func (a *alarm) Set(at time.Time) {
	a.mu.Lock()
	a.at = at.Round(0)
	a.waitAndUnlock()
}

func (a *alarm) Stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.armed = false
	a.waiter.release()
}

// check wakes an armed alarm whose time has come, and otherwise waits on.
func (a *alarm) check() {
	a.mu.Lock()
	if !a.armed {
		a.mu.Unlock()
		return
	}
	a.waitAndUnlock()
}

func (a *alarm) waitAndUnlock() {
	waiting := a.waiter.wait(a.at)
	a.armed = waiting
	a.mu.Unlock()
	if !waiting {
		a.wake()
	}
}
