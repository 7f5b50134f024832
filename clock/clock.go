// Package clock tells the time and wakes its user at a given time.
//
// A Scheduler or an Engine takes all of its time from one [Clock]:
//
//   - [System] is the wall clock, and is what a nil Clock means.
//   - [Precise] is the wall clock with more punctual alarms, on Linux.
//   - [Monotonic] never steps, which suits heartbeats and leases.
//   - [Manual] moves only when a test moves it.
//   - [Wrap] adapts a github.com/benbjohnson/clock that a service already has.
//
// # Alarms are set to instants
//
// A Go timer waits for a duration. It ignores a step of the wall clock, may stand
// still while the machine is suspended, and cannot wait longer than 292 years.
// An [Alarm] waits for an instant, however far off. If one is set for 12:00 on
// System, and the machine sleeps from 11:00 to 13:00, it wakes by 13:00:10,
// where a timer might wait until 14:00.
//
// A wake-up is only a hint. The clock may step back just after it, and one that
// is already on its way may arrive after Set or Stop has returned. Whoever is
// woken reads Now, does what is due, and sets the alarm again.
//
// # Monotonic readings
//
// No time from this package carries a monotonic reading (see package time), and
// the reading of a time given to it is ignored. So a deadline means the same
// before and after it has been stored.
package clock

import "time"

// A Clock is a source of time. Its methods may be called concurrently.
type Clock interface {
	// Now returns the current time, without a monotonic reading.
	Now() time.Time

	// NewAlarm returns an unarmed alarm that calls wake, which must not be nil
	// and must not block. Wake may run on any goroutine, the caller's of Set
	// included, and may itself call the clock and the alarm.
	NewAlarm(wake func()) Alarm
}

// An Alarm calls its wake function once when its clock has reached the time
// that it is set to. Its methods may be called concurrently.
type Alarm interface {
	// Set arms the alarm for the given time, in place of any earlier Set.
	// A time that is not after Now wakes at once.
	Set(at time.Time)

	// Stop disarms the alarm and frees what it holds. Call it when done with
	// an alarm, even one that has woken. Set may follow.
	Stop()
}

// requireWake fails where the mistake was made, rather than on a timer's
// goroutine at some later time.
func requireWake(wake func()) {
	if wake == nil {
		panic("clock: NewAlarm with a nil wake function")
	}
}
