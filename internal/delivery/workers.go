package delivery

import (
	"sync"

	"github.com/lapse/lapse/internal/loop"
)

// Any handler may block, and must then delay neither another job nor the results of those
// that are done. But most are quick, and a goroutine for each, or a step for each result,
// would cost more than they do.
//
// So one goroutine goes through the jobs, and reports their results at the end. Before it
// enters a handler that would leave something unattended, it makes sure that a second is on
// its way. Slow handlers thus get a goroutine each, and quick ones share a few.

// maxIdle is how many goroutines stay for the next jobs. Their stacks have grown already.
const maxIdle = 2

// workers runs jobs, each at once and on a goroutine that runs no other meanwhile.
type workers struct {
	work func(*job) // ends by calling handBack
	wake func()     // called when there are jobs to collect

	wg      sync.WaitGroup
	mu      sync.Mutex
	waiting []*job
	next    int           // in waiting
	coming  bool          // a goroutine has been called, and has yet to arrive
	idle    int           // how many wait for a call
	calls   chan struct{} // nil before the first does, and after stop
	stopped bool

	done       []*job
	unreported bool          // wake has not been called for those
	awaited    int           // how many of those a linger waits for
	enough     chan struct{} // closed when they are there; may be nil
}

// add has the jobs run, in order.
func (w *workers) add(jobs []*job) {
	if len(jobs) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	n := copy(w.waiting, w.waiting[w.next:])
	clear(w.waiting[n:])
	w.waiting, w.next = append(w.waiting[:n], jobs...), 0
	w.callLocked()
}

// callLocked makes sure that a goroutine is on its way.
func (w *workers) callLocked() {
	switch {
	case w.coming:
	case w.idle > 0:
		w.idle--
		w.calls <- struct{}{}
	default:
		w.wg.Go(w.serve)
	}
	w.coming = true
}

func (w *workers) serve() {
	loop.ReserveStack()
	defer w.report() // in case a handler ends the goroutine
	for {
		for j := w.take(true); j != nil; j = w.take(false) {
			w.work(j)
		}
		if !w.rest() {
			return
		}
	}
}

// take returns the next job, or nil.
func (w *workers) take(arriving bool) (j *job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if arriving {
		w.coming = false
	}
	if arriving || w.next == len(w.waiting) {
		w.reportLocked()
	}
	if w.next == len(w.waiting) {
		return nil
	}
	j, w.waiting[w.next] = w.waiting[w.next], nil
	w.next++
	if w.next < len(w.waiting) || w.unreported {
		w.callLocked()
	}
	return j
}

// rest waits for a call, and reports whether one has come.
func (w *workers) rest() (called bool) {
	w.mu.Lock()
	if w.stopped || w.idle == maxIdle {
		w.mu.Unlock()
		return false
	}
	if w.calls == nil {
		w.calls = make(chan struct{}, 1)
	}
	w.idle++
	calls := w.calls
	w.mu.Unlock()
	_, called = <-calls
	return called
}

func (w *workers) handBack(j *job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unreported = w.unreported || len(w.done) == 0 // the others are collected with the first
	w.done = append(w.done, j)
	w.endLingerLocked()
}

func (w *workers) report() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reportLocked()
}

func (w *workers) reportLocked() {
	if w.unreported {
		w.unreported = false
		w.wake()
	}
}

// collect passes the jobs that are done to finish.
func (w *workers) collect(finish func(*job)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, j := range w.done {
		finish(j)
	}
	clear(w.done)
	w.done, w.unreported = w.done[:0], false
}

// stop waits until all jobs are done, and their goroutines have ended.
func (w *workers) stop() {
	w.mu.Lock()
	if w.calls != nil {
		close(w.calls)
	}
	w.stopped, w.idle, w.calls = true, 0, nil
	w.mu.Unlock()
	w.wg.Wait()
}
