package postgres

import "slices"

// A generation, or the ID of a page of the journal, must be drawn after the locks that the
// transaction has taken: only then is it greater than any that their last holders used.
// To save round trips, IDs are drawn right behind each request for locks, as many as may
// be needed. Those that are left at the next such request are thrown away.

// ids are those that have been drawn after all locks so far.
type ids struct {
	left []int64 // in ascending order
	used int
}

// last returns the greatest that is left, or 0.
func (i *ids) last() int64 {
	if len(i.left) == 0 {
		return 0
	}
	return i.left[len(i.left)-1]
}

// idsFor returns how many IDs to draw behind the locks of keys. Each may get a new
// object, but not from delivery.
func (s *source) idsFor(keys []string) int {
	switch {
	case !s.creates:
		return 0
	case s.impatient:
		return min(len(keys), 1)
	}
	return len(keys)
}

// drawIDs queues the drawing of n IDs. The server names only the first, unless others have drawn
// in between.
func (s *source) drawIDs(n int) {
	if n == 0 {
		return
	}
	var first int64
	var all []int64
	s.query(s.sql.nextIDs, []any{n}, []any{&first, &all}, func() {
		all = slices.Grow(all, n-len(all))
		for len(all) < n {
			all = append(all, first+int64(len(all)))
		}
		s.ids.left = all
	})
}

// flushAndDraw sends the reading of some records, and draws n IDs behind it.
func (s *source) flushAndDraw(n int) error {
	s.ids = ids{} // those in hand are from before
	s.drawIDs(n)
	return s.flush()
}

// DropStaleIDs implements [driver.IDHoarder]. A key that is absent has no lock, so while the
// function of an Update runs, others may create it and remove it again, under greater IDs.
func (s *source) DropStaleIDs() {
	if s.slow && len(s.absent) > 0 {
		s.ids.left = nil
	}
}

// NextID implements [driver.Source].
func (s *source) NextID() (uint64, error) {
	if len(s.ids.left) == 0 {
		s.drawIDs(s.ids.used + 1) // doubling, so that many take few trips
		if err := s.flush(); err != nil {
			return 0, err
		}
	}
	id := s.ids.left[0]
	s.ids = ids{left: s.ids.left[1:], used: s.ids.used + 1}
	return uint64(id), nil
}
