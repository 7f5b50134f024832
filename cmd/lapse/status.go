package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/operator"
	"github.com/lapse/lapse/retention"
)

type statusCommand struct{}

var (
	fieldTable = table[[]any]{cells: func(row []any) []any { return row }}
	pauseTable = table[operator.Pause]{
		[]any{"PAUSE", "CLASS", "SINCE", "UNTIL", "BY", "DETAIL"},
		func(p operator.Pause) []any { return []any{p.Name, p.Class, p.Since, p.Until, p.Actor, p.Detail} },
	}
	allowanceTable = table[operator.Allowance]{
		[]any{"ALLOWED", "CLASS", "PREFIX", "UNTIL"},
		func(a operator.Allowance) []any { return []any{a.N, a.Class, a.Prefix, a.Until} },
	}
)

func (statusCommand) Run(ctx context.Context, c *console, o operator.Operator) error {
	s, err := o.Status(ctx)
	if err != nil {
		return err
	}
	if c.json {
		return c.emit(s)
	}
	fields := [][]any{{"Engine", s.Engine}, {"Now", s.Now}, {"Pauses", len(s.Pauses)}, {"Objects", s.Objects}}
	for _, phase := range []expiry.Phase{
		expiry.Live, expiry.Due, expiry.Retrying, expiry.Blocked, expiry.Failed, expiry.Draining, expiry.Expiring,
	} {
		fields = append(fields, []any{"  " + phase, s.Phases[phase]})
	}
	fields = append(fields,
		[]any{"Behind", describeLag(&s)}, []any{"Next work", s.NextWake},
		[]any{"Brake", describeBrake(s.Brake)}, []any{"Journal", describeJournal(s.Journal)})
	if s.InMemory {
		fields = append(fields, []any{"Store", "none: objects and controls end with the service's process"})
	}
	if _, err := fieldTable.print(c, each(fields)); err != nil {
		return err
	}
	if err := section(c, pauseTable, s.Pauses); err != nil {
		return err
	}
	return section(c, allowanceTable, s.Allowances)
}

// section prints a table after an empty line, if it has rows.
func section[T any](c *console, t table[T], rows []T) error {
	if len(rows) > 0 {
		fmt.Fprintln(c.out)
	}
	_, err := t.print(c, each(rows))
	return err
}

func describeLag(s *operator.Status) string {
	var lags []string
	if !s.OldestDue.IsZero() {
		lag := operator.Duration(max(s.Now.Sub(s.OldestDue).Truncate(time.Second), 0))
		lags = append(lags, fmt.Sprintf("by %v: the oldest event fell due at %s", lag, cell(s.OldestDue)))
	}
	if s.Behind {
		lags = append(lags, "objects have yet to be brought into line with a control, so counts may lag")
	}
	if lags == nil {
		return "no"
	}
	return strings.Join(lags, "; ")
}

func describeJournal(keep retention.Policy) string {
	switch {
	case keep.IsZero(), keep.Equal(retention.Relative(retention.Period{})):
		return "off"
	case keep.Equal(retention.Never()):
		return "kept for ever"
	}
	return fmt.Sprint("kept for ", keep)
}

type enginesCommand struct{}

func (enginesCommand) Run(ctx context.Context, c *console, s *source) error {
	names, err := engineNames(ctx, s)
	if err != nil {
		return err
	}
	type engine struct {
		Name string `json:"name"`
	}
	var engines []engine
	for _, name := range names {
		engines = append(engines, engine{name})
	}
	return table[engine]{cells: func(e engine) []any { return []any{e.Name} }}.printOr(c, each(engines), "The store has no engines.")
}

// engineNames returns those in a store, or the one that a handler serves.
func engineNames(ctx context.Context, s *source) ([]string, error) {
	if s.URL == "" {
		store, err := s.openStore(ctx, toLook)
		if err != nil {
			return nil, err
		}
		return driver.ListerOf(store)(ctx)
	}
	s.Engine = ""
	o, err := s.dial()
	if err != nil {
		return nil, err
	}
	status, err := o.Status(ctx)
	return []string{status.Engine}, err
}
