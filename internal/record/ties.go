package record

import (
	"slices"

	"github.com/lapse/lapse/retention"
)

// Ties are the parts of a record that a plain object lacks, and does not pay for.
type Ties struct {
	NotBefore retention.Policy
	Holds     []string // sorted
	Stages    []Stage
	Cascade   Cascade

	// Edges holds the keys that this object refers to, sorted, and Referrers
	// how many objects refer to it. A change of an edge writes both ends, so a
	// lock on a record also guards the set of its referrers.
	Edges     [NumKinds][]string
	Referrers [NumKinds]int

	OwnerExpired Instant // when its last owner did
	Via          string  // that owner's key, if the edge is gone and the engine has controls
	Drain        Drain

	Aside  Aside
	Member *Member // nil if it has no class
}

var noTies Ties

// Ties returns r's ties, which the caller must not change.
func (r *Record) Ties() *Ties {
	if r.Tied == nil {
		return &noTies
	}
	return r.Tied
}

// EditTies gives r a copy of its ties, and returns it. The slices in it are still
// shared.
func (r *Record) EditTies() *Ties {
	ties := *r.Ties()
	r.Tied = &ties
	return &ties
}

// IsZero reports whether t says nothing.
func (t *Ties) IsZero() bool { return t.Member == nil && t.onlyMember() }

// onlyMember reports whether t says nothing beside its Member.
func (t *Ties) onlyMember() bool {
	return t.NotBefore.IsZero() && len(t.Holds)+len(t.Stages)+len(t.Edges[Owns])+len(t.Edges[Uses]) == 0 &&
		t.Cascade == DependentsFirst && t.Referrers == [NumKinds]int{} && t.OwnerExpired.IsZero() && t.Drain == Drain{} &&
		t.Via == "" && t.Aside == Aside{}
}

// Refers reports whether there is an edge of the given kind to target.
func (t *Ties) Refers(kind Kind, target string) bool { return contains(t.Edges[kind], target) }

// HasHold reports whether there is a hold of the given name.
func (t *Ties) HasHold(name string) bool { return contains(t.Holds, name) }

func contains(sorted []string, s string) bool {
	_, found := slices.BinarySearch(sorted, s)
	return found
}

// A Kind is a kind of edge.
type Kind uint8

// The kinds. An edge belongs to the referrer, and points at the target.
const (
	Owns Kind = 0 // the target owns the referrer
	Uses Kind = 1 // the referrer uses the target

	NumKinds = 2
)

// A Cascade says what becomes of an owner's dependents.
type Cascade uint8

// The cascades of package expiry.
const (
	DependentsFirst Cascade = 0
	OwnerFirst      Cascade = 1
	Orphan          Cascade = 2
)

// A Drain is the progress of an owner's cascade, which sweeps over its dependents
// in order of generation.
type Drain struct {
	Since Instant // none: the owner is not draining
	Order uint64  // grows with each cascade that begins; it stays when the owner is claimed
	After uint64  // the last generation that was swept
	Swept bool    // all were
	Ended bool    // the owner's life is over, and only its edges keep the record
}

// A Stage is a stage of an object, and its progress.
type Stage struct {
	Name     retention.Mark
	Policy   retention.Policy // unset in a Before stage
	Before   retention.Period
	Required bool

	At     Instant // its time, as of the last write
	Paused Instant // it does not start earlier, and the expiry waits with it
	Try    Try
}
