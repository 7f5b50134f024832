package driver

import (
	"cmp"
	"slices"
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
	if i := t.notes.find(name); i >= 0 {
		return t.notes.all[i].Value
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
	t.dirty = true
	i := t.notes.find(name)
	if i < 0 {
		t.notes.add(Note{name, value})
		return
	}
	t.undo.keepNote(i, t.notes.all[i].Value)
	t.notes.all[i].Value = value
}

// Notes is that of the Source, but sees the transaction's changes.
func (t *Tx) Notes(from, before string, n int) (page []Note) {
	own := t.notes.within(from, before)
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

// NoteChanges returns what the store must write or delete, in order of name. The list is
// good until End.
func (t *Tx) NoteChanges() []Note {
	if slices.IsSortedFunc(t.notes.all, compareNames) {
		return t.notes.all
	}
	changes := slices.Clone(t.notes.all)
	slices.SortFunc(changes, compareNames)
	return changes
}

// Fence asks the store to refuse, from the commit on and for good, the writes of
// releases that know only format 1: they would delete what a control protects.
// The transaction must be Exclusive.
func (t *Tx) Fence() { t.fences, t.dirty = true, true }

// Fences reports whether Fence has been called.
func (t *Tx) Fences() bool { return t.fences }
