package delivery

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
)

// A transaction may fail, and a store may run its function more than once. So the
// function of a step changes nothing in the dispatcher. It fills in a step, and only
// after the commit does the dispatcher take that over. In memory a step neither fails nor
// runs twice, which lets the rules change plain objects in place. The one step that is taken
// over sooner is a flight (flight.go).

// A dispatcher turns due records into jobs, and the results of jobs into changes of
// records, for one call of Run or RunDue. One goroutine at a time uses it.
type dispatcher struct {
	*Delivery
	run       uint64 // the number that its claims carry
	once      bool   // for RunDue: deliver only what is due by the time of the first step
	batchSize int
	batchWait time.Duration

	progress  progress       // as of the last step that committed
	last      step           // the one under way, or else the last
	results   []rules.Result // for the next step to settle
	jobs      jobs
	leases    *leases
	putOff    putOff
	repeats   repeats
	rewinder  rewinder
	reported  reported
	ahead     *rules.LookAhead // the brakes' look-ahead that is under way, or the last
	patrolled time.Time        // when the task patrol last ran
	seenNews  uint64           // Delivery.news, as of the last step

	// running holds the keys of handlers under a lease. Another replica may end
	// such a claim, and this one must still not start a second handler. A key is
	// true once its record has been passed over for that.
	running map[string]bool

	stepBegan time.Time // the last, in real time

	transact func(*driver.Tx) error // fillIn, bound once so that a step allocates nothing
	keys     []string               // re-used for the hint
}

// progress is what one step leaves for the next.
type progress struct {
	workers  int // how many are free
	room     int // for how many more events the batch that is being filled has room
	pacer    pacer
	dueBy    record.Instant  // only what wakes by then is claimed: now, but for RunDue the time of its first step
	bookmark record.Position // where the next step opens the queue
	waiting  waitingBatch
	cleared  int // how many more events may be claimed before the brakes must look ahead again
}

// A step is one transaction of delivery.
type step struct {
	d  *dispatcher
	tx *driver.Tx // the store's side of the transaction: records and the queue
	t  rules.Tx   // the rules' side of the same
	progress

	// What it is asked to do.
	claiming  bool // otherwise it only settles results
	exclusive bool // it passes the gate alone, and so may change controls

	// What it has done.
	now         record.Instant
	tried       int           // how many of the results it has tried to settle
	putOff      []int         // the indexes of those that met a lock
	locked      []string      // the keys that were locked
	events      []rules.Event // those that it claimed
	passed      []passedOver
	wake        record.Instant // the earliest Wake that it wrote
	pauseCauses []string       // why it has paused the engine or a class

	// What should follow.
	behind         bool           // a task is due, and may change which records are
	errand         errand         // work to do before the next step
	idle           bool           // nothing more has woken
	again          bool           // it ended early, and the next should follow at once
	againExclusive bool           // and be exclusive
	next           record.Instant // otherwise, when to step again, if no worker or call says so first
	duty           record.Instant // when to step even if no worker is free: for a task, or the pulse
}

func (d *Delivery) newDispatcher(workers int) *dispatcher {
	p := &dispatcher{Delivery: d, batchSize: d.cfg.BatchSize, progress: progress{workers: workers}}
	p.transact = p.fillIn
	p.repeats = repeats{limit: maxRepeats, arrival: d.lateArrival.Load()}
	p.leases = &leases{Delivery: d}
	p.last.againExclusive = !d.rules.SeemsIntroduced()
	p.running = make(map[string]bool)

	// To grow these bit by bit would take a fifth of a burst of a hundred events.
	n := min(workers, d.traits.StepSize)
	p.results, p.keys, p.last.events = make([]rules.Result, 0, n), make([]string, 0, n), make([]rules.Event, 0, n)
	p.jobs.ready, p.jobs.spare = make([]*job, 0, n), make([]*job, 0, n)
	return p
}

// step settles results and, if claiming, claims events, in one transaction.
func (d *dispatcher) step(ctx context.Context, claiming bool) error {
	return d.conclude(ctx, d.update(ctx, d.prepare(claiming), d.transact))
}

// update runs the transaction of a step.
func (d *Delivery) update(ctx context.Context, hint driver.Hint, fn func(*driver.Tx) error) error {
	ctx, cancel := d.Bounded(ctx)
	defer cancel()
	return d.backend.Update(ctx, hint, fn)
}

// conclude follows up a step whose transaction has ended with err, and returns that.
func (d *dispatcher) conclude(ctx context.Context, err error) error {
	if err != nil {
		d.abandonClaims()
	} else {
		d.takeOver(ctx)
	}
	clear(d.keys)
	clear(d.last.events)
	return err
}

// prepare sets up the next step, and returns the hint for its transaction.
func (d *dispatcher) prepare(claiming bool) driver.Hint {
	now := time.Now()
	d.stepBegan = now
	d.results = append(d.results, d.runs.adopt()...)
	hint := driver.Hint{Own: true, Impatient: true, Gate: driver.Shared}
	d.rules.StepHint(&hint, d.last.now)
	if d.last.againExclusive {
		hint.Gate = driver.Exclusive
	}
	if d.putOff.due(now) {
		hint.Await, hint.Patience = d.retryPutOff()
	}
	if !d.once && d.repeats.periodOver(now) {
		d.forgetRepeats()
	}
	d.seenNews = d.news.Load()
	d.rewindIfWanted(now)

	d.keys = d.keys[:0]
	for _, res := range d.results[:min(len(d.results), d.traits.StepSize)] {
		d.keys = append(d.keys, res.Key)
	}
	hint.Keys = d.keys
	if claiming {
		hint.From, hint.Queue = d.progress.bookmark, d.queueLength()
	}
	d.last.claiming, d.last.exclusive = claiming, hint.Gate == driver.Exclusive
	d.last.events = d.last.events[:0]
	return hint
}

// queueLength returns how many records a step fetches: as many as it can claim,
// and one more to learn what comes next. Among records that are passed over, it
// fetches all that it may.
func (d *dispatcher) queueLength() int {
	most := d.traits.StepSize
	if d.rewinder.passing {
		return most
	}
	claims := min(d.progress.workers, most)*min(d.batchSize, most) + min(d.progress.room, most)
	return min(claims+1, most)
}

// fillIn is the function of a step's transaction, and so the outline of a step.
func (d *dispatcher) fillIn(tx *driver.Tx) error {
	s := &d.last
	*s = step{
		d: d, tx: tx, t: d.rules.Begin(context.Background(), tx), progress: d.progress, now: tx.Now(),
		claiming: s.claiming, exclusive: s.exclusive, events: s.events[:0], passed: s.passed[:0],
	}
	d.noteReached(s.now)
	first := s.dueBy.IsZero()
	if d.once {
		s.dueBy = record.Sooner(s.dueBy, s.now)
	} else {
		s.dueBy = s.now
	}
	if err := cmp.Or(tx.Err(), s.t.MayWrite()); err != nil {
		return err
	}
	s.settleResults()
	if s.claiming {
		s.prepareToClaim()
	}
	if s.claiming && !s.again {
		s.claimEvents()
	} else { // what the results have made due may lie before the bookmark
		s.rewindTo(tx.Earliest())
	}
	s.t.Pulse(first)
	err := s.t.Commit()
	s.wake, s.duty = tx.Earliest(), record.Sooner(s.duty, s.t.Duty())
	if s.claiming && s.t.Duty().Reached(s.dueBy) { // it has added a task that is due at once
		s.again = true
	}
	return err
}

// settleResults records what the handlers have returned.
func (s *step) settleResults() {
	results := s.d.results
	for s.tried < min(len(results), s.d.traits.StepSize) && !s.t.Full() {
		s.t.Checkpoint()
		s.t.Settle(&results[s.tried], s.dueBy)
		if !s.endPiece() {
			s.putOff = append(s.putOff, s.tried)
		}
		s.tried++
	}
	s.again = s.tried < len(results)
}

// takeOver applies the step that has committed.
func (d *dispatcher) takeOver(ctx context.Context) {
	s, began := &d.last, d.stepBegan
	if d.traits.OwnClock {
		d.skew.Store(int64(d.cfg.Clock.Now().Sub(s.now.Time())))
	}
	d.progress = s.progress
	d.notePutOff()
	d.leases.release(d.results[:s.tried], s.putOff)
	d.results = slices.Delete(d.results, 0, s.tried)
	d.notePassed(ctx, began)
	d.noteControls(ctx)

	for i, ev := range s.events {
		if d.leased() {
			d.running[ev.Key] = false
		}
		d.jobs.add(ev, len(s.events)-i, d.batchSize, began)
	}
	// A batch goes on filling only while steps follow each other at once.
	if !s.again || !s.claiming || d.leased() && d.batchStrainsLease() {
		d.closeBatch()
	}
}

// batchStrainsLease reports whether the batch that is being filled is as old as a
// lease is between renewals, or as large as one renewal should be.
func (d *dispatcher) batchStrainsLease() bool {
	return d.jobs.fillingFor(d.traits.Lease/renewalsPerLease) || d.jobs.fillingBytes() >= d.traits.LeasedBytes()/4
}

// abandonClaims follows a step that failed. Its claims may have been committed all the
// same, so the next step ends them. If they were not, that does nothing.
func (d *dispatcher) abandonClaims() {
	for i := range d.last.events {
		d.results = append(d.results, rules.Result{Ticket: d.last.events[i].Ticket, Outcome: rules.Unstarted})
	}
	d.rewinder.wanted = true
	d.closeBatch()
}

// closeBatch makes the batch that is being filled ready as it is.
func (d *dispatcher) closeBatch() {
	d.jobs.closeBatch()
	d.progress.room = 0
}

// startJobs passes the jobs that are ready to run.
func (d *dispatcher) startJobs(run func([]*job)) {
	if d.leased() {
		d.leases.keep(d.jobs.ready)
	}
	run(d.jobs.ready)
	clear(d.jobs.ready)
	d.jobs.ready = d.jobs.ready[:0]
}

// finish takes back the worker of a job that is done.
func (d *dispatcher) finish(j *job) {
	d.progress.workers++
	d.results = append(d.results, j.results...)
	d.countRepeats(j)
	if d.leased() {
		for i := range j.events {
			key := j.events[i].Key
			d.rewinder.wanted = d.rewinder.wanted || d.running[key]
			delete(d.running, key)
		}
	}
	d.jobs.recycle(j)
}

// open gives d the number for its claims, until close.
func (d *dispatcher) open() { d.run = d.runs.join() }

// close settles the results that are left, even though ctx may have ended. Those
// that it cannot are left for another dispatcher.
func (d *dispatcher) close(ctx context.Context) error {
	defer func() {
		d.leases.stop()
		left := append(d.putOff.results, d.results...)
		d.runs.leave(d.run, left)
		if len(left) > 0 {
			d.loop.Wake()
		}
	}()
	ctx, cancel := d.Bounded(context.WithoutCancel(ctx))
	defer cancel()
	for len(d.results)+len(d.putOff.results) > 0 {
		if len(d.results) == 0 && !d.putOff.wait(ctx) {
			return errStayedLocked
		}
		if err := d.step(ctx, false); err != nil {
			return err
		}
		d.announce(d.last.wake)
	}
	return nil
}
