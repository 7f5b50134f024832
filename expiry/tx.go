package expiry

import (
	"context"
	"sync"
	"time"

	"github.com/lapse/lapse/internal/engine"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/retention"
)

// Update runs fn in a transaction that is atomic and serializable. If fn returns
// an error or panics, none of its changes are kept, and Update does the same.
//
// fn may run more than once, so it should have no other effects. It runs under a
// lock: it must be quick, and must call tx and not the Engine, which would
// deadlock.
func (e *Engine[V]) Update(ctx context.Context, fn func(tx *Tx[V]) error) error {
	if fn == nil {
		return opError("update", refusal.Invalidf("fn is nil"))
	}
	err := e.engine.Update(ctx, func(t *engine.Tx) error {
		tx := &Tx[V]{engine: e, now: t.Now(), inner: t}
		defer tx.end()
		if err := fn(tx); err != nil {
			return fnError{err}
		}
		return nil
	})
	if own, ok := err.(fnError); ok { //nolint:errorlint // a store that wraps it has more to say
		return own.err
	}
	return opError("update", err)
}

// An fnError tells the error of Update's fn from one of the store, which may have
// caused it.
type fnError struct{ err error }

func (e fnError) Error() string { return e.err.Error() }
func (e fnError) Unwrap() error { return e.err }

// A Tx is a transaction of [Engine.Update]. Its methods are those of the Engine,
// and see its earlier changes. One that fails changes nothing, and the
// transaction can go on. Once fn has returned they fail with [ErrInvalid].
type Tx[V any] struct {
	engine *Engine[V]
	now    record.Instant

	mu    sync.Mutex // keeps a goroutine that outlives fn out of the next transaction
	inner *engine.Tx // nil once fn has returned
}

func (tx *Tx[V]) end() {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.inner = nil
}

func (tx *Tx[V]) do(op, key string, apply func(*rules.Tx) error) error {
	return tx.use(op, key, func(t *engine.Tx) error { return t.Do(apply) })
}

func (tx *Tx[V]) use(op, key string, apply func(*engine.Tx) error) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.inner == nil {
		return keyError(op, key, refusal.Invalidf("the Tx is used outside its Update"))
	}
	return keyError(op, key, apply(tx.inner))
}

// Now returns the time of the transaction, which does not move.
func (tx *Tx[V]) Now() time.Time { return tx.now.Time() }

// Put is [Engine.Put] within the transaction. Its edges are checked when the
// transaction commits, so it may name an object that a later Put creates.
//
// On PostgreSQL, Puts after the eighth in a row are sent in batches, and return nil meanwhile.
// If one of those is refused, fn runs again, even after a panic, and that Put then returns its
// error. So fn must not take its input from a stream, which a second run would find spent.
func (tx *Tx[V]) Put(o Object[V]) error {
	return tx.use("put", o.Key, func(t *engine.Tx) error {
		var declared rules.Object
		if err := tx.engine.declare(&o, &declared); err != nil {
			return err
		}
		return t.Put(&declared)
	})
}

// Get is [Engine.Get] within the transaction.
func (tx *Tx[V]) Get(key string) (s Status[V], err error) {
	err = tx.do("get", key, func(t *rules.Tx) error {
		r, err := t.Look(key)
		if err == nil {
			s, err = tx.engine.status(r, tx.now)
		}
		return err
	})
	return s, err
}

// SetPolicy is [Engine.SetPolicy] within the transaction.
func (tx *Tx[V]) SetPolicy(key string, p retention.Policy) error {
	return tx.do("set policy of", key, func(t *rules.Tx) error { return t.SetPolicy(key, p) })
}

// Mark is [Engine.Mark] within the transaction.
func (tx *Tx[V]) Mark(key string, m retention.Mark) error {
	return tx.do("mark", key, func(t *rules.Tx) error { return t.Mark(key, m) })
}

// Unmark is [Engine.Unmark] within the transaction.
func (tx *Tx[V]) Unmark(key string, m retention.Mark) error {
	return tx.do("unmark", key, func(t *rules.Tx) error { return t.Unmark(key, m) })
}

// Touch is [Engine.Touch] within the transaction.
func (tx *Tx[V]) Touch(key string) (deadline time.Time, err error) {
	err = tx.do("touch", key, func(t *rules.Tx) error {
		at, err := t.Touch(key)
		deadline = at.Time()
		return err
	})
	return deadline, err
}

// Hold is [Engine.Hold] within the transaction.
func (tx *Tx[V]) Hold(key, name string) error {
	return tx.do("hold", key, func(t *rules.Tx) error { return t.Hold(key, name) })
}

// Release is [Engine.Release] within the transaction.
func (tx *Tx[V]) Release(key, name string) error {
	return tx.do("release", key, func(t *rules.Tx) error { return t.Release(key, name) })
}

// Expire is [Engine.Expire] within the transaction.
func (tx *Tx[V]) Expire(key string) error {
	return tx.do("expire", key, func(t *rules.Tx) error { return t.Expire(key) })
}

// Remove is [Engine.Remove] within the transaction. It clears the edges of all
// orphans at once, so for an owner of very many prefer the Engine's.
func (tx *Tx[V]) Remove(key string) error {
	return tx.do("remove", key, func(t *rules.Tx) error { return t.Remove(key) })
}

// Retry is [Engine.Retry] within the transaction.
func (tx *Tx[V]) Retry(key string) error {
	return tx.do("retry", key, func(t *rules.Tx) error { return t.Retry(key) })
}

// Untrack is [Engine.Untrack] within the transaction. Like [Tx.Remove], it clears all
// edges at once.
func (tx *Tx[V]) Untrack(key string) error {
	return tx.do("untrack", key, func(t *rules.Tx) error { return t.Untrack(key) })
}
