package stacks

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/retention"
)

// parameters returns values as a program passes them to pgx: bare, by pointer, and embedded.
func parameters(t *testing.T) []fmt.Stringer {
	policy, err := retention.Parse("latest(7y, 30d after closed)")
	must(t, err)
	window, err := retention.ParseWindow("Mon-Fri 22:00-06:00 Europe/Paris")
	must(t, err)
	period := retention.Months(1).Plus(retention.Days(3))
	type embedded struct{ retention.Policy }
	return []fmt.Stringer{
		policy, &policy, embedded{policy}, &embedded{policy}, retention.Policy{},
		period, &period, retention.Period{}, window, &window, retention.Window{},
	}
}

// This and the next test also pass on the first release, whose types were no driver.Valuers.
func TestPgxSendsTextOrJSONAsTheColumnNeeds(t *testing.T) {
	const asText, asJSON = "SELECT $1::text, $2::varchar", "SELECT $1::json #>> '{}', $2::jsonb #>> '{}'"
	for mode, queries := range map[pgx.QueryExecMode][]string{
		pgx.QueryExecModeCacheStatement: {asText, asJSON},
		pgx.QueryExecModeCacheDescribe:  {asText, asJSON},
		pgx.QueryExecModeDescribeExec:   {asText, asJSON},
		pgx.QueryExecModeExec:           {asText}, // in these two pgx knows no types
		pgx.QueryExecModeSimpleProtocol: {asText},
	} {
		t.Run(mode.String(), func(t *testing.T) {
			pool := pgtest.Pool(t, func(c *pgxpool.Config) { c.ConnConfig.DefaultQueryExecMode = mode })
			db := stdlib.OpenDBFromPool(pool)
			defer db.Close()
			for _, query := range queries {
				for _, v := range parameters(t) {
					for _, row := range []pgx.Row{pool.QueryRow(t.Context(), query, v, v), db.QueryRowContext(t.Context(), query, v, v)} {
						var first, second string
						if err := row.Scan(&first, &second); err != nil || first != v.String() || second != v.String() {
							t.Errorf("%s with the %T %q, as a %T: got %q and %q, %v", query, v, v, row, first, second, err)
						}
					}
				}
			}
		})
	}
}

func TestPgxCopiesAndScansColumnsOfJSON(t *testing.T) {
	conn, err := pgtest.Pool(t).Acquire(t.Context())
	must(t, err)
	defer conn.Release()
	_, err = conn.Exec(t.Context(), "CREATE TEMP TABLE kept (t text, j json, b jsonb, many jsonb[])")
	must(t, err)
	for _, v := range parameters(t) {
		_, err := conn.CopyFrom(t.Context(), pgx.Identifier{"kept"}, []string{"t", "j", "b", "many"}, pgx.CopyFromRows([][]any{{v, v, v, []any{v}}}))
		must(t, err)
		var got [4]string
		must(t, conn.QueryRow(t.Context(), "DELETE FROM kept RETURNING to_json(t), j, b, many[1]").Scan(&got[0], &got[1], &got[2], &got[3]))
		quoted, err := json.Marshal(v.String())
		must(t, err)
		if want := string(quoted); got != [4]string{want, want, want, want} {
			t.Errorf("copied the %T %s, and read %v", v, want, got)
		}
	}

	var spaced retention.Period
	null, optional := retention.Never(), new(retention.Window)
	must(t, conn.QueryRow(t.Context(), `SELECT ' "30d" '::json, 'null'::jsonb, 'null'::jsonb`).Scan(&spaced, &null, &optional))
	if spaced != retention.Days(30) || !null.IsZero() || optional != nil {
		t.Errorf("scanned %q, %q and %v, want 30d, the zero Policy and nil", spaced, null, optional)
	}
}
