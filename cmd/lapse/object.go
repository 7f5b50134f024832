package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/lapse/lapse/internal/operator"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
)

// confirmOn shows an object as it is, says what would become of it, and asks. It returns the
// generation that it showed.
func confirmOn(ctx context.Context, c *console, o operator.Operator, t operator.Target, effect string) (operator.Target, error) {
	x, err := o.Explain(ctx, t)
	if err != nil {
		return t, err
	}
	return x.Target, c.confirm(ctx, "%s\n%s", x.Text, effect)
}

type expireCommand struct{ keyArgument }

func (cmd *expireCommand) Run(ctx context.Context, c *console, o operator.Operator) error {
	const effect = "It would go now, whatever its policy, without the stages that are not yet due, and take along what it owns."
	target, err := confirmOn(ctx, c, o, cmd.target(), effect)
	if err != nil {
		return err
	}
	return c.done(o.Expire(ctx, target), "%q is due. Until it is delivered, lapse rescue takes that back.", string(cmd.Key))
}

type rescueCommand struct {
	keyArgument
	Policy retention.Policy `help:"Its new policy, if its own would leave it due."`
}

func (cmd *rescueCommand) Run(ctx context.Context, c *console, o operator.Operator) (err error) {
	target := cmd.target()
	if !cmd.Policy.IsZero() { // which may be shorter than the one that it has
		effect := fmt.Sprintf("Its policy would become %q, counted from the marks that it has.", cmd.Policy)
		if target, err = confirmOn(ctx, c, o, target, effect); err != nil {
			return err
		}
	}
	if err := o.Rescue(ctx, operator.Rescue{Target: target, Policy: cmd.Policy}); err != nil {
		return err
	}
	x, err := o.Explain(ctx, cmd.target())
	return c.done(err, "%s", x.Text)
}

type untrackCommand struct{ keyArgument }

func (cmd *untrackCommand) Run(ctx context.Context, c *console, o operator.Operator) error {
	x, err := o.Explain(ctx, cmd.target())
	if errors.Is(err, record.ErrUnreadable) { // which only this command can remove
		x.Target, x.Text = cmd.target(), err.Error()
	} else if err != nil {
		return err
	}
	const effect = "It would be forgotten, despite any hold, and no handler would ever clean it up. What it uses could then go."
	if err := c.confirm(ctx, "%s\n%s", x.Text, effect); err != nil {
		return err
	}
	return c.done(o.Untrack(ctx, x.Target), "%q is forgotten.", string(cmd.Key))
}
