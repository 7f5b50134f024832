// Package countdown lets the rules see inside the commonest policies, those whose deadline is
// a fixed duration after one mark, without a name that package retention would have to export
// for ever.
package countdown

// Of is a func(retention.Policy) (from retention.Mark, length time.Duration). It gives no
// mark for any other policy, or for an invalid one. Package retention sets it, and so cannot
// be named here.
var Of any
