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
		if c = s.cohorts[class]; !c.isPlain() {
			return deadline, now, false
		}
	}
	// The clock is read while the key's part of the table is on its way from memory.
	hash := s.records.BeginFind(key)
	now = s.nowLocked()
	ref := s.records.FinishFind(key, hash)
	e, p := ref.Value(), &s.plain
	switch {
	case e == nil:
		*p = record.Plain{Member: c != nil}
		if c != nil {
			p.Policy = c.plainPolicy
		}
	case !e.isPlain() || c != nil && c != e.cohort():
		return deadline, now, false
	default:
		p.Member, p.Value, p.Policy, p.Marks, p.Deadline = e.extra != nil, e.value, e.policy, e.marks, wakeOf(ref)
	}
	p.Exists = e != nil
	if ok = edit(p, now, s.notes.header); ok {
		s.keepPlainLocked(ref, key, c)
	}
	p.Value = nil
	return p.Deadline, now, ok
}

// keepPlainLocked stores s.plain, given the search for its key. If it is new, it joins c.
func (s *Store) keepPlainLocked(ref index.Ref[string, entry], key string, c *cohort) {
	var generation uint64
	if ref.Found() {
		generation = ref.Priority().Rank()
		s.tally.addRegular(wakeOf(ref), generation, -1)
	} else {
		s.lastID++
		generation = s.lastID
		s.keys.add(key)
	}
	p := &s.plain
	s.tally.addRegular(p.Deadline, generation, +1)
	e := s.records.Put(ref, key, priorityOf(p.Deadline, generation))
	e.value, e.policy, e.marks = p.Value, p.Policy, p.Marks
	if !ref.Found() && c != nil {
		c.add(key, e)
		e.extra = &c.shared
	}
}

// RemovePlain deletes the plain object under key if may, given the stored header, allows
// that. It reports whether it did.
func (s *Store) RemovePlain(key string, may func(header []byte) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ref := s.records.Find(key)
	if !ref.Found() || !ref.Value().isPlain() || !may(s.notes.header) {
		return false
	}
	s.tally.addRegular(wakeOf(ref), ref.Priority().Rank(), -1)
	s.deleteLocked(ref)
	return true
}

// isPlain reports whether e is a [record.Plain] whose class, if it has one, asks for no more.
func (e *entry) isPlain() bool { return e.extra == nil || e.own() == nil && e.extra.cohort.isPlain() }

// isPlain reports whether c, which may be nil, has a plainPolicy.
func (c *cohort) isPlain() bool { return c != nil && !c.plainPolicy.IsZero() }

func wakeOf(ref index.Ref[string, entry]) record.Instant {
	sec, nsec := ref.Priority().At()
	return record.Instant{Sec: sec, Nsec: nsec}
}

func priorityOf(at record.Instant, rank uint64) index.Priority {
	return index.PriorityAt(at.Sec, at.Nsec, rank)
}
