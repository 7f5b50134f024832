package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
)

type txKey struct{}

// A carried is a caller's transaction, which may be nil by mistake.
type carried struct{ tx callersTx }

// A callersTx is what the Store needs of one.
type callersTx interface {
	querier
	Conn() *pgx.Conn // nil if it cannot be seen
}

// WithTx returns a context with which the calls of an Engine or a Rotator on a
// [Store] commit or roll back with tx. They see what tx has written. tx must be on
// the Store's database, and like tx the context serves one goroutine at a time.
//
// Each call runs in a savepoint, so one that is refused leaves tx usable. A change
// locks its object, and others that it reads, such as owners, until tx ends. Do not
// change them without this context meanwhile, and keep tx short: a cascade or a
// handler's result that needs one of them is put off, while other delivery goes on.
//
// If the context ends while a call is at the server, pgx closes the connection, and
// all of tx is lost. An engine on another kind of store ignores tx.
//
// Get, List and Explain lock nothing. To keep an object as it is until tx ends,
// read it in an Update.
//
// A deadlock, or a serialization failure at REPEATABLE READ or SERIALIZABLE, comes
// back as a [github.com/jackc/pgx/v5/pgconn.PgError] with its usual code. The caller then runs its whole
// transaction again.
//
// Run and RunDue never claim or settle events in tx. A value that a Rotator
// generates in tx is forgotten if tx rolls back, and never reaches OnDestroy.
func WithTx(ctx context.Context, tx pgx.Tx) context.Context {
	return context.WithValue(ctx, txKey{}, carried{tx})
}

// A bracket is the statements that begin and end a transaction.
type bracket struct {
	begin, commit string
	rollback      []string
}

var (
	locking  = &bracket{"BEGIN ISOLATION LEVEL READ COMMITTED", "COMMIT", []string{"ROLLBACK"}}
	snapshot = &bracket{"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "COMMIT", []string{"ROLLBACK"}}
	nested   = &bracket{"SAVEPOINT lapse_call", "RELEASE lapse_call", []string{"ROLLBACK TO lapse_call", "RELEASE lapse_call"}}
)

// patience is how long a server may take to end a transaction for a caller whose
// context has ended.
const patience = 5 * time.Second

// A session is one transaction, or one savepoint in the caller's. Statements are
// queued, and go to the server together.
type session struct {
	*backend
	ctx     context.Context
	bracket *bracket
	line    *line
	batch   *pgx.Batch
	after   func() error // Hint.After
	ended   bool

	// conflict is set by a row that shows one. An error from its callback would
	// hide whether the statements after it have run.
	conflict bool

	began         time.Time // by the database's clock
	now           record.Instant
	readCommitted bool
	tuned         bool
}

// begin returns a session, which the caller must close. Unless it is for the
// engine's own work, it joins the transaction that ctx carries.
func (b *backend) begin(ctx context.Context, br *bracket, h driver.Hint) (*session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s := &session{backend: b, ctx: ctx, bracket: br, batch: new(pgx.Batch), after: h.After}
	switch c, ok := ctx.Value(txKey{}).(carried); {
	case !ok || h.Own:
		line, err := b.acquire(ctx, h.Urgent)
		if err != nil {
			return nil, err
		}
		s.line = line
	case c.tx == nil:
		return nil, refusal.Invalidf("postgres.WithTx or WithSQLTx was given a nil transaction")
	default:
		s.line, s.bracket = b.join(c.tx), nested
	}
	s.batch.Queue(s.bracket.begin)
	return s, nil
}

func (s *session) joined() bool { return s.line.kind == callersTransaction }

// query queues a query. It will scan each row into the given places, and call each.
func (s *session) query(sql string, args, into []any, each func()) {
	s.batch.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, into, func() error {
			each()
			return nil
		})
		return err
	})
}

// flush runs the queued statements in one round trip. The first error skips the rest.
func (s *session) flush() error { return s.finish(s.ctx) }

// finish is flush, followed by statements that end the transaction.
func (s *session) finish(ctx context.Context, ending ...string) error {
	batch := s.takeBatch()
	for _, sql := range ending {
		batch.Queue(sql)
	}
	if err := s.line.send(ctx, batch); err != nil {
		return err
	}
	s.ended = len(ending) > 0
	if s.conflict {
		return errConflict
	}
	return nil
}

// commit is finish for a transaction that writes. Once begun it waits for the
// outcome, unless the server still has not answered a while after s.ctx has ended.
func (s *session) commit() error {
	ctx := s.ctx
	if err := ctx.Err(); err != nil {
		return err
	}
	if ctx.Done() != nil && !s.joined() {
		detached, giveUp := context.WithCancel(context.WithoutCancel(ctx))
		defer giveUp()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(patience, giveUp) })()
		ctx = detached
	}
	if s.after != nil {
		if err := s.finish(ctx); err != nil {
			return err
		}
		if err := s.after(); err != nil {
			return err
		}
	}
	return s.finish(ctx, s.bracket.commit)
}

// close rolls back what has not ended, and gives back the connection.
func (s *session) close() {
	defer s.line.release() // even if the pool's tracer panics
	if !s.ended {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), patience)
		defer cancel()
		for _, sql := range s.bracket.rollback {
			// After a failure the pool drops the connection, or the caller's
			// transaction cannot commit.
			if err := s.line.exec(ctx, sql); err != nil {
				break
			}
		}
	}
}
