package expiry

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/lapse/lapse/internal/rules"
)

// Run delivers events as they fall due, until ctx ends. That also ends the
// contexts of the running handlers; Run returns nil once they have returned. It
// may be called again afterwards, but fails with [ErrInvalid] while it runs.
func (e *Engine[V]) Run(ctx context.Context) error {
	d, err := e.newDispatcher(e.cfg.Workers)
	if err != nil {
		return opError("run", err)
	}
	d.capacity.pacer.rate = e.cfg.Rate
	d.batchSize = d.capacity.pacer.batchSize(d.batchSize)
	d.batchWait = e.cfg.BatchWait
	r := &runner[V]{dispatcher: d, ctx: ctx}
	if err := e.loop.Run(ctx, r.deliver, r.drain); err != nil {
		return opError("run", rules.Invalidf("%w", err))
	}
	return nil
}

// A runner gives each job of a dispatcher a goroutine.
type runner[V any] struct {
	*dispatcher[V]
	ctx     context.Context
	running sync.WaitGroup

	mu   sync.Mutex
	done []*job
}

// deliver steps until it has to wait, and returns until when.
func (r *runner[V]) deliver() time.Time {
	for r.ctx.Err() == nil {
		r.collect()
		if r.capacity.workers == 0 && r.capacity.seats == 0 && len(r.results) == 0 {
			break
		}
		err := r.step(r.ctx, true)
		r.start(r.spawn)
		if err != nil {
			break
		}
		if !r.plan.again {
			return r.plan.next.Time()
		}
	}
	return time.Time{}
}

func (r *runner[V]) spawn(j *job) {
	r.running.Add(1)
	go r.work(r.ctx, j, r.handBack)
}

func (r *runner[V]) handBack(j *job) {
	r.mu.Lock()
	r.done = append(r.done, j)
	r.mu.Unlock()
	r.loop.Wake()
	r.running.Done()
}

func (r *runner[V]) collect() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range r.done {
		r.finish(j)
	}
	clear(r.done)
	r.done = r.done[:0]
}

// drain waits for the handlers, and settles their results.
func (r *runner[V]) drain() {
	r.closeBatch()
	r.start(r.spawn)
	r.running.Wait()
	r.collect()
	if err := r.flush(r.ctx); err != nil {
		r.cfg.logger().ErrorContext(r.ctx, "expiry: results were not recorded, so their events will be delivered again", "error", err)
	}
}

// RunDue is Run for tests and cron jobs. It reads the time once, then delivers
// all that is due by then, whole cascades too, in order and on the calling
// goroutine. It tries no event twice, obeys Grace and Window, and ignores Rate and BatchWait.
//
// It returns how many events it delivered, failed ones included. A handler's
// error is not its error.
func (e *Engine[V]) RunDue(ctx context.Context) (n int, err error) {
	d, err := e.newDispatcher(1)
	if err != nil {
		return 0, opError("run due", err)
	}
	d.once = true
	defer func() { err = opError("run due", cmp.Or(err, d.flush(ctx))) }()
	run := func(j *job) {
		if e.work(ctx, j, d.finish); j.results[0].Outcome != rules.Unstarted {
			n += len(j.events)
		}
	}
	for more := true; more && err == nil; {
		if err = d.step(ctx, true); err == nil {
			d.notify()
		}
		more = d.plan.again || len(d.ready) > 0
		d.start(run)
	}
	return n, err
}
