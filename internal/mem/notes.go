package mem

import (
	"strings"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/index"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/sorted"
)

// notes holds an engine's notes.
type notes struct {
	values index.Index[string, []byte] // without deadlines: a map that gives memory back
	names  *sorted.Set

	// Every call reads the header, so it has a copy that needs no search.
	header []byte
}

func newNotes() notes { return notes{names: sorted.NewSet()} }

func (x *notes) write(n driver.Note) {
	if n.Name == record.HeaderNote {
		x.header = n.Value
	}
	if n.Value == nil {
		if x.values.Delete(n.Name) {
			x.names.Delete(n.Name)
		}
		return
	}
	value := x.values.Set(n.Name, time.Time{}, 0)
	if *value == nil {
		x.names.Add(n.Name)
	}
	*value = n.Value
}

func (x *notes) get(name string) []byte {
	if value, _, _ := x.values.Get(name); value != nil {
		return *value
	}
	return nil
}

func (s *source) Note(name string) ([]byte, error) {
	if name == record.HeaderNote {
		return s.notes.header, nil
	}
	return s.notes.get(name), nil
}

func (s *source) Notes(from, before string, n int) (page []driver.Note, _ error) {
	if strings.HasPrefix(from, record.Members) && strings.HasPrefix(before, record.Members) {
		return s.memberNotes(from, before, n)
	}
	s.notes.names.Range(from, before)(func(name string) bool {
		page = append(page, driver.Note{Name: name, Value: s.notes.get(name)})
		return len(page) < n
	})
	return page, nil
}

func (s *source) Seize(string) (bool, error) { return true, nil }

func (s *source) Prefetch([]string) error { return nil }

func (s *source) PrefetchRecords([]string) error { return nil }
