package postgres

import (
	"math"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lapse/lapse/internal/record"
)

// The server plans a prepared statement once for each connection, and keeps that plan
// as the table grows. One that was made for an empty table would scan a full one. So
// every statement runs with settings that rule out scans and sorts.
//
// A transaction of the store's own sets them once. In a caller's they would outlast
// the savepoint, and the caller may run its own statements between any two of ours.
// So there each round trip begins by saving the caller's settings in lapse.saved, and
// ends by restoring them. If it fails halfway, the rollback does that.
//
// lapse.format tells the trigger of [createFence] whether the writer sees controls.
const (
	ourSettings = `
		set_config('plan_cache_mode', 'force_generic_plan', true),
		set_config('enable_seqscan', 'off', true),
		set_config('enable_sort', 'off', true),
		set_config('jit', 'off', true),
		set_config('lapse.format', $1::text, true)`

	// This also has the server end a transaction whose replica has frozen, and would
	// hold its locks for ever. Only such a transaction has a join, in updateAt.
	tuneOwn = `SELECT` + ourSettings + `, set_config('idle_in_transaction_session_timeout', $2::text, true),
		set_config('enable_nestloop', 'on', true)`

	// A guess waits for no lock. An insert has no SKIP LOCKED, so the shortest time-out stands in for it.
	tuneGuess = tuneOwn + `, set_config('lock_timeout', '1', true)`

	// OFFSET keeps the subquery apart, so that it runs first.
	tuneCallers = `SELECT` + ourSettings + ` FROM (SELECT set_config('lapse.saved', concat_ws(',',
		current_setting('plan_cache_mode'), current_setting('enable_seqscan'),
		current_setting('enable_sort'), current_setting('jit')), true) OFFSET 0) AS saved`

	restoreCallers = `SELECT
		set_config('plan_cache_mode', saved[1], true),
		set_config('enable_seqscan', saved[2], true),
		set_config('enable_sort', saved[3], true),
		set_config('jit', saved[4], true),
		set_config('lapse.format', '', true)
		FROM (SELECT string_to_array(current_setting('lapse.saved'), ',') OFFSET 0) AS callers (saved)`
)

// tune queues the settings for the statements that follow.
func (s *session) tune() {
	s.tuned = true
	format := "2"
	if s.noNotes != nil {
		format = "1"
	}
	if s.joined() {
		s.batch.Queue(tuneCallers, format)
	} else {
		s.batch.Queue(tuneOwn, format, milliseconds(max(s.lease, patience)))
	}
}

// tuneToGuess is tune for a transaction that runs on a [guess].
func (s *session) tuneToGuess() {
	s.batch.Queue(tuneGuess, "2", milliseconds(max(s.lease, patience)))
}

// takeBatch returns the statements of a round trip, and begins those of the next.
func (s *session) takeBatch() *pgx.Batch {
	batch := s.batch
	s.batch = new(pgx.Batch)
	if s.tuned && s.joined() {
		batch.Queue(restoreCallers)
		s.tune()
	}
	return batch
}

// milliseconds returns d as a time-out of the server's, for which 0 would mean none.
func milliseconds(d time.Duration) string {
	return strconv.FormatInt(min(max(d.Milliseconds(), 1), math.MaxInt32), 10)
}

// lateLockWait bounds each wait for a lock after an update's first round trip. Such
// waits are out of order, and may be part of a commit, which no context interrupts.
const lateLockWait = 500 * time.Millisecond

var limitLateLockWaits = `set_config('lock_timeout', '` + milliseconds(lateLockWait) + `', true)`

// limitLockWaits queues a bound on each later wait for a lock. A caller's transaction
// keeps its own.
func (s *session) limitLockWaits(d time.Duration) {
	if !s.joined() {
		s.batch.Queue(setLockTimeout, milliseconds(d))
	}
}

// A column is a value that is read along with the time, to save a statement.
type column struct {
	sql  string
	arg  any // its $1, or nil; only one column may have one
	into any
}

// readTime queues the reading of s.now, which thus comes after the locks that are
// queued already. It also finds out whether each statement takes a new snapshot.
func (s *session) readTime(columns ...column) {
	var now time.Time
	sql := `SELECT clock_timestamp(), now(), current_setting('transaction_isolation') LIKE 'read %'`
	into := append(make([]any, 0, 6), &now, &s.began, &s.readCommitted)
	if s.bracket == locking {
		columns = append(columns, column{sql: limitLateLockWaits})
	}
	var args []any
	for _, c := range columns {
		sql += ", " + c.sql
		into = append(into, c.into)
		if c.arg != nil {
			args = append(args, c.arg)
		}
	}
	s.query(sql, args, into, func() {
		if s.engineClock {
			now = s.clock.Now()
		}
		s.now = record.At(now)
	})
}
