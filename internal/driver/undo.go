package driver

import (
	"errors"
	"slices"

	"github.com/lapse/lapse/internal/record"
)

// A step of delivery does many pieces of work in one transaction. Halfway through
// one, it may find that a record is locked. It then takes that piece back, and goes
// on with the others.

// An undoLog holds what has been overwritten since the last Checkpoint.
type undoLog struct {
	epoch   int // how many checkpoints there have been; 0: nothing is kept
	slots   int // how many the Tx had
	written int // and how many notes
	changes []keptChange
	notes   []keptNote
	queued  []record.Position // left in the queue, one of these would be passed instead of the head
}

type keptChange struct {
	slot *Change
	was  Change
}

type keptNote struct {
	place int
	was   []byte
}

// Checkpoint begins a piece of work that Undo can take back. The piece must Get
// every record that it changes, even one that it has been handed.
func (t *Tx) Checkpoint() {
	u := &t.undo
	*u = undoLog{epoch: u.epoch + 1, slots: len(t.slots), written: len(t.notes.all), changes: u.changes[:0], notes: u.notes[:0], queued: u.queued[:0]}
}

// keep copies c the first time that a piece of work gets it. A shallow copy is
// enough, since what a record points to is never modified.
func (u *undoLog) keep(c *Change) {
	if c.epoch != u.epoch {
		u.changes = append(u.changes, keptChange{c, *c})
		c.epoch = u.epoch
	}
}

func (u *undoLog) keepNote(place int, was []byte) {
	if u.epoch > 0 {
		u.notes = append(u.notes, keptNote{place, was})
	}
}

// Locked returns the key of the locked record that has stopped the transaction,
// or "".
func (t *Tx) Locked() string {
	if t.err == nil {
		return ""
	}
	if locked := (*LockedError)(nil); errors.As(t.err, &locked) {
		return locked.Key
	}
	return ""
}

// Undo takes back all since the last Checkpoint, and forgets a [LockedError].
// Records that were first read since then must not be used afterwards.
func (t *Tx) Undo() {
	u := &t.undo
	for i := range u.changes {
		*u.changes[i].slot = u.changes[i].was
	}
	t.dropSlots(u.slots)
	for _, p := range u.queued {
		t.queue.remove(p)
	}
	for _, n := range slices.Backward(u.notes) {
		t.notes.all[n.place].Value = n.was
	}
	t.notes.truncate(u.written)
	if t.Locked() != "" {
		t.err = nil
	}
	t.Checkpoint()
}

// TryGet is Get, but returns nil for a record that is locked, and lets the
// transaction go on.
func (t *Tx) TryGet(key string) *record.Record {
	if t.err != nil {
		return nil
	}
	slots := len(t.slots)
	r := t.Get(key)
	if t.Locked() == "" {
		return r
	}
	t.dropSlots(slots)
	t.err = nil
	return nil
}

// dropSlots forgets all records but the first n.
func (t *Tx) dropSlots(n int) {
	if n <= fewSlots {
		clear(t.byKey)
	}
	for _, c := range t.slots[n:] {
		delete(t.byKey, c.Key)
		t.bytes -= c.bytes
		*c = Change{}
	}
	t.slots = t.slots[:n]
}
