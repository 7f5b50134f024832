package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// The first round trip of a Put of a new key learns little: that the key is absent, the
// header, the time and a generation. So where most Puts are of new keys, the rules run on
// a guess at those four, which the [outlook] makes, and one trip checks it and commits.
//
//   - The record is inserted only if the key is absent, and the header is the one guessed.
//   - The time must have come, and be less than maxGuessAge ago.
//   - The generation must be drawn during the call, to be greater than those of all calls that
//     have returned. So the record is encoded with the last of a [record.GenerationRange], and
//     the server changes that to the one that it draws, if that is in the range.
//
// A call whose guess is wrong has changed nothing, and starts again in the usual way. So does
// one that is refused, or does more than create its record: nothing has confirmed what it saw.

// errMissed says that a call has changed nothing, and must run without a guess.
var errMissed = errors.New("postgres: the call cannot run on a guess")

// maxGuessAge is how far before its call the time of a Put can be, if the database's clock has
// just jumped ahead. It leaves room for a busy machine to send the statement.
const maxGuessAge = 20 * time.Millisecond

// A guess stands in for the first round trip.
type guess struct {
	now             record.Instant
	header          []byte
	firstID, lastID uint64
}

// put is Update for a hint that Puts.
func (b *backend) put(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	var isNew bool // by the last run of fn
	watched := func(tx *driver.Tx) error {
		err := fn(tx)
		for c := range tx.Changes() {
			if c.Key == h.Keys[0] {
				isNew = !c.Was.Stored
			}
		}
		return err
	}
	err := b.updateShared(ctx, h, watched, b.outlook.promising())
	missed := err == errMissed //nolint:errorlint // it is never wrapped
	if missed {
		err = b.updateShared(ctx, h, watched, false)
	}
	if err == nil {
		b.outlook.count(isNew, missed)
	}
	return err
}

// runOnGuess answers calls that each may create their record, in one round trip.
func (t *sharedTx) runOnGuess() {
	answer(t.calls, errMissed) // until there is a better one
	s, err := t.begin(t.ctx, locking, driver.Hint{Own: true})
	if err != nil {
		answer(t.calls, err)
		return
	}
	defer s.close()
	g := t.guess()
	var creators []*call
	for _, c := range t.calls {
		if c.createsOn(&g) && c.beginCommit() {
			creators = append(creators, c)
		}
	}
	if len(creators) == 0 {
		s.ended = true // nothing has been sent
		return
	}
	created, err := s.create(creators, &g)
	for _, c := range creators {
		switch {
		case err == nil && created[c.key]:
			c.answer = nil
		case err != nil && !rolledBack(err):
			c.answer = err
		}
	}
}

// createsOn runs the function of c on g, and reports whether that has only created its record,
// with any notes.
func (c *call) createsOn(g *guess) bool {
	src := &guessSource{key: c.key, guess: g}
	if ran, err := c.run(src, g.now); !ran || err != nil {
		return false
	}
	for change := range c.tx.Changes() { // it can have read no other
		c.created = &change.Record
	}
	return c.created != nil && c.created.Generation == g.lastID
}

// create commits those of the calls for which g is right, and returns their keys.
func (s *session) create(calls []*call, g *guess) (created map[string]bool, err error) {
	slices.SortFunc(calls, func(a, b *call) int { return cmp.Compare(a.key, b.key) })
	var (
		rows                  = newRecordColumns(len(calls))
		flips                 []int32
		owners, names, values [][]byte
		wake                  record.Instant
	)
	for i, c := range calls {
		rows.add(c.created)
		flips = record.AppendFlips(flips, rows.data[i])
		wake = record.Sooner(wake, c.created.Wake)
		for _, n := range c.tx.NoteChanges() {
			owners, names, values = append(owners, rows.key[i]), append(names, []byte(n.Name)), append(values, n.Value)
		}
	}
	sql, args := &s.sql.create, rows.args(s.engine)
	at := pgtype.Timestamptz{Time: g.now.Time(), Valid: !s.engineClock}
	args = append(args, flips, int64(g.firstID), g.header, at)
	if len(names) > 0 {
		sql, args = &s.sql.createWithNotes, append(args, owners, names, values)
	}

	s.now = g.now
	s.tuneToCreate()
	s.announce(wake)
	created = make(map[string]bool, len(calls))
	var (
		key   []byte
		id    int64
		began time.Time
	)
	s.query(sql.of(len(calls)), args, []any{&key, &id, &began}, func() { created[string(key)] = true })
	sent := time.Now()
	if err := s.commit(); err != nil || len(created) == 0 {
		return nil, err
	}
	s.outlook.saw(sent, began, id)
	return created, nil
}

// A guessSource is a [driver.Source] in which one key is absent.
type guessSource struct {
	narrowSource
	key   string
	guess *guess
	drawn bool
}

func (s *guessSource) Load(r *record.Record) error {
	if r.Key != s.key {
		return errAlone
	}
	return nil
}

func (s *guessSource) Note(name string) ([]byte, error) {
	if name != record.HeaderNote {
		return nil, errAlone
	}
	return s.guess.header, nil
}

func (s *guessSource) NextID() (uint64, error) {
	if s.drawn {
		return 0, errAlone
	}
	s.drawn = true
	return s.guess.lastID, nil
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
	return insertRecords + ` SELECT $1::text, k, ` + renumbered + `, rank - less, early, late, ` + instantColumns + `
		FROM (SELECT *, rank - ` + drawID + ` AS less, n * ` + fmt.Sprint(stride) + ` - ` + fmt.Sprint(stride-1) + ` AS first
			FROM (SELECT ` + rows + `) AS given (k, data, rank, early, late, ` + instantColumns + `, n)
			WHERE (SELECT true` + thatKey + `) IS NULL AND ` + headerValue + ` IS NOT DISTINCT FROM $17::bytea
				AND (SELECT $18::timestamptz IS NULL OR clock_timestamp() - $18::timestamptz BETWEEN '0' AND '` + milliseconds(maxGuessAge) + ` ms')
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
