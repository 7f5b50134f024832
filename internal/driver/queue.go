package driver

import "slices"

// A queue is the front of the order by Wake, as a transaction has changed it.
// A position whose record has moved is skipped when it comes up.
type queue struct {
	open  bool
	by    Instant
	skip  map[string]bool
	ahead []Position // in descending order, so that the first comes off the end
	limit Position   // if set, the store has records beyond this that were not fetched
}

// OpenQueue fetches up to n records that wake by the given time, for Head.
func (t *Tx) OpenQueue(n int, by Instant) {
	q := &t.queue
	q.open, q.by = true, by
	if t.err == nil {
		q.ahead, t.err = t.src.Queue(q.ahead, n, by)
	}
	if len(q.ahead) >= n && q.ahead[len(q.ahead)-1].At.Reached(by) {
		q.limit = q.ahead[len(q.ahead)-1]
	}
	slices.Reverse(q.ahead)
	for _, c := range t.slots {
		if c.saved {
			q.saved(&c.Record)
		}
	}
}

// Skip makes Head pass over the keys in a set, which the caller may add to.
func (t *Tx) Skip(keys map[string]bool) { t.queue.skip = keys }

// Head returns the first record in order of Wake, counting the transaction's own
// changes. It stays the first until it is saved with another Wake, or, if it is
// Unreadable, until it is skipped.
//
// If no record wakes by the queue's time, Head returns nil, and a time before
// which none does, or none. That time is one that has been reached if the queue
// ran out, and a new transaction must fetch more.
func (t *Tx) Head() (r *Record, next Instant) {
	q := &t.queue
	for t.err == nil && len(q.ahead) > 0 {
		p := q.ahead[len(q.ahead)-1]
		if !p.At.Reached(q.by) || p.Key == "" {
			return nil, p.At
		}
		if !q.skip[p.Key] {
			if r := t.Get(p.Key); r.Wake == p.At && r.Rank() == p.Generation || r.Unreadable != nil {
				return r, p.At
			}
		}
		q.ahead[len(q.ahead)-1] = Position{}
		q.ahead = q.ahead[:len(q.ahead)-1]
	}
	return nil, q.limit.At
}

// saved gives r its new place.
func (q *queue) saved(r *Record) {
	if !q.open || r.Wake.IsZero() {
		return
	}
	p := Position{At: r.Wake, Generation: r.Rank(), Key: r.Key}
	if !q.limit.At.IsZero() && p.Compare(q.limit) > 0 {
		return
	}
	i, found := slices.BinarySearchFunc(q.ahead, p, func(a, b Position) int { return b.Compare(a) })
	if !found {
		q.ahead = slices.Insert(q.ahead, i, p)
	}
}

func (q *queue) close() {
	if q.open {
		clear(q.ahead)
		*q = queue{ahead: q.ahead[:0]}
	}
}
