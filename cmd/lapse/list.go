package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/operator"
)

// A filter selects the objects that match all of its flags.
type filter struct {
	Prefix operator.Text `help:"The key starts with this."`
	Class  operator.Text `help:"It is of this class."`
	Group  operator.Text `help:"It is in this group."`
	Owner  operator.Text `placeholder:"KEY" help:"It has this owner."`
	Uses   operator.Text `placeholder:"KEY" help:"It uses this object."`
	Hold   operator.Text `placeholder:"NAME" help:"It has this hold, or a prefix hold of this name covers it."`
	Held   bool          `help:"It has some hold."`
	Phase  expiry.Phase  `help:"It is live, due, retrying, blocked, failed, draining or expiring."`
	DueBy  when          `placeholder:"WHEN" help:"Its own deadline is no later than this."`
}

func (f *filter) query(ctx context.Context, o operator.Operator) (operator.Query, error) {
	now, err := nowFor(ctx, o, f.DueBy)
	return operator.Query{
		Prefix: f.Prefix, Class: f.Class, Group: f.Group, Owner: f.Owner, Uses: f.Uses,
		Hold: f.Hold, Held: f.Held, Phase: f.Phase, DueBy: f.DueBy.after(now),
	}, cmp.Or(err, checkClass(ctx, o, f.Class))
}

type listCommand struct {
	filter
	After operator.Text `placeholder:"KEY" help:"The key is greater than this."`
	Limit uint          `placeholder:"N" help:"Stop after so many."`
}

var objectTable = table[operator.Object]{
	[]any{"KEY", "PHASE", "DEADLINE", "CLASS", "POLICY", "HOLDS", "ERROR"},
	func(o operator.Object) []any {
		return []any{o.Key, o.Phase, o.Deadline, o.Class, o.Policy, o.Holds, cmp.Or(o.Unreadable, o.LastError)}
	},
}

func (cmd *listCommand) Run(ctx context.Context, c *console, o operator.Operator) error {
	q, err := cmd.query(ctx, o)
	if err != nil {
		return err
	}
	q.After = cmd.After
	cut := false
	err = objectTable.printOr(c, func(yield func(operator.Object, error) bool) {
		var n uint
		for object, err := range o.List(ctx, q) {
			n++
			cut = cmd.Limit > 0 && n > cmd.Limit
			if cut || !yield(object, err) {
				return
			}
		}
	}, "No object matches.")
	if cut {
		c.note("More objects match than --limit shows.")
	}
	return err
}

type countCommand struct{ filter }

func (cmd *countCommand) Run(ctx context.Context, c *console, o operator.Operator) error {
	q, err := cmd.query(ctx, o)
	if err != nil {
		return err
	}
	n, err := o.Count(ctx, q)
	if err != nil {
		return err
	}
	return c.show(map[string]int{"count": n}, "%d", n)
}

// A keyArgument names one object.
type keyArgument struct {
	Key operator.Text `arg:"" help:"The object's key."`
}

func (k keyArgument) target() operator.Target { return operator.Target{Key: k.Key} }

type explainCommand struct{ keyArgument }

func (cmd *explainCommand) Run(ctx context.Context, c *console, o operator.Operator) error {
	x, err := o.Explain(ctx, cmd.target())
	if errors.Is(err, expiry.ErrNotFound) {
		return fmt.Errorf("%w; if it has gone, lapse journal --key tells how", err)
	}
	if err != nil {
		return err
	}
	return c.show(x, "%s", x.Text)
}
