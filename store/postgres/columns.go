package postgres

import (
	"iter"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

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

// recordColumns holds rows of lapse_records as arrays, for unnest.
type recordColumns struct {
	key, data   [][]byte
	rank        []int64
	early, late []int16
	sec         [4][]pgtype.Int8
	nsec        [4][]int32
	size        int    // of the keys and the records
	room        []byte // empty; the next key and record are appended to it
	encoder     record.Encoder
}

// usualRowBytes is enough for a short key, and a plain record with a claim and a small value.
const usualRowBytes = 160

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
	if cap(c.room) < usualRowBytes {
		c.room = make([]byte, 0, min(max(cap(c.key)-len(c.key), 1), stepSize)*usualRowBytes)
	}
	row := c.encoder.Append(append(c.room, r.Key...), r)
	key, data := row[:len(r.Key):len(r.Key)], slices.Clip(row[len(r.Key):])
	c.key, c.data, c.room = append(c.key, key), append(c.data, data), row[len(row):]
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
	return c.arrays(first)
}

// arrays is args for a statement that takes arrays however few the rows.
func (c *recordColumns) arrays(first any) []any {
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
