package rules

import (
	"fmt"
	"slices"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/retention"
)

// No call may get a member round its class's NotBefore, by leaving the class or by moving
// back a mark that this counts from. Clearing such a mark is allowed, since that only keeps
// the member longer. So that clearing it and setting it again is no way round either, the
// member remembers where the mark was.

// checkMinimum refuses next, an edit of r, if it would get r round its class's NotBefore.
func (t *Tx) checkMinimum(r, next *record.Record) error {
	m := memberOf(r)
	if m == nil || m.NotBefore.IsZero() {
		return nil
	}
	leaves, moved := classOf(next) != m.Class, movedBack(r, next)
	switch {
	case !leaves && moved.Name == "", deadline(m.NotBefore, &r.Marks, new(record.Instant)).Reached(t.now):
		return nil
	case leaves:
		return fmt.Errorf("%w: it cannot leave class %q before that class's NotBefore, %q, has passed", refusal.ErrHeld, m.Class, m.NotBefore)
	}
	return fmt.Errorf("%w: mark %q cannot move back from %v before the NotBefore of class %q, %q, has passed",
		refusal.ErrHeld, moved.Name, moved.At, m.Class, m.NotBefore)
}

// movedBack returns a mark that the NotBefore of r's class counts from and that is earlier
// in next, as it was in r. No call moves Touched or Released back.
func movedBack(r, next *record.Record) record.NamedMark {
	m, created := memberOf(r), r.Marks.Builtin[record.Created]
	if next.Marks.Builtin[record.Created].Before(created) && m.NotBefore.CountsFrom(retention.Created) {
		return record.NamedMark{Name: retention.Created, At: created}
	}
	for _, was := range m.LastSet {
		if is := next.Marks.Get(was.Name); !is.IsZero() && is.Before(was.At) {
			return was
		}
	}
	return record.NamedMark{}
}

// noteLastSet brings LastSet up to date in r, which is a member.
func noteLastSet(r *record.Record) {
	m := memberOf(r)
	if m.NotBefore.IsZero() && m.LastSet == nil {
		return
	}
	var last []record.NamedMark
	note := func(marks ...record.NamedMark) {
		for _, mark := range marks {
			known := slices.ContainsFunc(last, func(l record.NamedMark) bool { return l.Name == mark.Name })
			if !mark.At.IsZero() && !known && m.NotBefore.CountsFrom(mark.Name) {
				last = append(last, mark)
			}
		}
	}
	note(record.NamedMark{Name: retention.Ready, At: r.Marks.Builtin[record.Ready]})
	note(record.NamedMark{Name: retention.Enabled, At: r.Marks.Builtin[record.Enabled]})
	note(r.Marks.Named...)
	note(m.LastSet...)
	if !slices.Equal(last, m.LastSet) {
		editMember(r).LastSet = last
	}
}
