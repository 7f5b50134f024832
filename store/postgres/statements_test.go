package postgres

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/lapse/lapse/internal/effort"
)

// fill adds n records, and many notes. One in a thousand is due; half of the others are held, and half
// far off.
func fill(t *testing.T, s *Store, n int) {
	s.exec(t, `INSERT INTO {schema}.lapse_records
		(engine, key, record, rank, early, late, wake_sec, deadline_sec, wake_nsec, deadline_nsec, due_nsec, trying_nsec)
		SELECT 'test', int8send(i), 'x', i, 1, 2,
			CASE WHEN i % 1000 = 0 THEN i WHEN i % 2 = 0 THEN 200000000000 + i END, i, 0, 0, 0, 0
		FROM generate_series(1, $1::bigint) AS i`, n)
	s.exec(t, `INSERT INTO {schema}.lapse_notes SELECT 'test', int8send(i), 'x' FROM generate_series(1, $1::bigint) AS i`, min(n, 100_000))
}

// tuned is the settings of the store's own transactions.
var tuned = strings.NewReplacer("$1", "'2'", "$2", "'0'").Replace(tuneOwn) + `, set_config('lapse.places', '{"(9,2)"}', true)`

var blocks = regexp.MustCompile(`Buffers: shared(?: hit=(\d+))?(?: read=(\d+))?`)

// explain runs a prepared statement, and returns its plan and how many blocks it read.
func explain(t *testing.T, conn *pgx.Conn, setup, call string) (plan string, read int) {
	t.Helper()
	_, err := conn.Exec(t.Context(), "BEGIN; "+setup)
	must(t, err)
	rows, _ := conn.Query(t.Context(), "EXPLAIN (ANALYZE, BUFFERS) EXECUTE "+call, pgx.QueryExecModeSimpleProtocol)
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	must(t, err)
	_, err = conn.Exec(t.Context(), "ROLLBACK")
	must(t, err)
	plan = strings.Join(lines, "\n")
	for _, count := range blocks.FindStringSubmatch(plan + "Buffers: shared")[1:] {
		n, _ := strconv.Atoi(count)
		read += n
	}
	return plan, read
}

func TestStatementsUseTheirIndexesInALargeTable(t *testing.T) {
	n := effort.Pick(20_000, 20_000, 1_000_000)
	s := openStore(t, Config{})
	pooled, err := s.pool.Acquire(t.Context())
	must(t, err)
	defer pooled.Release()
	conn := pooled.Conn()

	const keys = `'test', ARRAY[int8send(5), int8send(17777)]`
	statements := []struct{ sql, args, index string }{
		{s.sql.queue, `'test', NULL, NULL, 17, 0, 0, 0, false`, "lapse_records_wake"},
		{s.sql.peek, `'test', 9000, 0, 17, 0, 0, 0`, "lapse_records_wake"},
		{s.sql.nthWake, `'test', 10, 0, 0, 0`, "lapse_records_wake"},
		{s.sql.notify, `'test', 5000, 0, ''`, "lapse_records_wake"},
		{s.sql.lock.one, `'test', int8send(5)`, "lapse_records_pkey"},
		{s.sql.tryLock.many, keys, "lapse_records_pkey"},
		{s.sql.tryLockSmall.many, keys, "lapse_records_pkey"},
		{"SELECT " + s.sql.header, `'test'`, "lapse_notes_pkey"},
		{s.sql.readNotes, keys, "lapse_notes_pkey"},
		{s.sql.removeNotes, keys, "lapse_notes_pkey"},
		{s.sql.noteRange, `'test', int8send(15000), '\xff', 10`, "lapse_notes_pkey"},
		{s.sql.remove, keys, "lapse_records_pkey"},
		{s.sql.below, keys + `, 10`, "lapse_edges_pkey"},
		{s.sql.firstReferrers, keys + `, 10`, "lapse_edges_pkey"},
		{s.sql.present, keys, "lapse_records_pkey"},
		{s.sql.anyBetween, `'test', int8send(5), '\xff'`, "lapse_records_pkey"},
		{s.sql.removeAt, `'{"(9,1)"}'`, "Tid Scan"},
		{s.sql.updateAt, `'{"(9,1)"}', '{k}', '{r}'` + strings.Repeat(`, '{1}'`, 11), "Tid Scan"},
		{s.sql.lockUnchanged, keys + `, '{x,x}'`, "lapse_records_pkey"},
		{s.sql.rewriteLocked, `'test', '{k}', '{r}'` + strings.Repeat(`, '{1}'`, 11) + `, NULL, NULL`, "Tid Scan"},
		{s.sql.create.one, `'test', int8send(5), 'x', 0, 1, 2, 0, 0, 0, 0, 0, 0, 0, 0, '{}', 1, NULL, NULL`, "lapse_records_pkey"},
		{s.sql.byKey, `'test', NULL, NULL, 2, int8send(15000), int8send(15100), 10`, "lapse_records_pkey"},
		{s.sql.byDeadline, `'test', NULL, NULL, 0, '', '\xff', 90000, 0, 15000, 0, 0, 10`, "lapse_records_deadline"},
		{s.sql.countKeys, `'test', NULL, NULL, 1, int8send(15000), int8send(15100)`, "lapse_records_pkey"},
		{s.sql.countDue, `'test', NULL, NULL, 1, '', '\xff', 100, 0`, "lapse_records_deadline"},
	}
	check := func(when, setup string, count int) {
		for i, st := range statements[:count] {
			plan, read := explain(t, conn, setup, fmt.Sprintf("s%d(%s)", i, st.args))
			if !strings.Contains(plan, st.index) || strings.Contains(plan, "Seq Scan") || strings.Contains(plan, "Sort") || read > 150 {
				t.Errorf("%s: %s\nread %d blocks by\n%s", when, st.sql, read, plan)
			}
		}
	}
	// The plans are made for a table that is known to be empty, and kept as it grows.
	s.exec(t, "ALTER TABLE {schema}.lapse_records SET (autovacuum_enabled = off)")
	s.exec(t, "ALTER TABLE {schema}.lapse_notes SET (autovacuum_enabled = off)")
	s.exec(t, "VACUUM ANALYZE {schema}.lapse_records, {schema}.lapse_notes")
	for i, st := range statements {
		_, err := conn.Exec(t.Context(), fmt.Sprintf("PREPARE s%d AS %s", i, st.sql))
		must(t, err)
		explain(t, conn, tuned, fmt.Sprintf("s%d(%s)", i, st.args))
	}
	fill(t, s, n)
	check("with stale statistics", tuned, len(statements))

	s.exec(t, "ANALYZE {schema}.lapse_records, {schema}.lapse_notes")
	check("with statistics", tuned, len(statements))
	for _, mode := range []string{"force_generic_plan", "force_custom_plan"} {
		check("without tuning, "+mode, "DISCARD PLANS; SET LOCAL plan_cache_mode = "+mode, 1)
	}
}

func TestAFullQueueReadsNoDeadEntriesBeforeItsBookmarkOrInTheFuture(t *testing.T) {
	s := openStore(t, Config{})
	beginTx(t, s, pgx.RepeatableRead) // keeps the dead entries, as a dump does
	// All that is due wakes at one instant, as the dependents of one owner do.
	s.exec(t, `INSERT INTO {schema}.lapse_records (engine, key, record, rank, early, late, wake_sec, wake_nsec, deadline_nsec, due_nsec, trying_nsec)
		SELECT 'test', int8send(i), 'x', i, 1, 2, CASE WHEN i <= 5020 THEN 1 ELSE 200000000000 END, 0, 0, 0, 0
		FROM generate_series(1, 10000::bigint) AS i`)
	s.exec(t, "DELETE FROM {schema}.lapse_records WHERE rank NOT BETWEEN 5001 AND 5020")
	pooled, err := s.pool.Acquire(t.Context())
	must(t, err)
	defer pooled.Release()
	_, err = pooled.Exec(t.Context(), "PREPARE queue AS "+s.sql.queue)
	must(t, err)
	for args, cheap := range map[string]bool{"2, 1, 0, 5001": true, "2, 0, 0, 0": false, "21, 1, 0, 5001": false} {
		if plan, read := explain(t, pooled.Conn(), tuned, "queue('test', NULL, NULL, "+args+", false)"); (read < 30) != cheap {
			t.Errorf("with the length and bookmark %s it read %d blocks by\n%s", args, read, plan)
		}
	}
}
