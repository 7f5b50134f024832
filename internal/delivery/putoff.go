package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/lapse/lapse/internal/rules"
)

// An application's transaction can keep a record locked for as long as it likes. A
// step that waited for it would keep all its own records locked meanwhile, and a
// Touch of one of those could come too late.
//
// So a step does its work in pieces: one result, one claim, one sweep. A piece that
// meets a lock is taken back, and tried again after a delay.

const (
	firstDelay   = 10 * time.Millisecond
	longestDelay = 500 * time.Millisecond

	// maxPutOffSteps is how many steps' worth of results may wait for locks.
	maxPutOffSteps = 8
)

var errStayedLocked = errors.New("another transaction has kept a record locked")

// putOff is the work that has met a lock. What is in the queue needs no list: a
// rewind finds it again.
type putOff struct {
	results []rules.Result
	catchUp bool     // a piece of a task
	locked  []string // the keys that were in the way

	// unstarted has the keys of the results that are Unstarted, which must not be claimed meanwhile. Such a
	// result may be for a claim that was never committed. The next would get the same ticket, and be ended by it.
	unstarted map[string]bool

	retryAt time.Time // in real time; zero: nothing is put off
	round   int       // how many retries in a row have left something put off
}

// endPiece reports whether the work since the last checkpoint stands. If it met a lock,
// it is taken back.
func (s *step) endPiece() bool {
	key := s.t.UndoIfLocked()
	if key != "" {
		s.locked = append(s.locked, key)
	}
	return key == ""
}

// notePutOff keeps the results that the last step could not settle.
func (d *dispatcher) notePutOff() {
	p, s := &d.putOff, &d.last
	for _, i := range s.putOff {
		p.add(d.results[i])
	}
	if len(s.locked) > 0 {
		p.locked = s.locked
		p.schedule()
	}
}

func (p *putOff) add(res rules.Result) {
	p.results = append(p.results, res)
	if res.Outcome == rules.Unstarted {
		if p.unstarted == nil {
			p.unstarted = make(map[string]bool)
		}
		p.unstarted[res.Key] = true
	}
}

func (p *putOff) delay() time.Duration { return doubling(firstDelay, longestDelay, p.round) }

// schedule makes sure of a retry.
func (p *putOff) schedule() {
	if p.retryAt.IsZero() {
		p.round++
		p.retryAt = time.Now().Add(p.delay())
	}
}

func (p *putOff) due(now time.Time) bool { return !p.retryAt.IsZero() && !now.Before(p.retryAt) }

// wait waits for the next retry, and reports whether it came before ctx ended.
func (p *putOff) wait(ctx context.Context) bool {
	timer := time.NewTimer(time.Until(p.retryAt))
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// retryPutOff gives the next steps all that was put off. A record that callers take
// in turn may never be free, so the first step should queue for one of those that
// were locked: for a short while, and before it holds any other.
func (d *dispatcher) retryPutOff() (await string, patience time.Duration) {
	p := &d.putOff
	if len(p.locked) > 0 {
		await, patience = p.locked[p.round%len(p.locked)], p.delay()/4
	}
	d.results = append(d.results, p.results...)
	d.rewinder.wanted = true
	*p = putOff{round: p.round}
	return await, patience
}

// resetDelay starts the delays afresh, if nothing is put off any more.
func (p *putOff) resetDelay() {
	if p.retryAt.IsZero() {
		p.round = 0
	}
}
