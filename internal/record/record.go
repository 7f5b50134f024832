// Package record is what is known of one object, and its stored form, which all
// durable stores share. docs/formats.md describes that form. What a release has
// written, every later one reads, so each stored number is written out here.
package record

import (
	"slices"

	"github.com/lapse/lapse/retention"
)

// A Record is all that is known under one key. Copies of a Record share what it
// points to, which is therefore replaced and never modified.
type Record struct {
	Key        string
	Generation uint64 // 0: there is no such object
	Value      any    // the user's value in memory, and its encoding elsewhere
	Policy     retention.Policy
	Marks      Marks
	Tied       *Ties // nil in a plain object
	Delivery
	Schedule

	// Unreadable is set, and nothing else but Key, if what is stored cannot be
	// read. Such a record is never written or deleted.
	Unreadable error
}

// Exists reports whether r holds an object.
func (r *Record) Exists() bool { return r.Generation != 0 }

// Stored reports whether a store must keep r. An object that is removed while
// its handler runs leaves its claim behind until the handler returns, so that
// the key's next life cannot get a second handler meanwhile.
func (r *Record) Stored() bool { return r.Exists() || r.Claim.Active() }

// ValueBytes returns the length of r's encoded value.
func (r *Record) ValueBytes() int {
	value, _ := r.Value.([]byte)
	return len(value)
}

// Rank returns the generation that breaks r's ties. A claim that was left behind
// keeps that of its object.
func (r *Record) Rank() uint64 {
	if r.Exists() {
		return r.Generation
	}
	return r.Claim.Life
}

// Delivery is the progress of an object's expiry.
type Delivery struct {
	Forced Instant // when Expire was called
	Claims uint64  // how many there have been, the active one included
	Claim  Claim
	Try    Try
}

// A Claim is the right to run the one handler of a key.
type Claim struct {
	Life  uint64         // the generation that was claimed; 0: there is no claim
	Run   uint64         // the call of Run or RunDue that made it
	Lease Instant        // when it lapses; none: when its process ends
	Stage retention.Mark // "": the claim is of the expiry
	Void  bool           // the event was overtaken, so the handler's result is dropped
}

// Active reports whether there is a claim.
func (c *Claim) Active() bool { return c.Life != 0 }

// A Ticket names one claim of one key.
type Ticket struct {
	Key        string
	Generation uint64
	Claim      uint64
	Run        uint64
}

// Ticket returns the ticket of r's claim.
func (r *Record) Ticket() Ticket {
	return Ticket{Key: r.Key, Generation: r.Claim.Life, Claim: r.Claims, Run: r.Claim.Run}
}

// A Try is the history of the attempts at one event.
type Try struct {
	Attempts  int
	RetryAt   Instant // no attempt starts earlier
	GaveUp    bool
	LastError string
	Counted   bool // a brake or an allowance has counted the event
}

// Begun reports whether there has been an attempt that is still of interest.
func (t Try) Begun() bool { return t != Try{Counted: t.Counted} }

// A Cause is why an object fell due.
type Cause uint8

// The causes, in the order in which they win a tie. Zero is none.
const (
	DeadlinePassed Cause = 1
	OwnerExpired   Cause = 2
	Forced         Cause = 3
)

// String returns the name that users know c by, which is empty for none.
func (c Cause) String() string {
	switch c {
	case DeadlinePassed:
		return "deadline-passed"
	case OwnerExpired:
		return "owner-expired"
	case Forced:
		return "forced"
	}
	return ""
}

// A Schedule is what the rules derive from the rest of a record on every write.
// It is all that a store needs to order and count records.
type Schedule struct {
	Wake     Instant // when the rules must next look at the record
	Deadline Instant // as users see it
	DueAt    Instant // when the object falls due, by any cause
	Trying   Instant // when the event that is being handled or retried fell due

	Early, Late Phase // before DueAt, and from then on
}

// SetRegular makes s the schedule of an object that only waits for its deadline:
// nothing happens before, and nothing is in the way then.
func (s *Schedule) SetRegular(deadline Instant) {
	s.Wake, s.Deadline, s.DueAt, s.Trying, s.Early, s.Late = deadline, deadline, deadline, Instant{}, Live, Due
}

// Regular reports whether s follows from its Wake. Most schedules do, and a store
// need keep such a record in only one order.
func (s *Schedule) Regular() bool {
	return s.Early == Live && s.Late == Due && s.Deadline == s.Wake && s.DueAt == s.Wake && s.Trying.IsZero()
}

// Phase returns the record's phase at the given time.
func (s *Schedule) Phase(now Instant) Phase {
	if s.DueAt.Reached(now) {
		return s.Late
	}
	return s.Early
}

// A Phase sums up the state of an object.
type Phase uint8

var phaseNames = [NumPhases]string{
	Live: "live", Due: "due", Retrying: "retrying", Blocked: "blocked", Failed: "failed", Draining: "draining", Expiring: "expiring",
}

// String returns the name that users know p by, which is empty for Absent.
func (p Phase) String() string { return phaseNames[p] }

// PhaseNamed is the inverse of String.
func PhaseNamed(name string) (p Phase, ok bool) {
	i := slices.Index(phaseNames[:], name)
	return Phase(max(i, 0)), i >= 0
}

// The phases. All but Absent are those of package expiry.
const (
	Absent   Phase = 0
	Live     Phase = 1
	Due      Phase = 2
	Retrying Phase = 3
	Blocked  Phase = 4
	Failed   Phase = 5
	Draining Phase = 6
	Expiring Phase = 7

	NumPhases = 8
)
