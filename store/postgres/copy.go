package postgres

import (
	"github.com/jackc/pgx/v5"

	"github.com/lapse/lapse/internal/record"
)

// minCopied is from how many new records on COPY is worth its round trips. It fills a page
// of the table at a time, and the server works while this process still encodes.
const minCopied = 500

// copyNew inserts the new records of w by COPY, and takes them out of w, if they are many.
// It leaves them to INSERT in a caller's transaction, which need not be one of pgx's own, and
// under row-level security, where the server refuses COPY.
func (s *source) copyNew(w *writeSet) error {
	if len(w.inserted) < minCopied || s.joined() || s.impatient {
		return nil
	}
	if s.secured == nil {
		s.query(s.sql.rowSecurity, nil, []any{&s.secured}, func() {})
	}
	if s.batch.Len() > 0 {
		if err := s.flush(); err != nil {
			return err
		}
	}
	if *s.secured {
		return nil
	}
	all := w.inserted
	w.inserted = nil
	var row []any
	var data []byte
	rows := pgx.CopyFromSlice(len(all), func(i int) ([]any, error) {
		data = record.Append(data[:0], all[i])
		row = s.appendRow(row[:0], all[i], data)
		return row, nil
	})
	return s.line.await(func() error {
		_, err := s.line.conn.CopyFrom(s.ctx, pgx.Identifier{string(s.schema), "lapse_records"}, recordColumnNames, rows)
		return err
	})
}

var recordColumnNames = []string{
	"engine", "key", "record", "rank", "early", "late",
	"wake_sec", "wake_nsec", "deadline_sec", "deadline_nsec", "due_sec", "due_nsec", "trying_sec", "trying_nsec",
}

// appendRow appends the values of those columns, for r and its stored form.
func (s *session) appendRow(row []any, r *record.Record, data []byte) []any {
	row = append(row, s.engine, []byte(r.Key), data, int64(r.Rank()), int16(r.Early), int16(r.Late))
	for _, at := range instants(r) {
		sec, nsec := split(at)
		row = append(row, sec, nsec)
	}
	return row
}
