package expiry_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
)

// Run delivers keys on the real clock until its context ends.
func ExampleScheduler() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	s, err := expiry.NewScheduler(expiry.SchedulerConfig[string]{
		OnExpire: func(key string, _ time.Time) {
			fmt.Println(key, "timed out")
			stop()
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	s.After("request-1", 5*time.Millisecond)
	s.After("request-2", 10*time.Millisecond)
	s.Cancel("request-1") // it was answered

	if err := s.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: request-2 timed out
}

// Heartbeats keep a node alive, but one that comes too late does not revive it.
// A manual clock and RunDue show this without any waiting.
func ExampleScheduler_Renew() {
	c := clock.NewManual(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC))
	s, err := expiry.NewScheduler(expiry.SchedulerConfig[string]{
		Clock: c,
		OnExpire: func(node string, deadline time.Time) {
			fmt.Println(node, "was lost at", deadline.Format(time.TimeOnly))
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	const ttl = 30 * time.Second
	s.After("node-a", ttl)
	s.After("node-b", ttl)

	c.Advance(20 * time.Second)
	fmt.Println("node-a renewed:", s.Renew("node-a", ttl))
	c.Advance(20 * time.Second)
	fmt.Println("node-b renewed:", s.Renew("node-b", ttl))
	s.RunDue()
	// Output:
	// node-a renewed: true
	// node-b renewed: false
	// node-b was lost at 12:00:30
}
