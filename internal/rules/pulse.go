package rules

import (
	"bytes"
	"fmt"
	"time"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
)

// A wait is stored as the time at which it ends. If the clock is a year ahead while
// a handler fails, and is then corrected, the retry is a year away.
//
// So delivery leaves a recent reading of the clock in the store, the pulse. When it
// finds the clock far behind that, it adds a task that moves such waits back.
//
// The pulse is also the sign of life for a brake's MaxGap. If the clock is far ahead
// of it, then delivery was down, the clock has jumped, or the store has been restored.

const (
	// pulseEvery is how stale the pulse may be while waits are being stored, and
	// so how much too long a corrected one can be.
	pulseEvery = time.Second

	// leastCorrection is the smallest step back that is worth reading every record
	// for. A smaller one only makes waits that much longer.
	leastCorrection = time.Minute
)

// CheckClock adds the task if the clock has stepped back. A step calls it before it
// looks for tasks, since nothing else may wake delivery for a year.
func (t *Tx) CheckClock() {
	if t.keepsNotes() && t.steppedBack(t.lastPulse()) {
		t.writePulse()
	}
}

// Pulse keeps the pulse up to date. It is the last thing that a step does. If always
// is set, a brake's MaxGap counts from now, however recent the pulse is.
func (t *Tx) Pulse(always bool) {
	if !t.keepsNotes() || t.Importing() || t.HasNewGap() { // the gap must first be made a pause
		return
	}
	last := t.lastPulse()
	stale := t.store.Dirty() && !within(last, t.now, pulseEvery)
	every := t.header.Brake.MaxGap / 4
	if every > 0 {
		stale = stale || always && last != t.now || !within(last, t.now, every)
	}
	if stale {
		t.writePulse()
	}
	switch {
	case every > 0 && stale:
		t.noteDuty(t.now.Add(every))
	case every > 0:
		t.noteDuty(last.Add(every))
	}
}

// HasNewGap reports whether more than the brake's MaxGap has passed since the pulse,
// and the engine is not yet paused for that.
func (t *Tx) HasNewGap() bool {
	most := t.header.Brake.MaxGap
	return most > 0 && findPause(t.header.Pauses, GapPause) < 0 && t.lastPulse().Add(most).Before(t.now)
}

// PauseForGap pauses the engine, and returns why. The transaction must be exclusive.
func (t *Tx) PauseForGap() (detail string) {
	detail = fmt.Sprintf("delivery last saw the clock at %v, and now at %v, which is more than the brake's MaxGap of %v later",
		t.lastPulse(), t.now, retention.Exactly(t.header.Brake.MaxGap))
	t.addPause("", record.Pause{Name: GapPause, Detail: detail})
	return detail
}

// A pulse is one that has been decoded. Every step reads it, and few find it changed.
type pulse struct {
	record.Pulse
	stored []byte
}

func (t *Tx) lastPulse() record.Instant {
	if t.pulse == nil {
		t.pulse = t.readPulse()
	}
	return t.pulse.At
}

func (t *Tx) readPulse() *pulse {
	stored := t.store.Note(record.PulseNote)
	if last := t.rules.lastPulse.Load(); last != nil && bytes.Equal(last.stored, stored) {
		return last
	}
	p := &pulse{stored: stored}
	if t.readNote(record.PulseNote, &p.Pulse) || stored == nil {
		t.rules.lastPulse.Store(p)
	}
	return p
}

// writePulse does nothing if another replica is at it.
func (t *Tx) writePulse() {
	if !t.store.Seize(record.PulseNote) {
		return
	}
	if last := t.readPulse().At; t.steppedBack(last) {
		t.addTask(record.Task{Kind: record.CorrectWaits, Ahead: last, Back: t.now})
	}
	t.writeNote(record.PulseNote, &record.Pulse{At: t.now})
	t.pulse = nil
}

func (t *Tx) steppedBack(last record.Instant) bool { return t.now.Add(leastCorrection).Before(last) }

func within(a, b record.Instant, d time.Duration) bool {
	return a.Before(b.Add(d)) && b.Before(a.Add(d))
}
