package delivery

import (
	"slices"

	"github.com/lapse/lapse/internal/rules"
)

// Within a step, this process and a database server take turns, and each waits for the
// other. With large batches that wastes a third of the time. But the end of a plain object
// makes nothing else due, so many such results can be settled in transactions of their own
// while the next steps claim.

// minOverlapped is how many results are worth a commit of their own.
const minOverlapped = 64

// An overlap settles results beside the steps of a runner.
type overlap struct {
	helper *dispatcher   // never claims; nil until it is needed
	done   chan struct{} // nil unless the helper is at work
}

func (o *overlap) busy() bool {
	select {
	case <-o.done:
		return false
	default:
		return o.done != nil
	}
}

// overlapResults takes back what the helper has left, and gives it more if it is free.
func (r *runner) overlapResults() {
	o := &r.overlap
	if o.busy() {
		return
	}
	if r.awaitOverlap() { // the next step deals with whatever was in the way
		return
	}
	if !r.leased() || len(r.results) < minOverlapped || r.failures > 0 || slices.ContainsFunc(r.results, mayMakeDue) {
		return
	}
	if o.helper == nil {
		o.helper = r.newDispatcher(0)
		o.helper.leases = r.leases
	}
	helper, done := o.helper, make(chan struct{})
	helper.results, r.results, o.done = r.results, helper.results, done
	go func() {
		defer r.loop.Wake()
		defer close(done)
		// After an error its results are left, for a step that reports it.
		for err := error(nil); err == nil && len(helper.results) > 0; {
			err = helper.step(r.ctx, false)
			helper.announce(helper.last.wake)
		}
	}()
}

func mayMakeDue(res rules.Result) bool { return res.Outcome != rules.Succeeded || !res.Plain }

// awaitOverlap waits for the helper, and takes back the results that it has not settled.
// It reports whether there are any.
func (r *runner) awaitOverlap() (some bool) {
	o := &r.overlap
	if o.done == nil {
		return false
	}
	<-o.done
	left := append(o.helper.putOff.results, o.helper.results...)
	r.results = append(r.results, left...)
	o.helper.results, o.helper.putOff, o.done = o.helper.results[:0], putOff{}, nil
	return len(left) > 0
}
