package postgres

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestARecallForgetsWithinTwoPeriodsAndThenStopsItsTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r recall
		p := new(premise)
		for range 2 { // the second time, the timer has to start again
			r.keep("taken", p)
			r.keep("left", p)
			time.Sleep(2*recallPeriod - 1)
			if r.take("taken") != p || r.take("taken") != nil {
				t.Error("a premise was not given exactly once")
			}
			time.Sleep(time.Nanosecond)
			synctest.Wait()
			if r.take("left") != nil || r.timer != nil {
				t.Errorf("after two periods it has %v, %v and the timer %v", r.recent, r.older, r.timer)
			}
		}
	})
}

func TestARecallIsBoundedAndKeepsWhatIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r recall
		p := &premise{stored: make([]byte, 1000)}
		r.keep("in use", p)
		for i := range 5 * periodBytes / len(p.stored) {
			r.keep(fmt.Sprint(i), p)
			if r.take("in use") != p {
				t.Fatalf("after %d others it is forgotten", i)
			}
			r.keep("in use", p)
			if n := len(r.recent) + len(r.older); n*len(p.stored) > 2*periodBytes {
				t.Fatalf("it has %d premises", n)
			}
		}
	})
}
