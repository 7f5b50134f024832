package mem

import (
	"time"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
)

// An entry is a record without what the index holds: its key, Wake and rank.
// Most objects only wait for their deadline, and need no extra of their own.
type entry struct {
	value  any
	policy retention.Policy
	extra  *extra
	marks  record.PackedMarks
	place  uint32 // in its cohort, if it has a class
}

// An extra is the rest of a record that is not plain.
type extra struct {
	cohort     *cohort // nil if it has no class
	generation uint64
	named      []record.NamedMark
	ties       *record.Ties
	delivery   record.Delivery
	schedule   record.Schedule
	flight     flight
}

// maxSpare is how many extras are kept for re-use. Every claim needs one.
const maxSpare = 256

func plain(r *record.Record) bool {
	return r.Claims == 0 && r.Regular() && len(r.Marks.Named) == 0 && r.Forced.IsZero() && r.Tied.ArePlain()
}

// own returns e's extra, unless e is plain.
func (e *entry) own() *extra {
	if x := e.extra; x != nil && (x.cohort == nil || x != &x.cohort.shared) {
		return x
	}
	return nil
}

func (e *entry) cohort() *cohort {
	if e.extra == nil {
		return nil
	}
	return e.extra.cohort
}

func (s *Store) packLocked(e *entry, r *record.Record) {
	e.value, e.policy = r.Value, r.Policy
	e.marks.Pack(&r.Marks)
	c := e.cohort()
	if m := r.Ties().Member; !c.has(m) {
		s.leaveLocked(e)
		c = nil
		if m != nil {
			c = s.cohorts.get(m.Class, m.Edition)
			c.add(r.Key, e)
		}
	}
	s.packExtraLocked(e, r, c)
}

// packExtraLocked gives e the extra that r needs. c is its cohort.
func (s *Store) packExtraLocked(e *entry, r *record.Record, c *cohort) {
	s.dropExtraLocked(e)
	switch {
	case !plain(r):
		x := s.newExtraLocked()
		x.cohort, x.generation, x.named, x.ties, x.delivery, x.schedule = c, r.Generation, r.Marks.Named, r.Tied, r.Delivery, r.Schedule
		s.orders.flights.add(r.Key, x)
		e.extra = x
	case c != nil:
		e.extra = &c.shared
	}
}

// unpack fills in r, which is empty but for its key.
func (e *entry) unpack(r *record.Record, wake time.Time, rank uint64) {
	r.Value, r.Policy = e.value, e.policy
	e.marks.Unpack(&r.Marks)
	if x := e.own(); x != nil {
		r.Generation, r.Marks.Named, r.Tied, r.Delivery, r.Schedule = x.generation, x.named, x.ties, x.delivery, x.schedule
		return
	}
	r.Generation, r.Tied = rank, e.plainTies()
	r.SetRegular(record.At(wake))
}

// regular reports whether e's schedule follows from its Wake.
func (e *entry) regular() bool {
	x := e.own()
	return x == nil || x.schedule.Regular()
}

func (e *entry) schedule(wake time.Time) (s record.Schedule) {
	if x := e.own(); x != nil {
		return x.schedule
	}
	s.SetRegular(record.At(wake))
	return s
}

func (s *Store) newExtraLocked() *extra {
	s.extras++
	n := len(s.spare) - 1
	if n < 0 {
		return new(extra)
	}
	x := s.spare[n]
	s.spare[n], s.spare = nil, s.spare[:n]
	return x
}

func (s *Store) dropExtraLocked(e *entry) {
	x := e.own()
	e.extra = nil
	if x == nil {
		return
	}
	s.extras--
	s.orders.flights.remove(x)
	if len(s.spare) < maxSpare {
		*x = extra{}
		s.spare = append(s.spare, x)
	}
}
