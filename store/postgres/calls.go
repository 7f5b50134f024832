package postgres

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/internal/driver"
)

// Most of what a call on one key costs is its transaction: two round trips, seven
// statements and a sync. So calls that come at the same time share one. This file
// decides which do, and [sharedTx] runs them.
//
// No timer holds a call back. One that finds no other under way runs alone, on its
// caller's goroutine. Otherwise it waits until few enough shared transactions are
// running, and the next takes all who wait. The busier the engine, the more each takes.

// maxShared is how many shared transactions of one engine run at once. With two, the
// server can work on one while this process does on the other. More only make them smaller,
// unless the server is far: then both mostly wait for the network, and calls for their turn.
const (
	maxShared    = 2
	maxSharedFar = 4
)

// hasAcquireHook tells whether a pool runs the application's code as a caller takes a connection.
// That may set the caller's role, or refuse it, so on such a pool no calls share.
func hasAcquireHook(c *pgxpool.Config) bool {
	return c.PrepareConn != nil || c.BeforeAcquire != nil //nolint:staticcheck // deprecated, but pools still honour it
}

// A callQueue holds the calls of one engine that may share a transaction.
type callQueue struct {
	mu       sync.Mutex
	underWay map[string]int // how many calls there are on each key, shared or not
	waiting  []*call        // on distinct keys
	running  int            // shared transactions
	starting bool           // one of those has yet to take its calls
}

// A call is an Update of one key that has asked for a shared transaction.
type call struct {
	ctx     context.Context
	key     string
	creates bool
	premise *premise // on which it may run, or nil
	fn      func(*driver.Tx) error
	shared  *sharedTx // nil while it waits; the queue's mutex guards it

	// mu is held while fn runs, so that this never outlasts the Update.
	mu         sync.Mutex
	committing bool // it is too late to withdraw

	tx       driver.Tx
	absent   []string
	change   *driver.Change // that it has made on a guess
	panicked any            // with what its caller is to panic, instead of returning the answer
	answer   error          // errAlone, until there is one; it is the caller's once done is closed
	done     chan struct{}
}

// updateShared is Update for a hint that is Shareable. Given a premise, it may return errMissed.
func (b *backend) updateShared(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error, p *premise) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c := &call{ctx: ctx, key: h.Keys[0], creates: h.Creates, premise: p, fn: fn, answer: errAlone}
	queued := b.enter(c)
	defer b.calls.leave(c.key)
	switch {
	case queued:
		if err := b.calls.await(c); err != errAlone { //nolint:errorlint // it is never wrapped
			return err
		}
	case c.guesses():
		(&sharedTx{backend: b, calls: []*call{c}, ctx: ctx}).runOnGuess()
		if c.answer != errAlone { //nolint:errorlint // it is never wrapped
			return c.answer
		}
	}
	return b.updateAlone(ctx, h, fn)
}

// enter counts c as under way, and queues it unless it had better run alone. That is also
// so for a second call on a key, which the server makes wait for the first.
func (b *backend) enter(c *call) (queued bool) {
	q := &b.calls
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.underWay == nil {
		q.underWay = make(map[string]int)
	}
	q.underWay[c.key]++
	if b.hooked || len(q.underWay) == 1 || q.underWay[c.key] > 1 {
		return false
	}
	c.done = make(chan struct{})
	q.waiting = append(q.waiting, c)
	b.startSharedLocked()
	return true
}

func (q *callQueue) leave(key string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.underWay[key]--
	if q.underWay[key] == 0 {
		delete(q.underWay, key)
	}
}

// await returns the answer to c. If its context ends first, it returns at once, unless the
// commit has begun. Then it waits for the outcome as long as [session.commit] would.
func (q *callQueue) await(c *call) error {
	select {
	case <-c.done:
		return c.outcome()
	case <-c.ctx.Done():
	}
	c.mu.Lock()
	committing := c.committing
	c.mu.Unlock()
	if committing {
		select {
		case <-c.done:
			return c.outcome()
		case <-time.After(patience):
		}
	}
	q.withdraw(c)
	return c.ctx.Err()
}

// outcome hands the answer to the caller.
func (c *call) outcome() error {
	if c.panicked != nil {
		panic(c.panicked)
	}
	return c.answer
}

// withdraw notes that nobody waits for c. A transaction that nobody waits for is ended.
func (q *callQueue) withdraw(c *call) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if c.shared == nil {
		q.waiting = slices.DeleteFunc(q.waiting, func(other *call) bool { return other == c })
		return
	}
	c.shared.withdrawn++
	if c.shared.withdrawn == len(c.shared.calls) {
		c.shared.cancel()
	}
}

// startSharedLocked starts a transaction for the calls that wait, if there is room.
func (b *backend) startSharedLocked() {
	q := &b.calls
	hasRoom := q.running < maxShared || q.running < maxSharedFar && b.outlook.far()
	if len(q.waiting) > 0 && hasRoom && !q.starting {
		q.running++
		q.starting = true
		go b.serveCalls()
	}
}

func (b *backend) serveCalls() {
	defer func() {
		b.calls.mu.Lock()
		defer b.calls.mu.Unlock()
		b.calls.running--
		b.startSharedLocked()
	}()
	runtime.Gosched() // callers that have just had their answers may be about to call again
	if t := b.takeCalls(); t != nil {
		t.run()
	}
}

// takeCalls returns a transaction for the calls that wait, or nil if all have withdrawn.
//
// One call without a premise costs all the others a round trip. If the server is far, that is worse
// than a second transaction, so it takes only those that are like the first in this.
func (b *backend) takeCalls() *sharedTx {
	q := &b.calls
	q.mu.Lock()
	defer q.mu.Unlock()
	q.starting = false
	if len(q.waiting) == 0 {
		return nil
	}
	t := &sharedTx{backend: b, calls: make([]*call, 0, min(len(q.waiting), stepSize))}
	first, far := q.waiting[0], b.outlook.far()
	t.ctx, t.cancel = context.WithCancel(context.WithoutCancel(first.ctx))
	for _, c := range q.waiting {
		if len(t.calls) < stepSize && (!far || c.guesses() == first.guesses()) {
			t.calls, c.shared = append(t.calls, c), t
		}
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(c *call) bool { return c.shared != nil })
	b.startSharedLocked()
	return t
}

func (c *call) guesses() bool { return c.premise != nil }
