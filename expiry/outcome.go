package expiry

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// Snooze returns an error by which a handler says "not now". It is called again
// after d, and no attempt is counted.
func Snooze(d time.Duration) error { return snoozeError(d) }

type snoozeError time.Duration

func (s snoozeError) Error() string { return "snoozed for " + time.Duration(s).String() }

// Permanent wraps an error by which a handler says "do not retry". The object
// stays, as [Failed]. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (p permanentError) Unwrap() error { return p.error }

// A BatchError gives each event of a batch its own result, in the order in which
// the handler got them. Nil is success. If its length is not that of the batch,
// every event has failed.
type BatchError []error

// Error tells how many events failed, and why the first did.
func (b BatchError) Error() string {
	errs := b.Unwrap()
	if len(errs) == 0 {
		return fmt.Sprintf("0 of %d events failed", len(b))
	}
	return fmt.Sprintf("%d of %d events failed, the first with: %v", len(errs), len(b), errs[0])
}

// Unwrap returns the results that are not nil.
func (b BatchError) Unwrap() []error {
	return slices.DeleteFunc(slices.Clone(b), func(err error) bool { return err == nil })
}

// splitBatch returns the results that err gives a batch of n events, or else the
// one error that applies to them all.
func splitBatch(err error, n int) (each BatchError, all error) {
	if !errors.As(err, &each) {
		return nil, err
	}
	if len(each) != n {
		return nil, fmt.Errorf("the handler returned a BatchError of %d results for %d events", len(each), n)
	}
	if p := (permanentError{}); errors.As(err, &p) && errors.As(p.error, new(BatchError)) {
		each = slices.Clone(each)
		for i, err := range each {
			each[i] = Permanent(err)
		}
	}
	return each, nil
}
