package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lapse/lapse/internal/operator"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/store/postgres"
)

func TestAMistypedEngineNamesThoseThatExistAndCreatesNothing(t *testing.T) {
	everywhere(t, func(p *place) {
		p.put(aged("a", 0))
		p.try("pause", "x", "--engine", "fils").wants(exitNotFound, `"files"`)
		p.do("status --engine files", "Pauses 0")
		if got := p.do("engines").out; got != "files\n" {
			p.Errorf("the engines are %q", got)
		}
	})
}

func TestAMistypedFileNamesThoseThatExistAndCreatesNothing(t *testing.T) {
	t.Parallel()
	p := newBolt(t)
	p.put(aged("a", 0))
	dir := filepath.Dir(p.flags[1])
	for _, command := range []string{"status", "engines", "export"} {
		p.try(command, "--bolt", filepath.Join(dir, "ap.db")).wants(exitNotFound, `its folder has "app.db"`)
	}
	if files := must(os.ReadDir(dir)); len(files) != 1 {
		t.Errorf("the folder has %v", files)
	}
	p.try("journal", "--follow").wants(exitBadInput, "--url")
}

func TestTheOnlyEngineNeedsNoNameToBeLookedAt(t *testing.T) {
	t.Parallel()
	p := newBolt(t)
	p.put(aged("a", 0))
	p.flags = p.flags[:2]
	p.do("status", "Engine files")
	p.do("class list")
	for _, line := range []string{"pause x", "expire a --yes", "class revert c", "export"} {
		p.try(strings.Fields(line)...).wants(exitBadInput, `--engine is required; the store has "files"`)
	}
	p.on(console{in: strings.NewReader(p.do("export --engine files").out)}, "import", "-", "--engine", "copy").wants(exitDone)
	p.try("status").wants(exitBadInput, `--engine is required; the store has "copy", "files"`)
}

func TestAFileThatAServiceHasOpenPointsToItsHandler(t *testing.T) {
	t.Parallel()
	p := newBolt(t)
	_, end := p.open()
	defer end()
	p.try("status").wants(exitFailed, "locked", "--url")
}

func TestOnlyMigrateCreatesOrUpgradesTables(t *testing.T) {
	t.Parallel()
	p, pool := newPostgres(t), pgtest.Pool(t)
	schema := p.flags[3]
	exists := func(table string) (found bool) {
		check(t, pool.QueryRow(t.Context(), "SELECT to_regclass($1) IS NOT NULL", schema+"."+table).Scan(&found))
		return found
	}
	p.try("status").wants(exitNotFound, "there is no store in the schema")
	if exists("lapse_records") {
		t.Fatal("status made tables")
	}
	must(pool.Exec(t.Context(), must(postgres.Migrations(schema))[0]))
	p.do("engines", "no engines")
	if exists("lapse_notes") {
		t.Fatal("engines upgraded the tables")
	}
	p.do("migrate")
	if !exists("lapse_notes") {
		t.Fatal("migrate did not")
	}
}

func TestAMistypedSchemaNamesThoseThatExist(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	schema := "0" + pgtest.Schema(t) // first in order, whatever other tests have made
	pgtest.DropLater(t, url, schema)
	invoke(t, console{}, "migrate", "--postgres", url, "--schema", schema).wants(exitDone)
	invoke(t, console{}, "engines", "--postgres", url, "--schema", schema+"x").wants(exitNotFound, `"`+schema+`"`)
}

func TestVariablesStandInForFlagsButNotForConsent(t *testing.T) {
	viaHandler, inFile := newAdmin(t), newBolt(t)
	viaHandler.put(aged("served", 0))
	inFile.put(aged("filed", 0))
	t.Setenv("LAPSE_URL", viaHandler.flags[1])
	t.Setenv("LAPSE_HEADER", viaHandler.flags[3])
	t.Setenv("LAPSE_ENGINE", "files")
	t.Setenv("LAPSE_YES", "true")
	invoke(t, console{}, "list").wants(exitDone, "served")
	invoke(t, console{}, "expire", "served").wants(exitUnconfirmed)
	invoke(t, console{}, "list", "--bolt", inFile.flags[1]).wants(exitDone, "filed")
	t.Setenv("LAPSE_BOLT", inFile.flags[1])
	invoke(t, console{}, "list").wants(exitBadInput, "only one of")
}

func TestTheCallerIsTheActor(t *testing.T) {
	t.Parallel()
	me, err := user.Current()
	if err != nil {
		t.Skip(err)
	}
	p := newBolt(t)
	p.put(aged("a", 0))
	p.do("pause x")
	if got := lines[operator.Status](p.do("status --json"))[0].Pauses[0].Actor; string(got) != me.Username {
		t.Errorf("the actor is %q, want %q", got, me.Username)
	}
}

func TestAReaderCanNeitherActNorExport(t *testing.T) {
	t.Parallel()
	p := newAdmin(t)
	p.put(aged("a", 0))
	p.flags[3] = "Authorization: reader"
	p.do("list", "a live")
	p.try("pause", "x").wants(exitFailed, "authorizes")
	if r := p.try("export").wants(exitFailed, "authorizes"); r.out != "" {
		t.Errorf("it printed %q", r.out)
	}
	p.flags = p.flags[:2]
	p.try("list").wants(exitFailed, "authorizes")
}

func TestNoErrorShowsAPassword(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	for _, args := range [][]string{
		{"--postgres", "postgres://ann:" + secret + "%zz@/app?host=" + t.TempDir()},
		{"--postgres", "host=" + t.TempDir() + " password='" + secret},
		{"--postgres", "host=" + t.TempDir() + " password=" + secret},
		{"postgres://ann:" + secret + "@db/app"},
		{"host=db password='two " + secret + "'"},
		{"--bolt", "postgres://ann:" + secret + "@db/app"},
		{"--url", strings.Replace(other.URL, "//", "//ann:"+secret+"@", 1) + "?token=" + secret},
		{"--url", "http://ann:" + secret + "%zz@" + other.Listener.Addr().String()},
		{"--url", other.URL, "--header", "Bearer " + secret},
		{"--url", other.URL, "--header", "Authorization: " + secret + "\x00"},
	} {
		r := invoke(t, console{}, slices.Concat([]string{"status", "--engine", "files"}, args)...)
		if r.code == exitDone || strings.Contains(r.out+r.err, secret) {
			t.Errorf("%q: exit code %d, and %q", args, r.code, r.out+r.err)
		}
	}
}

func TestHelpNeedsNoEngine(t *testing.T) {
	t.Parallel()
	invoke(t, console{}).wants(exitDone, "Usage: lapse", "Exit codes")
	invoke(t, console{}, "class", "apply", "--help").wants(exitDone, "--dry-run")
	invoke(t, console{}, "staus").wants(exitBadInput, `"status"`)
	invoke(t, console{}, "status").wants(exitBadInput, "--postgres, --bolt or --url")
}
