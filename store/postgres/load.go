package postgres

// A load asks for thousands of keys at a time, and finds nearly all absent. To try to lock such a
// key takes two searches of the index, and a row of the answer. So a load first asks which keys are
// present, and locks only those. And before that it asks whether their whole range is empty, which
// takes one search: new IDs and dates come in ascending order, behind all that is there.

// seemsToLoad reports whether the transaction may create objects, and has found most keys absent.
func (s *source) seemsToLoad() bool { return s.creates && len(s.absent) > len(s.rows)/2 }

// fetchMostlyAbsent is PrefetchRecords for a load.
func (s *source) fetchMostlyAbsent(keys []string) error {
	missing := s.missing(keys)
	if len(missing) == 0 {
		return nil
	}
	s.late = append(s.late, missing...)
	var occupied bool // s.secured is read along with it, to spare COPY a round trip
	s.query(s.sql.anyBetween, []any{s.engine, []byte(missing[0]), []byte(missing[len(missing)-1])}, []any{&occupied, &s.secured}, func() {})
	if err := s.flushAndDraw(len(missing)); err != nil {
		return err
	}
	for _, key := range missing {
		s.rows[key] = nil
	}
	if !occupied {
		return nil
	}

	var key []byte
	var present []string
	s.query(s.sql.present, []any{s.engine, byteas(missing)}, []any{&key}, func() {
		present = append(present, string(key))
		delete(s.rows, string(key))
	})
	if err := s.flush(); err != nil || len(present) == 0 {
		return err
	}
	s.fetch(s.lateRead, present)
	return s.flushAndDraw(len(missing))
}
