package pages

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/retention"
)

const (
	controlsPage = "?view=controls"
	holdsPage    = "?view=holds"
)

// says returns the foresee of an action whose effect is always the same.
func says(format string, args ...any) func(context.Context, *confirmation) error {
	return func(_ context.Context, c *confirmation) error {
		c.say(format, args...)
		return nil
	}
}

// scopeOf names what a pause of class covers.
func scopeOf(class string) string {
	if class == "" {
		return "the whole engine"
	}
	return "the class " + quoted(class)
}

func planPause(p *page) (plan, error) {
	a := &arguments{page: p}
	a.require("name")
	name, class := a.text("name"), a.text("class")
	return plan{
		question: fmt.Sprintf("Pause %s as %q?", scopeOf(class), name), button: "Pause", back: controlsPage,
		foresee: says("No replica starts to delete anything of %s until this pause is resumed. Handlers that are running go on.", scopeOf(class)),
		apply: func(ctx context.Context, w writer) error {
			if class != "" {
				return w.PauseClass(ctx, class, name)
			}
			return w.Pause(ctx, name)
		},
	}, a.err
}

func planResume(p *page) (plan, error) {
	a := &arguments{page: p}
	a.require("name")
	name, class := a.text("name"), a.text("class")
	return plan{
		question: fmt.Sprintf("End the pause %q of %s?", name, scopeOf(class)), button: "Resume", risky: true, back: controlsPage,
		apply: func(ctx context.Context, w writer) error {
			if class != "" {
				return w.ResumeClass(ctx, class, name)
			}
			return w.Resume(ctx, name)
		},
		foresee: func(ctx context.Context, c *confirmation) error {
			p.sayLosses(ctx, c, "Once nothing pauses them", selection{class: class}, nil)
			if name == expiry.BrakePause {
				c.say("If more is due than the brake's limit, it trips again. An allowance lets a backlog through.")
			}
			if p.controls == nil {
				return nil
			}
			isIt := func(each expiry.Pause) bool { return each.Name == name && each.Class == class }
			if !slices.ContainsFunc(p.controls.Pauses, isIt) {
				return fmt.Errorf("%w: %s has no pause %q", expiry.ErrNotFound, scopeOf(class), name)
			}
			for _, other := range p.controls.Pauses {
				if !isIt(other) && (other.Class == "" || other.Class == class) {
					c.say("The pause %q of %s stays.", other.Name, scopeOf(other.Class))
				}
			}
			return nil
		},
	}, a.err
}

func planBrake(p *page) (plan, error) {
	a := &arguments{page: p}
	b := expiry.Brake{Max: a.count("limit"), Per: a.duration("period"), MaxGap: a.duration("gap")}
	if (b.Max == 0) != (b.Per == 0) {
		a.refuse("a brake needs both a limit and a period, or neither")
	}
	return plan{
		question: fmt.Sprintf("Set the brake to %v?", newBrake(b)), button: "Set the brake", risky: true, back: controlsPage,
		apply: func(ctx context.Context, w writer) error { return w.SetBrake(ctx, b) },
		foresee: func(ctx context.Context, c *confirmation) error {
			if p.controls != nil {
				c.say("The brake is now: %v.", newBrake(p.controls.Brake))
			}
			if b.Max == 0 {
				c.say("With no limit, all that falls due is deleted, however much that is.")
			}
			p.sayLosses(ctx, c, "If no brake or pause stops them", selection{}, nil)
			c.say("A brake that has tripped stays so until it is resumed. A program that sets the brake when it starts will undo this.")
			return nil
		},
	}, a.err
}

func planAllow(p *page) (plan, error) {
	a := &arguments{page: p}
	a.require("number", "time")
	of, n, d := selection{a.text("prefix"), a.text("class")}, a.count("number"), a.duration("time")
	if n == 0 || d == 0 {
		a.refuse("an allowance needs a number and a time above zero")
	}
	allowance := expiry.Allowance{Class: of.class, Prefix: of.prefix, N: n, Until: p.now.Add(d)}
	return plan{
		question: fmt.Sprintf("Let %s past the brakes?", counted(n, "event")), button: "Allow", risky: true, back: controlsPage,
		apply: func(ctx context.Context, w writer) error { return w.Allow(ctx, allowance) },
		foresee: func(ctx context.Context, c *confirmation) error {
			c.say("For %s, up to %s%v can be deleted without counting against a brake.", length(d), counted(n, "object"), of)
			if of.prefix == "" {
				c.say("That starts at once, even if the brake has tripped.")
			} else {
				c.say("A brake that has tripped must be resumed first.")
			}
			p.sayLosses(ctx, c, "If nothing stops them", of, nil)
			return nil
		},
	}, a.err
}

func planWithdraw(p *page) (plan, error) {
	of := selection{p.Query.Get("prefix"), p.Query.Get("class")}
	return plan{
		question: fmt.Sprintf("Withdraw the allowance for objects%v?", of), button: "Withdraw", back: controlsPage,
		foresee: says("Their events count against a brake again."),
		apply: func(ctx context.Context, w writer) error {
			return w.Allow(ctx, expiry.Allowance{Class: of.class, Prefix: of.prefix, Until: p.now.Add(day)})
		},
	}, nil
}

func planJournal(p *page) (plan, error) {
	a := &arguments{page: p}
	a.require("policy")
	keep := a.policy("policy")
	pl := plan{
		question: fmt.Sprintf("Set the journal's policy to %q?", keep), button: "Set the policy", back: controlsPage,
		foresee: says("Entries that are written from now on are removed by this policy. Those that it has stay as long as they were to."),
		apply:   func(ctx context.Context, w writer) error { return w.SetJournal(ctx, keep) },
	}
	if journalIsOff(keep) {
		pl.question, pl.risky = "Switch the journal off?", true
		pl.foresee = says("From now on nothing records what is deleted, or who changes what. The entries that it has stay as long as they were to.")
	}
	return pl, a.err
}

func planHoldPrefix(p *page) (plan, error) {
	a := &arguments{page: p}
	a.require("prefix", "name")
	prefix, name := a.text("prefix"), a.text("name")
	return plan{
		question: fmt.Sprintf("Hold all keys starting with %q as %q?", prefix, name), button: "Hold", back: holdsPage,
		apply: func(ctx context.Context, w writer) error { return w.HoldPrefix(ctx, prefix, name) },
		foresee: func(ctx context.Context, c *confirmation) error {
			c.say("No object with such a key, now or later, expires until this hold is released. Handlers that are running go on.")
			switch n := p.total(ctx, expiry.Query{Prefix: prefix}); {
			case n == nil:
			case *n == 0:
				c.say("No key starts so now. Is the prefix right?")
			default:
				c.say("It covers %s now.", counted(*n, "object"))
			}
			return nil
		},
	}, a.err
}

func planReleasePrefix(p *page) (plan, error) {
	a := &arguments{page: p}
	a.require("prefix", "name")
	prefix, name := a.text("prefix"), a.text("name")
	return plan{
		question: fmt.Sprintf("Release the hold %q of the prefix %q?", name, prefix), button: "Release", risky: true, back: holdsPage,
		apply: func(ctx context.Context, w writer) error { return w.ReleasePrefix(ctx, prefix, name) },
		foresee: func(ctx context.Context, c *confirmation) error {
			// No forecast can suppose a hold away, so this counts deadlines.
			overdue := p.total(ctx, expiry.Query{Prefix: prefix, DueBy: p.now})
			soon := p.total(ctx, expiry.Query{Prefix: prefix, DueBy: p.now.Add(day)})
			if overdue == nil || soon == nil {
				c.say("All objects under it that are past their deadlines are deleted at once. They could not be counted.")
			} else {
				c.say("Under it, the deadline of %s has passed, and that of %s more comes within a day.", counted(*overdue, "object"), number(max(*soon-*overdue, 0)))
				c.say("Those that are past it are deleted at once, unless something else keeps them.")
			}
			c.say("So is whatever they own, and each object under the prefix whose owner has expired meanwhile.")
			return nil
		},
	}, a.err
}

func planRevert(p *page) (plan, error) {
	a := &arguments{page: p}
	a.require("class", "revision")
	name, revision := a.text("class"), a.count("revision")
	shown := func(ctx context.Context) (record.Class, error) {
		class, err := p.src.inner.Class(ctx, name)
		if err == nil && class.Revision != revision {
			err = fmt.Errorf("%w: the class %q is now at revision %d, not %d", expiry.ErrNotFound, name, class.Revision, revision)
		}
		return class, err
	}
	return plan{
		question: fmt.Sprintf("Revert revision %d of the class %q?", revision, name), button: "Revert", risky: true, back: classLink(name).Href,
		apply: func(ctx context.Context, w writer) error {
			if _, err := shown(ctx); err != nil {
				return err
			}
			return w.Revert(ctx, name)
		},
		foresee: func(ctx context.Context, c *confirmation) error {
			class, err := shown(ctx)
			if err != nil {
				return err
			}
			reverted := record.Class{Name: name}
			reverted.Contents, err = p.src.inner.Reverted(ctx, name)
			if err != nil {
				return err
			}
			c.say("It has: %s.", summary(&class.Contents))
			c.say("It gets back: %s.", summary(&reverted.Contents))
			p.sayLosses(ctx, c, "As it is, in the whole engine", selection{}, nil)
			p.sayLosses(ctx, c, "Once it is reverted", selection{}, []record.Class{reverted})
			c.say("The class is paused for %s first. Only a higher revision can undo this.", length(reverted.Wait))
			return nil
		},
	}, a.err
}

func summary(c *record.Contents) string {
	var parts []string
	for _, s := range settings(c) {
		parts = append(parts, s.Name+" "+quoted(s.Value))
	}
	return strings.Join(parts, ", ")
}

// sayLosses says how many of some objects the forecast deletes at once, and by when how
// many. The sentence starts with the condition under which that holds.
func (p *page) sayLosses(ctx context.Context, c *confirmation, condition string, of selection, with []record.Class) {
	by := []column{
		{end: p.now.Add(1)}, {end: p.now.Add(day)}, {end: p.now.Add(7 * day)}, {end: retention.Months(1).AddTo(p.now)},
	}
	reached, err := p.play(ctx, by[len(by)-1].end, with, func(ev *rules.Event, at time.Time) {
		for i := range by {
			if of.has(ev) && at.Before(by[i].end) {
				by[i].Objects++
			}
		}
	})
	for i := range by {
		by[i].Partial = reached.Before(by[i].end)
	}
	c.say("%s, this many objects%v are deleted: %s at once, %s within a day, %s within a week and %s within a month.",
		condition, of, by[0].Figure(), by[1].Figure(), by[2].Figure(), by[3].Figure())
	if err != nil {
		c.say("%s", p.cutShort(reached, err))
	}
}
