package postgres

// A load asks for key after key, and finds nearly all absent. That answer takes no lock, and is
// checked at the commit anyway. So it can be had more cheaply:
//
//   - To try to lock a key that is absent takes two searches of the index, and a row of the
//     answer. For many keys it is quicker to ask first which are present.
//   - Keys often come in ascending order, as IDs and dates do. So each request also asks for the
//     next key that is present. None before that need be asked for.

// A gap is a range of keys in which there was no record. The zero gap is empty.
type gap struct {
	after, before string
	endless       bool // it has no before
}

func (g *gap) has(key string) bool { return key > g.after && (g.endless || key < g.before) }

// idsForGap is how many IDs are drawn for the keys that may come one by one in a new gap.
const idsForGap = 16

// seemsToLoad reports whether the transaction may create objects, and has found most keys absent.
func (s *source) seemsToLoad() bool {
	return s.creates && !s.impatient && len(s.absent) > len(s.rows)/2
}

// fetchMostlyAbsent fetches keys, which are sorted, and draws an ID for each.
func (s *source) fetchMostlyAbsent(keys []string) error {
	n := len(keys)
	for _, key := range keys {
		s.rows[key] = nil
	}
	if s.gap.has(keys[0]) && s.gap.has(keys[n-1]) {
		if n <= len(s.ids.left) {
			return nil
		}
		return s.flushAndDraw(n)
	}

	var present []string
	if n == 1 { // one round trip, even if it is present
		delete(s.rows, keys[0])
		s.fetch(s.lateRead, keys)
	} else {
		var key []byte
		s.query(s.sql.present, []any{s.engine, byteas(keys)}, []any{&key}, func() {
			present = append(present, string(key))
			delete(s.rows, string(key))
		})
	}
	s.findGapAfter(keys[n-1])
	if err := s.flushAndDraw(n + idsForGap); err != nil || len(present) == 0 {
		return err
	}
	s.fetch(s.lateRead, present)
	return s.flushAndDraw(n + idsForGap)
}

// findGapAfter queues the search for the gap that follows key.
func (s *source) findGapAfter(key string) {
	var next []byte
	s.query(s.sql.nextKey, []any{s.engine, []byte(key)}, []any{&next}, func() {
		s.gap = gap{after: key, before: string(next), endless: next == nil}
	})
}
