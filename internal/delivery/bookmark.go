package delivery

import (
	"context"
	"time"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/retention"
)

// The front of the queue can fill with records that are due and yet stay: damaged
// ones, or ones that wait for another replica. On PostgreSQL it also fills with the
// index entries of rows that are gone. If each step started at the front, it would
// read all of these again.
//
// So each step starts at a bookmark, where the last one ended. The bookmark is
// rewound to the front whenever something before it may have changed: a call has
// written there, the store has reported news, or work that was put off is due.

// A reason is why a record that has woken is passed over.
type reason uint8

const (
	noReason       reason = iota
	unreadable            // it is damaged
	handlerRunning        // in this process, though its claim has been lost
	repeating             // it has just been delivered too often (repeats.go)
	othersStage           // only other replicas have the handler
	tryLater              // a lock or a task is in the way (putoff.go)
	paused                // by a tripped brake, while an allowance lets others through
)

// A passedOver is a record that a step has passed over.
type passedOver struct {
	key string
	why reason
	err error // why it is unreadable
}

// reasonToPass returns why r, which has woken for the given work, must stay as it is.
func (s *step) reasonToPass(r *record.Record, work rules.Work, stage retention.Mark) reason {
	d := s.d
	_, running := d.running[r.Key]
	switch {
	case running:
		return handlerRunning
	case d.repeats.exhausted(r.Key, stage):
		return repeating
	case d.putOff.unstarted[r.Key]:
		return tryLater
	case s.behind && !r.Ties().OwnerExpired.IsZero():
		return tryLater // the task may rescue an owner further up
	case work == rules.OthersStage:
		return othersStage
	case work == rules.Expiry && r.Tied != nil && len(d.putOff.results) >= maxPutOffSteps*d.traits.StepSize:
		return tryLater // its result might well wait for the same owner as all those
	}
	return noReason
}

// rewindShare bounds the time spent on passing over the same records again: a rewind
// waits this many times as long as that took.
const rewindShare = 4

// A rewinder decides when the bookmark goes back to the front.
type rewinder struct {
	wanted    bool
	seen      uint64    // Delivery.rewinds, when it was last read
	passing   bool      // the last step passed over records
	hasPassed bool      // some step has, since the last rewind
	notBefore time.Time // in real time
}

func (d *dispatcher) rewindIfWanted(now time.Time) {
	w := &d.rewinder
	if rewinds := d.rewinds.Load(); rewinds != w.seen {
		w.seen, w.wanted = rewinds, true
	}
	// After a rest a rewind costs nothing, unless records have been passed over.
	free := !w.hasPassed && !d.progress.waiting.exists() && d.last.idle
	if free || w.wanted && (d.once || !now.Before(w.notBefore)) {
		d.progress.bookmark, d.progress.waiting.first = record.Position{}, record.Position{}
		*w = rewinder{seen: w.seen}
	}
}

// announce tells the other dispatchers of this engine what d has scheduled. Its own
// bookmark already allows for that.
func (d *dispatcher) announce(wake record.Instant) {
	before := d.rewinds.Load()
	if d.wrote(wake) && d.rewinder.seen == before {
		d.rewinder.seen++
	}
}

// noteReached raises d.reached to the time that a step has read.
func (d *Delivery) noteReached(now record.Instant) {
	micros := now.UnixMicro()
	for old := d.reached.Load(); old < micros && !d.reached.CompareAndSwap(old, micros); {
		old = d.reached.Load()
	}
}

// rewindTo makes sure that the bookmark is not beyond the given time, unless that is
// none.
func (s *step) rewindTo(at record.Instant) {
	if at.Reached(s.bookmark.At) {
		s.bookmark = record.Position{At: at}
	}
	if at.Reached(s.waiting.first.At) {
		s.waiting.first = record.Position{}
	}
}

// mustGoBack reports whether the bookmark is no place to start: the clock has stepped
// back behind it, or it has passed a batch that is now ready.
func (s *step) mustGoBack() bool {
	return s.dueBy.Before(s.bookmark.At) || s.waiting.exists() && s.batchIsReady(s.waiting.first)
}

// goBack ends the step, so that the next fetches the queue from further up.
func (s *step) goBack() {
	if s.dueBy.Before(s.bookmark.At) {
		s.rewindTo(record.First)
	}
	s.rewindTo(s.waiting.first.At)
	s.rewindTo(s.tx.Earliest())
	s.again = true
}

// notePassed follows up the records that the last step passed over.
func (d *dispatcher) notePassed(ctx context.Context, began time.Time) {
	w := &d.rewinder
	w.passing = len(d.last.passed) > 0
	if !w.passing {
		return
	}
	now := time.Now()
	if w.notBefore.Before(now) {
		w.notBefore = now
	}
	w.hasPassed, w.notBefore = true, w.notBefore.Add(rewindShare*now.Sub(began))
	for _, p := range d.last.passed {
		switch p.why {
		case unreadable:
			d.reportUnreadable(ctx, p, now)
		case othersStage:
			d.reportOthersStage(ctx, p)
		case handlerRunning:
			d.running[p.key] = true
		case repeating:
			d.repeats.slowing = true
		case tryLater:
			d.putOff.schedule()
		}
	}
	clear(d.last.passed)
}

// reported is what has been logged of the records that are passed over.
type reported struct {
	unreadable map[string]bool
	forgetAt   time.Time // so that each is logged again hourly
}

func (d *dispatcher) reportUnreadable(ctx context.Context, p passedOver, now time.Time) {
	r := &d.reported
	if now.After(r.forgetAt) {
		r.unreadable, r.forgetAt = make(map[string]bool), now.Add(time.Hour)
	}
	if !r.unreadable[p.key] {
		r.unreadable[p.key] = true
		d.engine.Logger().ErrorContext(ctx, "expiry: a record that is due cannot be read", "key", p.key, "error", p.err)
	}
}

func (d *dispatcher) reportOthersStage(ctx context.Context, p passedOver) {
	if !d.toldOfStages.Swap(true) {
		d.engine.Logger().WarnContext(ctx, "expiry: Config.OnStage is nil, so Required stages are left to the replicas that have one", "key", p.key)
	}
}
