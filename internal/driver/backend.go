// Package driver is the contract between the rules and the stores.
//
// A store keeps records, orders and counts them by their [record.Schedule], and
// runs transactions. Beside the records it keeps notes: bytes under a name, which
// it never looks into. It knows nothing of the life cycle: package rules does.
package driver

import (
	"context"
	"time"

	"github.com/lapse/lapse/internal/record"
)

// A Backend holds the records and notes of one engine. Its methods may be called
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
	// c past it. It does a bounded amount of work in this process. An object that
	// matches and does not change throughout a scan is returned exactly once.
	Scan(ctx context.Context, f *Filter, c *Cursor) (Page, error)

	// Count returns how many objects a scan by f would give. One that cannot be read
	// counts as what the store's indexes say that it is. [Count] serves for the
	// filters that a store has no better way for.
	Count(ctx context.Context, f *Filter) (int, error)

	// Census counts the objects.
	Census(ctx context.Context) (Census, error)

	// Dump passes all that the engine held at one moment to v, and returns an ID that
	// is no less than any that had been drawn by then. Other calls go on meanwhile.
	Dump(ctx context.Context, v Visitor) (lastID uint64, err error)

	// SkipIDs makes every later ID greater than the given one. That is durable once a
	// later Update has committed a change.
	SkipIDs(ctx context.Context, through uint64) error

	// Watch calls wake, which does not block, when another Backend of the same
	// name may have made a record wake sooner, or has committed an Exclusive
	// transaction. It returns when ctx has ended. It reports trouble, and recovers
	// from it by itself.
	Watch(ctx context.Context, wake func(), report func(error))

	// Traits describes the Backend.
	Traits() Traits
}

// A Visitor is given all the notes, in order of name, and then all the records, in
// order of key. It may take its time. Its first error ends the dump.
type Visitor interface {
	Note(Note) error
	Record(*record.Record) error
}

// A ClaimLister is a Backend that can find the records whose handlers are running. One
// without leases must be, since such a record is not in its queue.
type ClaimLister interface {
	Claimed(ctx context.Context) (keys []string, err error)
}

// Traits are what an engine must know of its Backend.
type Traits struct {
	// StepSize is about how many records one step of delivery may touch. It
	// weighs the cost of a commit against how long other calls wait behind one.
	StepSize int

	// Lease is how long a claim lasts unless it is renewed. Zero means until its
	// process ends; Abandoned then holds the claims of those that have.
	//
	// Only a store with leases runs transactions side by side, so only there can
	// a record be locked.
	Lease     time.Duration
	Abandoned []record.Ticket

	// OwnClock means that the time of a transaction is not the engine's clock's.
	OwnClock bool

	// NoNotes, if set, says why the store cannot keep notes. It then finds none,
	// and fails a transaction that writes one with this error.
	NoNotes error
}

// LeasedBytes is about how many bytes of values may be claimed at one time, if claims
// are leases. A renewal reads and writes them all, and this much crosses a link of
// 50 MB/s both ways in a third of a lease.
func (t *Traits) LeasedBytes() int {
	const bytesPerSecond, most = 8 << 20, 1 << 30
	return int(min(t.Lease.Seconds()*bytesPerSecond, most))
}

// StepBytes is about how many bytes of values one step may read, or 0 for any number.
// A step must be over long before the leases that it gives are.
func (t *Traits) StepBytes() int { return min(t.LeasedBytes()/4, 16<<20) }

// A Hint says how a transaction is to run, and what it will probably read, so that
// a store can fetch that in one go.
type Hint struct {
	Keys    []string
	Notes   []string // besides record.HeaderNote, which every transaction reads
	First   []string // the prefixes that Tx.FirstNote will be called with
	Seize   []string // the notes that Tx.Seize will be called for
	Creates bool     // Tx.NextID may well be called

	// Shareable marks a call that is Ungated, is quick, and will probably read only the one
	// record in Keys. A store may run it on another goroutine, and commit it with others.
	Shareable bool

	// Puts marks a Shareable call that creates its record if there is none. If it then draws only
	// one ID, that goes nowhere but into the record's Generation, and it deletes no note.
	Puts bool

	// Touches marks a Shareable call that is likely to be made again and again, with no other
	// change to its record in between.
	Touches bool

	// Slow marks a transaction that runs the user's function, which may take any time.
	Slow bool

	// BareReferrers says that the records which Tx.Referrers names will not be read.
	BareReferrers bool

	// The arguments of Tx.OpenQueue. A length of 0 means that it is not called.
	Queue int
	From  record.Position

	// Own marks the engine's own work, which never joins a transaction that the
	// context carries.
	Own bool

	// Impatient marks the work of delivery, which must not wait for one lock
	// while it holds others: callers would wait behind those. A record that
	// another transaction has locked gives a [LockedError]. A key that is found
	// absent need not stay so.
	Impatient bool

	// Await lets an impatient transaction queue for one record, for at most
	// Patience and before it locks any other. Without that, it could never get a
	// record that callers take in turn. If the time runs out, it goes on.
	Await    string
	Patience time.Duration

	// Urgent marks the renewal of leases, which must not wait for a connection
	// that the user's code may hold.
	Urgent bool

	// After, if set, waits for an earlier transaction to end. A store that runs transactions side
	// by side calls it between its writes and their commit, and fails with its error.
	After func() error

	Gate Gate
}

// A Gate says how a transaction stands to changes of an engine's controls. It is
// passed before anything else is locked or read. A store that runs one transaction
// at a time has nothing to do for it.
type Gate uint8

// The ways through the gate.
const (
	// Ungated is for calls on objects. They wait for no change of controls and
	// hold none up, so the notes that they have read may change before they commit.
	Ungated Gate = iota

	// Shared is for steps of delivery. No Exclusive transaction runs meanwhile.
	Shared

	// Exclusive is for changes of controls, and is never part of a caller's
	// transaction. No other that is Shared or Exclusive runs meanwhile.
	Exclusive
)

// A LockedError says that another transaction has locked the record under Key. Only
// an impatient transaction gets it from a Source, and [Tx.Undo] lets that go on. Any
// other that fails with it, as after a Seize, is run again after a while.
type LockedError struct{ Key string }

func (e *LockedError) Error() string { return "a record is locked by another transaction" }

// A Source is the state that a transaction began on.
type Source interface {
	// Load fills in r, which is empty but for its key. It leaves r so if
	// nothing is stored under that key, and sets r.Unreadable if that is so. In
	// an Update, the answer holds until the commit, even if it is "nothing".
	Load(r *record.Record) error

	// NextID returns a generation greater than those of all earlier objects.
	NextID() (uint64, error)

	// Referrers returns the first n objects of a generation above after that
	// have an edge of the given kind to key, in order of generation.
	Referrers(key string, kind record.Kind, after uint64, n int) ([]Referrer, error)

	// Queue appends to dst the first records in order of Wake that are not before
	// from: at most n, and none after the first that wakes later than now. It may
	// leave out records that other transactions have locked. In place of the last
	// it may give a Position without a key, before which no other record wakes.
	// In a View it leaves out none.
	Queue(dst []record.Position, from record.Position, n int, now record.Instant) ([]record.Position, error)

	// NthWake returns the Wake of the nth of those records, counting from 1, or
	// none.
	NthWake(from record.Position, n int) (record.Instant, error)

	// EdgesOf returns the edges in the index whose referrer has the given key. It
	// may read the whole index, and is only for a record that cannot be read.
	EdgesOf(key string) ([]Edge, error)

	// Prefetch says that Note will soon be called with the given names. Those
	// notes are no older than the header that the transaction has read.
	Prefetch(notes []string) error

	// PrefetchRecords says that Load will soon be called for the given keys.
	PrefetchRecords(keys []string) error

	// Note returns the note of the given name, or nil. It locks nothing: the gate
	// and Seize keep writers apart. The caller does not change the bytes.
	Note(name string) ([]byte, error)

	// Notes returns, in order, the first n notes whose names are from the first
	// given on and before the second.
	Notes(from, before string, n int) ([]Note, error)

	// Seize reports, without waiting, whether no other transaction has seized the
	// note of the given name. If so, none can until this one ends, and Note
	// returns what the last of them committed.
	Seize(name string) (bool, error)
}

// A Roster is a Source that derives the notes under [record.Members] from its records, so
// that none need be written. They can be read only one class at a time.
type Roster interface {
	// MembersBefore returns the keys of any n members of a class whose edition is before
	// the given one, or of all if there are fewer.
	MembersBefore(class string, edition uint64, n int) []string
}

// A BelowFetcher is a Source for which each call of Referrers would take a round trip.
type BelowFetcher interface {
	// PrefetchBelow says that Referrers and Load will soon be called for the given keys, their
	// referrers, those of these, and so on. It declines, and locks nothing, if there are more than n.
	PrefetchBelow(keys []string, n int) (fetched bool, err error)
}

// An IDHoarder is a Source that draws IDs before they are asked for.
type IDHoarder interface {
	// DropStaleIDs makes the next ID of a Slow transaction greater than those of the others that
	// have so far committed a change to a key that it has read.
	DropStaleIDs()
}

// A Census describes all the records at one time.
type Census struct {
	Now      record.Instant
	Phases   [record.NumPhases]int
	NextWake record.Instant // the least Wake
	Trying   record.Instant // the least Trying
}
