// Package countdown lets the rules see inside the commonest policies, without a name that
// package retention would have to export for ever. A countdown is a valid policy whose
// deadline is a fixed duration after one mark.
package countdown

// Of is a func(retention.Policy) (from retention.Mark, length time.Duration). It gives no
// mark for a policy that is not a countdown. Package retention sets it, and so cannot be
// named here.
var Of any
