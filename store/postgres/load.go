package postgres

// A load asks for key after key, and finds nearly all absent. That answer takes no lock, and is
// checked at the commit anyway. So it can be had more cheaply.
//
// Keys often come in ascending order, as IDs and dates do. Then one search of the index shows
// that a whole range has no record, and no key in that gap need be asked for. Otherwise it is
// still quicker to ask which keys are present before locking them: to try to lock one that is
// absent takes two searches, and a row of the answer.

// A gap is a range of keys in which there was no record. The zero gap is empty.
type gap struct{ from, before string }

// covers reports whether all of keys, which are sorted, are in g.
func (g gap) covers(keys []string) bool { return keys[0] >= g.from && keys[len(keys)-1] < g.before }

// idsForGap is how many IDs are drawn for keys that may come one by one in a gap.
const idsForGap = 16

// seemsToLoad reports whether the transaction may create objects, and has found most keys absent.
func (s *source) seemsToLoad() bool {
	return s.creates && !s.impatient && len(s.absent) > len(s.rows)/2
}

// fetchMostlyAbsent fetches keys, which are sorted, and draws an ID for each.
func (s *source) fetchMostlyAbsent(keys []string) error {
	switch n := len(keys); {
	case s.gap.covers(keys) && n <= len(s.ids.left):
	case n == 1: // one round trip, even if it is present
		s.fetch(s.lateRead, keys)
		s.findGap(keys[0], somewhatAfter(keys[0], s.absent[len(s.absent)-1]))
		return s.flushAndDraw(idsForGap)
	default:
		s.findGap(keys[0], keys[n-1]+"\x00")
		if err := s.flushAndDraw(n); err != nil {
			return err
		}
	}
	for _, key := range keys {
		s.rows[key] = nil
	}
	if s.gap.covers(keys) {
		return nil
	}
	return s.fetchPresent(keys)
}

// findGap queues the search for the gap that begins at from, and is looked for only up to before.
func (s *source) findGap(from, before string) {
	var end []byte
	s.query(s.sql.gapEnd, []any{s.engine, []byte(from), []byte(before)}, []any{&end}, func() { s.gap = gap{from, string(end)} })
}

// somewhatAfter guesses how far the next few keys of a load will go, from its last two: through
// those that share with both all but one of their common bytes. A search without such a bound
// might pass the dead index entries of a million objects that have nothing to do with the load.
func somewhatAfter(key, previous string) string {
	common := 0
	for common < min(len(key), len(previous)) && key[common] == previous[common] {
		common++
	}
	return key[:min(max(common-1, 1), len(key))] + "\xff"
}

// fetchPresent fetches those of keys that are present, and has an ID drawn for each of them all.
func (s *source) fetchPresent(keys []string) error {
	var key []byte
	var present []string
	s.query(s.sql.present, []any{s.engine, byteas(keys)}, []any{&key}, func() {
		present = append(present, string(key))
		delete(s.rows, string(key))
	})
	if err := s.flush(); err != nil || len(present) == 0 {
		return err
	}
	s.fetch(s.lateRead, present)
	return s.flushAndDraw(len(keys))
}
