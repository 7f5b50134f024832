package postgres

import (
	"slices"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// A writeSet is the changes to records and notes, sorted by the statement that makes them.
type writeSet struct {
	inserted, updated []*record.Record
	removed           []string
	linked, unlinked  edgeColumns
	notes             []driver.Note
	sooner            record.Instant // the least Wake that moved earlier
}

// add adds the changes of tx, and those that make sure that the given keys are still
// absent.
func (w *writeSet) add(tx *driver.Tx, absent []string) {
	w.notes = append(w.notes, tx.NoteChanges()...)
	for c := range tx.Changes() {
		switch {
		case !c.Stored():
			w.removed = append(w.removed, c.Key)
		case c.Was.Stored:
			w.updated = append(w.updated, &c.Record)
		default:
			w.inserted = append(w.inserted, &c.Record)
		}
		w.sooner = record.Sooner(w.sooner, soonerWake(c))
		for edge, added := range c.Edges() {
			if added {
				w.linked.add(edge, c.Key)
			} else {
				w.unlinked.add(edge, c.Key)
			}
		}
	}
	// An absent key has no row to lock. Inserting one, and deleting it again,
	// fails if the key has been taken, and keeps others from taking it until the end.
	absent = slices.DeleteFunc(slices.Clone(absent), tx.Writes)
	slices.Sort(absent)
	for _, key := range slices.Compact(absent) {
		w.inserted = append(w.inserted, &record.Record{Key: key})
		w.removed = append(w.removed, key)
	}
}

// soonerWake returns the Wake of c if that has moved earlier, or else none.
func soonerWake(c *driver.Change) record.Instant {
	if c.Was.Wake.Reached(c.Wake) {
		return record.Instant{}
	}
	return c.Wake
}

// discard queues the deletion of records that cannot be read, and of their edges.
func (s *source) discard(keys []string) {
	for _, key := range keys {
		delete(s.places.byKey, key)
		s.batch.Queue(s.sql.remove, s.engine, [][]byte{[]byte(key)})
		s.batch.Queue(s.sql.unlinkAll, s.engine, []byte(key))
	}
}

// write queues w, with one statement for each kind of change. It may send a part at once.
func (s *source) write(w *writeSet) error {
	s.announce(w.sooner)
	if err := s.insertRecords(w.inserted); err != nil {
		return err
	}
	s.updateRecords(w.updated)
	s.removeRecords(w.removed)
	s.writeEdges(s.sql.unlink, &w.unlinked)
	s.writeEdges(s.sql.link, &w.linked)
	s.writeNotes(w.notes)
	return nil
}

// statementBytes is about how much one statement carries. The protocol's limit is 1 GiB.
const statementBytes = 16 << 20

func (s *session) writeRecords(sql *plural, all []*record.Record) {
	for c := range columnsOf(all) {
		s.batch.Queue(sql.of(len(c.key)), c.args(s.engine)...)
	}
}

func (s *source) updateRecords(all []*record.Record) {
	for c := range columnsOf(all) {
		if at, ok := s.places.of(c.key); ok {
			s.batch.Queue(s.sql.updateAt, c.args(at)...)
		} else {
			s.batch.Queue(s.sql.update.of(len(c.key)), c.args(s.engine)...)
		}
	}
}

func (s *source) removeRecords(keys []string) {
	all := byteas(keys)
	if at, ok := s.places.of(all); ok {
		s.batch.Queue(s.sql.removeAt, at)
	} else if len(all) > 0 {
		s.batch.Queue(s.sql.remove, s.engine, all)
	}
}

func (s *session) writeEdges(sql string, c *edgeColumns) {
	if len(c.key) > 0 {
		s.batch.Queue(sql, s.engine, c.target, c.kind, c.generation, c.key)
	}
}
