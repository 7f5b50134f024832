package clock

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	benclock "github.com/benbjohnson/clock"

	"github.com/lapse/lapse/internal/effort"
)

// A spy is a Mock that shows a test the timers asked of it.
type spy struct {
	*benclock.Mock
	timers atomic.Int64
	reads  atomic.Int64

	// meddle, if set, runs before a timer is made, and gives its duration.
	meddle func(time.Duration) time.Duration
}

func (s *spy) Now() time.Time {
	s.reads.Add(1)
	return s.Mock.Now()
}

func (s *spy) AfterFunc(d time.Duration, f func()) *benclock.Timer {
	s.timers.Add(1)
	if s.meddle != nil {
		d = s.meddle(d)
	}
	return s.Mock.AfterFunc(d, f)
}

func TestWrappedRealClockIsSystem(t *testing.T) {
	for _, c := range []benclock.Clock{nil, benclock.New()} {
		if got := Wrap(c); got != System() {
			t.Errorf("Wrap(%T) is a %T", c, got)
		}
	}
}

func TestMockLosesNoWakeUp(t *testing.T) {
	test := func(rounds int) func(*testing.T) {
		return func(t *testing.T) {
			m := benclock.NewMock()
			raceSetAgainstAdvance(t, Wrap(m), m.Add, rounds)
		}
	}
	// A Mock sleeps at every Add, which costs nothing in a bubble.
	t.Run("InBubble", func(t *testing.T) { synctest.Test(t, test(10_000)) })
	t.Run("InRealTime", test(effort.Pick(100, 100, 300)))
}

func TestMockThatMovesDuringSetGetsAnExactTimer(t *testing.T) {
	for _, move := range []time.Duration{time.Minute, -time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			s := &spy{Mock: benclock.NewMock()}
			s.meddle = func(d time.Duration) time.Duration {
				s.meddle = nil
				s.Add(move)
				return d
			}
			a, b := newBellAlarm(t, Wrap(s))
			at := s.Now().Add(time.Hour)
			a.Set(at)
			if got := s.WaitForAllTimers(); !got.Equal(at) {
				t.Errorf("moved by %v: the timer was for %v, want %v", move, got, at)
			}
			b.wantRing(t)
		})
	}
}

func TestTimerThatAMockOverlooksIsMadeUpFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &spy{Mock: benclock.NewMock(), meddle: func(time.Duration) time.Duration { return year }}
		a, b := newBellAlarm(t, Wrap(s))
		at := s.Now().Add(time.Second)
		a.Set(at)
		sleepInBubble(20 * time.Millisecond)
		s.Add(time.Second)
		sleepInBubble(20 * time.Millisecond)
		if len(b) != 1 {
			t.Errorf("%d wake-ups, want 1", len(b))
		}
		if got := s.WaitForAllTimers(); !got.Equal(at) {
			t.Errorf("a timer for %v was left behind", got)
		}
	})
}

func TestWrappedClockIsRereadWithinTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &spy{Mock: benclock.NewMock(), meddle: func(time.Duration) time.Duration { return year }}
		a, b := newBellAlarm(t, Wrap(s))
		a.(*alarm).waiter.(*wrappedWaiter).bubbled = false
		a.Set(s.Now().Add(time.Hour))
		sleepInBubble(time.Hour)
		s.Add(2 * time.Hour)
		sleepInBubble(10 * time.Second)
		if len(b) != 1 {
			t.Errorf("%d wake-ups, want 1", len(b))
		}
	})
}

func TestMockCrossesCenturiesOnAFewTimers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &spy{Mock: benclock.NewMock()}
		a, b := newBellAlarm(t, Wrap(s))
		at := s.Now().AddDate(1000, 0, 0)
		a.Set(at)
		s.Set(at.Add(-1))
		synctest.Wait()
		b.wantSilence(t)
		sleepInBubble(time.Hour) // until the polls have ended
		s.Add(1)
		b.wantRing(t)
		if n := s.timers.Load(); n != 4 {
			t.Errorf("%d timers for 1000 years, want 4", n)
		}
	})
}

func TestMockInABubbleIsNotPolledForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &spy{Mock: benclock.NewMock()}
		a, _ := newBellAlarm(t, Wrap(s))
		a.Set(s.Now().Add(time.Hour))
		sleepInBubble(24 * time.Hour)
		if n := s.reads.Load(); n > 30 {
			t.Errorf("%d readings of a Mock that stands still", n)
		}
	})
}

func TestStopLeavesNothingOnAMock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &spy{Mock: benclock.NewMock()}
		a, _ := newBellAlarm(t, Wrap(s))
		start := s.Now()
		a.Set(start.Add(-time.Hour))
		a.Set(start.Add(time.Hour))
		a.Set(start.Add(time.Minute))
		a.Stop()
		s.reads.Store(0)
		sleepInBubble(time.Minute)
		if n := s.reads.Load(); n != 0 {
			t.Errorf("%d readings after Stop", n)
		}
		if got := s.WaitForAllTimers(); !got.Equal(start) {
			t.Errorf("a timer for %v was left behind", got)
		}
	})
}
