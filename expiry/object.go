package expiry

import (
	"slices"
	"time"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/retention"
)

// An Object declares something that expires.
//
// Holds, Owners and Uses are sets of at most 1024 names each. Owners and Uses are
// its edges, which are checked like foreign keys when the write commits: their
// targets exist ([ErrNotFound]), share no key and form no cycle ([ErrCycle]), and
// lie in the object's scope or the global one ([ErrScope]).
type Object[V any] struct {
	// Key names the object, in 1 to 1024 bytes of any kind.
	Key string

	// Value is passed to the handler. In memory it is kept as it is, not copied
	// deeply.
	Value V

	// Class names the [Class] from which the object takes its policy, its stages and
	// a minimum retention. Group names its history, if that class has a Keep. Each
	// has at most 1024 bytes, and a Put that omits one keeps it.
	Class, Group string

	// Policy gives the deadline: [retention.Never] means none. It is required, unless
	// the object has a Class, whose policy it then overrides.
	Policy retention.Policy

	// NotBefore is an optional minimum retention, which neither an owner nor
	// Expire nor Remove undercuts. While it has no deadline, the object stays.
	// A Put that omits it keeps it.
	NotBefore retention.Policy

	// Marks are moments that the caller knows, such as Created from its own
	// database. An object has at most 64 besides the built-in ones.
	Marks retention.Marks

	// Holds are added to those that the object has. See [Engine.Hold].
	Holds []string

	// Stages are events on the way to the expiry, at most 64. An object with a Class
	// has none of its own.
	Stages []Stage

	// Owners are the keys of objects that take this one along: it expires when
	// the last of them does, if its own deadline does not come first. Even then,
	// a Put that changes its owners from those in its Status rescues it.
	Owners []string

	// Uses are the keys of objects that do not expire while this one exists.
	Uses []string

	// Cascade says what becomes of the objects that this one owns.
	Cascade Cascade
}

// A Status is the state of an object at one moment. It shares no memory with the
// Engine, but for what Value points to. Its Holds, Owners and Uses are sorted.
//
// It shows what the object has declared, and nothing that it takes from a class. So
// putting it back detaches nothing. Deadline and [Engine.Explain] show what is in force.
type Status[V any] struct {
	Object[V]

	// Generation tells the lives of one key apart. It is never used again.
	Generation uint64

	Phase Phase

	// Deadline is the object's own deadline, or the zero time if it has none.
	// It includes NotBefore, and the delay of a Required stage that has succeeded.
	Deadline time.Time

	// Dependents and Users count the objects that have it in Owners and Uses.
	Dependents, Users int

	// Attempts counts the claims of the event that is being tried, and
	// LastError tells why the last one failed.
	Attempts  int
	LastError string
}

// A Phase sums up the state of an object.
type Phase string

// An object is in the first phase that fits. Blocked is no fault: it is where an
// object with the policy [retention.Unused] spends a long use.
const (
	Expiring Phase = "expiring" // its OnExpire is running
	Draining Phase = "draining" // its cascade has begun; it takes only Hold and Release
	Failed   Phase = "failed"   // a handler gave up; Explain says how to go on
	Blocked  Phase = "blocked"  // it is due, but held or used
	Retrying Phase = "retrying" // a handler failed or snoozed, and will be called again
	Due      Phase = "due"      // it waits for delivery
	Live     Phase = "live"     // it is not due
)

// declare converts o for the rules, and checks it.
func (e *Engine[V]) declare(o *Object[V], to *rules.Object) error {
	to.Key, to.Policy, to.Marks, to.Class, to.Group, to.Ties = o.Key, o.Policy, o.Marks, o.Class, o.Group, nil
	if !o.NotBefore.IsZero() || len(o.Holds)+len(o.Stages)+len(o.Owners)+len(o.Uses) > 0 || o.Cascade != DependentsFirst {
		to.Ties = &rules.Ties{
			NotBefore: o.NotBefore,
			Holds:     o.Holds,
			Owners:    o.Owners,
			Uses:      o.Uses,
			Stages:    declareStages(o.Stages),
			Cascade:   record.Cascade(o.Cascade),
		}
	}
	err := to.Check()
	if err == nil {
		to.Value, err = e.encode(o.Value)
	}
	return err
}

func (e *Engine[V]) status(r *record.Record, now record.Instant) (Status[V], error) {
	if r.Unreadable != nil {
		return Status[V]{}, r.Unreadable
	}
	value, err := e.decode(r.Value)
	if err != nil {
		return Status[V]{}, err
	}
	ties := r.Ties()
	try, _ := rules.CurrentTry(r)
	s := Status[V]{
		Object: Object[V]{
			Key:       r.Key,
			Value:     value,
			Policy:    r.Policy,
			NotBefore: ties.NotBefore,
			Marks:     r.Marks.Map(),
			Holds:     slices.Clone(ties.Holds),
			Stages:    reportStages(ties.Stages),
			Owners:    slices.Clone(ties.Edges[record.Owns]),
			Uses:      slices.Clone(ties.Edges[record.Uses]),
			Cascade:   Cascade(ties.Cascade),
		},
		Generation: r.Generation,
		Phase:      Phase(r.Phase(now).String()),
		Deadline:   r.Deadline.Time(),
		Dependents: ties.Referrers[record.Owns],
		Users:      ties.Referrers[record.Uses],
		Attempts:   try.Attempts,
		LastError:  try.LastError,
	}
	if m := ties.Member; m != nil {
		s.Class, s.Group, s.Stages = m.Class, m.Group, nil
		if m.Inherits {
			s.Policy = retention.Policy{}
		}
	}
	return s, nil
}
