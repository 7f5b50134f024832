package delivery

import (
	"slices"
	"time"

	"github.com/lapse/lapse/internal/rules"
)

// A job is one call of a handler: for one stage, or for a batch of expiries.
type job struct {
	events  []rules.Event
	results []rules.Result // one an event, once the job is done
	claimed time.Time      // in real time, before the first claim was asked for
	lease   *lease         // nil unless claims are leases

	// Room for one event, so that most jobs are one allocation.
	firstEvent  [1]rules.Event
	firstResult [1]rules.Result
}

// expectResults gives each event a result, which is Unstarted so far.
func (j *job) expectResults() {
	j.results = slices.Grow(j.results, len(j.events))
	for i := range j.events {
		ev := &j.events[i]
		j.results = append(j.results, rules.Result{Ticket: ev.Ticket, Why: ev.Why, Plain: ev.Plain})
	}
}

// jobs sorts claimed events into jobs.
type jobs struct {
	filling *job   // a batch that has a worker, and room
	ready   []*job // to be started
	spare   []*job // to be used again
}

// add gives a claimed event a job: its own, or the batch that is being filled. A new batch
// gets room for the number of events that are coming, this one included.
func (js *jobs) add(ev rules.Event, coming, batchSize int, claimed time.Time) {
	if ev.Stage != "" {
		j := js.newJob(claimed)
		j.events = append(j.events, ev)
		js.ready = append(js.ready, j)
		return
	}
	if js.filling == nil {
		js.filling = js.newJob(claimed)
		js.filling.events = slices.Grow(js.filling.events, min(batchSize, coming))
	}
	js.filling.events = append(js.filling.events, ev)
	if len(js.filling.events) == batchSize {
		js.closeBatch()
	}
}

// fillingFor reports whether a batch has been filling for at least d.
func (js *jobs) fillingFor(d time.Duration) bool {
	return js.filling != nil && time.Since(js.filling.claimed) >= d
}

// fillingBytes returns the size of the values in the batch that is being filled.
func (js *jobs) fillingBytes() (n int) {
	if js.filling != nil {
		for i := range js.filling.events {
			n += js.filling.events[i].Bytes()
		}
	}
	return n
}

func (js *jobs) closeBatch() {
	if js.filling != nil {
		js.ready, js.filling = append(js.ready, js.filling), nil
	}
}

func (js *jobs) newJob(claimed time.Time) *job {
	last := len(js.spare) - 1
	if last < 0 {
		j := &job{claimed: claimed}
		j.events, j.results = j.firstEvent[:0], j.firstResult[:0]
		return j
	}
	j := js.spare[last]
	js.spare[last], js.spare = nil, js.spare[:last]
	j.claimed = claimed
	return j
}

// recycle keeps a job that is done, to spare the next an allocation. A batch is not
// kept: it is large, and its handler's context may still read it.
func (js *jobs) recycle(j *job) {
	if len(j.events) == 1 {
		j.events[0], j.results[0] = rules.Event{}, rules.Result{}
		j.events, j.results, j.lease = j.events[:0], j.results[:0], nil
		js.spare = append(js.spare, j)
	}
}
