package expiry

import (
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
)

// stepBackAt delivers 100 due keys on what passes for the system clock. Each takes
// the given time, and during the one of the given number the clock steps back an
// hour and a newcomer is scheduled. It returns the keys delivered after that.
func stepBackAt(t *testing.T, number int, each time.Duration) (later []int) {
	t.Helper()
	start := time.Unix(1e9, 0)
	now := clock.NewManual(start)
	var s *Scheduler[int]
	s, err := NewScheduler(SchedulerConfig[int]{Clock: now, OnExpire: func(key int, _ time.Time) {
		if now.Advance(each); key == number {
			now.Set(start.Add(-time.Hour))
			s.After(-1, time.Hour)
		} else if key > number || key < 0 {
			later = append(later, key)
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	s.system = true
	for key := range 100 {
		s.After(key, 0)
	}
	s.RunDue()
	return later
}

func TestAStepOfTheSystemClockLetsFewKeysThroughAndOnlyThoseThatWereDue(t *testing.T) {
	most := 0
	for number := range 100 {
		later := stepBackAt(t, number, 100*time.Nanosecond)
		if most = max(most, len(later)); len(later) > 0 && later[len(later)-1] < 0 {
			t.Errorf("a step at key %d let a key through that was never due", number)
		}
	}
	if most != 15 {
		t.Errorf("up to %d keys went after the step, want 15", most)
	}
}

func TestAStepOfTheSystemClockLetsNoKeyThroughAfterSlowCallbacks(t *testing.T) {
	for number := range 100 {
		if later := stepBackAt(t, number, 20*time.Microsecond); len(later) > 0 {
			t.Errorf("after a step at key %d, %v went", number, later)
		}
	}
}
