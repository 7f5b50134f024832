package rules

import "github.com/lapse/lapse/internal/record"

// A Correction is a step of the clock from Ahead back to Back.
type Correction struct{ Ahead, Back record.Instant }

// affects reports whether a wait that ends at the given time was stored while the
// clock was ahead. It is taken to be if it ends nearer to Ahead than half the step.
// A corrected wait then is not, so correcting twice does no harm. A wait that is
// longer than half the step is left alone, and lasts at most three times as long.
func (c Correction) affects(at record.Instant) bool {
	half := (c.Ahead.Sec - c.Back.Sec) / 2
	return c.Ahead.Sec-half < at.Sec && at.Sec < c.Ahead.Sec+half
}

// correct leaves as much of a wait after Back as there was after Ahead.
func (c Correction) correct(at *record.Instant) {
	if c.affects(*at) {
		*at = c.Back.Add(max(at.Time().Sub(c.Ahead.Time()), 0))
	}
}

// Affects reports whether r holds a wait that was stored while the clock was ahead.
func (c Correction) Affects(r *record.Record) bool {
	ties := r.Ties()
	for i := range ties.Stages {
		if c.affects(ties.Stages[i].Try.RetryAt) || c.affects(ties.Stages[i].Paused) {
			return true
		}
	}
	return c.affects(r.Try.RetryAt) || c.affects(r.Claim.Lease) || c.affects(r.Forced) ||
		c.affects(ties.Drain.Since) || c.affects(ties.OwnerExpired)
}

// Correct moves the waits of the record under key back.
func (t *Tx) Correct(key string, c Correction) {
	r := t.fetch(key)
	if !c.Affects(r) {
		return
	}
	if c.affects(r.Claim.Lease) { // its handler may be alive, and needs time to renew
		c.correct(&r.Claim.Lease)
		r.Claim.Lease = record.Max(r.Claim.Lease, t.leaseEnd())
	}
	c.correct(&r.Try.RetryAt)
	c.correct(&r.Forced)
	if r.Tied != nil {
		t.correctTies(r, c)
	}
	t.save(r)
}

func (t *Tx) correctTies(r *record.Record, c Correction) {
	stages := editStages(r)
	for i := range stages {
		c.correct(&stages[i].Try.RetryAt)
		c.correct(&stages[i].Paused)
	}
	// A cascade that only the wrong time has begun must not be brought forward.
	ties := r.Tied
	if t.doomed(r) {
		c.correct(&ties.Drain.Since)
	}
	if t.ownerDoomed(r) {
		c.correct(&ties.OwnerExpired)
	}
}

// doomed reports whether r goes by the right time too.
func (t *Tx) doomed(r *record.Record) bool {
	for range maxLevels {
		ties := r.Ties()
		owners := ties.Edges[record.Owns]
		switch {
		case ties.Drain.Ended, !r.Forced.IsZero(), r.Deadline.Reached(t.now) && !awaitsStage(r):
			return true
		case ties.OwnerExpired.IsZero():
			return false
		case len(owners) == 0:
			return true
		}
		r = t.fetch(owners[0])
	}
	return false
}

// ownerDoomed reports whether the owner that takes r along has gone, or is doomed.
func (t *Tx) ownerDoomed(r *record.Record) bool {
	owners := r.Ties().Edges[record.Owns]
	return !r.Ties().OwnerExpired.IsZero() && (len(owners) == 0 || t.doomed(t.fetch(owners[0])))
}

// EndCorrection forgets a CorrectWaits task that is done.
func (t *Tx) EndCorrection(task *record.Task) { t.endTask(task) }
