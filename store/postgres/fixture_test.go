package postgres

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/retention"
)

var newFixture = flag.String("new-fixture", "", "write a fixture of the present format to this `file`, which must not exist")

// fixtureSchema is the one that a fixture's SQL names.
const fixtureSchema = schema("fixture")

func TestTablesOfFormat1StillWork(t *testing.T) {
	if *newFixture != "" {
		writeFixture(t, *newFixture)
	}
	sql, err := os.ReadFile("testdata/format1.sql")
	must(t, err)
	name := pgtest.Schema(t)
	_, err = pgtest.Pool(t).Exec(t.Context(), strings.ReplaceAll(string(sql), fixtureSchema.quoted(), name))
	must(t, err)

	now := clock.NewManual(epoch.Add(time.Hour))
	var got []string
	handle := func(_ context.Context, ev event) error {
		got = append(got, fmt.Sprintf("at %v: %q stage %q value %q cause %q attempt %d", now.Now().Sub(epoch), ev.Key, ev.Stage, ev.Value, ev.Cause, ev.Attempt))
		return nil
	}
	s := openStore(t, Config{Schema: name, EngineClock: true})
	e := newEngine(t, s, engineConfig{Clock: now, OnExpire: handle, OnStage: handle})
	var lastGeneration uint64
	for st, err := range e.List(t.Context(), expiry.Query{}) {
		must(t, err)
		lastGeneration = max(lastGeneration, st.Generation)
		got = append(got, fmt.Sprintf("%q %s %s holds %v owners %v uses %v stages %d marks %d referrers %d+%d attempts %d %q",
			st.Key, st.Phase, st.Deadline.Format(time.RFC3339Nano), st.Holds, st.Owners, st.Uses, len(st.Stages), len(st.Marks),
			st.Dependents, st.Users, st.Attempts, st.LastError))
	}
	if put(t, e, retention.Never(), "new"); get(t, e, "new").Generation <= lastGeneration {
		t.Error("a generation is used again")
	}
	must(t, errors.Join(e.Release(t.Context(), "held", "legal"), e.Release(t.Context(), "dependent", "legal"), e.Expire(t.Context(), "failed")))
	for _, hours := range []int{1, 2, 24, 48, 72} {
		now.Set(epoch.Add(time.Duration(hours) * time.Hour))
		_, err := e.RunDue(t.Context())
		must(t, err)
	}
	got = append(got, fmt.Sprintf("left %q", listKeys(t.Context(), t, e, expiry.Query{})))
	want, err := os.ReadFile("testdata/format1.txt")
	must(t, err)
	if text := strings.Join(got, "\n") + "\n"; text != strings.ReplaceAll(string(want), "\r", "") {
		t.Errorf("got\n%s\nwant\n%s", text, want)
	}
}

// writeFixture brings objects into every kind of state, an hour after the epoch,
// and dumps the tables while the last one's handler runs.
func writeFixture(t *testing.T, path string) {
	ctx, now, s := t.Context(), clock.NewManual(epoch), openStore(t, Config{EngineClock: true})
	var dump string
	e := newEngine(t, s, engineConfig{
		Clock: now, Logger: slog.New(slog.DiscardHandler), Backoff: func(int) time.Duration { return time.Hour },
		OnExpire: func(_ context.Context, ev event) error {
			switch ev.Key {
			case "failed":
				return expiry.Permanent(errors.New("for good"))
			case "claimed":
				dump = dumpTables(t, s)
			}
			return errors.New("for now")
		},
	})
	day, soon, legal := retention.Days(1), retention.Relative(time.Minute), []string{"legal"}
	for _, o := range []object{
		{Key: "plain\x00\xff", Value: "value", Policy: retention.Relative(day)},
		{Key: "never", Policy: retention.Never()},
		{Key: "last", Policy: retention.Absolute(time.Date(9999, 12, 31, 23, 59, 59, 999999999, time.UTC))},
		{Key: "marked", Policy: retention.Since("closed", day), Marks: retention.Marks{"closed": epoch.Add(time.Hour)}},
		{Key: "kept", Policy: soon, NotBefore: retention.Relative(retention.Years(7))},
		{Key: "held", Policy: soon, Holds: legal},
		{Key: "used", Policy: retention.Unused(day)},
		{Key: "user", Policy: retention.Idle(2 * time.Hour), Uses: []string{"used"}},
		{Key: "draining", Policy: soon},
		{Key: "dependent", Policy: retention.Never(), Owners: []string{"draining"}, Holds: legal},
		{Key: "parent", Policy: retention.Relative(day), Cascade: expiry.OwnerFirst},
		{Key: "child", Policy: retention.Never(), Owners: []string{"parent"}},
		{Key: "staged", Policy: retention.Relative(retention.Days(2)), Stages: []expiry.Stage{
			{Name: "done", Policy: soon}, {Name: "warned", Before: day, Required: true}}},
		{Key: "retrying", Policy: soon},
		{Key: "failed", Policy: soon},
		{Key: "claimed", Policy: retention.Relative(59 * time.Minute)},
		{Key: "forced", Policy: retention.Never()},
	} {
		must(t, e.Put(ctx, o))
	}
	now.Advance(time.Hour)
	must(t, e.Expire(ctx, "forced"))
	_, err := e.RunDue(ctx)
	must(t, err)

	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	must(t, err)
	_, err = f.WriteString(dump)
	must(t, errors.Join(err, f.Close()))
}

func dumpTables(t *testing.T, s *Store) string {
	scripts, err := Migrations(string(fixtureSchema))
	must(t, err)
	rows, _ := s.pool.Query(t.Context(), s.schema.expand(`
		SELECT format('INSERT INTO %s.lapse_records SELECT * FROM json_populate_record(NULL::%1$s.lapse_records, %L);', $1::text, to_json(r))
			FROM {schema}.lapse_records r
		UNION ALL SELECT format('INSERT INTO %s.lapse_edges SELECT * FROM json_populate_record(NULL::%1$s.lapse_edges, %L);', $1::text, to_json(e))
			FROM {schema}.lapse_edges e
		UNION ALL SELECT format('SELECT setval(%L, %s);', $1::text || '.lapse_generations', last_value) FROM {schema}.lapse_generations`),
		fixtureSchema.quoted())
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	must(t, err)
	return "-- Tables as a release left them. Every later release must open them, so this file never changes.\n" +
		strings.Join(append(scripts, lines...), "\n") + "\n"
}
