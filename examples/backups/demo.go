package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// demonstrate fills a new folder under parent, previews its pruning, prunes it,
// and removes it.
func demonstrate(out io.Writer, now time.Time, parent string) (err error) {
	dir, err := os.MkdirTemp(parent, "lapse-backups-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	names := []string{"notes.txt"}
	for _, age := range []int{0, 1, 2, 3, 4, 8, 9, 10, 40, 41, 42, 400} {
		names = append(names, now.UTC().AddDate(0, 0, -age).Format("db-2006-01-02.sql"))
	}
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), nil, 0o600); err != nil {
			return err
		}
	}

	fmt.Fprintln(out, "A demonstration in a temporary folder; -help tells how to prune your own.")
	for _, flags := range []string{"-daily 3 -weekly 2 -monthly 6", "-daily 3 -weekly 2 -monthly 6 -delete"} {
		fmt.Fprintf(out, "\n$ backups %s %s\n", flags, dir)
		if err := run(out, now, append(strings.Fields(flags), dir)); err != nil {
			return err
		}
	}
	return nil
}
