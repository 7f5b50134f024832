package mem

import (
	"slices"
	"strings"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// notes holds an engine's notes in order of name. Each kind has a list of its own. So the
// few that every step reads are not searched for among a million pages of the journal, and
// a new page comes at the end of its list.
type notes struct {
	kinds []noteKind // in order of name

	// Every call reads the header, so it has a copy that needs no search.
	header []byte
}

// A noteKind is the notes whose names are the same through the first slash.
type noteKind struct {
	name string
	all  chunks[driver.Note]
}

func kindOf(name string) string {
	if slash := strings.IndexByte(name, '/'); slash >= 0 {
		return name[:slash+1]
	}
	return name
}

// searchKind returns where the kind of a name is, or belongs. There are about twenty.
func (x *notes) searchKind(name string) (i int, found bool) {
	for name != "" && i < len(x.kinds) && x.kinds[i].name[0] < name[0] {
		i++
	}
	for kind := kindOf(name); i < len(x.kinds); i++ {
		if c := strings.Compare(x.kinds[i].name, kind); c >= 0 {
			return i, c == 0
		}
	}
	return i, false
}

func (k *noteKind) search(name string) (place, bool) {
	return search(k.all, name, func(n driver.Note, name string) int { return strings.Compare(n.Name, name) })
}

func (x *notes) write(n driver.Note) {
	if n.Name == record.HeaderNote {
		x.header = n.Value
	}
	i, known := x.searchKind(n.Name)
	if !known {
		x.kinds = slices.Insert(x.kinds, i, noteKind{name: kindOf(n.Name)})
	}
	k := &x.kinds[i]
	switch p, found := k.search(n.Name); {
	case found && n.Value == nil:
		k.all.delete(p)
	case found:
		k.all[p.chunk][p.i].Value = n.Value
	case n.Value != nil:
		k.all.insert(p, n)
	}
	if len(k.all) == 0 {
		x.kinds = slices.Delete(x.kinds, i, i+1)
	}
}

func (s *source) Note(name string) ([]byte, error) {
	if name == record.HeaderNote {
		return s.notes.header, nil
	}
	if i, known := s.notes.searchKind(name); known {
		k := &s.notes.kinds[i]
		if p, found := k.search(name); found {
			return k.all[p.chunk][p.i].Value, nil
		}
	}
	return nil, nil
}

func (s *source) Notes(from, before string, n int) (page []driver.Note, _ error) {
	if strings.HasPrefix(from, record.Members) && strings.HasPrefix(before, record.Members) {
		return s.memberNotes(from, before, n)
	}
	for i, _ := s.notes.searchKind(from); i < len(s.notes.kinds); i++ {
		k := &s.notes.kinds[i]
		p, _ := k.search(from)
		for note := range k.all.from(p) {
			if len(page) == n || note.Name >= before {
				return page, nil
			}
			page = append(page, note)
		}
	}
	return page, nil
}

func (s *source) Seize(string) (bool, error) { return true, nil }

func (s *source) Prefetch([]string) error { return nil }

func (s *source) PrefetchRecords([]string) error { return nil }
