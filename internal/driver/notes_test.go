package driver

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/internal/seeded"
)

// A noteSource is a Source of notes.
type noteSource struct {
	Source // for the methods that no test reaches
	notes  map[string][]byte
	err    error
}

func (s *noteSource) Note(name string) ([]byte, error) { return s.notes[name], s.err }
func (s *noteSource) Seize(string) (bool, error)       { return s.err == nil, s.err }

func (s *noteSource) Notes(from, before string, n int) ([]Note, error) {
	return notesBetween(s.notes, from, before, n), s.err
}

func notesBetween(notes map[string][]byte, from, before string, n int) (page []Note) {
	for _, name := range slices.Sorted(maps.Keys(notes)) {
		if from <= name && name < before && notes[name] != nil && len(page) < n {
			page = append(page, Note{name, notes[name]})
		}
	}
	return page
}

func sameNotes(a, b []Note) bool { return len(a)+len(b) == 0 || reflect.DeepEqual(a, b) }

func TestNotesFollowTheStoreAndTheChangesThatWereNotUndone(t *testing.T) {
	var tx Tx // re-used, as a store's is
	names := rapid.SampledFrom([]string{"a", "a/", "a/1", "a/2", "a/\xff", "a0", "b"})
	values := rapid.SliceOfN(rapid.Byte(), 1, 1)
	seeded.Check(t, func(t *rapid.T) {
		src := &noteSource{notes: rapid.MapOf(names, values).Draw(t, "stored")}
		tx.Begin(src, second(1))
		defer tx.End()
		tx.Checkpoint()
		written, kept := map[string][]byte{}, map[string][]byte{}
		set := func(name string, value []byte) {
			tx.SetNote(name, value)
			written[name] = value
		}
		t.Repeat(map[string]func(*rapid.T){
			"set":    func(t *rapid.T) { set(names.Draw(t, "name"), values.Draw(t, "value")) },
			"delete": func(t *rapid.T) { set(names.Draw(t, "name"), nil) },
			"set many others": func(*rapid.T) {
				for i := range fewForARange {
					set(fmt.Sprint("c", i), []byte{1})
				}
			},
			"checkpoint": func(*rapid.T) {
				tx.Checkpoint()
				kept = maps.Clone(written)
			},
			"undo": func(*rapid.T) {
				tx.Undo()
				written = maps.Clone(kept)
			},
			"": func(t *rapid.T) {
				all := maps.Clone(src.notes)
				maps.Copy(all, written)
				from, before, n := names.Draw(t, "from"), names.Draw(t, "before"), rapid.IntRange(1, 4).Draw(t, "n")
				if got := tx.Note(from); !slices.Equal(got, all[from]) {
					t.Fatalf("Note = %q, want %q", got, all[from])
				}
				if got, want := tx.Notes(from, before, n), notesBetween(all, from, before, n); !sameNotes(got, want) {
					t.Fatalf("Notes = %q, want %q", got, want)
				}
				first, ok := tx.FirstNote("a/")
				if want := notesBetween(all, "a/", "a0", 1); ok != (len(want) == 1) || ok && first.Name != want[0].Name {
					t.Fatalf("FirstNote = %q, %v; want %q", first, ok, want)
				}
				var changes []Note
				for _, name := range slices.Sorted(maps.Keys(written)) {
					changes = append(changes, Note{name, written[name]})
				}
				if got := tx.NoteChanges(); !sameNotes(got, changes) || len(changes) > 0 && !tx.Dirty() {
					t.Fatalf("NoteChanges = %q and Dirty = %v, want %q", got, tx.Dirty(), changes)
				}
			},
		})
	})
}

func TestAFailedReadOfNotesFailsTheTransaction(t *testing.T) {
	src := &noteSource{err: errors.New("broken")}
	for name, read := range map[string]func(*Tx){
		"Note":  func(tx *Tx) { tx.Note("a") },
		"Notes": func(tx *Tx) { tx.Notes("a", "b", 1) },
		"Seize": func(tx *Tx) { tx.Seize("a") },
	} {
		var tx Tx
		tx.Begin(src, second(1))
		read(&tx)
		if !errors.Is(tx.Err(), src.err) {
			t.Errorf("after %s, Err = %v", name, tx.Err())
		}
	}
}

func TestAfterIsTheFirstNameBeyondAPrefix(t *testing.T) {
	for prefix, want := range map[string]string{"task/": "task0", "a\xff\xff": "b", "\x7f": "\x80", "\x00": "\x01"} {
		if got := After(prefix); got != want {
			t.Errorf("After(%q) = %q, want %q", prefix, got, want)
		}
	}
}
