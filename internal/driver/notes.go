package driver

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lapse/lapse/internal/sorted"
)

// A Note is what an engine keeps beside its records. A name is 1 to 2400 bytes of
// any kind. A value is never empty, and is nil in a note that is to be deleted.
type Note struct {
	Name  string
	Value []byte
}

// AfterAllNotes sorts after the name of every note that an engine keeps.
const AfterAllNotes = "\xff"

// Note returns the note of the given name, or nil. The caller must not change it.
func (t *Tx) Note(name string) (value []byte) {
	if value, ok := t.notes[name]; ok {
		return value
	}
	if t.err == nil {
		value, t.err = t.src.Note(name)
	}
	return value
}

// SetNote writes a note, or deletes it if value is nil. The transaction must be
// its only writer: by the gate, by Seize, or by the lock of a record that the note
// belongs to.
func (t *Tx) SetNote(name string, value []byte) {
	if t.notes == nil {
		t.notes = make(map[string][]byte)
	}
	t.undo.keepNote(t.notes, name)
	t.notes[name], t.dirty = value, true
	if t.noteOrder != nil {
		t.noteOrder.Add(name)
	}
}

// fewNotes is how many written notes a Tx searches without putting them in order. With
// more, an Update that reads a range for each of its objects would be quadratic.
const fewNotes = 64

// written returns the notes in a range that the transaction has written or deleted.
func (t *Tx) written(from, before string) (own []Note) {
	if len(t.notes) <= fewNotes {
		for name, value := range t.notes {
			if from <= name && name < before {
				own = append(own, Note{name, value})
			}
		}
		return own
	}
	if t.noteOrder == nil {
		t.noteOrder = sorted.NewSet()
		for name := range t.notes {
			t.noteOrder.Add(name)
		}
	}
	return t.writtenInOrder(from, before)
}

func (t *Tx) writtenInOrder(from, before string) (own []Note) {
	for name := range t.noteOrder.Range(from, before) {
		if value, ok := t.notes[name]; ok { // unless Undo has taken it back
			own = append(own, Note{name, value})
		}
	}
	return own
}

// Notes is that of the Source, but sees the transaction's changes.
func (t *Tx) Notes(from, before string, n int) (page []Note) {
	own := t.written(from, before)
	if t.err == nil {
		page, t.err = t.src.Notes(from, before, n+len(own)) // each of own may hide one
	}
	if len(own) == 0 {
		return page
	}
	page = append(own, page...)
	slices.SortStableFunc(page, compareNames)
	page = slices.CompactFunc(page, func(a, b Note) bool { return a.Name == b.Name })
	page = slices.DeleteFunc(page, func(n Note) bool { return n.Value == nil })
	return page[:min(n, len(page))]
}

// FirstNote returns the first note whose name starts with prefix, which ends in a
// slash.
func (t *Tx) FirstNote(prefix string) (first Note, ok bool) {
	if page := t.Notes(prefix, After(prefix), 1); len(page) > 0 {
		return page[0], true
	}
	return first, false
}

// After returns the first name that is after all that start with prefix, which must
// have a byte below 0xff.
func After(prefix string) string {
	last := len(prefix) - 1
	for prefix[last] == 0xff {
		last--
	}
	return prefix[:last] + string([]byte{prefix[last] + 1})
}

func compareNames(a, b Note) int { return cmp.Compare(a.Name, b.Name) }

// Roster returns the Source as one, or else nil.
func (t *Tx) Roster() Roster {
	roster, _ := t.src.(Roster)
	return roster
}

// Prefetch is that of the Source.
func (t *Tx) Prefetch(notes []string) {
	if t.err == nil && len(notes) > 0 {
		t.err = t.src.Prefetch(notes)
	}
}

// PrefetchRecords is that of the Source.
func (t *Tx) PrefetchRecords(keys []string) {
	if t.err == nil && len(keys) > 0 {
		t.err = t.src.PrefetchRecords(keys)
	}
}

// Seize is that of the Source.
func (t *Tx) Seize(name string) (ok bool) {
	if t.err == nil {
		ok, t.err = t.src.Seize(name)
	}
	return ok
}

// NoteChanges returns what the store must write or delete, in order of name.
func (t *Tx) NoteChanges() (changes []Note) {
	if len(t.notes) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(t.notes)) {
		changes = append(changes, Note{name, t.notes[name]})
	}
	return changes
}

// Fence asks the store to refuse, from the commit on and for good, the writes of
// releases that know only format 1: they would delete what a control protects.
// The transaction must be Exclusive.
func (t *Tx) Fence() { t.fences, t.dirty = true, true }

// Fences reports whether Fence has been called.
func (t *Tx) Fences() bool { return t.fences }
