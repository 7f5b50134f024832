package bolt

import (
	"bytes"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/lapse/lapse/internal/driver"
)

// save writes the changes of tx into g, whose transaction s is on.
func (g *group) save(s *snapshot, tx *driver.Tx, h driver.Hint) error {
	var sum totals
	var discards []entry
	err := s.store.guard(func() error {
		sum = s.totals()
		discards = s.discard(tx.Discards(), &sum)
		return nil
	})
	if err != nil {
		return err
	}
	writes := &s.store.writes
	writes.begin(tx.Len())
	defer writes.end()
	for c := range tx.Changes() {
		writes.add(c)
		sum.early[c.Was.Early]--
		sum.early[c.Early]++
	}
	for _, n := range tx.NoteChanges() {
		writes.set(notes, write{key: []byte(n.Name), value: n.Value})
	}
	if len(discards)+writes.len() == 0 && !tx.Fences() {
		return nil
	}
	sum.lastID = s.lastID.Load()
	writes.set(summary, write{key: []byte(totalsKey), value: sum.value()})

	g.undo = slices.Grow(g.undo, len(discards)+writes.len())
	g.err = s.store.guard(func() error {
		for _, e := range discards {
			if err := g.set(s, e.table, write{key: e.key}); err != nil {
				return err
			}
		}
		for t, list := range &writes.tables {
			if err := g.setAll(s, table(t), list); err != nil {
				return err
			}
		}
		if h.Queue > 0 && g.dirty && writes.onlyDeletesFrom(byWake) {
			g.drained = s.table(byWake)
		}
		if tx.Fences() {
			g.dirty = true
			return setFormat(g.tx.Bucket([]byte(headerBucket)), fencedFormat)
		}
		return nil
	})
	return g.err
}

// minLoad is how many writes to one table count as a load.
const minLoad = 2048

// setAll makes the writes to one table.
func (g *group) setAll(s *snapshot, t table, list []write) error {
	// bbolt splits no page before the commit, so many inserts in any other order
	// would take quadratic time.
	slices.SortFunc(list, func(a, b write) int { return bytes.Compare(a.key, b.key) })
	// It then leaves pages half full, as room for inserts. A load behind the last key needs little.
	if len(list) >= minLoad {
		// Cursor.Last would never return if the group has emptied a table of several pages.
		if behind, _ := s.table(t).Cursor().Seek(list[0].key); behind == nil {
			s.table(t).FillPercent = 0.9
		}
	}
	for _, w := range list {
		if err := g.set(s, t, w); err != nil {
			return err
		}
	}
	return nil
}

// set makes one write, unless that would change nothing.
func (g *group) set(s *snapshot, t table, w write) error {
	var old []byte
	var at *bbolt.Cursor
	if !w.isNew {
		old, at = s.find(t, w.key)
	}
	if bytes.Equal(old, w.value) && (old == nil) == (w.value == nil) { // a damaged record may be empty
		return nil
	}
	g.dirty = true
	g.undo = append(g.undo, entry{s.engine, t, w.key, s.store.writes.clone(old)})
	if w.value == nil {
		return at.Delete()
	}
	return s.table(t).Put(w.key, w.value)
}
