package mem

import (
	"github.com/lapse/lapse/internal/index"
	"github.com/lapse/lapse/internal/record"
)

// The methods of [driver.InPlace].

// A lent is the record that was last given out, and where it lies.
type lent struct {
	record.Record
	ref index.Ref[string, entry]
}

func (s *source) FirstPlain() *record.Record {
	ref := s.records.First()
	if !ref.Found() || !ref.Value().isPlain() {
		return nil
	}
	e, r := ref.Value(), &s.lent
	r.ref, r.Key, r.Generation, r.Value, r.Policy = ref, ref.Key(), ref.Priority().Rank(), e.value, e.policy
	r.Tied, r.Delivery = e.plainTies(), record.Delivery{}
	r.SetRegular(wakeOf(ref))
	return &r.Record
}

func (s *source) VisitPlain(from record.Position, by record.Instant, visit func(*record.Record)) (next record.Position, ok bool) {
	s.lent = lent{}
	first, through := priorities(from, by)
	last, ok := s.records.Stretch(first, through, (*entry).isPlain, func(key string, e *entry) {
		s.lent.Key, s.lent.Tied = key, e.plainTies()
		visit(&s.lent.Record)
	})
	return record.Position{At: record.At(last.Deadline()), Generation: last.Rank() + 1}, ok
}

func (s *source) CountUntied(from record.Position, by record.Instant) (n int, ok bool) {
	if len(s.cohorts) > 0 || s.extras > len(s.orders.flights) { // a flight is not in the queue
		return 0, false
	}
	return s.records.Count(priorities(from, by)), true
}

func priorities(from record.Position, by record.Instant) (first, through index.Priority) {
	return index.NewPriority(from.At.Time(), from.Generation), index.NewPriority(by.Time(), index.MaxRank)
}

func (s *source) SaveClaim() {
	r, ref := &s.lent.Record, s.lent.ref
	s.tally.addRegular(wakeOf(ref), r.Generation, -1)
	s.tally.add(&r.Schedule, r.Generation, +1)
	e := s.records.Put(ref, r.Key, priorityOf(r.Wake, r.Generation))
	(*Store)(s).packExtraLocked(e, r, e.cohort())
	if s.claims%index.PrefetchedKeys == 0 {
		s.records.PrefetchFront()
	}
	s.claims++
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
