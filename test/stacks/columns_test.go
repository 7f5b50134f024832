package stacks

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/retention"
)

func TestPoliciesPeriodsAndWindowsAreColumns(t *testing.T) {
	type row interface{ Scan(...any) error }
	throughSQL := func(driver string) func(*testing.T, string, ...any) row {
		return func(t *testing.T, query string, args ...any) row {
			return openDB(t, driver).QueryRowContext(t.Context(), query, args...)
		}
	}
	policy, err := retention.Parse("latest(7y, 30d after closed)")
	must(t, err)
	window, err := retention.ParseWindow("Mon-Fri 22:00-06:00 Europe/Paris")
	must(t, err)
	period := retention.Months(1).Plus(retention.Days(3))

	for name, query := range map[string]func(*testing.T, string, ...any) row{
		"pgx-stdlib": throughSQL("pgx"),
		"pq":         throughSQL("postgres"),
		"pgx": func(t *testing.T, query string, args ...any) row {
			return pgtest.Pool(t).QueryRow(t.Context(), query, args...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got struct {
				policy, fromJSON retention.Policy
				period           retention.Period
				window           retention.Window
				isEmpty          bool
				optional         sql.Null[retention.Period]
			}
			unset, fromNull := never, never
			must(t, query(t, `SELECT $1::text, to_jsonb($1::text), $2::text, $3::text, $4::text, $4::text = '', NULL::text, NULL::text`,
				policy, period, window, retention.Policy{},
			).Scan(&got.policy, &got.fromJSON, &got.period, &got.window, &unset, &got.isEmpty, &got.optional, &fromNull))
			if !got.policy.Equal(policy) || !got.fromJSON.Equal(policy) || got.period != period || got.window.String() != window.String() ||
				!unset.IsZero() || !fromNull.IsZero() || !got.isEmpty || got.optional.Valid {
				t.Errorf("read back %+v and %q", got, unset)
			}

			for _, bad := range []struct {
				column, cause string
				into          any
			}{
				{"NULL::text", "is NULL", &got.period},
				{"NULL::text", "is NULL", &got.window},
				{"'null'::jsonb", "is NULL", &got.period},
				{"30", "not text", &got.period},
				{"'30'::text", "no unit", &got.policy},
			} {
				if err := query(t, "SELECT "+bad.column).Scan(bad.into); err == nil || !strings.Contains(err.Error(), bad.cause) {
					t.Errorf("scanning %s into a %T: %v, want an error with %q", bad.column, bad.into, err, bad.cause)
				}
			}
		})
	}
}
