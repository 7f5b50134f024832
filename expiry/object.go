package expiry

import (
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/retention"
)

// An Object declares something that expires.
type Object[V any] struct {
	// Key names the object, in 1 to 1024 bytes of any kind.
	Key string

	// Value is passed to the handler. In memory it is kept as it is, not copied
	// deeply.
	Value V

	// Policy gives the deadline. It is required: [retention.Never] means none.
	Policy retention.Policy

	// Marks are moments that the caller knows, such as Created from its own
	// database. An object has at most 64 besides the built-in ones.
	Marks retention.Marks
}

// A Status is the state of an object at one moment. It shares no memory with the
// Engine, but for what Value points to.
type Status[V any] struct {
	Object[V]

	// Generation tells the lives of one key apart. It is never used again.
	Generation uint64

	Phase Phase

	// Deadline is the object's own deadline, or the zero time if it has none.
	Deadline time.Time

	// Attempts counts the claims of the event that is being tried, and
	// LastError tells why the last one failed.
	Attempts  int
	LastError string
}

// A Phase sums up the state of an object.
type Phase string

// An object is in the first phase that fits.
const (
	Expiring Phase = "expiring" // its OnExpire is running
	Failed   Phase = "failed"   // a handler gave up; it stays until Expire
	Retrying Phase = "retrying" // a handler failed or snoozed, and will be called again
	Due      Phase = "due"      // it waits for delivery
	Live     Phase = "live"     // it is not due
)

var phases = [driver.NumPhases]Phase{
	driver.Live:     Live,
	driver.Due:      Due,
	driver.Retrying: Retrying,
	driver.Failed:   Failed,
	driver.Expiring: Expiring,
}

// declare converts o for the rules, and checks it.
func (e *Engine[V]) declare(o *Object[V], to *rules.Object) error {
	*to = rules.Object{Key: o.Key, Value: o.Value, Policy: o.Policy, Marks: o.Marks}
	return to.Check()
}

func (e *Engine[V]) status(r *driver.Record, now driver.Instant) Status[V] {
	return Status[V]{
		Object: Object[V]{
			Key:    r.Key,
			Value:  e.value(r.Value),
			Policy: r.Policy,
			Marks:  r.Marks.Map(),
		},
		Generation: r.Generation,
		Phase:      phases[r.Phase(now)],
		Deadline:   r.Deadline.Time(),
		Attempts:   r.Try.Attempts,
		LastError:  r.Try.LastError,
	}
}

func (e *Engine[V]) value(stored any) V {
	v, _ := stored.(V) // fails only for a nil of an interface type
	return v
}
