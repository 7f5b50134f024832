package postgres

import (
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lapse/lapse/internal/record"
)

// statements is the SQL of a Store. $1 is the engine's name. Every parameter has a
// cast, since some of pgx's modes send it without a type.
//
// A table of deadlines can grow a thousandfold between two runs of ANALYZE, so no
// plan may depend on statistics. Hence rows are looked up by a subquery for each
// key, never by a join or by ANY, and [session.tune] rules out scans and sorts.
type statements struct {
	read, lock, tryLock          plural
	tryLockSmall                 plural
	insert, update               plural
	create, createWithNotes      plural
	referrers, edgesOf           string
	present, anyBetween          string
	updateAt, removeAt           string
	below, firstReferrers        string
	peek, unlinkAll              string
	insertAlike                  string
	lockUnchanged, rewriteLocked string
	queue, nthWake, notify       string
	remove, link, unlink         string
	byKey, byDeadline            string
	census, firstWake            string
	nextIDs, rowSecurity         string

	countAll, countKeys, countDue, countReferrers string

	readNotes, noteRange  string
	setNotes, removeNotes string
	lockFence, fence      string

	// Columns, for a statement that has other work too.
	nextID, header string
}

// A plural is a statement for one row, and the same for arrays, which cost more.
type plural struct{ one, many string }

// of returns the one for n rows.
func (p *plural) of(n int) string {
	if n == 1 {
		return p.one
	}
	return p.many
}

// Statements that name no table.
const (
	lockShared     = `SELECT pg_advisory_xact_lock_shared($1::bigint)`
	lockExclusive  = `SELECT pg_advisory_xact_lock($1::bigint)`
	tryLockEach    = `SELECT pg_try_advisory_xact_lock(id) FROM unnest($1::bigint[]) AS id`
	setLockTimeout = `SELECT set_config('lock_timeout', $1::text, true)`
	notifyAlways   = `SELECT pg_notify('` + channel + `', $1::text)`
)

// A fetched is the third column of read, lock, tryLock and tryLockSmall. It says
// what to make of a record that is NULL.
type fetched = int16

const (
	fetchedWhole  fetched = 0 // there is no such row
	fetchedLocked fetched = 1 // another transaction has locked it
	fetchedLarge  fetched = 2 // it is now locked, but was too large to send along
)

const (
	records = `{schema}.lapse_records`
	edges   = `{schema}.lapse_edges`
	notes   = `{schema}.lapse_notes`

	// A small record may be sent before it is asked for. To find the length of a
	// large one, the server need not read it.
	isSmall = `octet_length(record) <= 8192`

	eachKey  = ` FROM unnest($2::bytea[]) AS k`
	thatKey  = ` FROM ` + records + ` WHERE engine = $1::text AND key = k`
	thatNote = ` FROM ` + notes + ` WHERE engine = $1::text AND name = k`

	waking       = ` FROM ` + records + ` WHERE engine = $1::text AND wake_sec IS NOT NULL`
	wakeOrder    = ` ORDER BY wake_sec, wake_nsec, rank`
	fromPosition = ` AND (wake_sec, wake_nsec, rank) >= ($5::bigint, $6::integer, $7::bigint)`

	// The instant $2 and $3, or else the start of the statement. Unlike
	// clock_timestamp, that can bound a scan of an index.
	cutoffColumns = `coalesce($2::bigint, extract(epoch FROM date_trunc('second', statement_timestamp()))::bigint),
		coalesce($3::integer, extract(microseconds FROM statement_timestamp())::integer % 1000000 * 1000)`
	cutoff = `(` + cutoffColumns + `)`

	// What the columns can tell of a filter: see [backend.filterArgs]. As a subquery, the
	// cutoff is computed once, and not for each row.
	inPhase = ` AND ($4::smallint = 0 OR $4::smallint IN (early, late)
		AND $4::smallint = CASE WHEN (due_sec, due_nsec) <= (SELECT ` + cutoffColumns + `) THEN late ELSE early END)`
	inKeyRange = ` AND key BETWEEN $5::bytea AND $6::bytea`
	isDueBy    = ` AND deadline_sec IS NOT NULL AND (deadline_sec, deadline_nsec) <= ($7::bigint, $8::integer)`
	isObject   = ` AND early <> 0` // and not only a claim that one has left behind

	ofEngine      = ` FROM ` + records + ` WHERE engine = $1::text`
	deadlineOrder = ` ORDER BY deadline_sec, deadline_nsec, rank`

	headerValue = `(SELECT value FROM ` + notes + ` WHERE engine = $1::text AND name = '` + record.HeaderNote + `'::bytea)`
	replaceNote = ` ON CONFLICT (engine, name) DO UPDATE SET value = excluded.value`

	// As a subquery, the name is looked up once.
	drawID = `nextval((SELECT ` + generations + `::regclass))`

	instantColumns = `wake_sec, wake_nsec, deadline_sec, deadline_nsec, due_sec, due_nsec, trying_sec, trying_nsec`
	intoRecords    = `INSERT INTO ` + records + ` (engine, key, record, rank, early, late, ` + instantColumns + `)`
	oneRecord      = `$2::bytea, $3::bytea, $4::bigint, ` + oneSchedule
	oneSchedule    = `$5::smallint, $6::smallint,
			$7::bigint, $8::integer, $9::bigint, $10::integer, $11::bigint, $12::integer, $13::bigint, $14::integer`

	// In FROM, unnest would first copy each array into a table of its own.
	manyRecords = `unnest($2::bytea[]), unnest($3::bytea[]), unnest($4::bigint[]), unnest($5::smallint[]), unnest($6::smallint[]),
			unnest($7::bigint[]), unnest($8::integer[]), unnest($9::bigint[]), unnest($10::integer[]),
			unnest($11::bigint[]), unnest($12::integer[]), unnest($13::bigint[]), unnest($14::integer[])`

	edgesToKey = ` FROM ` + edges + ` WHERE engine = $1::text AND target = k ORDER BY kind, generation`

	// No index leads from a referrer to its edges, so this reads all the engine's.
	edgesOfKey = ` FROM ` + edges + ` WHERE engine = $1::text AND key = $2::bytea`

	eachEdge = ` FROM unnest($2::bytea[], $3::smallint[], $4::bigint[], $5::bytea[]) AS e (t, k, g, referrer)`
)

func newStatements(s schema) *statements {
	forKeys := func(columns, join string) plural {
		return plural{s.expand(columns + ` FROM (VALUES ($2::bytea)) AS one (k)` + join), s.expand(columns + eachKey + join)}
	}
	fetch := func(lock string) plural {
		return forKeys(`SELECT k, (SELECT record`+thatKey+lock+`), 0, NULL::tid`, ``)
	}
	// A row that SKIP LOCKED leaves out, but a plain read finds, is locked.
	try := func(wanted string) plural {
		return forKeys(`SELECT k, CASE WHEN wanted THEN record END,
			CASE WHEN wanted THEN 0 WHEN NOT wanted THEN 2 WHEN (SELECT true`+thatKey+`) THEN 1 ELSE 0 END, place`,
			` LEFT JOIN LATERAL (SELECT ctid AS place, record, `+wanted+` AS wanted`+thatKey+` FOR UPDATE SKIP LOCKED) AS got ON true`)
	}
	write := func(onConflict string) plural {
		const insert = intoRecords + ` SELECT $1::text, `
		return plural{s.expand(insert + oneRecord + onConflict), s.expand(insert + manyRecords + onConflict)}
	}
	createOne, createMany := createRecordsFrom(oneRecord+`, 1`), createRecordsFrom(manyRecords+`, generate_subscripts($2::bytea[], 1)`)
	return &statements{
		read:         fetch(``),
		lock:         fetch(` FOR UPDATE`),
		tryLock:      try(`true`),
		tryLockSmall: try(isSmall),

		// Here too, unnest is quicker outside FROM: see manyRecords.
		present:    s.expand(`SELECT k FROM (SELECT unnest($2::bytea[]) AS k) AS asked WHERE (SELECT true` + thatKey + `)`),
		anyBetween: s.expand(`SELECT (SELECT key` + ofEngine + ` AND key BETWEEN $2::bytea AND $3::bytea ORDER BY key LIMIT 1) IS NOT NULL`),

		nextID:      s.expand(`nextval({schema text} || '.lapse_generations')`),
		rowSecurity: s.expand(`SELECT row_security_active({schema text} || '.lapse_records')`),
		nextIDs: s.expand(`SELECT ids[1], CASE WHEN ids[$1::integer] - ids[1] <> $1::integer - 1 THEN ids END
			FROM (SELECT ARRAY(SELECT ` + drawID + ` FROM generate_series(1, $1::integer)) AS ids OFFSET 0) AS drawn`),
		referrers: s.expand(`SELECT generation, key FROM ` + edges + `
			WHERE engine = $1::text AND target = $2::bytea AND kind = $3::smallint AND generation > $4::bigint
			ORDER BY generation LIMIT $5::bigint`),
		// The last LIMIT ends the recursion, which runs only as far as its rows are read.
		below: s.expand(`WITH RECURSIVE found (k) AS (SELECT unnest($2::bytea[]) UNION
			SELECT key FROM found, LATERAL (SELECT key` + edgesToKey + ` LIMIT $3::bigint) AS e) SELECT k FROM found LIMIT $3::bigint`),
		firstReferrers: s.expand(`SELECT k, kind, generation, key` + eachKey + `,
			LATERAL (SELECT kind, generation, key` + edgesToKey + ` LIMIT $3::bigint) AS e`),
		edgesOf: s.expand(`SELECT target, kind, generation` + edgesOfKey),

		// One statement, so that no record falls between the two halves. The last
		// LIMIT keeps the second from running if the first is full: it may have to pass
		// the dead index entries of many leases. $8 asks for large records too.
		queue: s.expand(`SELECT * FROM (
				SELECT wake_sec, wake_nsec, rank, key, CASE WHEN $8::boolean OR ` + isSmall + ` THEN record END, ctid AS place` +
			waking + ` AND (wake_sec, wake_nsec) <= ` + cutoff + fromPosition +
			wakeOrder + ` LIMIT $4::bigint FOR UPDATE SKIP LOCKED
			) AS due UNION ALL (
				SELECT wake_sec, wake_nsec, 0, NULL, NULL, NULL` + waking + ` AND (wake_sec, wake_nsec) > ` + cutoff +
			wakeOrder + ` LIMIT 1) LIMIT $4::bigint`),
		// The queue as a view sees it: nothing is locked, and nothing left out.
		peek: s.expand(`(SELECT wake_sec, wake_nsec, rank, key, CASE WHEN ` + isSmall + ` THEN record END` +
			waking + ` AND (wake_sec, wake_nsec) <= ($2::bigint, $3::integer)` + fromPosition + wakeOrder + ` LIMIT $4::bigint
			) UNION ALL (SELECT wake_sec, wake_nsec, rank, key, NULL` +
			waking + ` AND (wake_sec, wake_nsec) > ($2::bigint, $3::integer)` + fromPosition + wakeOrder + ` LIMIT 1) LIMIT $4::bigint`),
		nthWake: s.expand(`SELECT wake_sec, wake_nsec` + waking + `
			AND (wake_sec, wake_nsec, rank) >= ($3::bigint, $4::integer, $5::bigint)` + wakeOrder + ` OFFSET $2::bigint - 1 LIMIT 1`),
		notify: s.expand(`SELECT pg_notify('` + channel + `', $4::text) WHERE coalesce(
			(SELECT (wake_sec, wake_nsec) > ($2::bigint, $3::integer)` + waking + wakeOrder + ` LIMIT 1), true)`),

		create:          plural{s.expand(createOne), s.expand(createMany)},
		createWithNotes: plural{s.expand(withNotes(createOne)), s.expand(withNotes(createMany))},

		lockUnchanged: s.expand(lockUnchanged),
		rewriteLocked: s.expand(updateAt(lockedPlaces) + ` AND ` + guessIsRight(`$15`, `$16`) + ` RETURNING g.key, now()`),

		insertAlike: s.expand(insertAlike),

		insert: write(``),
		update: write(` ON CONFLICT (engine, key) DO UPDATE SET
			record = excluded.record, rank = excluded.rank, early = excluded.early, late = excluded.late,
			wake_sec = excluded.wake_sec, wake_nsec = excluded.wake_nsec,
			deadline_sec = excluded.deadline_sec, deadline_nsec = excluded.deadline_nsec,
			due_sec = excluded.due_sec, due_nsec = excluded.due_nsec,
			trying_sec = excluded.trying_sec, trying_nsec = excluded.trying_nsec`),
		remove: s.expand(`DELETE FROM ` + records + ` WHERE ctid = ANY (ARRAY(SELECT (SELECT ctid` + thatKey + `)` + eachKey + `))`),

		// See places. $1 has those, and no engine is named, so that no index can tempt the planner.
		updateAt: s.expand(updateAt(`$1::tid[]`)),
		removeAt: s.expand(`DELETE FROM ` + records + ` WHERE ctid = ANY ($1::tid[])`),

		link: s.expand(`INSERT INTO ` + edges + ` (engine, target, kind, generation, key)
			SELECT $1::text, *` + eachEdge + ` ON CONFLICT DO NOTHING`),
		unlink: s.expand(`DELETE FROM ` + edges + ` WHERE ctid = ANY (ARRAY(SELECT (
			SELECT ctid FROM ` + edges + ` WHERE engine = $1::text AND target = t AND kind = k AND generation = g)` + eachEdge + `))`),
		unlinkAll: s.expand(`DELETE` + edgesOfKey),

		byKey: s.expand(`SELECT deadline_sec, deadline_nsec, rank, key, record` + ofEngine + inPhase + inKeyRange +
			` ORDER BY key LIMIT $7::bigint`),
		byDeadline: s.expand(`SELECT deadline_sec, deadline_nsec, rank, key, record` + ofEngine + inPhase + inKeyRange + isDueBy + `
			AND (deadline_sec, deadline_nsec, rank) > ($9::bigint, $10::integer, $11::bigint)` + deadlineOrder + ` LIMIT $12::bigint`),

		countAll:  s.expand(`SELECT count(*)` + ofEngine + inPhase + isObject),
		countKeys: s.expand(`SELECT count(*)` + ofEngine + inPhase + isObject + inKeyRange),
		// The order is there to choose the index.
		countDue: s.expand(`SELECT count(*) FROM (SELECT` + ofEngine + inPhase + isObject + inKeyRange + isDueBy + deadlineOrder + `) AS found`),
		countReferrers: s.expand(`SELECT count(*) FROM ` + edges + ` AS e
			WHERE engine = $1::text AND target = $9::bytea AND kind = $10::smallint` + inKeyRange + `
			AND ($4::smallint = 0 AND $7::bigint IS NULL OR (
				SELECT ($7::bigint IS NULL OR true` + isDueBy + `)` + inPhase + ofEngine + ` AND key = e.key))`),

		// An array orders an instant's two columns as one, which min can take.
		census: s.expand(`SELECT CASE WHEN (due_sec, due_nsec) <= ($2::bigint, $3::integer) THEN late ELSE early END, count(*),
			min(ARRAY[trying_sec, trying_nsec]) FILTER (WHERE trying_sec IS NOT NULL)
			FROM ` + records + ` WHERE engine = $1::text GROUP BY 1`),
		// A census is not tuned, so it shares no statement, and thus no plan, with others.
		firstWake: s.expand(`SELECT wake_sec, wake_nsec` + waking + wakeOrder + ` LIMIT 1`),

		header:    s.expand(headerValue),
		readNotes: s.expand(`SELECT k, (SELECT value` + thatNote + `)` + eachKey),
		noteRange: s.expand(`SELECT name, value FROM ` + notes + `
			WHERE engine = $1::text AND name >= $2::bytea AND name < $3::bytea ORDER BY name LIMIT $4::bigint`),
		setNotes:    s.expand(`INSERT INTO ` + notes + ` (engine, name, value) SELECT $1::text, * FROM unnest($2::bytea[], $3::bytea[])` + replaceNote),
		removeNotes: s.expand(`DELETE FROM ` + notes + ` WHERE ctid = ANY (ARRAY(SELECT (SELECT ctid` + thatNote + `)` + eachKey + `))`),

		// See createFence.
		lockFence: s.expand(`SELECT pg_advisory_xact_lock(({schema text} || '.lapse_records')::regclass::oid::integer, hashtext($1::text))`),
		fence:     s.expand(`INSERT INTO {schema}.lapse_fences (engine) VALUES ($1::text) ON CONFLICT DO NOTHING`),
	}
}

// updateAt returns the statement that writes the records in $2 to $14 over the rows at the given places.
func updateAt(places string) string {
	return `UPDATE ` + records + ` AS r SET (record, rank, early, late, ` + instantColumns + `) =
		(g.record, g.rank, g.early, g.late, g.wake_sec, g.wake_nsec, g.deadline_sec, g.deadline_nsec, g.due_sec, g.due_nsec, g.trying_sec, g.trying_nsec)
		FROM (SELECT unnest(` + places + `), ` + manyRecords + `) AS g (place, key, record, rank, early, late, ` + instantColumns + `)
		WHERE r.ctid = g.place`
}

// split returns the columns of an instant: Unix seconds, NULL for none, and
// nanoseconds. A timestamptz would lose the last three digits.
func split(at record.Instant) (sec pgtype.Int8, nsec int32) {
	return pgtype.Int8{Int64: at.Time().Unix(), Valid: !at.IsZero()}, at.Nsec
}

// join is the inverse of split.
func join(sec pgtype.Int8, nsec int32) record.Instant {
	if !sec.Valid {
		return record.Instant{}
	}
	return record.At(time.Unix(sec.Int64, int64(nsec)))
}
