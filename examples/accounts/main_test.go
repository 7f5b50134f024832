package main

import (
	"os"
	"strings"
	"testing"

	"github.com/lapse/lapse/internal/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestPrintsWhatHappensAndWhenOnBolt(t *testing.T) { wantStory(t, "") }

func TestPrintsTheSameOnPostgreSQLAndLeavesNoSchema(t *testing.T) {
	wantStory(t, pgtest.URL(t))
	var left int
	err := pgtest.Pool(t).QueryRow(t.Context(), "SELECT count(*) FROM pg_namespace WHERE starts_with(nspname, 'accounts_')").Scan(&left)
	if err != nil || left != 0 {
		t.Errorf("%d schemas are left, with error %v", left, err)
	}
}

func wantStory(t *testing.T, url string) {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), &out, url); err != nil {
		t.Fatal(err)
	}
	const want = `2026-01-01  acme, birch and cedar sign up; acme gets invoice 1
2026-03-01  all three close their accounts
2026-03-12  a court orders birch kept
2026-03-28  warned acme@example.com that account/acme is about to go
2026-03-28  warned cedar@example.com that account/cedar is about to go
2026-03-29  cedar reopens
2026-03-31  deleted account/acme
2026-04-11  why are birch and the invoice still here?
2026-04-11  "account/birch" is live.
              Its policy is "30d after closed", and its own deadline is 2026-03-31T00:00:00Z.
              Its mark "closed" was set at 2026-03-01T00:00:00Z.
              Its deadline waits for the full notice of these required stages: "warned".
              It is held by "case 17".
2026-04-11  "invoice/1" is live.
              Its policy is "never", and it has no deadline.
              Its mark "created" was set at 2026-01-01T00:00:00Z.
              Its last owner expired at 2026-03-31T00:00:00Z, and takes it along.
              Its minimum retention, "7y", keeps it until 2033-01-01T00:00:00Z.
2027-01-01  the case is over
2027-01-01  warned birch@example.com that account/birch is about to go
2027-01-04  deleted account/birch
2033-01-01  deleted invoice/1
2034-01-01  eight years have passed; what is left?
2034-01-01  "account/cedar" is live.
              Its policy is "30d after closed", and it has no deadline while these marks are unset: "closed".
              Its deadline waits for the full notice of these required stages: "warned".
`
	if got := out.String(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
