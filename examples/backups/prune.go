package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/lapse/lapse/retention"
)

// A decision is what becomes of one entry of the folder.
type decision struct {
	name   string
	goes   bool
	reason string // why it stays
}

// prune shows what keep decides about the files in dir. If remove is set it
// deletes those that go, carrying on past any that it cannot.
func prune(out io.Writer, dir string, keep retention.Keep, now time.Time, remove bool) error {
	// Listing and deleting see the same folder, even if it is moved in between.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	entries, err := fs.ReadDir(root.FS(), ".")
	if err != nil {
		return err
	}
	decisions, err := decide(entries, keep, now)
	if err != nil {
		return err
	}

	var failures error
	going := 0
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, d := range decisions {
		action, reason := "keep", d.reason
		if d.goes {
			action, reason = "would delete", "no rule keeps it"
			going++
		}
		if d.goes && remove {
			action = "deleted"
			if err := root.Remove(d.name); err != nil {
				action, reason = "failed", "could not be deleted"
				failures = errors.Join(failures, err)
				going--
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", action, printable(d.name), reason)
	}
	if remove {
		fmt.Fprintf(table, "Deleted %d of %d.\n", going, len(decisions))
	} else {
		fmt.Fprintf(table, "Would delete %d of %d. Nothing has changed; add -delete to do it.\n", going, len(decisions))
	}
	return errors.Join(failures, table.Flush())
}

// decide applies keep to each series alone, so that one database's backups
// never stand in for another's.
func decide(entries []fs.DirEntry, keep retention.Keep, now time.Time) ([]decision, error) {
	decisions := make([]decision, len(entries))
	members, times := map[string][]*decision{}, map[string][]time.Time{}
	for i, entry := range entries {
		d := &decisions[i]
		d.name = entry.Name()
		switch series, at, dated := readName(d.name); {
		case !entry.Type().IsRegular():
			d.reason = "not a plain file"
		case !dated:
			d.reason = "no clear date in its name"
		default:
			members[series], times[series] = append(members[series], d), append(times[series], at)
		}
	}
	for series, ds := range members {
		verdicts, err := keep.Apply(now, times[series])
		if err != nil {
			return nil, err
		}
		for i, v := range verdicts {
			ds[i].goes, ds[i].reason = !v.Keep, strings.Join(v.Reasons, ", ")
		}
	}
	return decisions, nil
}

// printable quotes a name that could break a line of the table.
func printable(name string) string {
	if quoted := strconv.Quote(name); quoted != `"`+name+`"` {
		return quoted
	}
	return name
}
