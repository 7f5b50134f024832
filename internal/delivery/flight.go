package delivery

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/rules"
)

// In a backlog of large batches, most of a step is the wait for a database server to write its
// claims. So Run does not wait for a step that has only claimed plain objects. It takes that over as
// if it had committed, and begins the next. The step goes on alone, as a flight, and starts its jobs
// when it lands, which is when its commit has ended. So a backlog goes about a seventh faster.
//
// To the next step a flight is like another replica's, whose records are locked. Order holds because
// it commits only once the flight has landed, and fails if that does. The claims of both are then
// ended, and Run goes back to the front of the queue.
//
// A batch that a flight has not filled passes on to the next step, with claims of both in it. So
// when a flight fails, some claims that are ended may be those of one that has landed.

// maxFlightWait is how long a step waits for the flight before it. It holds the gate and its records
// meanwhile, and a flight that the store runs again may be queuing behind a control for that gate.
const maxFlightWait = 500 * time.Millisecond

// errOutOfOrder ends a step whose commit might break the order: the flight before it has failed or is
// late, or it is a flight that the store runs again. It is no failure of the store, and another step follows.
var errOutOfOrder = errors.New("a step could not commit in order")

// A flight is a step that has been taken over before its commit.
type flight struct {
	jobs   []*job        // those that it has made ready
	landed chan struct{} // closed once it has started them, or has failed
	err    error
}

// flights are those that a runner has not yet seen land.
type flights struct {
	out      []*flight // at most two, the older first
	grounded bool      // one has failed or been late in this backlog, so there are no more
}

// stepOrFly is step, but may leave a flight behind.
func (r *runner) stepOrFly() error {
	if err := r.landAllBut(1); err != nil {
		return err
	}
	hint := r.prepare(true)
	// Only a backlog is worth a goroutine. A step with results to settle must not fly, since to take
	// it over forgets them, and they are needed again if it fails.
	mayFly := r.leased() && !r.grounded && !r.last.idle && hint.Queue == r.traits.StepSize && len(hint.Keys) == 0
	if !mayFly && len(r.out) == 0 {
		return r.conclude(r.ctx, r.update(r.ctx, hint, r.transact))
	}

	var before *flight
	if len(r.out) > 0 {
		before = r.out[0]
		hint.After = before.awaitLanding
	}
	takeOff, ended := r.startStep(hint, mayFly)
	select {
	case <-takeOff:
		r.launch(before, ended)
		return nil
	case err := <-ended:
		r.grounded = r.grounded || errors.Is(err, errOutOfOrder)
		return r.conclude(r.ctx, cmp.Or(r.landAllBut(0), err))
	}
}

// startStep runs a step's transaction on a goroutine, and lends that the dispatcher. The first send on
// either channel gives it back: on takeOff if the step is fit to fly, on ended when the transaction is over.
func (r *runner) startStep(hint driver.Hint, mayFly bool) (takeOff chan struct{}, ended chan error) {
	takeOff, ended = make(chan struct{}), make(chan error, 1) // takeOff has no buffer, so that it is seen first
	go func() {
		flying := false
		ended <- r.update(r.ctx, hint, func(tx *driver.Tx) error {
			if flying { // the store runs it again, but the dispatcher has moved on
				return errOutOfOrder
			}
			err := r.fillIn(tx)
			if flying = err == nil && mayFly && r.last.isFitToFly(); flying {
				takeOff <- struct{}{}
			}
			return err
		})
	}()
	return takeOff, ended
}

// isFitToFly reports whether the next step can do without this one's commit. A step that is full of
// plain claims has touched no other record. A brake's counts are for one step at a time, and large values
// must weigh on the leases before more are claimed.
func (s *step) isFitToFly() bool {
	onlyPlainClaims := len(s.events) == s.d.traits.StepSize && !slices.ContainsFunc(s.events, func(ev rules.Event) bool { return !ev.Plain })
	nextFollowsAtOnce := s.workers > 0 && s.errand == (errand{}) && !s.exclusive
	return onlyPlainClaims && nextFollowsAtOnce && !s.t.Braked() && s.tx.Bytes() <= s.d.traits.StepBytes()/8
}

// launch makes a flight of the step that has just been filled in, whose result will come on ended.
func (r *runner) launch(before *flight, ended <-chan error) {
	r.takeOver(r.ctx)
	clear(r.last.events)
	f := &flight{jobs: r.jobs.ready, landed: make(chan struct{})}
	r.out, r.jobs.ready = append(r.out, f), nil
	go func() {
		defer close(f.landed)
		if f.err = <-ended; before != nil {
			<-before.landed
			f.err = cmp.Or(before.err, f.err)
		}
		if f.err == nil {
			r.leases.keep(f.jobs)
			r.workers.add(f.jobs)
		}
	}()
}

// awaitLanding is Hint.After for the step that follows f.
func (f *flight) awaitLanding() error {
	select {
	case <-f.landed:
		if f.err == nil {
			return nil
		}
	case <-time.After(maxFlightWait):
	}
	return errOutOfOrder
}

// landAllBut waits until at most n flights are out. If one has failed, it waits for all, and takes
// back what they have claimed.
func (r *runner) landAllBut(n int) error {
	for len(r.out) > n {
		f := r.out[0]
		if <-f.landed; f.err != nil {
			r.abandonFlights()
			return f.err
		}
		r.out = slices.Delete(r.out, 0, 1)
	}
	return nil
}

// abandonFlights is abandonClaims for the flights that are out, of which the first has failed.
func (r *runner) abandonFlights() {
	var jobs []*job
	for _, f := range r.out {
		<-f.landed
		jobs = append(jobs, f.jobs...)
	}
	r.closeBatch()
	for _, j := range append(jobs, r.jobs.ready...) {
		j.expectResults()
		r.finish(j)
	}
	r.jobs.ready, r.flights = nil, flights{grounded: true}
	r.rewinder.wanted, r.rewinder.notBefore = true, time.Time{}
}
