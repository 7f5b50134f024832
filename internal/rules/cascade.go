package rules

import (
	"slices"

	"github.com/lapse/lapse/internal/record"
)

// An owner that falls due may have a million dependents, which no one transaction
// can tell. So it starts to drain: it keeps a cursor, and each time it wakes it
// sweeps the next few dependents, in order of generation.
//
// A dependent that has another owner left only loses its edge. For any other, the
// sweep sets OwnerExpired, which makes it due. If it owns objects itself, it drains
// in its turn when delivery comes to it: nothing recurses.
//
// Under DependentsFirst all this precedes the owner's handler, which waits until no
// dependent is left. Under OwnerFirst and Orphan it follows: the owner's life has
// ended, and its record stays only until the sweep is through.

// sweepSize is how many dependents one step of a cascade visits.
const sweepSize = 128

// draining reports whether r's cascade has begun, and r's handler has not been claimed since.
func draining(r *record.Record) bool { return !r.Ties().Drain.Since.IsZero() }

// sweeping reports whether r's cascade has dependents left to visit.
func sweeping(r *record.Record) bool { return draining(r) && !r.Ties().Drain.Swept }

// awaitsDependents reports whether r's handler must wait for its dependents.
func awaitsDependents(r *record.Record) bool {
	ties := r.Ties()
	return ties.Cascade == record.DependentsFirst && ties.Referrers[record.Owns] > 0
}

// end ends r's life as of the given time. If it has referrers, which are its dependents
// and its users, its record stays until a sweep has cleared their edges.
func (t *Tx) end(r *record.Record, at record.Instant) {
	if r.Ties().Referrers == [record.NumKinds]int{} {
		t.forget(r)
		return
	}
	r.EditTies().Drain = record.Drain{Since: at, Order: t.store.NextID(), Ended: true}
	r.Claim.Void = r.Claim.Active() // the result of a running handler no longer matters
	t.save(r)
}

// Sweep takes the next step of the cascade that Remove began on key, and reports
// whether more must follow. A sweep cannot see the edges that its own transaction has
// added, as undoing a cascade does (unwind.go). After such a change it takes no step.
func (t *Tx) Sweep(key string) (more bool) {
	r := t.fetch(key)
	if r.Ties().Drain.Ended && sweeping(r) && t.edges == nil {
		t.sweep(r)
	}
	return r.Ties().Drain.Ended && sweeping(r)
}

// sweep takes one step of r's cascade.
func (t *Tx) sweep(r *record.Record) {
	ties := r.EditTies()
	kind := record.Owns
	if ties.Drain.Ended && ties.Referrers[record.Uses] > 0 { // only Untrack ends an object that has users
		kind = record.Uses
	}
	page := t.store.Referrers(r.Key, kind, ties.Drain.After, sweepSize)
	lastPage := len(page) < sweepSize
	for i, ref := range page {
		// Keep what is done, rather than lose it all to one locked dependent.
		if i > 0 && (t.heavy() || t.store.TryGet(ref.Key) == nil) {
			lastPage = false
			break
		}
		t.detach(t.fetch(ref.Key), kind, r)
		ties.Drain.After = ref.Generation
	}
	switch {
	case kind == record.Owns:
		ties.Drain.Swept = lastPage
	case lastPage || ties.Referrers[record.Uses] == 0: // its dependents are next
		ties.Referrers[record.Uses], ties.Drain.After = 0, 0
	}
	if ties.Drain.Ended && ties.Referrers == [record.NumKinds]int{} {
		t.forget(r)
	} else {
		t.save(r)
	}
}

// detach tells d that the target of its edge is going. It changes the target's ties in
// place, so the caller must have called EditTies on it.
func (t *Tx) detach(d *record.Record, kind record.Kind, target *record.Record) {
	switch {
	case !d.Ties().Refers(kind, target.Key): // the transaction has removed the edge
	case kind == record.Owns:
		t.disown(d, target)
	default:
		dropEdge(d, kind, target.Key)
		target.Tied.Referrers[kind]--
		t.save(d)
	}
}

// disown is detach for a dependent.
func (t *Tx) disown(d, owner *record.Record) {
	others, theirs := without(d.Tied.Edges[record.Owns], owner.Key), owner.Tied
	// This owner is d's last if all the others began to drain before it, even though
	// their sweeps have yet to come to d. It then takes their edges away for them,
	// and remembers each in case of a Rescue.
	last := !slices.ContainsFunc(others, func(key string) bool {
		other := t.fetch(key)
		return !going(other) || other.Tied.Drain.Order > theirs.Drain.Order
	})
	ties := d.EditTies() // only now, since a fetch may give d a verdict
	if last {
		for _, key := range others {
			t.rememberEdge(d, t.fetch(key))
		}
		t.unlink(&edgeSets{record.Owns: others}, false)
		ties.Edges[record.Owns], others = []string{owner.Key}, nil
		if theirs.Cascade != record.Orphan {
			ties.OwnerExpired = theirs.Drain.Since
		}
		if theirs.Cascade != record.Orphan && theirs.Drain.Ended && t.Controlled() { // format 1 has no Via
			ties.Via = owner.Key
		}
	}
	// The edge to the last owner stays if that owner's handler must wait for d.
	if !last || theirs.Drain.Ended {
		t.rememberEdge(d, owner)
		ties.Edges[record.Owns] = others
		theirs.Referrers[record.Owns]--
	}
	t.save(d)
}

// declareOwners replaces the owners in ties. If the last one has expired, a change
// of them rescues the object.
func declareOwners(ties *record.Ties, owners []string) {
	old := ties.Edges[record.Owns]
	if !ties.OwnerExpired.IsZero() && !slices.Equal(owners, old) {
		ties.OwnerExpired, ties.Via = record.Instant{}, ""
		owners = difference(owners, old) // the sweep has passed, and will not come again
	}
	ties.Edges[record.Owns] = owners
}
