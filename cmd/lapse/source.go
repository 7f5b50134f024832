package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/operator"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/store/bolt"
	"github.com/lapse/lapse/store/postgres"
)

// A source says where the engine is, and opens it. The flags that may hold secrets are
// plain strings, since kong quotes a value that it cannot read.
type source struct {
	Postgres string   `env:"LAPSE_POSTGRES" placeholder:"URL" help:"A PostgreSQL database."`
	Schema   string   `env:"LAPSE_SCHEMA" default:"lapse" help:"The schema in that database."`
	Bolt     string   `env:"LAPSE_BOLT" placeholder:"FILE" help:"A bolt file that no service has open."`
	URL      string   `env:"LAPSE_URL" placeholder:"URL" help:"Where a service mounts its admin handler."`
	Header   []string `env:"LAPSE_HEADER" sep:"none" placeholder:"'NAME: VALUE'" help:"A header for that handler, such as a token."`
	Engine   string   `env:"LAPSE_ENGINE" placeholder:"NAME" help:"The engine's name. To look, it is needed only if the store has several."`

	closeStore func()
}

// An opening says what the store and the engine are opened for.
type opening int

const (
	toLook   opening = iota // both must exist, and the only engine need not be named
	toChange                // both must exist
	toCreate
)

// preferTyped lets a place on the command line override those in the environment.
func (s *source) preferTyped(parsed *kong.Context) error {
	places := map[string]*string{"postgres": &s.Postgres, "bolt": &s.Bolt, "url": &s.URL}
	var typed []string
	for _, step := range parsed.Path {
		if step.Flag != nil && places[step.Flag.Name] != nil {
			typed = append(typed, step.Flag.Name)
		}
	}
	given := 0
	for name, place := range places {
		if len(typed) > 0 && !slices.Contains(typed, name) {
			*place = ""
		}
		if *place != "" {
			given++
		}
	}
	if given > 1 {
		return refusal.Invalidf("give only one of --postgres, --bolt and --url, or of their variables")
	}
	return nil
}

func (s *source) close() {
	if s.closeStore != nil {
		s.closeStore()
		s.closeStore = nil
	}
}

// connect returns the Operator of the engine.
func (s *source) connect(ctx context.Context, how opening) (operator.Operator, error) {
	if s.URL != "" {
		return s.dial()
	}
	if how == toCreate && s.Engine == "" {
		return nil, refusal.Invalidf("--engine is required")
	}
	store, err := s.openStore(ctx, how)
	if err != nil {
		return nil, err
	}
	if how != toCreate {
		if err := s.findEngine(ctx, store, how); err != nil {
			return nil, err
		}
	}
	e, err := expiry.New(ctx, expiry.Config[[]byte]{Store: store, Name: s.Engine, Codec: passThrough{}})
	if err != nil {
		return nil, err
	}
	return operator.Local(e), nil
}

// passThrough is the Codec of a program that does not know what the values are.
type passThrough struct{}

func (passThrough) Encode(value []byte) ([]byte, error) { return value, nil }
func (passThrough) Decode(data []byte) ([]byte, error)  { return data, nil }

func (s *source) findEngine(ctx context.Context, store expiry.Store, how opening) error {
	names, err := driver.ListerOf(store)(ctx)
	switch {
	case err != nil:
		return err
	case s.Engine == "" && len(names) == 1 && how == toLook:
		s.Engine = names[0]
	case s.Engine == "":
		return refusal.Invalidf("--engine is required; the store has %s", choices(names))
	case !slices.Contains(names, s.Engine):
		return notFoundf("there is no engine %q; the store has %s", s.Engine, choices(names))
	}
	return nil
}

func (s *source) dial() (operator.Operator, error) {
	header := http.Header{}
	for _, line := range s.Header {
		name, value, ok := strings.Cut(line, ":")
		name = strings.TrimSpace(name)
		if line == "" { // a variable that is set, but empty
			continue
		}
		if !ok || name == "" || strings.Contains(name, " ") {
			return nil, refusal.Invalidf("--header must be like 'Authorization: Bearer TOKEN'")
		}
		header.Add(name, strings.TrimSpace(value))
	}
	return operator.Remote(s.URL, s.Engine, header)
}

func (s *source) openStore(ctx context.Context, how opening) (expiry.Store, error) {
	switch {
	case s.Postgres != "":
		return s.openPostgres(ctx, how)
	case s.Bolt != "":
		return s.openBolt(how)
	case s.URL != "":
		return nil, refusal.Invalidf("this needs the store itself, by --postgres or --bolt")
	}
	return nil, refusal.Invalidf("say where the engine is, by --postgres, --bolt or --url")
}

func (s *source) openPostgres(ctx context.Context, how opening) (expiry.Store, error) {
	cfg, err := pgxpool.ParseConfig(s.Postgres)
	if err != nil { // which quotes the URL, and cannot be sure to find the password in a bad one
		return nil, refusal.Invalidf("--postgres must be like postgres://user:password@host/database, " +
			"with special characters %%-encoded, and its options and their files must exist")
	}
	cfg.ConnConfig.ConnectTimeout = cmp.Or(cfg.ConnConfig.ConnectTimeout, 10*time.Second)
	pool, err := pgxpool.NewWithConfig(ctx, cfg)
	if err != nil {
		return nil, err
	}
	s.closeStore = pool.Close
	store, err := postgres.Open(ctx, pool, postgres.Config{Schema: s.Schema, SkipMigrate: how != toCreate})
	if missing := (*driver.NoSchemaError)(nil); errors.As(err, &missing) {
		return nil, notFoundf("there is no store in the schema %q; the database has %s", s.Schema, choices(missing.Others))
	}
	return store, err
}

func (s *source) openBolt(how opening) (expiry.Store, error) {
	if _, err := os.Stat(s.Bolt); how != toCreate && err != nil {
		return nil, fileError(s.Bolt, err)
	}
	store, err := bolt.Open(s.Bolt, bolt.Config{})
	if errors.Is(err, driver.ErrLocked) {
		return nil, fmt.Errorf("%w; while the service runs, reach it by --url", err)
	}
	if err != nil {
		return nil, err
	}
	s.closeStore = func() { store.Close() } // every change has been synced
	return store, nil
}

// fileError returns err, the failure to open a file. If there is no such file, it names
// the others in the folder: those of the same extension, if there are any.
func fileError(path string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries, err := os.ReadDir(filepath.Dir(path))
	if err != nil { // which quotes a part of the path, where a password could not be told any more
		return notFoundf("there is no file %q, and its folder cannot be read: %v", path, errors.Unwrap(err))
	}
	var all, alike []string
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		all = append(all, entry.Name())
		if filepath.Ext(entry.Name()) == filepath.Ext(path) {
			alike = append(alike, entry.Name())
		}
	}
	if len(alike) > 0 {
		all = alike
	}
	return notFoundf("there is no file %q; its folder has %s", path, choices(all))
}

func notFoundf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", refusal.ErrNotFound, fmt.Sprintf(format, args...))
}

// choices names the first few of what exists, for someone who named something else.
func choices[S ~string](names []S) string {
	if len(names) == 0 {
		return "none"
	}
	return rules.List(names, len(names))
}
