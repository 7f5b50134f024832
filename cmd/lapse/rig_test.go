package main

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/admin"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/internal/scratch"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/store/bolt"
	"github.com/lapse/lapse/store/postgres"
)

func TestMain(m *testing.M) {
	for _, name := range []string{"POSTGRES", "SCHEMA", "BOLT", "URL", "HEADER", "ENGINE", "ACTOR", "JSON"} {
		os.Unsetenv("LAPSE_" + name) // a developer's own may lead to a real engine
	}
	followEvery = time.Millisecond
	os.Exit(pgtest.Main(m))
}

const (
	secret = "hunter2" // the value of every object
	token  = "Bearer open-sesame"
)

type engine = expiry.Engine[string]

// A place is a service's engine, and the flags by which the command reaches it.
type place struct {
	*testing.T
	flags []string

	// open returns the service's store, and what ends its use.
	open func() (expiry.Store, func())
	live *engine // if the service is always up

	handle func(context.Context, expiry.Event[string]) error // nil: it succeeds
	gone   []string
}

func newBolt(t *testing.T) *place {
	path := filepath.Join(scratch.Dir(t), "app.db")
	return &place{T: t, flags: []string{"--bolt", path, "--engine", "files"}, open: func() (expiry.Store, func()) {
		store := must(bolt.Open(path, bolt.Config{}))
		return store, func() { check(t, store.Close()) }
	}}
}

func newPostgres(t *testing.T) *place {
	schema, pool := pgtest.Schema(t), pgtest.Pool(t)
	return &place{T: t, flags: []string{"--postgres", pgtest.URL(t), "--schema", schema, "--engine", "files"}, open: func() (expiry.Store, func()) {
		return must(postgres.Open(t.Context(), pool, postgres.Config{Schema: schema})), func() {}
	}}
}

func newAdmin(t *testing.T) *place {
	p := &place{T: t}
	p.serve(p.newEngine(nil))
	return p
}

// serve makes e the service's engine, which the command then reaches by an admin handler.
func (p *place) serve(e *engine) {
	p.live = e
	handler := must(admin.Handler(p.live, admin.Config{Authorize: func(r *http.Request, write bool) (string, bool) {
		given := r.Header.Get("Authorization")
		return "ann", given == token || given == "reader" && !write
	}}))
	mux := http.NewServeMux()
	mux.Handle("/debug/lapse/", handler)
	server := httptest.NewServer(mux)
	p.Cleanup(server.Close)
	p.flags = []string{"--url", server.URL + "/debug/lapse/", "--header", "Authorization: " + token}
}

// everywhere runs a test on each way to reach an engine.
func everywhere(t *testing.T, test func(*place)) { runOn(t, true, test) }

// widely leaves PostgreSQL to the long run, since there each command makes a connection.
func widely(t *testing.T, test func(*place)) { runOn(t, effort.Long(), test) }

func runOn(t *testing.T, withPostgres bool, test func(*place)) {
	t.Parallel()
	places := map[string]func(*testing.T) *place{"bolt": newBolt, "admin": newAdmin}
	if withPostgres {
		places["postgres"] = newPostgres
	}
	for name, newPlace := range places {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newPlace(t))
		})
	}
}

func (p *place) newEngine(store expiry.Store) *engine {
	return must(expiry.New(p.Context(), expiry.Config[string]{
		Store: store, Name: "files", Logger: slog.New(slog.DiscardHandler),
		OnExpire: func(ctx context.Context, ev expiry.Event[string]) error {
			if p.handle != nil {
				return p.handle(ctx, ev)
			}
			p.gone = append(p.gone, ev.Key)
			return nil
		},
	}))
}

// service runs fn as the service, which then lets go of its store.
func (p *place) service(fn func(context.Context, *engine) error) {
	p.Helper()
	e := p.live
	if e == nil {
		store, end := p.open()
		defer end()
		e = p.newEngine(store)
	}
	check(p.T, fn(p.Context(), e))
}

type object = expiry.Object[string]

// aged returns an object that was created so many days ago, and is kept for 30.
func aged(key string, days int) object {
	created := time.Now().Add(-time.Duration(days) * 24 * time.Hour)
	return object{Key: key, Policy: retention.Relative(retention.Days(30)), Marks: retention.Marks{retention.Created: created}}
}

func (p *place) put(objects ...object) {
	p.Helper()
	p.service(func(ctx context.Context, e *engine) error {
		return e.Update(ctx, func(tx *expiry.Tx[string]) error {
			for _, o := range objects {
				o.Value = secret
				if err := tx.Put(o); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// delivers has the service deliver what is due, and wants these keys to go.
func (p *place) delivers(want ...string) {
	p.Helper()
	p.gone = nil
	p.service(func(ctx context.Context, e *engine) error {
		_, err := e.RunDue(ctx)
		return err
	})
	if slices.Sort(p.gone); !slices.Equal(p.gone, want) {
		p.Fatalf("delivered %q, want %q", p.gone, want)
	}
}

// A result is that of one run of the command.
type result struct {
	*testing.T
	args     []string
	code     int
	out, err string
}

// invoke runs the command on c, whose output it collects.
func invoke(t *testing.T, c console, args ...string) result {
	var out, err strings.Builder
	c.out, c.err = &out, &err
	if c.in == nil {
		c.in = strings.NewReader("")
	}
	code := run(t.Context(), args, &c)
	return result{t, args, code, out.String(), err.String()}
}

func (p *place) on(c console, args ...string) result {
	p.Helper()
	r := invoke(p.T, c, slices.Concat(p.flags, args)...)
	if text := r.out + r.err; args[0] != "export" && strings.Contains(text, secret) || strings.ContainsAny(text, "\x1b\u009b\u202e") {
		p.Fatalf("%q printed a value or an escape: %q", args, text)
	}
	return r
}

// try runs the command without a terminal.
func (p *place) try(args ...string) result {
	p.Helper()
	return p.on(console{}, args...)
}

// do is try for what must succeed, and print the texts in want.
func (p *place) do(line string, want ...string) result {
	p.Helper()
	return p.try(strings.Fields(line)...).wants(exitDone, want...)
}

// asks runs what must not go ahead without --yes, and must first say the texts in want.
func (p *place) asks(line string, want ...string) {
	p.Helper()
	p.try(strings.Fields(line)...).wants(exitUnconfirmed, append(want, "add --yes")...)
}

func terminal(typed io.Reader) console { return console{in: typed, interactive: true} }

// wants checks the exit code, and that each text was printed. Runs of spaces count as one.
func (r result) wants(code int, texts ...string) result {
	r.Helper()
	all := strings.Join(strings.Fields(r.out+r.err), " ")
	if r.code != code || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(all, text) }) {
		r.Fatalf("%q: exit code %d, want %d and %q\n%s%s", r.args, r.code, code, texts, r.out, r.err)
	}
	return r
}

// lines decodes what --json printed.
func lines[T any](r result) (all []T) {
	r.Helper()
	for line := range strings.Lines(r.out) {
		var v T
		check(r.T, json.Unmarshal([]byte(line), &v))
		all = append(all, v)
	}
	return all
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "classes.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
