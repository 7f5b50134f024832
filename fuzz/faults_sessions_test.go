package fuzz

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
)

// addSessions has several callers at once put new keys one by one, and plans that they will
// touch each at the next three ticks. On PostgreSQL such calls share transactions, and after
// the first few they run on guesses.
func (c *churn) addSessions() {
	const callers, each = 4, 6
	forAll := func(call func(key string)) {
		var running sync.WaitGroup
		for caller := range callers {
			running.Go(func() {
				for i := range each {
					call(fmt.Sprint("sessions/", caller, ".", i))
				}
			})
		}
		running.Wait()
	}
	owed := make(map[string]*churnEvent)
	forAll(func(key string) {
		c.locked(func() {
			owed[key] = &churnEvent{floor: c.now().Add(2 * c.unit)}
			c.owed[key] = owed[key]
		})
		o := object{Key: key, Value: "value of " + key, Policy: retention.Idle(2 * c.unit)}
		if err := churnCall(func() error { return c.e.Put(c.t.Context(), o) }); err != nil {
			c.t.Errorf("Put of %s: %v", key, err)
		}
	})
	for tick := c.ticks + 1; tick <= c.ticks+3; tick++ {
		c.agenda[tick] = append(c.agenda[tick], func() { forAll(func(key string) { c.touch(key, owed[key]) }) })
	}
}

func TestStoreFaultsLoseNoPutOrTouchOfConcurrentCallers(t *testing.T) {
	const unit = time.Second // PostgreSQL makes no guess at an object that is about to fall due
	strides := orSoak(effort.Bulk([3]int{61, 193, 193}, [3]int{31, 131, 97}, [3]int{1, 23, 23}), [3]int{1, 1, 1})
	failEachEverywhere(t, 1, strides, func(t *faultTrial) {
		c := newChurn(t.T, unit, config{Store: t.store, Clock: t.clock})
		pass, stop := t.deliver(unit, c.e)
		defer stop()
		c.addSessions()
		c.drain(faultUnits, pass)
	})
}
