package postgres

import (
	"cmp"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// stream sends what has been queued, and then runs sql with the arguments that next returns, until
// that is nil. A batch would encode them all before it sent the first. Here the server works on one
// while the next is made, and only that one is in memory. The transaction must be the Store's own.
func (s *session) stream(sql string, types []uint32, next func() (args []any)) error {
	if s.batch.Len() > 0 {
		if err := s.flush(); err != nil {
			return err
		}
	}
	return s.line.await(func() (err error) {
		pipeline := s.line.conn.PgConn().StartPipeline(s.ctx)
		pipeline.SendPrepare("", sql, types)
		var query pgx.ExtendedQueryBuilder
		for args := next(); args != nil && err == nil; args = next() {
			if err = query.Build(s.line.conn.TypeMap(), &pgconn.StatementDescription{ParamOIDs: types}, args); err == nil {
				pipeline.SendQueryPrepared("", query.ParamValues, query.ParamFormats, nil)
				err = pipeline.Flush()
			}
		}
		return cmp.Or(err, pipeline.Sync(), firstError(pipeline), pipeline.Close())
	})
}

// firstError reads results up to the first that is an error. Close would tell only the last, which
// after a fatal one is that the connection has ended.
func firstError(pipeline *pgconn.Pipeline) error {
	for {
		result, err := pipeline.GetResults()
		if rows, ok := result.(*pgconn.ResultReader); ok && err == nil {
			_, err = rows.Close()
		}
		if err != nil || result == nil {
			return err
		}
	}
}
