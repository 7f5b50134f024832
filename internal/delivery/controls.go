package delivery

import (
	"context"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/retention"
)

// Controls ask three things of delivery. A step must obey them, record by record. It
// may have to change one, as when a brake trips, and only an exclusive step can. And
// some work takes transactions of its own, so a step leaves it as an errand, which the
// dispatcher runs before the next.

// An errand is what must be done between two steps.
type errand struct {
	task      *record.Task // to do a piece of
	lookAhead string       // the key that waits for the brakes to read a page further ahead
}

// pagesLag is how long Run leaves the journal's pages after their end, so that it can
// remove many at once.
const pagesLag = time.Second

// patrolEvery is how often, in real time, Run looks for members that a revision has missed.
const patrolEvery = time.Second

// The tasks that are not stored.
var (
	removePages = record.Task{Kind: record.RemovePages}
	patrol      = record.Task{Kind: record.Patrol}
)

// prepareToClaim sees to what must come before any claim: the header must say what kind
// of replica this is, a gap in the clock must pause the engine, and a task may be due.
// It sets s.again if this step must claim nothing.
func (s *step) prepareToClaim() {
	if s.t.Importing() { // it is paused, and what the store holds is incomplete
		return
	}
	if !s.t.Introduced() {
		if s.askForExclusive() {
			s.t.Introduce()
		}
	}
	if s.t.HasNewGap() {
		if s.askForExclusive() {
			s.pauseCauses = append(s.pauseCauses, s.t.PauseForGap())
		}
	}
	s.t.CheckClock()
	if s.again {
		return
	}
	s.chooseTask()
	// RunDue keeps to the exact order, so it catches up first.
	s.again = s.d.once && s.errand.task != nil && s.errand.task != &removePages
}

// chooseTask makes a task the errand if one is due, and notes when the others will be.
func (s *step) chooseTask() {
	var due *record.Task
	consider := func(task *record.Task, at record.Instant) {
		if s.dueBy.Before(at) {
			s.duty = record.Sooner(s.duty, at)
		} else if due == nil {
			due = task
		}
	}
	if task := s.t.NextTask(); task != nil {
		consider(task, task.At)
		s.behind = due != nil && due.Kind != record.SetAside || s.t.RescueIsPutOff(task)
	}
	if s.t.Watched() && s.d.patrolIsDue() {
		consider(&patrol, s.dueBy)
	}
	if end := s.t.NextPageEnd(); !end.IsZero() {
		if !s.d.once {
			end = end.Add(pagesLag)
		}
		consider(&removePages, end)
	}
	if !s.d.putOff.catchUp {
		s.errand.task = due
	}
}

func (d *dispatcher) patrolIsDue() bool {
	return d.patrolled.IsZero() || !d.once && time.Since(d.patrolled) >= patrolEvery
}

// askForExclusive reports whether the step may change controls. If not, it asks for
// one to follow that may.
func (s *step) askForExclusive() bool {
	if !s.exclusive {
		s.again, s.againExclusive = true, true
	}
	return s.exclusive
}

// screen applies the controls to r, which may revise it or set it aside. If that is all
// for now, m says what has become of r.
func (s *step) screen(r *record.Record) (m move, done bool) {
	s.t.Checkpoint()
	changed := s.t.Screen(s.tx.Get(r.Key))
	switch {
	case !s.endPiece():
		return s.pass(r, tryLater), true
	case changed:
		return worked, true
	case !s.t.Paused(r):
		return worked, false
	case s.t.Halted(): // the last allowance has run out
		s.idle = true
		return stopped, true
	}
	return s.pass(r, paused), true
}

// admit reports whether the brakes let the work start. If not, it says what becomes of r.
func (s *step) admit(r *record.Record, work rules.Work, stage retention.Mark) (m move, ok bool) {
	switch s.t.Admit(r, work, stage, s.d.ahead, &s.cleared) {
	case rules.Admitted:
		return worked, true
	case rules.StillPaused:
		return s.pass(r, paused), false
	case rules.CountsBusy:
		s.passed = append(s.passed, passedOver{key: r.Key, why: tryLater})
	case rules.MustTrip:
		s.trip([]rules.Trip{s.t.Exhausted(r)})
	case rules.MustLookAhead:
		s.lookAhead(r.Key)
	}
	return stopped, false
}

// lookAhead acts on the verdict of a look-ahead, or asks for one.
func (s *step) lookAhead(key string) {
	s.keepJournal()
	switch {
	case s.d.ahead.ValidIn(&s.t) && len(s.d.ahead.Trips) > 0:
		s.trip(s.d.ahead.Trips)
	case s.behind && s.errand.task != nil:
		// More may be due than the queue yet shows, so the task comes first.
	default:
		s.errand.lookAhead = key
	}
}

// keepJournal keeps the journal as it is while a brake may yet find that the clock is wrong.
func (s *step) keepJournal() {
	if s.errand.task == &removePages {
		s.errand.task = nil
	}
}

// trip pauses what the brakes cover. Any that one step has no room for are found again.
func (s *step) trip(trips []rules.Trip) {
	s.again = true
	s.keepJournal()
	if !s.askForExclusive() {
		return
	}
	for _, trip := range trips[:min(len(trips), s.d.traits.StepSize)] {
		s.pauseCauses = append(s.pauseCauses, s.t.Trip(trip))
	}
}

// noteControls follows up what the last step has done with the controls.
func (d *dispatcher) noteControls(ctx context.Context) {
	for _, why := range d.last.pauseCauses {
		d.engine.Logger().ErrorContext(ctx, "expiry: a brake has paused delivery, until it is resumed", "cause", why)
	}
	if d.last.idle { // what falls due next must be judged afresh
		d.ahead, d.progress.cleared = nil, 0
	}
}

// runErrand does what the last step has asked for, if anything.
func (d *dispatcher) runErrand(ctx context.Context) error {
	e := d.last.errand
	if e == (errand{}) {
		return nil
	}
	d.last.again = true
	ctx, cancel := d.Bounded(ctx)
	defer cancel()
	if e.lookAhead != "" {
		if err := d.lookAhead(ctx, e.lookAhead); err != nil {
			return err
		}
	}
	if e.task == nil {
		return nil
	}
	if e.task == &patrol {
		d.patrolled = time.Now()
	}
	progressed, err := d.engine.CatchUp(ctx, e.task)
	if err == nil && !progressed {
		d.putOff.catchUp = true
		d.putOff.schedule()
	}
	return err
}

// lookAhead reads the next page of the look-ahead that is under way, or of a new one.
func (d *dispatcher) lookAhead(ctx context.Context, key string) error {
	if d.ahead == nil || d.ahead.Done {
		d.ahead = rules.NewLookAhead(key, d.progress.dueBy)
	}
	hint := driver.Hint{Own: true, From: d.ahead.From(), Queue: d.traits.StepSize, Notes: []string{record.Tallies}}
	attempts := 0
	err := d.backend.View(ctx, hint, func(tx *driver.Tx) error {
		if attempts > 0 { // the first has added to the sums
			d.ahead = rules.NewLookAhead(key, d.progress.dueBy)
		}
		attempts++
		t := d.rules.Begin(ctx, tx)
		t.LookAhead(d.ahead)
		return tx.Err()
	})
	if err != nil {
		d.ahead = nil
		return err
	}
	d.progress.cleared = d.ahead.Cleared
	return nil
}
