// Package driver is the contract between the rules and the stores.
//
// A store keeps records, orders and counts them by their [Schedule], and runs
// transactions. It knows nothing of the life cycle: package rules does.
package driver

import (
	"context"
	"time"
)

// A Backend holds the records of one engine. Its methods may be called
// concurrently.
type Backend interface {
	// Update runs fn in a serializable transaction, and commits its changes
	// unless fn fails or panics or the Tx has an error. It may run fn more than once.
	// It returns fn's error as it is, and a panic reaches the caller's goroutine.
	// If ctx ends before the commit is begun, nothing is committed; after that,
	// Update waits for the outcome.
	Update(ctx context.Context, h Hint, fn func(*Tx) error) error

	// View runs fn on a consistent state, and drops its changes. It too may run
	// fn more than once.
	View(ctx context.Context, h Hint, fn func(*Tx) error) error

	// Scan returns a page, maybe empty, of the objects that match f, and moves
	// c past it. It does a bounded amount of work. An object that matches and
	// does not change throughout a scan is returned exactly once.
	Scan(ctx context.Context, f *Filter, c *Cursor) (Page, error)

	// Census counts the objects.
	Census(ctx context.Context) (Census, error)

	// Watch calls wake, which does not block, when another Backend of the same
	// name may have made a record wake sooner. It returns when ctx has ended.
	// It reports trouble, and recovers from it by itself.
	Watch(ctx context.Context, wake func(), report func(error))

	// Traits describes the Backend.
	Traits() Traits
}

// Traits are what an engine must know of its Backend.
type Traits struct {
	// StepSize is about how many records one step of delivery may touch. It
	// weighs the cost of a commit against how long other calls wait behind one.
	StepSize int

	// Lease is how long a claim lasts unless it is renewed. Zero means until its
	// process ends; Abandoned then holds the claims of those that have.
	Lease     time.Duration
	Abandoned []Ticket

	// OwnClock means that the time of a transaction is not the engine's clock's.
	OwnClock bool
}

// A Hint says what a transaction will probably read, so that a store can fetch
// it in one go.
type Hint struct {
	Keys    []string
	Queue   int  // the length given to Tx.OpenQueue; 0: it is not called
	Creates bool // Tx.NextID may well be called

	// Own marks the engine's own work, which never joins a transaction that the
	// context carries.
	Own bool
}

// A Source is the state that a transaction began on.
type Source interface {
	// Load fills in r, which is empty but for its key. It leaves r so if
	// nothing is stored under that key, and sets r.Unreadable if that is so. In
	// an Update, the answer holds until the commit, even if it is "nothing".
	Load(r *Record) error

	// NextID returns a generation greater than those of all earlier objects.
	NextID() (uint64, error)

	// Referrers returns the first n objects of a generation above after that
	// have an edge of the given kind to key, in order of generation.
	Referrers(key string, kind Kind, after uint64, n int) ([]Referrer, error)

	// Queue appends to dst the first records in order of Wake: at most n, and
	// none after the first that wakes later than now. It may leave out
	// records that other transactions have locked. In place of the last it may
	// give a Position without a key, before which no other record wakes.
	Queue(dst []Position, n int, now Instant) ([]Position, error)

	// NthWake returns the Wake of the nth record in that order, counting from
	// 1, or none.
	NthWake(n int) (Instant, error)
}

// A Census describes all the records at one time.
type Census struct {
	Now      Instant
	Phases   [NumPhases]int
	NextWake Instant // the least Wake
	Trying   Instant // the least Trying
}
