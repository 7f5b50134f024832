package bolt

import (
	"bytes"
	"slices"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// A write gives a key a value, or deletes it if that is nil.
type write struct {
	key, value []byte
	isNew      bool // the key is known to be absent, which saves looking it up
}

// A writeSet holds the writes of a transaction by table, with no key twice.
type writeSet [numTables][]write

// save writes the changes of tx into g, whose transaction s is on.
func (g *group) save(s *snapshot, tx *driver.Tx) error {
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
	// Most changes write these two. To grow them bit by bit would be a fifth of a large load.
	writes := writeSet{records: make([]write, 0, tx.Len()), byWake: make([]write, 0, tx.Len())}
	for c := range tx.Changes() {
		writes.add(c)
		sum.early[c.Was.Early]--
		sum.early[c.Early]++
	}
	for _, n := range tx.NoteChanges() {
		writes[notes] = append(writes[notes], write{key: []byte(n.Name), value: n.Value})
	}
	if len(discards)+writes.len() == 0 && !tx.Fences() {
		return nil
	}
	sum.lastID = s.lastID.Load()
	writes[summary] = []write{{key: []byte(totalsKey), value: sum.value()}}

	g.undo = slices.Grow(g.undo, len(discards)+writes.len())
	g.err = s.store.guard(func() error {
		for _, e := range discards {
			if err := g.set(s, e.table, write{key: e.key}); err != nil {
				return err
			}
		}
		for t, list := range &writes {
			if err := g.setAll(s, table(t), list); err != nil {
				return err
			}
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
	bucket := s.table(t)
	var old []byte
	if !w.isNew {
		old = bucket.Get(w.key)
	}
	if bytes.Equal(old, w.value) && (old == nil) == (w.value == nil) { // a damaged record may be empty
		return nil
	}
	g.dirty = true
	g.undo = append(g.undo, entry{s.engine, t, w.key, bytes.Clone(old)})
	if w.value == nil {
		return bucket.Delete(w.key)
	}
	return bucket.Put(w.key, w.value)
}

func (ws *writeSet) len() (n int) {
	for _, list := range ws {
		n += len(list)
	}
	return n
}

// add adds what c means for the tables.
func (ws *writeSet) add(c *driver.Change) {
	set := func(t table, key, value []byte) {
		ws[t] = append(ws[t], write{key, value, !c.Was.Stored && value != nil})
	}
	key := []byte(c.Key)

	var data []byte
	if c.Stored() {
		data = record.Append(make([]byte, 0, 160), &c.Record)
	}
	set(records, key, data)

	for _, t := range orders {
		from, to := placeIn(t, &c.Was.Schedule, c.Was.Rank), placeIn(t, &c.Schedule, c.Rank())
		if !from.at.IsZero() && (from.at != to.at || from.rank != to.rank) {
			set(t, from.key(), nil)
		}
		if !to.at.IsZero() && from != to {
			set(t, to.key(), to.value(c.Key))
		}
	}

	for edge, added := range c.Edges() {
		if added {
			set(edges, edgeKey(edge), key)
		} else {
			set(edges, edgeKey(edge), nil)
		}
	}

	if c.Claim.Active() {
		set(claims, key, claimValue(c.Ticket()))
	} else if c.Was.Stored {
		set(claims, key, nil)
	}
}
