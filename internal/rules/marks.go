package rules

import (
	"fmt"
	"slices"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/retention"
)

// checkOldest refuses a mark before OldestMark.
func (t *Tx) checkOldest(marks retention.Marks) error {
	for name, at := range marks {
		if record.At(at).Before(t.rules.OldestMark) {
			return refusal.Invalidf("mark %q is %v, before Config.OldestMark, %v; it may come from a column that is unset",
				name, record.At(at), t.rules.OldestMark)
		}
	}
	return nil
}

// declareMarks sets the marks of a Put, and the defaults of a new object. It leaves
// those of stages to retime.
func (t *Tx) declareMarks(r *record.Record, o *Object) {
	for name, when := range o.Marks {
		if o.Ties != nil && findStage(o.Ties.Stages, name) >= 0 {
			continue
		}
		at := record.At(when)
		if name == retention.Touched || name == retention.Released {
			at = record.Max(at, r.Marks.Get(name))
		}
		r.Marks.Set(name, at)
	}
	for _, i := range &defaultMarks {
		if r.Marks.Builtin[i].IsZero() {
			r.Marks.Builtin[i] = t.now
		}
	}
}

// defaultMarks are those that every object has. [record.PackedMarks.Start] sets the same.
var defaultMarks = [...]int{record.Created, record.Touched, record.Released}

// noteEnabled sets or clears Enabled in next, an edit of r, as its policies start or
// stop counting from it. The main one comes first: its countdown always starts
// afresh, even if NotBefore or a stage has used the mark all along.
func (t *Tx) noteEnabled(r, next *record.Record, declared retention.Marks) {
	switch was, is := enabledBy(r), enabledBy(next); {
	case was == byNone && is == byNone && r.Exists():
		// Repeating the Put that cleared it must not bring a stale mark back.
		next.Marks.Builtin[record.Enabled] = r.Marks.Builtin[record.Enabled]
	case was == is:
	case is == byNone:
		next.Marks.Builtin[record.Enabled] = record.Instant{}
	case declared[retention.Enabled].IsZero():
		next.Marks.Builtin[record.Enabled] = t.now
	}
}

// Which of an object's policies count from Enabled.
const (
	byNone = iota
	byOthers
	byPolicy
)

func enabledBy(r *record.Record) int {
	switch {
	case r.Policy.CountsFrom(retention.Enabled):
		return byPolicy
	case r.Tied != nil && (r.Tied.NotBefore.CountsFrom(retention.Enabled) || classMinimum(r).CountsFrom(retention.Enabled) ||
		slices.ContainsFunc(r.Tied.Stages, countsFromEnabled)):
		return byOthers
	}
	return byNone
}

func countsFromEnabled(s record.Stage) bool { return s.Policy.CountsFrom(retention.Enabled) }

// advance moves a built-in mark to now. It never moves one back, which would
// shorten a life when the clock has stepped back.
func advance(m *record.Marks, mark int, now record.Instant) {
	m.Builtin[mark] = record.Max(m.Builtin[mark], now)
}

// Mark sets a mark to now, unless it is set.
func (t *Tx) Mark(key string, name retention.Mark) error {
	return t.toggleMark(key, name, t.now)
}

// Unmark clears a mark.
func (t *Tx) Unmark(key string, name retention.Mark) error {
	if name == retention.Created || name == retention.Touched || name == retention.Released {
		return refusal.Invalidf("mark %q cannot be cleared", name)
	}
	return t.toggleMark(key, name, record.Instant{})
}

// toggleMark sets an unset mark to at, or clears a set one if at is none.
func (t *Tx) toggleMark(key string, name retention.Mark, at record.Instant) error {
	if err := checkMarkName(name); err != nil {
		return err
	}
	r, err := t.changeable(key)
	switch {
	case err != nil:
		return err
	case name == retention.Superseded && t.inClassWithKeep(r):
		return refusal.Invalidf("in class %q, only its Keep sets and clears the mark %q", classOf(r), name)
	case r.Marks.Get(name).IsZero() == at.IsZero():
		return nil
	}
	next := *r
	next.Marks.Set(name, at)
	if i := findStage(r.Ties().Stages, name); i >= 0 && at.IsZero() {
		s := &editStages(&next)[i]
		t.rewind(r, s)
		if r.Claim.Stage == name { // its result will count, so its attempt does
			s.Try = r.Tied.Stages[i].Try
		}
	}
	return t.replace(r, &next, nil)
}

// Touch moves the mark Touched to now, and returns the new deadline.
func (t *Tx) Touch(key string) (record.Instant, error) {
	r, err := t.changeable(key)
	if err != nil {
		return record.Instant{}, err
	}
	next := *r
	advance(&next.Marks, record.Touched, t.now)
	if r.DueAt.Reached(t.now) && !t.mayTouchDue(next) {
		return record.Instant{}, fmt.Errorf("%w since %v", refusal.ErrExpired, r.DueAt)
	}
	if err := t.replace(r, &next, nil); err != nil {
		return record.Instant{}, err
	}
	return r.Deadline, nil
}

// mayTouchDue reports whether an object that is due may become touched.
func (t *Tx) mayTouchDue(touched record.Record) bool {
	if guarded(t.AsSeen(&touched)) || expiring(&touched) { // blocked, or the caller is its handler
		return true
	}
	t.reschedule(&touched, nil)
	return (t.now.Before(t.graceEnd()) || t.Paused(&touched)) && !touched.DueAt.Reached(t.now)
}
