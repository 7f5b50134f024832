package mem

import (
	"time"

	"github.com/lapse/lapse/internal/index"
	"github.com/lapse/lapse/internal/record"
)

// The methods of [driver.InPlace].

// A lent is the record that was last given out, and where it lies.
type lent struct {
	record.Record
	ref index.Ref[string, entry]
}

// lendPlain returns e's record, or nil if that is not plain.
func (s *source) lendPlain(key string, e *entry, wake time.Time, rank uint64) *record.Record {
	if !e.isPlain() {
		return nil
	}
	r := &s.lent.Record
	r.Tied = nil
	if c := e.cohort(); c != nil {
		r.Tied = c.plainTies()
	}
	r.Key, r.Generation, r.Value, r.Policy = key, rank, e.value, e.policy
	r.SetRegular(record.At(wake))
	return r
}

func (s *source) FirstPlain() *record.Record {
	ref := s.records.First()
	if !ref.Found() {
		return nil
	}
	s.lent.ref, s.lent.Delivery = ref, record.Delivery{}
	return s.lendPlain(ref.Key(), ref.Value(), ref.Priority().Deadline(), ref.Priority().Rank())
}

func (s *source) AscendPlain(from record.Position, visit func(*record.Record) bool) {
	s.lent.Delivery = record.Delivery{}
	s.ascend(from, func(key string, e *entry, wake time.Time, rank uint64) bool {
		r := s.lendPlain(key, e, wake, rank)
		return r != nil && visit(r)
	})
}

func (s *source) SaveClaim() {
	r, ref := &s.lent.Record, s.lent.ref
	s.tally.addRegular(wakeOf(ref), r.Generation, -1)
	s.tally.add(&r.Schedule, r.Generation, +1)
	e := s.records.Put(ref, r.Key, index.NewPriority(r.Wake.Time(), r.Generation))
	(*Store)(s).packExtraLocked(e, r, e.cohort())
}

func (s *source) Expiring(key string) *record.Record {
	ref := s.records.Find(key)
	if !ref.Found() {
		return nil
	}
	e := ref.Value()
	x := e.own()
	if x == nil || !flying(&x.schedule) {
		return nil
	}
	r := &s.lent
	r.ref, r.Key, r.Generation, r.Policy = ref, key, x.generation, e.policy
	r.Tied, r.Delivery, r.Schedule = x.ties, x.delivery, x.schedule
	return &r.Record
}

func (s *source) DeleteExpiring() {
	s.tally.add(&s.lent.Schedule, s.lent.Generation, -1)
	(*Store)(s).deleteLocked(s.lent.ref)
}
