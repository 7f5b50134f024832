package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"reflect"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lapse/lapse/internal/refusal"
)

// An SQLTx is a transaction of database/sql, or of a library that is built on it: a
// [sql.Tx], an sqlx or ent transaction, the Statement.ConnPool of one of GORM, or the Tx
// that one of bun embeds.
type SQLTx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// WithSQLTx is [WithTx] for a transaction of database/sql, with any driver for PostgreSQL.
// If tx is no transaction, as a [sql.DB] is not, calls fail with expiry.ErrInvalid and
// change nothing.
//
// database/sql sends one statement at a time, so a call takes about ten round trips where
// WithTx takes two. Errors of the server are the driver's: ask for their SQLState. The Store
// cannot see the connection, so give the context a deadline in case that goes silent.
func WithSQLTx(ctx context.Context, tx SQLTx) context.Context {
	var c carried
	if v := reflect.ValueOf(tx); v.IsValid() && (v.Kind() != reflect.Pointer || !v.IsNil()) {
		c.tx = sqlTx{tx}
	}
	return context.WithValue(ctx, txKey{}, c)
}

// The Store speaks pgx. An sqlTx runs its batches through database/sql, one statement after
// another, so that there is only one set of statements, and one way to lock and to retry.
type sqlTx struct{ tx SQLTx }

// Conn returns nil, since database/sql does not give up a transaction's connection.
func (t sqlTx) Conn() *pgx.Conn { return nil }

// noActiveTransaction is the server's answer to the savepoint with which each call begins,
// if there is no transaction.
const noActiveTransaction = "25P01"

func (t sqlTx) Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	args, err := plainArguments(args)
	if err == nil {
		_, err = t.tx.ExecContext(ctx, query, args...)
	}
	if code(err) == noActiveTransaction {
		err = refusal.Invalidf("postgres.WithSQLTx was given a %T, which is not in a transaction", t.tx)
	}
	return pgconn.CommandTag{}, err
}

func (t sqlTx) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	return &sqlBatch{ctx: ctx, tx: t, left: batch.QueuedQueries}
}

// plainArguments writes each array as text, which is the one form that all drivers take.
func plainArguments(args []any) ([]any, error) {
	plain := make([]any, len(args))
	var types *pgtype.Map
	for i, arg := range args {
		plain[i] = arg
		if _, isBytes := arg.([]byte); isBytes || reflect.ValueOf(arg).Kind() != reflect.Slice {
			continue
		}
		if types == nil {
			types = pgtype.NewMap()
		}
		var oid uint32 = pgtype.Int8ArrayOID // as text, all integers look alike
		if reflect.TypeOf(arg).Elem() == reflect.TypeFor[[]byte]() {
			oid = pgtype.ByteaArrayOID
		}
		text, err := types.Encode(oid, pgtype.TextFormatCode, arg, nil)
		if err != nil {
			return nil, err
		}
		plain[i] = sql.NullString{String: string(text), Valid: text != nil}
	}
	return plain, nil
}

// An sqlBatch runs its statements when it is closed, which is all that a line does with one.
type sqlBatch struct {
	pgx.BatchResults // for the methods that the Store never calls

	ctx  context.Context
	tx   sqlTx
	left []*pgx.QueuedQuery
}

func (b *sqlBatch) Close() (err error) {
	for ; len(b.left) > 0 && err == nil; b.left = b.left[1:] {
		if q := b.left[0]; q.Fn != nil {
			err = q.Fn(b)
		} else {
			_, err = b.tx.Exec(b.ctx, q.SQL, q.Arguments...)
		}
	}
	return err
}

// Query runs the statement at hand. As in pgx, its error comes from the rows too.
func (b *sqlBatch) Query() (pgx.Rows, error) {
	r := new(sqlRows)
	args, err := plainArguments(b.left[0].Arguments)
	if err == nil {
		r.rows, err = b.tx.tx.QueryContext(b.ctx, b.left[0].SQL, args...)
	}
	r.err = err
	return r, err
}

type sqlRows struct {
	pgx.Rows // for the methods that the Store never calls

	rows *sql.Rows // nil if the query has failed
	err  error
}

func (r *sqlRows) Next() bool { return r.err == nil && r.rows.Next() }

func (r *sqlRows) Scan(into ...any) error {
	places := make([]any, len(into))
	for i, place := range into {
		switch place.(type) {
		case nil:
			place = new(any)
		case *[]int64:
			place = pgtype.NewMap().SQLScanner(place)
		}
		places[i] = place
	}
	return r.rows.Scan(places...)
}

func (r *sqlRows) Close() {
	if r.rows != nil {
		r.err = cmp.Or(r.err, r.rows.Close())
	}
}

func (r *sqlRows) Err() error {
	if r.err != nil {
		return r.err
	}
	return r.rows.Err()
}

func (r *sqlRows) CommandTag() pgconn.CommandTag { return pgconn.CommandTag{} }
