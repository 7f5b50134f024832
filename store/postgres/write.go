package postgres

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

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
		if !c.Was.Wake.Reached(c.Wake) {
			w.sooner = record.Sooner(w.sooner, c.Wake)
		}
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
	// An insert waits for others of its key, so these go in order, as locks do.
	slices.SortFunc(w.inserted, func(a, b *record.Record) int { return cmp.Compare(a.Key, b.Key) })
	if err := s.copyNew(w); err != nil {
		return err
	}
	if s.impatient && len(w.inserted) > 0 {
		// An insert has no SKIP LOCKED. The shortest time-out stands in for it.
		s.limitLockWaits(time.Millisecond)
		s.writeRecords(&s.sql.insert, w.inserted)
		s.limitLockWaits(lateLockWait)
	} else {
		s.writeRecords(&s.sql.insert, w.inserted)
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

// columnsOf yields all the records, as many at a time as one statement carries.
func columnsOf(all []*record.Record) iter.Seq[*recordColumns] {
	return func(yield func(*recordColumns) bool) {
		for len(all) > 0 {
			c := newRecordColumns(len(all))
			for ; len(all) > 0 && c.size < statementBytes; all = all[1:] {
				c.add(all[0])
			}
			if !yield(c) {
				return
			}
		}
	}
}

// instants returns those of r that have columns.
func instants(r *record.Record) [4]record.Instant {
	return [...]record.Instant{r.Wake, r.Deadline, r.DueAt, r.Trying}
}

func (s *session) writeEdges(sql string, c *edgeColumns) {
	if len(c.key) > 0 {
		s.batch.Queue(sql, s.engine, c.target, c.kind, c.generation, c.key)
	}
}

// recordColumns holds rows of lapse_records as arrays, for unnest.
type recordColumns struct {
	key, data   [][]byte
	rank        []int64
	early, late []int16
	sec         [4][]pgtype.Int8
	nsec        [4][]int32
	size        int
}

// newRecordColumns returns some with room for n rows, or as many as a step has.
func newRecordColumns(n int) *recordColumns {
	n = min(n, stepSize)
	c := &recordColumns{
		key: make([][]byte, 0, n), data: make([][]byte, 0, n), rank: make([]int64, 0, n),
		early: make([]int16, 0, n), late: make([]int16, 0, n),
	}
	for i := range c.sec {
		c.sec[i], c.nsec[i] = make([]pgtype.Int8, 0, n), make([]int32, 0, n)
	}
	return c
}

func (c *recordColumns) add(r *record.Record) {
	data := record.Append(make([]byte, 0, 128), r)
	c.key, c.data = append(c.key, []byte(r.Key)), append(c.data, data)
	c.rank = append(c.rank, int64(r.Rank()))
	c.early, c.late = append(c.early, int16(r.Early)), append(c.late, int16(r.Late))
	for i, at := range instants(r) {
		sec, nsec := split(at)
		c.sec[i], c.nsec[i] = append(c.sec[i], sec), append(c.nsec[i], nsec)
	}
	c.size += len(r.Key) + len(data)
}

// args returns the given argument, and then the 13 with which a [plural] writes the rows.
func (c *recordColumns) args(first any) []any {
	if len(c.key) == 1 {
		return []any{first, c.key[0], c.data[0], c.rank[0], c.early[0], c.late[0],
			c.sec[0][0], c.nsec[0][0], c.sec[1][0], c.nsec[1][0], c.sec[2][0], c.nsec[2][0], c.sec[3][0], c.nsec[3][0]}
	}
	return []any{first, c.key, c.data, c.rank, c.early, c.late,
		c.sec[0], c.nsec[0], c.sec[1], c.nsec[1], c.sec[2], c.nsec[2], c.sec[3], c.nsec[3]}
}

// edgeColumns is the same for lapse_edges.
type edgeColumns struct {
	target, key [][]byte
	kind        []int16
	generation  []int64
}

func (c *edgeColumns) add(e driver.Edge, referrer string) {
	c.target, c.key = append(c.target, []byte(e.Target)), append(c.key, []byte(referrer))
	c.kind, c.generation = append(c.kind, int16(e.Kind)), append(c.generation, int64(e.Generation))
}
