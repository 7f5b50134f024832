package engine

import (
	"context"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
)

// Stats are those of package expiry.
type Stats struct {
	Now, NextWake, OldestDue record.Instant
	Phases                   [record.NumPhases]int
	Pauses                   int
	Behind                   bool
	Outcomes                 [rules.NumOutcomes]uint64
}

// Stats counts the objects and the deliveries.
func (e *Engine) Stats(ctx context.Context) (Stats, error) {
	c, err := e.backend.Census(ctx)
	if err != nil {
		return Stats{}, err
	}
	s := Stats{Now: c.Now, NextWake: c.NextWake, Phases: c.Phases}
	if oldest := record.Sooner(c.Trying, c.NextWake); oldest.Reached(c.Now) {
		s.OldestDue = oldest
	}
	for o := range s.Outcomes {
		s.Outcomes[o] = e.delivery.Delivered(rules.Outcome(o))
	}
	err = e.view(ctx, driver.Hint{First: []string{record.Tasks}}, func(t *rules.Tx) error {
		recounted := c
		s.Pauses, s.Behind = len(t.Pauses()), t.RecountHeld(&recounted) || t.Behind()
		s.Phases = recounted.Phases
		from := record.Max(c.NextWake, t.Now())
		if opening := t.Opens(from); !c.NextWake.IsZero() && opening.At != from {
			s.NextWake = opening.At
		}
		if s.Behind { // the catch-up is work too, and may bring back what is overdue
			s.NextWake = record.Sooner(s.NextWake, t.Now())
		}
		return nil
	})
	return s, err
}
