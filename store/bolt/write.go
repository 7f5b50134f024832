package bolt

import (
	"bytes"
	"slices"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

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
	writes := make([]entry, 0, 8)
	for c := range tx.Changes() {
		writes = s.appendWrites(writes, c)
		sum.early[c.Was.Early]--
		sum.early[c.Early]++
	}
	for _, n := range tx.NoteChanges() {
		writes = append(writes, entry{s.engine, notes, []byte(n.Name), n.Value})
	}
	if len(discards)+len(writes) == 0 && !tx.Fences() {
		return nil
	}
	sum.lastID = s.lastID.Load()
	writes = append(writes, entry{s.engine, summary, []byte(totalsKey), sum.value()})

	// bbolt splits no page before the commit, so many inserts in any other order
	// would take quadratic time.
	slices.SortFunc(writes, compareEntries)
	g.err = s.store.guard(func() error {
		for _, list := range [...][]entry{discards, writes} {
			for _, w := range list {
				if err := g.set(s, w); err != nil {
					return err
				}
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

// set writes or deletes one key, unless that would change nothing.
func (g *group) set(s *snapshot, w entry) error {
	bucket := s.table(w.table)
	old := bucket.Get(w.key)
	if bytes.Equal(old, w.value) && (old == nil) == (w.value == nil) { // a damaged record may be empty
		return nil
	}
	g.dirty = true
	g.undo = append(g.undo, entry{w.engine, w.table, w.key, bytes.Clone(old)})
	if w.value == nil {
		return bucket.Delete(w.key)
	}
	return bucket.Put(w.key, w.value)
}

// appendWrites appends what c means for the tables, with no key twice.
func (e *engine) appendWrites(writes []entry, c *driver.Change) []entry {
	set := func(t table, key, value []byte) { writes = append(writes, entry{e, t, key, value}) }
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
	return writes
}
