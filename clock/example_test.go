package clock_test

import (
	"fmt"
	"time"

	benclock "github.com/benbjohnson/clock"

	"github.com/lapse/lapse/clock"
)

// A wake-up is a hint, so whoever is woken reads the clock before acting.
func ExampleAlarm() {
	c := clock.System()
	woken := make(chan struct{}, 1)
	alarm := c.NewAlarm(func() {
		select {
		case woken <- struct{}{}:
		default: // wake must not block
		}
	})
	defer alarm.Stop()

	deadline := c.Now().Add(5 * time.Millisecond)
	for c.Now().Before(deadline) {
		alarm.Set(deadline)
		<-woken
	}
	fmt.Println("due")
	// Output: due
}

func ExampleManual() {
	c := clock.NewManual(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	alarm := c.NewAlarm(func() { fmt.Println("woken at", c.Now()) })
	defer alarm.Stop()

	deadline := c.Now().AddDate(7, 0, 0)
	alarm.Set(deadline)
	c.Set(deadline.Add(-time.Nanosecond))
	fmt.Println("not yet at", c.Now())
	c.Advance(time.Nanosecond)
	// Output:
	// not yet at 2032-12-31 23:59:59.999999999 +0000 UTC
	// woken at 2033-01-01 00:00:00 +0000 UTC
}

func ExampleWrap() {
	mock := benclock.NewMock()
	c := clock.Wrap(mock)
	woken := make(chan struct{}, 1)
	alarm := c.NewAlarm(func() { woken <- struct{}{} })
	defer alarm.Stop()

	alarm.Set(c.Now().Add(24 * time.Hour))
	mock.Add(24 * time.Hour)
	<-woken
	fmt.Println(c.Now().UTC())
	// Output: 1970-01-02 00:00:00 +0000 UTC
}

// Make one Monotonic clock, and take every time that is to be compared from it. A
// step of the wall clock then ends no lease.
func ExampleMonotonic() {
	c := clock.Monotonic()
	leaseEnd := c.Now().Add(time.Hour)
	fmt.Println("lapsed:", !c.Now().Before(leaseEnd))
	// Output: lapsed: false
}
