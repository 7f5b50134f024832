// Package postgres keeps the state of engines in PostgreSQL, for a service that runs
// several replicas.
//
// Any replica takes any call, and all that run share delivery. A replica claims an
// event with a lease, which it renews while the handler runs. If it dies, another
// delivers the event once the lease has lapsed. The database's clock decides when
// an object is due, so the clocks of replicas need not agree.
//
// [WithTx] makes a call commit or roll back together with the caller's own rows.
package postgres

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/refusal"
)

// A Config holds the settings of a [Store]. The zero Config is valid.
type Config struct {
	// Schema is where the tables are. It is taken as it is, capitals and all, and
	// may hold other tables too. Empty means "lapse".
	Schema string

	// SkipMigrate makes Open only check the version of the tables, for a role
	// without the right to create them. [Migrations] returns the SQL. Tables of
	// version 1 serve for all but controls.
	SkipMigrate bool

	// Lease is how long a claim outlasts a replica that stops renewing it. It is
	// at least 10 ms. Zero means 30 s. Connections that have gone silent are given up
	// after a third of it, but no sooner than 3 s and no later than 20 s.
	Lease time.Duration

	// Poll is how often Run looks for the changes of other replicas, in case it was
	// not notified of them. It is at least 1 ms. Zero means 1 s.
	Poll time.Duration

	// EngineClock takes the time from the Clock of each engine, for tests.
	// Otherwise the database's clock decides.
	EngineClock bool
}

func (c *Config) check() error {
	const minLease, minPoll = 10 * time.Millisecond, time.Millisecond
	switch {
	case c.Lease != 0 && c.Lease < minLease:
		return refusal.Invalidf("Config.Lease is %v; it must be at least %v, or zero for the default", c.Lease, minLease)
	case c.Poll != 0 && c.Poll < minPoll:
		return refusal.Invalidf("Config.Poll is %v; it must be at least %v, or zero for the default", c.Poll, minPoll)
	}
	return nil
}

type seal = driver.Seal

// A Store is the Config.Store of any number of engines and rotators, which their
// names tell apart. It is safe for concurrent use. It needs no closing: the few
// connections that it opens beside the caller's pool close when they are not in use.
type Store struct {
	seal
	*connector
	listener    *listener
	schema      schema
	sql         *statements
	lease, poll time.Duration
	engineClock bool
	hooked      bool  // the pool prepares a connection for each caller, perhaps from its context
	noNotes     error // why notes cannot be kept, or nil
}

// Open returns a Store on pool. It creates or upgrades the tables if they need it,
// which any number of replicas may do at once. Tables of a newer release are
// refused, and left as they are.
func Open(ctx context.Context, pool *pgxpool.Pool, cfg Config) (*Store, error) {
	s, err := open(ctx, pool, &cfg)
	if err != nil {
		return nil, fmt.Errorf("postgres: open: %w", err)
	}
	return s, nil
}

func open(ctx context.Context, pool *pgxpool.Pool, cfg *Config) (*Store, error) {
	if pool == nil {
		return nil, refusal.Invalidf("the pool is nil")
	}
	schema, err := newSchema("Config.Schema", cfg.Schema)
	if err = cmp.Or(err, cfg.check()); err != nil {
		return nil, err
	}
	s := &Store{
		schema:      schema,
		lease:       cmp.Or(cfg.Lease, 30*time.Second),
		poll:        cmp.Or(cfg.Poll, time.Second),
		engineClock: cfg.EngineClock,
		hooked:      hasAcquireHook(pool.Config()),
	}
	s.connector = newConnector(pool, s.lease)
	s.listener = &listener{conns: s.connector}
	if err := s.prepareTables(ctx, !cfg.SkipMigrate); err != nil {
		return nil, fmt.Errorf("schema %q: %w", schema, err)
	}
	s.sql = newStatements(schema)
	s.seal = driver.NewSeal(func(_ context.Context, name string, c clock.Clock) (driver.Backend, error) {
		// A Touch guesses only at what this Engine has written, so it starts with credit.
		return &backend{Store: s, engine: name, clock: c, outlook: outlook{touches: maxCredit}}, nil
	})
	s.seal = driver.WithLister(s.seal, s.engineNames)
	return s, nil
}

func (s *Store) prepareTables(ctx context.Context, migrate bool) error {
	line, err := s.acquire(ctx, false)
	if err != nil {
		return err
	}
	defer line.release()
	return line.await(func() (err error) {
		s.noNotes, err = s.schema.prepare(ctx, line.conn, migrate)
		return err
	})
}

// A backend is the part of a Store that belongs to one engine.
type backend struct {
	*Store
	engine  string
	clock   clock.Clock
	calls   callQueue
	outlook outlook
	touched recall
}

// stepSize is large enough that the round trips and the commit of a step cost
// little beside its rows.
const stepSize = 512

// Traits implements [driver.Backend].
func (b *backend) Traits() driver.Traits {
	return driver.Traits{StepSize: stepSize, Lease: b.lease, OwnClock: !b.engineClock, NoNotes: b.noNotes}
}
