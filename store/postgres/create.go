package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// Where most Puts are of new keys, a Put runs on the [guess] that its key is absent, and the
// server inserts the record only if that is so.
//
// Its generation must be drawn during the call, to be greater than those of all calls that have
// returned. So the record is encoded with the last of a [record.GenerationRange], and the server
// changes that to the one that it draws, if that is in the range.

// put is Update for a hint that Puts.
func (b *backend) put(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	return b.updateOn(ctx, h, fn, &premise{}, &b.outlook.puts, func(c *driver.Change) (right bool) { return !c.Was.Stored })
}

// create queues the records of those of the calls for which g is right, and adds their keys to done.
// It sets id to a generation that it draws.
func (s *session) create(calls []*call, g *guess, done map[string]bool, id *int64) {
	slices.SortFunc(calls, func(a, b *call) int { return cmp.Compare(a.key, b.key) })
	var (
		rows                  = newRecordColumns(len(calls))
		flips                 []int32
		owners, names, values [][]byte
	)
	for i, c := range calls {
		rows.add(&c.change.Record)
		flips = record.AppendFlips(flips, rows.data[i])
		for _, n := range c.tx.NoteChanges() {
			owners, names, values = append(owners, rows.key[i]), append(names, []byte(n.Name)), append(values, n.Value)
		}
	}
	sql, args := &s.sql.create, append(rows.args(s.engine), flips, int64(g.firstID), g.header, s.timeToCheck(g))
	if len(names) > 0 {
		sql, args = &s.sql.createWithNotes, append(args, owners, names, values)
	}
	var key []byte
	s.query(sql.of(len(calls)), args, []any{&key, id, &s.began}, func() { done[string(key)] = true })
}

// createRecordsFrom returns the statement that inserts the given rows if their guess is right.
// Their last column numbers them from 1. Behind the columns come $15, the flips of all rows;
// $16, the least generation that they can take; $17, the header; and $18, the time.
func createRecordsFrom(rows string) string {
	// The rank has all its low bits set, so taking a number away flips the bits of that.
	const stride = 1 + record.LowBits
	var checksum strings.Builder
	checksum.WriteString(`($15::integer[])[first]`)
	for bit := range record.LowBits {
		fmt.Fprintf(&checksum, ` # (($15::integer[])[first + %d] * (less::integer >> %d & 1))`, 1+bit, bit)
	}
	renumbered := `overlay(set_byte(set_byte(data,
		1, get_byte(data, 1) # (less::integer & 127)),
		2, get_byte(data, 2) # (less::integer >> 7)) PLACING int4send(` + checksum.String() + `) FROM length(data) - 3)`

	// OFFSET keeps the subquery apart, so that each row draws once.
	return intoRecords + ` SELECT $1::text, k, ` + renumbered + `, rank - less, early, late, ` + instantColumns + `
		FROM (SELECT *, rank - ` + drawID + ` AS less, n * ` + fmt.Sprint(stride) + ` - ` + fmt.Sprint(stride-1) + ` AS first
			FROM (SELECT ` + rows + `) AS given (k, data, rank, early, late, ` + instantColumns + `, n)
			WHERE (SELECT true` + thatKey + `) IS NULL AND ` + guessIsRight(`$17`, `$18`) + `
			OFFSET 0) AS drawn
		WHERE less BETWEEN 0 AND rank - $16::bigint
		RETURNING key, rank, now()`
}

// withNotes adds to such a statement the notes of the records that it inserts: $19 has the key
// that each belongs to, $20 its name and $21 its value.
func withNotes(create string) string {
	return `WITH made AS (` + create + `), noted AS (
		INSERT INTO ` + notes + ` (engine, name, value)
		SELECT $1::text, name, value FROM unnest($19::bytea[], $20::bytea[], $21::bytea[]) AS given (k, name, value)
		WHERE k IN (SELECT key FROM made)` + replaceNote + `) SELECT * FROM made`
}
