package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/operator"
)

type classCommand struct {
	List   classListCommand   `cmd:"" looks:"" help:"List the classes."`
	Show   classShowCommand   `cmd:"" looks:"" help:"Print a class as YAML, which apply reads."`
	Apply  classApplyCommand  `cmd:"" help:"Define the classes in a YAML file."`
	Revert classRevertCommand `cmd:"" help:"Bring back what the last revision replaced."`
}

// checkClass refuses a --class that is mistyped, which would seem to have no objects.
func checkClass(ctx context.Context, o operator.Operator, name operator.Text) (err error) {
	if name != "" {
		_, err = o.Class(ctx, operator.ClassQuery{Name: name})
	}
	return err
}

type classListCommand struct{}

func (classListCommand) Run(ctx context.Context, c *console, o operator.Operator) error {
	return table[operator.Class]{
		[]any{"CLASS", "REVISION", "POLICY", "NOT BEFORE", "STAGES", "BRAKE"},
		func(c operator.Class) []any {
			return []any{c.Name, c.Revision, c.Policy, c.NotBefore, len(c.Stages), describeBrake(c.Brake)}
		},
	}.printOr(c, o.Classes(ctx), "There are no classes.")
}

type classShowCommand struct {
	Name operator.Text `arg:"" help:"The class."`
}

func (cmd *classShowCommand) Run(ctx context.Context, c *console, o operator.Operator) error {
	class, err := o.Class(ctx, operator.ClassQuery{Name: cmd.Name})
	if err != nil {
		return err
	}
	text, err := formatClass(class)
	if err != nil {
		return err
	}
	return c.show(class, "%s", strings.TrimSpace(text))
}

type classApplyCommand struct {
	File   string `arg:"" help:"One class, or several with --- between them. - is the standard input."`
	DryRun bool   `help:"Only show what would change."`
}

func (cmd *classApplyCommand) Run(ctx context.Context, c *console, o operator.Operator) error {
	classes, err := readClasses(c, cmd.File)
	if err != nil {
		return err
	}
	var p plan
	for _, class := range classes {
		if err := p.addRevision(ctx, o, class); err != nil {
			return fmt.Errorf("the class %q: %w", string(class.Name), err)
		}
	}
	if err := p.present(ctx, c, o, cmd.DryRun); err != nil || cmd.DryRun {
		return err
	}
	for _, class := range p.classes {
		inForce, err := o.Define(ctx, class)
		if err == nil && inForce.Revision != class.Revision {
			err = fmt.Errorf("revision %d of %q has been defined meanwhile", inForce.Revision, string(class.Name))
		}
		if err := c.done(err, "Revision %d of %q is in force.", class.Revision, string(class.Name)); err != nil {
			return err
		}
	}
	return nil
}

type classRevertCommand struct {
	Name   operator.Text `arg:"" help:"The class."`
	DryRun bool          `help:"Only show what would change."`
}

func (cmd *classRevertCommand) Run(ctx context.Context, c *console, o operator.Operator) error {
	old, err := o.Class(ctx, operator.ClassQuery{Name: cmd.Name})
	if err != nil {
		return err
	}
	class, err := o.Class(ctx, operator.ClassQuery{Name: cmd.Name, Reverted: true})
	if err != nil {
		return err
	}
	changes, err := compareClasses(&old, &class)
	if err != nil {
		return err
	}
	var p plan
	p.add(class, changes, true)
	if err := p.present(ctx, c, o, cmd.DryRun); err != nil || cmd.DryRun {
		return err
	}
	now, err := o.Class(ctx, operator.ClassQuery{Name: cmd.Name}) // the question may have been open for long
	if err != nil {
		return err
	}
	if now.Revision != old.Revision {
		return fmt.Errorf("%w: the class %q is now at revision %d, not %d", expiry.ErrNotFound, string(cmd.Name), now.Revision, old.Revision)
	}
	return c.done(o.Revert(ctx, operator.ClassQuery{Name: cmd.Name}),
		"Revision %d of %q is reverted. Its number is spent: the next change needs a higher one.", old.Revision, string(cmd.Name))
}
