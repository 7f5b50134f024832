package expiry

import (
	"context"
	"slices"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/rules"
)

// stepSize is about how many records one step of delivery may touch. It bounds
// how long other calls wait behind a burst.
const stepSize = 256

// A dispatcher turns due records into jobs, and the results of jobs into changes
// of records, for one Run or RunDue. One goroutine uses it.
type dispatcher[V any] struct {
	*Engine[V]
	batchSize int
	batchWait time.Duration
	once      bool // for RunDue: deliver only what is due by the time of the first step

	capacity capacity
	results  []rules.Result // still to be settled
	filling  *job           // a batch that has a worker, and room
	ready    []*job         // to be started
	plan     plan

	transact func(*driver.Tx) error // prepare, bound once
	keys     []string
}

// capacity is what decides whether an event may be claimed.
type capacity struct {
	workers int // free ones
	seats   int // left in the batch that is filling
	pacer   pacer
	by      driver.Instant // events that fall due later are left
	fillBy  driver.Instant // when BatchWait runs out, if it is running
}

// A plan is what a step's transaction has done. It takes effect on the dispatcher
// only after the commit, since a transaction may fail or run again.
type plan struct {
	capacity
	claiming bool
	settled  int
	events   []rules.Event
	again    bool           // the step ended early, and the next should follow at once
	next     driver.Instant // otherwise, when to step again, if no worker or call says so first
	wake     driver.Instant // the earliest that the step scheduled
}

func (e *Engine[V]) newDispatcher(workers int) (*dispatcher[V], error) {
	if e.cfg.OnExpire == nil && e.cfg.OnExpireBatch == nil {
		return nil, rules.Invalidf("Config has no handler; set OnExpire or OnExpireBatch")
	}
	d := &dispatcher[V]{Engine: e, batchSize: e.cfg.BatchSize, capacity: capacity{workers: workers}}
	d.transact = d.prepare
	return d, nil
}

// step settles results and, if claiming, claims events, in one transaction.
func (d *dispatcher[V]) step(ctx context.Context, claiming bool) error {
	d.keys = d.keys[:0]
	for _, res := range d.results[:min(len(d.results), stepSize)] {
		d.keys = append(d.keys, res.Key)
	}
	hint := driver.Hint{Keys: d.keys}
	if claiming {
		hint.Queue = d.queueLength()
	}
	d.plan.claiming = claiming
	err := d.backend.Update(ctx, hint, d.transact)
	clear(d.keys)
	if err != nil {
		d.closeBatch()
		return err
	}
	d.capacity = d.plan.capacity
	d.results = slices.Delete(d.results, 0, d.plan.settled)
	for _, ev := range d.plan.events {
		d.seat(ev)
	}
	clear(d.plan.events)
	if !d.plan.again || !claiming {
		d.closeBatch()
	}
	return nil
}

// queueLength returns how many records a step fetches: as many as it can claim,
// and one more to learn what comes next.
func (d *dispatcher[V]) queueLength() int {
	room := min(d.capacity.workers, stepSize)*min(d.batchSize, stepSize) + min(d.capacity.seats, stepSize)
	return min(room+1, stepSize)
}

// prepare is the transaction of a step.
func (d *dispatcher[V]) prepare(tx *driver.Tx) error {
	p := &d.plan
	*p = plan{capacity: d.capacity, claiming: p.claiming, events: p.events[:0]}
	if d.once {
		p.by = driver.Sooner(p.by, tx.Now())
	} else {
		p.by = tx.Now()
	}
	t := d.rules.Begin(context.Background(), tx)
	for ; p.settled < len(d.results) && tx.Len() < stepSize; p.settled++ {
		t.Settle(&d.results[p.settled], p.by)
	}
	if p.again = p.settled < len(d.results); !p.again && p.claiming {
		d.claim(&t, tx)
	}
	p.wake = tx.Earliest()
	return tx.Err()
}

// claim claims events in order, until one has to wait.
func (d *dispatcher[V]) claim(t *rules.Tx, tx *driver.Tx) {
	p, now := &d.plan, tx.Now()
	if opens, _ := d.opens(now); now.Before(opens) {
		p.next = opens
		return
	}
	tx.OpenQueue(d.queueLength(), p.by)
	for tx.Len() < stepSize {
		r, next := tx.Head()
		if r == nil {
			if p.again = next.Reached(p.by); !p.again {
				p.next, p.fillBy = next, driver.Instant{}
				p.pacer.rest()
			}
			return
		}
		// A cascade starts only when its first event could: until then the
		// owner, like any other object, takes changes.
		staged := rules.HasStage(r)
		if (staged || p.seats == 0) && !d.mayStart(tx, r, staged) {
			return
		}
		switch {
		case t.Advance(r):
			continue
		case staged:
			p.workers--
		case p.seats == 0:
			p.workers--
			p.seats, p.fillBy = d.batchSize-1, driver.Instant{}
		default:
			p.seats--
		}
		p.pacer.spend()
		p.events = append(p.events, t.Claim(r))
	}
	p.again = true
}

// mayStart reports whether a new job may start with r's event, or else notes when
// to try again.
func (d *dispatcher[V]) mayStart(tx *driver.Tx, r *driver.Record, staged bool) bool {
	p, now := &d.plan, tx.Now()
	if staged && d.rules.AutoStages {
		return true
	}
	if !staged && d.batchWait > 0 && !d.filled(tx, r) || p.workers == 0 {
		return false
	}
	if at := p.pacer.ready(now); now.Before(at) {
		p.next = at
		return false
	}
	return true
}

// filled reports whether a batch that starts with r is full, or has waited
// enough. Its events stay unclaimed until then.
func (d *dispatcher[V]) filled(tx *driver.Tx, r *driver.Record) bool {
	p, now := &d.plan, tx.Now()
	if p.fillBy.IsZero() {
		p.fillBy = driver.Max(r.Wake, *d.lateArrival.Load()).Add(d.batchWait)
	}
	p.fillBy = driver.Sooner(p.fillBy, now.Add(d.batchWait)) // in case the clock stepped back
	if p.fillBy.Reached(now) {
		return true
	}
	if tx.Dirty() { // NthWake would miss the changes
		p.again = true
		return false
	}
	at := driver.Sooner(p.fillBy, tx.NthWake(d.batchSize))
	if now.Before(at) {
		p.next = at
	}
	return at.Reached(now)
}

// seat gives a claimed event a job: its own, or the batch that is filling.
func (d *dispatcher[V]) seat(ev rules.Event) {
	if ev.Stage != "" {
		j := newJob(&d.rules)
		j.events = append(j.events, ev)
		d.ready = append(d.ready, j)
		return
	}
	if d.filling == nil {
		d.filling = newJob(&d.rules)
	}
	d.filling.events = append(d.filling.events, ev)
	if len(d.filling.events) == d.batchSize {
		d.ready, d.filling = append(d.ready, d.filling), nil
	}
}

// closeBatch makes the batch that is filling ready as it is.
func (d *dispatcher[V]) closeBatch() {
	if d.filling != nil {
		d.ready, d.filling = append(d.ready, d.filling), nil
	}
	d.capacity.seats = 0
}

// start passes the jobs that are ready to run.
func (d *dispatcher[V]) start(run func(*job)) {
	for i, j := range d.ready {
		d.ready[i] = nil
		run(j)
	}
	d.ready = d.ready[:0]
}

// finish takes back the worker of a job that is done.
func (d *dispatcher[V]) finish(j *job) {
	d.capacity.workers++
	d.results = append(d.results, j.results...)
}

// flush settles the results that are left, even though ctx may have ended.
func (d *dispatcher[V]) flush(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	for len(d.results) > 0 {
		if err := d.step(ctx, false); err != nil {
			return err
		}
		d.notify()
	}
	return nil
}

// notify tells Run of what the last step scheduled.
func (d *dispatcher[V]) notify() {
	if !d.plan.wake.IsZero() {
		d.loop.Notify(d.plan.wake.Time())
	}
}
