package mem

import (
	"github.com/lapse/lapse/internal/index"
	"github.com/lapse/lapse/internal/record"
)

// Most calls are on a plain object, and change nothing else. For those, buffering a whole
// record in a transaction and comparing it with what was there costs more than the change
// itself. EditPlain skips all that, and edits the packed entry in place.

// A PlainEdit changes p, given the time and the stored header, or reports that it cannot.
type PlainEdit func(p *record.Plain, now record.Instant, header []byte) bool

// EditPlain runs edit on the plain object under key, or on one that does not exist, and
// keeps the result if edit returns true. It reports whether it did, with the object's
// deadline and the time. If a class is named, that must be the object's, and a new one
// joins it. EditPlain does nothing if the record is not plain, or its class asks for more.
func (s *Store) EditPlain(key, class string, edit PlainEdit) (deadline, now record.Instant, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var c *cohort
	if class != "" {
		c = s.cohorts[class]
	}
	ref := s.records.Find(key)
	e := ref.Value()
	if e != nil {
		if e.own() != nil || class != "" && c != e.cohort() {
			return deadline, now, false
		}
		c = e.cohort()
	}
	if c == nil && class != "" || c != nil && c.plainPolicy.IsZero() {
		return deadline, now, false
	}
	now = s.nowLocked()
	p, existed := &s.plain, e != nil
	var was record.Instant
	var generation uint64
	if existed {
		was, generation = record.At(ref.Priority().Deadline()), ref.Priority().Rank()
		p.Exists, p.Value, p.Policy, p.Deadline = true, e.value, e.policy, was
		e.unpackMarks(&p.Marks)
	} else {
		*p = record.Plain{}
	}
	if p.Member = c != nil; p.Member && !existed {
		p.Policy = c.plainPolicy
	}
	ok = edit(p, now, s.notes.header)
	switch {
	case !ok:
	case p.Exists:
		if existed {
			s.tally.addRegular(was, generation, -1)
		} else {
			s.lastID++
			generation = s.lastID
			s.keys.add(key)
		}
		s.tally.addRegular(p.Deadline, generation, +1)
		e = s.records.Put(ref, key, index.NewPriority(p.Deadline.Time(), generation))
		e.value, e.policy = p.Value, p.Policy
		e.packMarks(&p.Marks)
		if !existed && c != nil {
			c.add(key, e)
			e.extra = &c.shared
		}
		deadline = p.Deadline
	case existed:
		s.tally.addRegular(was, generation, -1)
		s.deleteLocked(ref)
	}
	p.Value = nil
	return deadline, now, ok
}
