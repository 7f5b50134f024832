package record

import (
	"cmp"
	"slices"

	"github.com/lapse/lapse/retention"
)

// Places of the built-in marks, in Marks.Builtin and in the stored form.
const (
	Created  = 0
	Touched  = 1
	Released = 2
	Ready    = 3
	Enabled  = 4

	NumBuiltin = 5
)

var builtinNames = [NumBuiltin]retention.Mark{
	Created:  retention.Created,
	Touched:  retention.Touched,
	Released: retention.Released,
	Ready:    retention.Ready,
	Enabled:  retention.Enabled,
}

// IsBuiltin reports whether name is one of the built-in marks.
func IsBuiltin(name retention.Mark) bool { return builtin(name) >= 0 }

func builtin(name retention.Mark) int {
	switch name {
	case retention.Created:
		return Created
	case retention.Touched:
		return Touched
	case retention.Released:
		return Released
	case retention.Ready:
		return Ready
	case retention.Enabled:
		return Enabled
	}
	return -1
}

// Marks holds an object's marks without the cost of a map.
type Marks struct {
	Builtin [NumBuiltin]Instant
	Named   []NamedMark // sorted by name
}

// A NamedMark is a mark that is not built in.
type NamedMark struct {
	Name retention.Mark
	At   Instant
}

func (m *Marks) search(name retention.Mark) (int, bool) {
	return slices.BinarySearchFunc(m.Named, name, func(n NamedMark, name retention.Mark) int {
		return cmp.Compare(n.Name, name)
	})
}

// Get returns the mark of the given name, or none.
func (m *Marks) Get(name retention.Mark) Instant {
	if i := builtin(name); i >= 0 {
		return m.Builtin[i]
	}
	if i, ok := m.search(name); ok {
		return m.Named[i].At
	}
	return Instant{}
}

// Set sets a mark, or clears it if at is none. Copies of m do not change.
func (m *Marks) Set(name retention.Mark, at Instant) {
	if i := builtin(name); i >= 0 {
		m.Builtin[i] = at
		return
	}
	if m.Get(name) == at {
		return
	}
	i, found := m.search(name)
	before, after := m.Named[:i], m.Named[i:]
	if found {
		after = after[1:]
	}
	if at.IsZero() {
		m.Named = slices.Concat(before, after)
	} else {
		m.Named = slices.Concat(before, []NamedMark{{name, at}}, after)
	}
}

// Map returns the marks that are set.
func (m *Marks) Map() retention.Marks {
	all := make(retention.Marks, NumBuiltin+len(m.Named))
	for i, at := range m.Builtin {
		if !at.IsZero() {
			all[builtinNames[i]] = at.Time()
		}
	}
	for _, n := range m.Named {
		all[n.Name] = n.At.Time()
	}
	return all
}
