package postgres

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

func TestRowsAreWrittenByPlaceAsTheyAreByKey(t *testing.T) {
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		s := openStore(t, Config{}, func(c *pgxpool.Config) { c.ConnConfig.DefaultQueryExecMode = mode })
		byPlace, byKey := newEngine(t, s, engineConfig{Name: "place"}), newEngine(t, s, engineConfig{Name: "key"})
		change := func(tx *engineTx) error {
			return errors.Join(tx.Remove("a"), tx.Remove("b"), tx.Hold("c", "legal"), tx.SetPolicy("d", retention.Never()))
		}
		for _, e := range []*engine{byPlace, byKey} {
			put(t, e, retention.Absolute(epoch), "a", "b", "c", "d", "e")
		}
		ctx, tx := beginTx(t, s, pgx.ReadCommitted)
		must(t, errors.Join(byPlace.Update(t.Context(), change), byKey.Update(ctx, change), tx.Commit(ctx)))

		wantKeys(t, listKeys(t.Context(), t, byPlace, expiry.Query{}), "c", "d", "e")
		wantKeys(t, get(t, byPlace, "c").Holds, "legal")
		if n := s.count(t, `(SELECT DISTINCT key, early, late, `+instantColumns+` FROM {schema}.lapse_records) AS rows`); n != 3 {
			t.Errorf("%v: the two engines have %d distinct rows, want 3", mode, n)
		}
	}
}
