package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
)

// Where each read is a round trip, an Update that loads many objects would spend nearly
// all its time waiting. But all that its function learns from a Put is whether that was
// refused, which is rare. So a run of Puts is deferred, and their records are
// fetched in one go. If one is refused after all, the function has been misled: nothing
// is committed, and it runs again with no Put deferred.
//
// A function that reads its input from a stream has spent it by then, and its second run
// would succeed without it. So the refusal stands if that run neither names the refused key
// nor could have taken another course before it: by a refusal, or by the answer to a call that
// the first run had made by then too.

const (
	// promptPuts is how many Puts in a row are not deferred, so that the smallest Updates
	// never run twice for this. They also show the store whether the keys are new.
	promptPuts = 2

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
			answer := fn(tx)
			if err := tx.catchUp(); err != nil { // even an error of fn may rest on a Put
				return err
			}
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
	tx.deferred = append(tx.deferred, o.Clone())
	if len(tx.deferred) == maxDeferred || time.Since(tx.since) >= maxDeferment {
		_ = tx.catchUp() // a failure sticks, and is not this Put's to report
	}
	return nil
}

// Do makes any other call.
func (tx *Tx) Do(call func(*rules.Tx) error) error {
	if err := tx.catchUp(); err != nil {
		return err
	}
	tx.inARow = 0
	tx.others++
	if tx.owed != nil && tx.others <= tx.owed.others {
		tx.owed = nil
	}
	return call(tx.rules)
}

// catchUp applies the deferred Puts.
func (tx *Tx) catchUp() error {
	first := len(tx.keys)
	for i := range tx.deferred {
		o := &tx.deferred[i]
		tx.keys = o.AppendTargets(append(tx.keys, o.Key))
	}
	if len(tx.deferred) > 0 && tx.misled == nil {
		tx.rules.Prefetch(tx.keys[first:])
	}
	for i := 0; i < len(tx.deferred) && tx.misled == nil; i++ {
		if err := tx.rules.Put(&tx.deferred[i]); err != nil {
			tx.misled = &refusedPut{tx.deferred[i].Key, err, tx.others}
		}
	}
	tx.deferred = tx.deferred[:0]
	if tx.misled != nil {
		return errMisled
	}
	return nil
}
