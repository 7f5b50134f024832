package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"slices"
	"strings"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/operator"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/internal/stream"
)

// standard stands for the standard input or output, in place of a file.
const standard = "-"

type exportCommand struct {
	File string `arg:"" optional:"" default:"-" help:"A new file, or - for the standard output."`
}

func (cmd *exportCommand) Run(ctx context.Context, c *console, o operator.Operator) error {
	export := func(w io.Writer) error {
		bar := c.progress("Exporting", unknown, true)
		defer bar.Close()
		return o.Export(ctx, io.MultiWriter(w, bar))
	}
	if cmd.File == standard {
		if c.outIsTerminal {
			return refusal.Invalidf("an export holds the values, so it is not shown on a terminal; name a file")
		}
		return export(c.out)
	}
	file, err := os.OpenFile(cmd.File, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return refusal.Invalidf("%q exists, and an export replaces no file", cmd.File)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(export(file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(cmd.File))
	}
	return c.say("Exported to %q. It holds the values, so guard it as you do the store.", cmd.File)
}

// openInput opens a file or the standard input, and returns its size, which may be unknown.
func openInput(c *console, path string) (_ io.ReadCloser, size int64, _ error) {
	if path == standard {
		c.interactive = false // the answer would be read from the data
		return io.NopCloser(c.in), unknown, nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, fileError(path, err)
	}
	if info.IsDir() {
		return nil, 0, refusal.Invalidf("%q is a folder", path)
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

type importCommand struct {
	File string `arg:"" help:"An export, or - for the standard input."`
}

func (cmd *importCommand) Run(ctx context.Context, c *console, s *source) error {
	file, size, err := openInput(c, cmd.File)
	if err != nil {
		return err
	}
	defer file.Close()
	// A file that is no export must not leave a store behind.
	var start bytes.Buffer
	if _, err := stream.NewReader(io.TeeReader(file, &start)); err != nil {
		return fmt.Errorf("%s: %w", cmd.File, err)
	}
	o, err := s.connect(ctx, toCreate)
	if err != nil {
		return err
	}
	if err := confirmImport(ctx, c, o); err != nil {
		return err
	}
	bar := c.progress("Importing", size, true)
	err = o.Import(ctx, io.TeeReader(io.MultiReader(&start, file), bar))
	bar.Close()
	if err != nil {
		return err
	}
	status, err := o.Status(ctx)
	if err != nil {
		return fmt.Errorf("the import is complete, but its objects were not counted: %w", err)
	}
	return c.show(map[string]int{"count": status.Objects},
		"Imported %s. Nothing is delivered until: lapse resume %s", objects(status.Objects), expiry.ImportPause)
}

// confirmImport asks if the engine has controls or a journal, which an import replaces. It
// does not if the import will be refused, or if they are an earlier import's.
func confirmImport(ctx context.Context, c *console, o operator.Operator) error {
	s, err := o.Status(ctx)
	if err != nil || s.Objects > 0 || slices.ContainsFunc(s.Pauses, func(p operator.Pause) bool { return p.Name == expiry.ImportPause }) {
		return err
	}
	holds, errHolds := hasAny(o.Holds(ctx))
	classes, errClasses := hasAny(o.Classes(ctx))
	entries, errJournal := hasAny(o.Journal(ctx, operator.JournalQuery{}))
	var lost []string
	add := func(has bool, what string) {
		if has {
			lost = append(lost, what)
		}
	}
	add(holds, "prefix holds")
	add(classes, "classes")
	add(len(s.Pauses) > 0, "pauses")
	add(s.Brake != operator.Brake{}, "brake")
	add(entries, "journal")
	if err := cmp.Or(errHolds, errClasses, errJournal); err != nil || len(lost) == 0 {
		return err
	}
	return c.confirm(ctx, "The engine would lose what it has, even if the import then fails: its %s.", strings.Join(lost, ", "))
}

func hasAny[T any](all iter.Seq2[T, error]) (bool, error) {
	for _, err := range all {
		return err == nil, err
	}
	return false, nil
}

type migrateCommand struct{}

func (migrateCommand) Run(ctx context.Context, c *console, s *source) error {
	store, err := s.openStore(ctx, toCreate)
	if err == nil && s.Postgres != "" {
		err = checkUpgraded(ctx, store)
	}
	return c.done(err, "The store is ready.")
}

// checkUpgraded fails if PostgreSQL's tables are still behind. Open puts up with old ones
// that the role may not change.
func checkUpgraded(ctx context.Context, store expiry.Store) error {
	backend, err := driver.OpenerOf(store)(ctx, "any", clock.System()) // which writes nothing
	if err != nil {
		return err
	}
	return backend.Traits().NoNotes
}
