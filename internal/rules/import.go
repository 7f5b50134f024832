package rules

import (
	"cmp"
	"errors"
	"slices"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
)

// An import takes many transactions, and may end after any of them. So its first marks
// the header, and until its last has removed the mark, nothing else changes the engine or
// acts on it. The header's stamp tells an import whether another has taken over.

// Importing reports whether an import has begun and has not succeeded.
func (t *Tx) Importing() bool { return t.header.Importing }

// Stamp returns that of the header.
func (t *Tx) Stamp() uint64 { return t.header.Stamp }

// MayImport refuses to begin an import of what the given kind of name has exported.
func (t *Tx) MayImport(from record.Whose) error {
	switch own := t.header.Whose; {
	case t.rules.Traits.NoNotes != nil:
		return t.rules.Traits.NoNotes
	case own == record.RotatorsName && from == record.EnginesName:
		return refusal.Invalidf("this is the export of an Engine, and Config.Name is that of a Rotator; import it under another name")
	case own == record.EnginesName && from == record.RotatorsName:
		return refusal.Invalidf("this is the export of a Rotator, and Config.Name is that of an Engine; import it under another name")
	}
	return nil
}

// MayGoOnImporting refuses a piece of the import that left the given stamp, if another
// import has begun since.
func (t *Tx) MayGoOnImporting(stamp uint64) error {
	if !t.header.Importing || t.header.Stamp != stamp {
		return errors.New("another Import has begun, and has taken this one's place")
	}
	return nil
}

// BeginImport marks the header and pauses the engine. It returns the header as it was.
func (t *Tx) BeginImport() (was record.Header) {
	was = t.header.Header
	t.editControls(func(h *record.Header) {
		h.Importing = true
		h.Pauses = append(withoutPause(h.Pauses, ImportPause), record.Pause{Name: ImportPause, Actor: t.actor(), Since: t.now})
	})
	return was
}

// CancelImport takes BeginImport back, before anything else has changed.
func (t *Tx) CancelImport(was *record.Header) {
	t.editControls(func(h *record.Header) { h.Importing, h.Pauses = false, was.Pauses })
}

// ImportHeader replaces the controls in the header with the given ones. The engine stays
// marked and paused, and what is known of its replicas is kept.
func (t *Tx) ImportHeader(given *record.Header) {
	t.editControls(func(h *record.Header) {
		own := *h
		*h = *given
		h.Stamp, h.Importing = own.Stamp, true
		h.HandlesStages = own.HandlesStages || given.HandlesStages
		h.Whose = cmp.Or(own.Whose, given.Whose)
		if h.Whose == record.EnginesName && t.rules.Whose == record.NobodysName { // memory has no names
			h.Whose = record.NobodysName
		}
		h.Pauses = append(withoutPause(given.Pauses, ImportPause), own.Pauses[findPause(own.Pauses, ImportPause)])
	})
}

// Erase deletes the record under key, and changes nothing that refers to it.
func (t *Tx) Erase(key string) {
	r := t.store.Get(key)
	if r.Unreadable != nil {
		t.store.Discard(r)
		return
	}
	*r = record.Record{Key: key}
	t.store.Save(r)
}

// EraseSomeNotes deletes a page of the notes but the header, from the given name on. It
// returns the name to go on from, or "" at the end.
func (t *Tx) EraseSomeNotes(from string) (next string) {
	for _, n := range t.store.Notes(from, driver.AfterAllNotes, notesPage) {
		if n.Name != record.HeaderNote {
			t.store.SetNote(n.Name, nil)
		}
		next = n.Name + "\x00"
	}
	return next
}

// ImportNote stores a note, and what is derived from it.
func (t *Tx) ImportNote(name string, n record.Note) {
	if page, ok := n.(*record.JournalPage); ok {
		t.WritePage(page)
	} else {
		t.writeNote(name, n)
	}
}

// ImportRecord stores a record as it is, and lists it where it says that it is listed.
func (t *Tx) ImportRecord(given *record.Record) error {
	r := t.store.Get(given.Key)
	if r.Stored() || r.Unreadable != nil {
		return refusal.Invalidf("the object %q was put while the import ran; import again", r.Key)
	}
	*r = *given
	t.store.Save(r)
	if m := memberOf(r); m != nil && m.Listed != (record.Listing{}) {
		t.writePointer(groupOf(m).Entry(m.Listed, r.Generation), r.Key)
	}
	return nil
}

// AskToRevise has delivery bring the members of a class up to its edition.
func (t *Tx) AskToRevise(class string) { t.addTask(record.Task{Kind: record.Revise, Class: class}) }

// EndImport removes the mark from the header. The pause stays.
func (t *Tx) EndImport() {
	t.editControls(func(h *record.Header) { h.Importing = false })
	t.enter(record.JournalEntry{Action: record.ActionPaused, Name: ImportPause})
}

// CheckEdges refuses a record whose edges lead nowhere, or whose counts of referrers are
// not those of the store's index.
func (t *Tx) CheckEdges(r *record.Record) error {
	for kind, targets := range &r.Ties().Edges {
		for _, key := range targets {
			switch target := t.store.Get(key); {
			case !target.Exists():
				return refusal.Invalidf("the %s %q of %q is missing", edgeNames[kind], key, r.Key)
			case target.Ties().Referrers[kind] == 0:
				return refusal.Invalidf("the %s %q does not count %q", edgeNames[kind], key, r.Key)
			}
		}
		counted := r.Ties().Referrers[kind]
		if counted > 0 && len(t.store.Referrers(r.Key, record.Kind(kind), 0, counted+1)) != counted {
			return refusal.Invalidf("the %s %q counts %d, which is not the number of edges to it", edgeNames[kind], r.Key, counted)
		}
	}
	return nil
}

// CheckImported refuses a record that no call could have made, as far as that shows in
// the record alone. Its value is a []byte.
func CheckImported(r *record.Record) error {
	ties := r.Ties()
	value, _ := r.Value.([]byte)
	switch {
	case len(value) > MaxValue:
		return tooMany(len(value), "bytes of value", MaxValue)
	case r.Early == record.Absent || r.Late == record.Absent:
		return refusal.Invalidf("it has no phase")
	case ties.Member != nil && ties.Member.Group == "" && ties.Member.Listed != (record.Listing{}):
		return refusal.Invalidf("it has a place in a history, but no group")
	case ties.Member != nil && len(ties.Member.Group) > MaxKey, len(ties.Aside.Name) > MaxKey:
		return refusal.Invalidf("a name is over the limit of %d bytes", MaxKey)
	}
	for _, m := range r.Marks.Named {
		if err := checkMarkName(m.Name); err != nil {
			return err
		}
	}
	for kind, targets := range &ties.Edges {
		if slices.Contains(targets, r.Key) {
			return refusal.Invalidf("it is its own %s", edgeNames[kind])
		}
		if err := checkSet("the key of an edge", "edges", targets); err != nil {
			return err
		}
	}
	return cmp.Or(CheckKey(r.Key), checkPolicy("its policy", r.Policy), checkSet("a hold's name", "holds", ties.Holds),
		checkStages(ties.Stages), checkDisjoint(r.Key, ties))
}

func checkSet(what, plural string, set []string) error {
	if !slices.Equal(set, union(nil, set)) {
		return refusal.Invalidf("its %s are out of order, or one is repeated", plural)
	}
	return checkNames(what, plural, set)
}

// CountPrefix counts one more held prefix in h.
func CountPrefix(h *record.Header, prefix string) {
	h.HoldLengths = countLength(h.HoldLengths, len(prefix), 1)
}
