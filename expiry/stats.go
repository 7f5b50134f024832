package expiry

import (
	"context"
	"time"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
)

// Stats describes an Engine at one moment.
type Stats struct {
	// Now is that moment.
	Now time.Time

	// Objects is how many there are. The next fields count them by [Phase].
	Objects                                                  int
	Live, Due, Retrying, Blocked, Failed, Draining, Expiring int

	// NextWake is the earliest time at which there is work that Grace and Window
	// allow. It is past if there is a backlog, and zero if there is no work. It
	// takes no account of pauses, and is no later than Now while Behind is set.
	NextWake time.Time

	// OldestDue is when the oldest event fell due that is waiting, being
	// handled or being retried. It is zero if there is none. Objects that are
	// blocked or have failed wait for a call, and do not count.
	OldestDue time.Time

	// Pauses is how many the engine and its classes have. See [Engine.Controls].
	Pauses int

	// Behind says that a control has changed, and Run has yet to bring all objects
	// into line. Until it has, the counts here may lag. It is also set if more has
	// fallen due under a prefix hold than Stats reads, and Run has yet to meet it.
	Behind bool

	// Deliveries by this Engine since New, by outcome. Errored ones will be
	// retried; GaveUp counts the failures that will not.
	Succeeded, Snoozed, Errored, GaveUp uint64
}

// Stats returns the Engine's statistics. Its cost grows with the number of objects
// that are due, and on PostgreSQL with the number of all.
func (e *Engine[V]) Stats(ctx context.Context) (Stats, error) {
	c, err := e.engine.Stats(ctx)
	if err != nil {
		return Stats{}, opError("stats", err)
	}
	s := Stats{
		Now:       c.Now.Time(),
		Live:      c.Phases[record.Live],
		Due:       c.Phases[record.Due],
		Retrying:  c.Phases[record.Retrying],
		Blocked:   c.Phases[record.Blocked],
		Draining:  c.Phases[record.Draining],
		Failed:    c.Phases[record.Failed],
		Expiring:  c.Phases[record.Expiring],
		NextWake:  c.NextWake.Time(),
		OldestDue: c.OldestDue.Time(),
		Pauses:    c.Pauses,
		Behind:    c.Behind,
		Succeeded: c.Outcomes[rules.Succeeded],
		Snoozed:   c.Outcomes[rules.Snoozed],
		Errored:   c.Outcomes[rules.Errored],
		GaveUp:    c.Outcomes[rules.GaveUp],
	}
	for _, n := range c.Phases {
		s.Objects += n
	}
	return s, nil
}
