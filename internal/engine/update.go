package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
)

// Where each read is a round trip, an Update that loads many objects would spend nearly
// all its time waiting. But all that its function learns from a Put is whether that was
// refused, which is rare. So a long run of Puts is deferred, and their records are
// fetched in one go. If one is refused after all, the function has been misled. Its
// other calls still get true answers, but however it ends, nothing is committed, and it runs
// again with no Put deferred.
//
// A function that reads its input from a stream has spent it by then, and its second run
// would succeed without it. So the refusal stands if that run neither names the refused key
// nor could have taken another course before it: by a refusal, or by the answer to a call that
// the first run had made by then too.

const (
	// promptPuts is how many Puts in a row are not deferred, so that a small Update
	// need never run twice for this. With fewer, a load from afar would be up to a tenth
	// quicker, but programs that check each refusal of a few Puts would break.
	promptPuts = 8

	// Deferred Puts are applied when there are this many, or the first is this old: a
	// server that hears nothing for long takes the process for frozen.
	maxDeferred  = 16384
	maxDeferment = time.Second
)

var errMisled = errors.New("the transaction has to run again, since an earlier Put was refused")

// A Tx is one run of the function of an Update.
type Tx struct {
	rules    *rules.Tx
	defers   bool
	inARow   int // Puts, since any other call
	others   int // calls other than Put
	deferred []rules.Object
	since    time.Time   // when the first of those was made
	keys     []string    // that all deferred Puts have named
	misled   *refusedPut // the first deferred Put that was refused
	owed     *refusedPut // that of the run before, while this one has not accounted for it
}

type refusedPut struct {
	key    string
	err    error
	others int // how many other calls came before it
}

// Update runs fn in one transaction.
func (e *Engine) Update(ctx context.Context, fn func(*Tx) error) error {
	tx := new(Tx)
	run := func(h driver.Hint, defers bool, owed *refusedPut) error {
		return e.update(ctx, h, func(t *rules.Tx) error {
			*tx = Tx{rules: t, defers: defers, owed: owed}
			answer := tx.run(fn)
			if answer == nil && tx.owed != nil {
				return fmt.Errorf("put %q, which fn did not repeat when it ran again: %w", tx.owed.key, tx.owed.err)
			}
			return answer
		})
	}
	err := run(driver.Hint{Slow: true, Creates: true}, e.rules.Traits.Lease > 0, nil)
	if errors.Is(err, errMisled) && tx.misled != nil {
		err = run(driver.Hint{Slow: true, Creates: true, Keys: tx.keys}, false, tx.misled)
	}
	return err
}

// run returns what fn does, or else errMisled. Even an error or a panic may rest on a Put.
func (tx *Tx) run(fn func(*Tx) error) (answer error) {
	defer func() {
		tx.catchUp()
		if tx.misled != nil && tx.rules.Err() == nil { // a failure of the store ends the run anyway, and hides no panic
			_ = recover()
			answer = errMisled
		}
	}()
	return fn(tx)
}

// Now returns the time of the transaction.
func (tx *Tx) Now() record.Instant { return tx.rules.Now() }

// Put takes an object that has been checked.
func (tx *Tx) Put(o *rules.Object) error {
	tx.inARow++
	if !tx.defers || tx.inARow <= promptPuts {
		err := tx.rules.Put(o)
		if tx.owed != nil && (err != nil || o.Key == tx.owed.key) {
			tx.owed = nil
		}
		return err
	}
	if len(tx.deferred) == 0 {
		tx.since = time.Now()
	}
	if n := len(tx.deferred); n == cap(tx.deferred) { // append alone would copy each five times
		tx.deferred = slices.Grow(tx.deferred, min(3*n, maxDeferred-n))
	}
	tx.deferred = append(tx.deferred, o.Clone())
	if len(tx.deferred) == maxDeferred || time.Since(tx.since) >= maxDeferment {
		tx.catchUp()
	}
	return nil
}

// Do makes any other call.
func (tx *Tx) Do(call func(*rules.Tx) error) error {
	tx.catchUp()
	tx.inARow = 0
	tx.others++
	if tx.owed != nil && tx.others <= tx.owed.others {
		tx.owed = nil
	}
	return call(tx.rules)
}

// catchUp applies the deferred Puts.
func (tx *Tx) catchUp() {
	puts, first := tx.deferred, len(tx.keys)
	tx.deferred, tx.keys = puts[:0], slices.Grow(tx.keys, len(puts))
	for i := range puts {
		tx.keys = puts[i].AppendTargets(append(tx.keys, puts[i].Key))
	}
	tx.rules.Prefetch(tx.keys[first:], len(puts))
	for i := range puts {
		if err := tx.rules.Put(&puts[i]); err != nil && tx.misled == nil {
			tx.misled = &refusedPut{puts[i].Key, err, tx.others}
		}
	}
}
