package postgres

import (
	"github.com/jackc/pgx/v5"

	"github.com/lapse/lapse/internal/record"
)

// mayCopy reports whether the transaction can use COPY. A caller's need not be one of pgx's own,
// and under row-level security the server refuses it. It sends what has been queued.
func (s *session) mayCopy() (may bool, err error) {
	if s.joined() {
		return false, nil
	}
	var secured bool
	s.query(s.sql.rowSecurity, nil, []any{&secured}, func() {})
	err = s.flush()
	return err == nil && !secured, err
}

// copyRecords inserts records by COPY, with which the server works while this process still encodes.
func (s *session) copyRecords(all []*record.Record) error {
	var row []any
	var data []byte
	var encoder record.Encoder
	rows := pgx.CopyFromSlice(len(all), func(i int) ([]any, error) {
		data = encoder.Append(data[:0], all[i])
		row = appendSchedule(append(row[:0], s.engine, []byte(all[i].Key), data, int64(all[i].Rank())), all[i])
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

// appendSchedule appends the values of the last ten of those columns.
func appendSchedule(row []any, r *record.Record) []any {
	row = append(row, int16(r.Early), int16(r.Late))
	for _, at := range instants(r) {
		sec, nsec := split(at)
		row = append(row, sec, nsec)
	}
	return row
}
