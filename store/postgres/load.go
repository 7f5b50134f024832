package postgres

import "slices"

// A load asks for thousands of keys at a time, and finds nearly all absent. To try to lock such a
// key takes two searches of the index, and a row of the answer. So a load first asks which keys are
// present, and locks only those. If they come in order, as new IDs and dates do, they may well lie
// behind all that is there. So before that it asks whether their whole range is empty, which takes
// one search.

// keysToSearch is how many keys one statement asks for. The server searches for those while the
// next are on their way.
const keysToSearch = 1024

// seemsToLoad reports whether the transaction may create objects, and has found most keys absent.
func (s *source) seemsToLoad() bool { return s.creates && len(s.absent) > len(s.rows)/2 }

// fetchMostlyAbsent is PrefetchRecords for a load.
func (s *source) fetchMostlyAbsent(keys []string) error {
	missing := s.missing(keys)
	if len(missing) == 0 {
		return nil
	}
	s.late, s.absent = append(s.late, missing...), slices.Grow(s.absent, len(missing))
	for _, key := range missing {
		s.rows[key] = nil
	}
	if slices.IsSorted(keys) {
		var occupied bool
		s.query(s.sql.anyBetween, []any{s.engine, []byte(missing[0]), []byte(missing[len(missing)-1])}, []any{&occupied}, func() {})
		if err := s.flushAndDraw(len(missing)); err != nil || !occupied {
			return err
		}
	}

	var key []byte
	var present []string
	for some := range slices.Chunk(missing, keysToSearch) {
		s.query(s.sql.present, []any{s.engine, byteaArray(byteas(some))}, []any{&key}, func() {
			present = append(present, string(key))
			delete(s.rows, string(key))
		})
	}
	if err := s.flushAndDraw(len(missing)); err != nil || len(present) == 0 {
		return err
	}
	slices.Sort(present)
	s.fetch(s.lateRead, present)
	return s.flushAndDraw(len(missing))
}
