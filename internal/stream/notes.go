package stream

import (
	"strings"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// A kind ties one kind of note to its field of a line.
type kind struct {
	prefix string // of the notes' names

	// write fills in the field, and returns the name that a reader will give the note.
	write func(c *copier, l *line, stored driver.Note) (name string)

	// read returns the note in the field, or nil, and empties the field.
	read func(c *copier, l *line) (name string, n record.Note)
}

var kinds = []kind{
	kindOf(record.AllowancesNote, (*allowances).copy, func(l *line) **allowances { return &l.Allowances }),
	kindOf(record.Classes, (*class).copy, func(l *line) **class { return &l.Class }),
	kindOf(record.Editions, (*oneEdition).copy, func(l *line) **oneEdition { return &l.Edition }),
	kindOf(record.FormerEdges, (*formerEdge).copy, func(l *line) **formerEdge { return &l.FormerEdge }),
	kindOf(record.GroupHeads, (*group).copy, func(l *line) **group { return &l.Group }),
	kindOf(record.HeaderNote, (*controls).copy, func(l *line) **controls { return &l.Controls }),
	kindOf(record.HeldPrefixes, (*prefixHolds).copy, func(l *line) **prefixHolds { return &l.PrefixHolds }),
	kindOf(record.JournalNote, (*journal).copy, func(l *line) **journal { return &l.Journal }),
	kindOf(record.NumberedPages, (*page).copy, func(l *line) **page { return &l.Page }),
	kindOf(record.PausedClasses, (*classPauses).copy, func(l *line) **classPauses { return &l.ClassPauses }),
	kindOf(record.PendingPages, (*page).copy, func(l *line) **page { return &l.Page }),
	kindOf(record.PulseNote, (*pulse).copy, func(l *line) **pulse { return &l.Pulse }),
	kindOf(record.Tallies, (*tally).copy, func(l *line) **tally { return &l.Tally }),
	kindOf(record.Tasks, (*task).copy, func(l *line) **task { return &l.Task }),
}

// leftOut starts the names of the notes that an export leaves out. An import derives the
// lists anew, and a watch is for transactions on the store that is left behind.
var leftOut = []string{record.Asides, record.PageEnds, record.Grouped, record.Histories, record.Leavers, record.Members, record.Watches}

// A form is a pointer to the JSON form L of a note.
type form[L any] interface {
	*L
	noteName() string
}

// A nameTaker is a form with fields that only the note's name holds, after its prefix.
type nameTaker interface{ setName(rest string) }

// kindOf returns the kind of the note N.
func kindOf[L, N any, F form[L]](prefix string, copyFields func(*L, *copier, *N), field func(*line) **L) kind {
	return kind{
		prefix: prefix,
		write: func(c *copier, l *line, stored driver.Note) string {
			f, n := F(new(L)), new(N)
			c.fail(record.DecodeNote(stored.Name, stored.Value, any(n).(record.Note)))
			if t, ok := any(f).(nameTaker); ok {
				t.setName(strings.TrimPrefix(stored.Name, prefix))
			}
			copyFields(f, c, n)
			*field(l) = f
			return f.noteName()
		},
		read: func(c *copier, l *line) (string, record.Note) {
			f := F(*field(l))
			if f == nil {
				return "", nil
			}
			*field(l) = nil
			n := new(N)
			copyFields(f, c, n)
			name, note := f.noteName(), any(n).(record.Note)
			c.fail(record.DecodeNote(name, record.EncodeNote(name, note), any(new(N)).(record.Note))) // it must read back
			return name, note
		},
	}
}
