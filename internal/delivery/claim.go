package delivery

import (
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/retention"
)

// The second half of a step goes through the records that have woken, in order. For
// each it does one of three things. It does the work for which the record woke, which
// moves the record in the queue. Or it passes over the record, which must not hold up
// those behind it. Or it stops, since no work can start before this has.

// A move is what a step has done with the record at the head of the queue.
type move uint8

const (
	worked  move = iota // the record has changed, so the queue may have another head
	passed              // it stays as it is, and the step goes on behind it
	stopped             // it stays at the head, and the step ends
)

// claimEvents claims events in order, until one has to wait.
func (s *step) claimEvents() {
	// Nothing is claimed during Grace, outside the Window, or under a pause of the engine.
	if opening := s.t.Opens(s.now); s.now.Before(opening.At) || s.t.Halted() {
		if s.now.Before(opening.At) {
			s.next = opening.At
		}
		s.idle = true
		s.pacer.endBacklog()
		s.rewindTo(s.tx.Earliest())
		return
	}
	if s.mustGoBack() {
		s.goBack()
		return
	}
	if s.claimPlain() {
		return
	}
	s.tx.OpenQueue(s.bookmark, s.d.queueLength(), s.dueBy)
	s.t.PrefetchControls()
	s.workThroughQueue()
	s.bookmark = s.tx.Bookmark()
}

// claimPlain is a short cut, in memory, through the plain objects at the front of the
// queue, which need nothing but a job and a brake's consent. It needs no bookmark, since it
// passes over nothing. It reports whether that has ended the step. If not, visit will judge
// afresh the record at which it stopped, and act on a brake's refusal.
func (s *step) claimPlain() (ended bool) {
	for s.d.batchWait == 0 {
		r := s.t.FirstPlain(s.dueBy)
		switch {
		case r == nil || s.d.repeats.exhausted(r.Key, ""):
			return false
		case len(s.events) == s.d.traits.StepSize:
			s.again = true
			return true
		case s.room == 0 && !s.askForWorker():
			return true
		case s.t.Braked() && s.t.Admit(r, rules.Expiry, "", s.d.ahead, &s.cleared) != rules.Admitted:
			return false
		}
		s.countClaim(s.t.ClaimPlain(r, s.d.run))
	}
	return false
}

// workThroughQueue visits records until none is left, one stops it, or the step is full.
func (s *step) workThroughQueue() {
	for !s.t.Full() {
		r, next := s.tx.Head()
		if r == nil {
			s.reachEnd(next)
			return
		}
		switch s.visit(r) {
		case passed:
			s.tx.Pass()
		case stopped:
			return
		}
	}
	s.again = true
}

// reachEnd notes that no record is left that wakes before next.
func (s *step) reachEnd(next record.Instant) {
	if next.Reached(s.dueBy) { // the store has more than was fetched
		s.again = true
		return
	}
	s.pacer.endBacklog()
	s.next, s.idle = next, true
	if s.waiting.exists() {
		s.next = record.Sooner(next, s.waiting.until)
	} else {
		s.waiting = waitingBatch{}
	}
}

// visit deals with r, the first record in the queue.
func (s *step) visit(r *record.Record) move {
	if r.Unreadable != nil {
		return s.pass(r, unreadable)
	}
	if s.t.Unscreened(r) {
		if m, done := s.screen(r); done {
			return m
		}
	}
	work, stage := s.t.WorkOf(r)
	if why := s.reasonToPass(r, work, stage); why != noReason {
		return s.pass(r, why)
	}

	// A handled stage needs a new job, and so does an expiry unless a batch has room
	// for it. A cascade needs none, but waits as if it did: it starts only when its
	// first event could, since until then the owner takes changes.
	if work == rules.HandledStage || stage == "" && s.room == 0 {
		if m, ok := s.askForJob(r, stage); !ok {
			return m
		}
	}
	return s.start(r, work, stage)
}

// start does the work for which r has woken, unless a brake or a lock is against it.
func (s *step) start(r *record.Record, work rules.Work, stage retention.Mark) move {
	// Work that may touch other records may meet a lock, and must then be taken back
	// (putoff.go). Most claims touch r alone, and are spared the checkpoint.
	isEvent := work == rules.Expiry || work == rules.HandledStage
	alone := isEvent && !rules.IsGrouped(r)
	if !alone {
		s.t.Checkpoint()
		r = s.tx.Get(r.Key)
	}
	if s.t.Braked() {
		if m, ok := s.admit(r, work, stage); !ok {
			return m
		}
	}
	var ev rules.Event
	if isEvent {
		ev = s.t.Claim(r, s.d.run)
	} else {
		s.t.Advance(r, work, s.dueBy, s.d.run)
	}
	if !alone {
		if !s.endPiece() {
			return s.pass(r, tryLater)
		}
	}
	if isEvent {
		s.countClaim(ev)
	}
	return worked
}

// pass notes why r stays as it is.
func (s *step) pass(r *record.Record, why reason) move {
	s.passed = append(s.passed, passedOver{key: r.Key, why: why, err: r.Unreadable})
	return passed
}

// askForJob asks for a new job for the named stage of r, or else for its expiry. If it
// gets none, m says what becomes of r: it joins a waiting batch, or stops the step.
func (s *step) askForJob(r *record.Record, stage retention.Mark) (m move, ok bool) {
	if stage == "" && s.d.batchWait > 0 {
		if s.joinWaitingBatch(r) {
			return passed, false
		}
	}
	return stopped, s.askForWorker()
}

// askForWorker reports whether a new job may start now; countClaim then takes the worker.
// If only Rate is against it, it notes when to ask again.
func (s *step) askForWorker() bool {
	if s.workers == 0 || s.d.leases.tooHeavy() {
		return false
	}
	s.pacer.earn(s.now)
	if wait := s.pacer.wait(); wait > 0 {
		s.pacer.backlog = true
		s.next = s.now.Add(wait)
		return false
	}
	return true
}

// countClaim counts a claimed event against the workers, the batch and the rate.
func (s *step) countClaim(ev rules.Event) {
	switch {
	case ev.Stage != "":
		s.workers--
	case s.room == 0:
		s.workers--
		s.room, s.waiting = s.d.batchSize-1, waitingBatch{}
	default:
		s.room--
	}
	s.pacer.spend()
	s.events = append(s.events, ev)
}
