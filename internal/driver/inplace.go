package driver

import "github.com/lapse/lapse/internal/record"

// InPlace is a Source whose records delivery can read and change where they lie, without
// the buffer of a Tx. Such a change stands at once, whatever becomes of the transaction.
//
// A record that it gives has no Marks, and is good until the next call. A plain one is a
// [record.Plain] whose class, if it has one, is as it was when the record was written.
type InPlace interface {
	// FirstPlain returns the first record in order of Wake if that is plain, or else nil.
	FirstPlain() *record.Record

	// VisitPlain visits, in any order, the first few hundred records from the given position
	// on that wake by the given time, and returns the position after them. They have only their
	// Key and Tied. It reports false, and visits none, if there are none or one is not plain.
	VisitPlain(from record.Position, by record.Instant, visit func(*record.Record)) (next record.Position, ok bool)

	// CountUntied returns how many records from the given position on wake by the given time,
	// if it knows without reading them that all are plain and have no class.
	CountUntied(from record.Position, by record.Instant) (n int, ok bool)

	// Expiring returns the record under key if its OnExpire is running, or else nil.
	Expiring(key string) *record.Record

	// SaveClaim stores the record that FirstPlain has just given, whose expiry has been claimed.
	SaveClaim()

	// DeleteExpiring deletes the record that Expiring has just given, which has no edges.
	DeleteExpiring()
}

// InPlace returns the Source as one, or nil if it is none or the buffer is in use.
func (t *Tx) InPlace() InPlace {
	if len(t.slots) > 0 || t.err != nil {
		return nil
	}
	src, _ := t.src.(InPlace)
	return src
}

// ChangedInPlace makes the transaction Dirty.
func (t *Tx) ChangedInPlace() { t.dirty = true }
