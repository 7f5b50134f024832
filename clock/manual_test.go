package clock

import (
	"runtime"
	"sync"
	"testing"
	"time"
	"weak"
)

func TestManualLosesNoWakeUp(t *testing.T) {
	m := NewManual(t0)
	raceSetAgainstAdvance(t, m, m.Advance, 10_000)
}

func TestManualWakesInOrderBeforeItReturns(t *testing.T) {
	m := NewManual(t0)
	got := ""
	for i, seconds := range []int{3, 1, 2, 2, 4, 2, 2} {
		m.NewAlarm(func() { got += string(rune('a' + i)) }).Set(t0.Add(time.Duration(seconds) * time.Second))
	}
	m.Advance(3 * time.Second)
	if want := "bcdfga"; got != want {
		t.Errorf("woke %q, want %q", got, want)
	}
}

func TestManualMayGoBackwards(t *testing.T) {
	m := NewManual(t0)
	a, b := newBellAlarm(t, m)
	a.Set(t0.Add(time.Hour))
	m.Set(t0.Add(-time.Hour))
	m.Advance(-time.Hour)
	if got, want := m.Now(), t0.Add(-2*time.Hour); !got.Equal(want) {
		t.Errorf("Now = %v, want %v", got, want)
	}
	m.Advance(3*time.Hour - 1)
	b.wantSilence(t)
	m.Advance(1)
	b.wantRing(t)
}

func TestManualIsExactOverMillennia(t *testing.T) {
	m := NewManual(time.Time{})
	a, b := newBellAlarm(t, m)
	at := time.Date(9999, 12, 31, 0, 0, 0, 1, time.UTC)
	a.Set(at)
	m.Set(at.Add(-1))
	b.wantSilence(t)
	m.Set(at)
	b.wantRing(t)
}

func TestManualAddsUpConcurrentAdvances(t *testing.T) {
	m := NewManual(t0)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 1000 {
				m.Advance(time.Second)
			}
		})
	}
	wg.Wait()
	if got, want := m.Now().Sub(t0), 4000*time.Second; got != want {
		t.Errorf("moved by %v, want %v", got, want)
	}
}

func TestManualHoldsOnlyArmedAlarms(t *testing.T) {
	m := NewManual(t0)
	set := func(d time.Duration) weak.Pointer[manualAlarm] {
		a := m.NewAlarm(func() {}).(*manualAlarm)
		a.Set(t0.Add(d))
		return weak.Make(a)
	}
	woken, stopped, armed := set(time.Second), set(time.Hour), set(time.Hour)
	stopped.Value().Stop()
	m.Advance(time.Second)
	runtime.GC()
	if woken.Value() != nil || stopped.Value() != nil || armed.Value() == nil {
		t.Errorf("held: woken %p, stopped %p, armed %p; want only the last", woken.Value(), stopped.Value(), armed.Value())
	}
	runtime.KeepAlive(m)
}
