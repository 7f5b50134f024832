package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/operator"
	"github.com/lapse/lapse/internal/refusal"
)

type journalCommand struct {
	Key    operator.Text `help:"Only this key."`
	Prefix operator.Text `help:"Only the keys and prefixes that start with this."`
	Action expiry.Action `help:"Only this action, such as expired, held or paused."`
	From   when          `placeholder:"WHEN" help:"Nothing before this. A length counts back from now."`
	Until  when          `placeholder:"WHEN" help:"Nothing after this. A length counts back from now."`
	Cursor string        `help:"Only what follows the entry that had this cursor in --json."`
	Follow bool          `short:"f" help:"Wait for more, until interrupted."`
}

// followEvery is how often --follow looks for more.
var followEvery = time.Second

var entryTable = table[operator.Entry]{
	[]any{"AT", "ACTION", "KEY", "BY", "DETAIL"},
	func(e operator.Entry) []any { return []any{e.At, e.Action, e.Key, e.Actor, describeEntry(&e)} },
}

func describeEntry(e *operator.Entry) string {
	cause := e.Cause
	if e.Via != "" { // which says as much
		cause = ""
	}
	var parts []string
	for _, field := range []struct {
		label string
		value any
	}{
		{"name ", e.Name}, {"prefix ", e.Prefix}, {"class ", e.Class}, {"cause ", cause}, {"with its owner ", e.Via},
		{"policy ", e.Policy}, {"", e.Detail},
	} {
		if text := cell(field.value); text != cell("") {
			parts = append(parts, fmt.Sprint(field.label, text))
		}
	}
	return strings.Join(parts, "; ")
}

func (cmd *journalCommand) Run(ctx context.Context, c *console, o operator.Operator, from *source) error {
	if cmd.Follow && from.Bolt != "" {
		return refusal.Invalidf("--follow would keep the service out of its bolt file; reach it by --url")
	}
	s, err := o.Status(ctx)
	if err != nil {
		return err
	}
	if describeJournal(s.Journal) == "off" {
		c.note("The journal is off. The service switches it on with SetJournal.")
	}
	q := operator.JournalQuery{
		Key: cmd.Key, Prefix: cmd.Prefix, Action: cmd.Action, Cursor: cmd.Cursor,
		From: cmd.From.before(s.Now), Until: cmd.Until.before(s.Now),
	}
	next := func(yield func(operator.Entry, error) bool) {
		for entry, err := range o.Journal(ctx, q) {
			q.Cursor = cmp.Or(entry.Cursor, q.Cursor)
			if !yield(entry, err) {
				return
			}
		}
	}
	if !cmd.Follow {
		return entryTable.printOr(c, next, "No entry matches.")
	}
	for t := entryTable; ctx.Err() == nil; {
		n, err := t.print(c, next)
		if err != nil && ctx.Err() == nil {
			return err
		}
		if n > 0 {
			t.header = nil
		}
		select {
		case <-time.After(followEvery):
		case <-ctx.Done():
		}
	}
	return nil
}
