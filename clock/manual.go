package clock

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// Manual is a [Clock] for tests: it moves only when Advance or Set moves it.
// Its methods may be called concurrently.
//
// Moving it wakes the alarms that fall due, but does not wait for the work that
// they start on other goroutines. For a test without any waiting, move the clock
// and then call RunDue on the Scheduler or Engine.
type Manual struct {
	mu    sync.Mutex
	now   time.Time
	armed map[*manualAlarm]setting // every setting is after now
	sets  uint64
}

// A setting is the state of an armed alarm.
type setting struct {
	at    time.Time
	order uint64 // breaks ties, so that tests are repeatable
	wake  func()
}

// NewManual returns a clock that stands at start.
func NewManual(start time.Time) *Manual {
	return &Manual{now: start.Round(0)}
}

// Now returns the time at which the clock stands.
func (m *Manual) Now() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.now
}

// Advance moves the clock by d, as Set does. A negative d moves it back.
func (m *Manual) Advance(d time.Duration) {
	m.mu.Lock()
	m.moveAndUnlock(m.now.Add(d))
}

// Set moves the clock to t in one step, forwards or back. Before it returns it
// wakes the alarms that are then due, earliest first.
func (m *Manual) Set(t time.Time) {
	m.mu.Lock()
	m.moveAndUnlock(t.Round(0))
}

func (m *Manual) moveAndUnlock(t time.Time) {
	m.now = t
	due := make([]setting, 0, 4) // small enough for the stack
	for a, s := range m.armed {
		if !s.at.After(t) {
			due = append(due, s)
			delete(m.armed, a)
		}
	}
	m.mu.Unlock()

	slices.SortFunc(due, func(a, b setting) int {
		return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.order, b.order))
	})
	for _, s := range due {
		s.wake()
	}
}

// NewAlarm returns an unarmed alarm that calls wake on the goroutine that makes
// it due. The clock refers to an alarm only while it is armed.
func (m *Manual) NewAlarm(wake func()) Alarm {
	requireWake(wake)
	return &manualAlarm{clock: m, wake: wake}
}

type manualAlarm struct {
	clock *Manual
	wake  func()
}

func (a *manualAlarm) Set(at time.Time) {
	m := a.clock
	m.mu.Lock()
	if !at.After(m.now) {
		delete(m.armed, a)
		m.mu.Unlock()
		a.wake()
		return
	}
	if m.armed == nil {
		m.armed = make(map[*manualAlarm]setting)
	}
	m.sets++
	m.armed[a] = setting{at: at.Round(0), order: m.sets, wake: a.wake}
	m.mu.Unlock()
}

func (a *manualAlarm) Stop() {
	m := a.clock
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.armed, a)
}
