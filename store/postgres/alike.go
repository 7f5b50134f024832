package postgres

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lapse/lapse/internal/record"
)

// The objects of a load are created at one time, and often with one policy. Their rows then differ
// only in the key, the generation, the checksum and maybe the value. To a server that is far, the rest
// takes longer to send than to store. So what such rows share is sent once, and the server puts
// them together. For one that is near, COPY is quicker.

const (
	// minAlike is how many such rows are worth a statement of their own.
	minAlike = 32

	// maxAlike bounds a statement, so that the server starts on one while the next is on its way.
	maxAlike = 512

	// Beside a value of more than maxAlikeValue bytes, what the rows share is too little to matter.
	maxAlikeValue = 512
)

// sendAlike inserts the records at the front of all, for as long as they come in runs that are
// alike. It returns the rest.
func (s *session) sendAlike(all []*record.Record) (rest []*record.Record, err error) {
	if alikeRun(all) == 0 {
		return all, nil
	}
	var stored [][]byte
	var buf []byte
	var encoder record.Encoder
	err = s.stream(s.sql.insertAlike, alikeTypes, func() (args []any) {
		run := all[:alikeRun(all)]
		if len(run) == 0 {
			return nil
		}
		stored, buf, all = stored[:0], buf[:0], all[len(run):]
		for _, r := range run {
			start := len(buf)
			buf = encoder.Append(buf, r)
			stored = append(stored, buf[start:])
		}
		return s.alikeArgs(run, stored)
	})
	return all, err
}

// alikeRun returns how many records at the front of all go in one statement, or 0 if too few are alike.
func alikeRun(all []*record.Record) (n int) {
	for n < min(len(all), maxAlike) && all[n].Schedule == all[0].Schedule && all[n].ValueBytes() <= maxAlikeValue {
		n++
	}
	if n < minAlike {
		return 0
	}
	return n
}

// alikeArgs returns the arguments of insertAlike for a run of records, and their stored forms.
func (s *session) alikeArgs(run []*record.Record, stored [][]byte) []any {
	from, to := sharedStretch(stored)
	size := 0
	for i, r := range run {
		size += len(r.Key) + len(stored[i]) - (to - from)
	}
	buf := make([]byte, 0, size)
	keys, own, ranks := make(byteaArray, len(run)), make(byteaArray, len(run)), make([]int64, len(run))
	for i, r := range run {
		row := append(append(append(buf, r.Key...), stored[i][:from]...), stored[i][to:]...)
		keys[i], own[i], ranks[i], buf = row[:len(r.Key)], row[len(r.Key):], int64(r.Rank()), row[len(row):]
	}
	return append(appendSchedule([]any{s.engine, keys, own, ranks}, run[0]), stored[0][from:to], from)
}

type byteaArray = pgtype.FlatArray[[]byte]

// sharedStretch returns the longest stretch in which all have the same bytes.
func sharedStretch(all [][]byte) (from, to int) {
	first := all[0]
	differs := make([]byte, len(first))
	for _, other := range all[1:] {
		differs = differs[:min(len(differs), len(other))]
		for i := range differs {
			differs[i] |= first[i] ^ other[i]
		}
	}
	start := 0
	for i, d := range differs {
		if d != 0 {
			start = i + 1
		} else if i+1-start > to-from {
			from, to = start, i+1
		}
	}
	return from, to
}

// insertAlike takes the arguments of insert, but with one schedule for all rows, and with the
// bytes $15 cut out of each record behind its first $16.
const insertAlike = intoRecords + ` SELECT $1::text, unnest($2::bytea[]),
	overlay(unnest($3::bytea[]) PLACING $15::bytea FROM $16::integer + 1 FOR 0), unnest($4::bigint[]), ` + oneSchedule

// alikeTypes are those of its parameters.
var alikeTypes = slices.Concat(
	[]uint32{pgtype.TextOID, pgtype.ByteaArrayOID, pgtype.ByteaArrayOID, pgtype.Int8ArrayOID, pgtype.Int2OID, pgtype.Int2OID},
	slices.Repeat([]uint32{pgtype.Int8OID, pgtype.Int4OID}, 4),
	[]uint32{pgtype.ByteaOID, pgtype.Int4OID},
)
