package postgres

import (
	"context"
	"fmt"

	"github.com/lapse/lapse/internal/driver"
)

// All the engines of a schema draw their IDs from one sequence, and go on doing so while
// an import raises it. setval would move it back if they passed the new value between
// the look and the call, and two objects would then share a generation. It also needs a
// right that the application's role may lack. So the sequence is raised by drawing from
// it, and set only across a gap that nobody closes in a moment.
const (
	// drawnAtOnce takes the server well under a second.
	drawnAtOnce = 1 << 20

	// mostDrawn takes it minutes.
	mostDrawn = 1 << 30

	generations = `({schema text} || '.lapse_generations')`

	// A role that may only read the tables, like a standby, knows of no value.
	lastGeneration = `SELECT coalesce(CASE WHEN has_sequence_privilege(` + generations + `, 'SELECT, USAGE')
		THEN pg_sequence_last_value(` + generations + `::regclass) END, 0)`

	leapSequence = `SELECT CASE WHEN has_sequence_privilege(` + generations + `, 'UPDATE') AND drawn < $1::bigint - $2::bigint
		THEN setval(` + generations + `, $1::bigint) ELSE drawn END FROM nextval(` + generations + `) AS drawn`

	drawSequence = `SELECT max(` + drawID + `) FROM generate_series(1, $1::bigint)`
)

// SkipIDs implements [driver.Backend].
func (b *backend) SkipIDs(ctx context.Context, through uint64) error {
	last, err := b.moveSequence(ctx, leapSequence, int64(through), drawnAtOnce)
	if err == nil && last+mostDrawn < through {
		return fmt.Errorf("postgres: the sequence %s.lapse_generations must be raised from %d to %d: grant this role UPDATE on it, and import again",
			b.schema.quoted(), last, through)
	}
	for err == nil && last < through {
		last, err = b.moveSequence(ctx, drawSequence, int64(min(through-last, drawnAtOnce)))
	}
	return err
}

// moveSequence runs a statement that returns the sequence's new value. Imports take
// turns at that, so that none sets it back below another's.
func (b *backend) moveSequence(ctx context.Context, sql string, args ...any) (last uint64, err error) {
	s, err := b.begin(ctx, locking, driver.Hint{Own: true})
	if err != nil {
		return 0, err
	}
	defer s.close()
	s.batch.Queue(lockExclusive, b.schema.lockID("sequence"))
	s.query(b.schema.expand(sql), args, []any{&last}, func() {})
	err = s.commit()
	return last, err
}
