// Package engine is an expiry.Engine without the type of its values: it takes each
// call through a transaction of the store, and owns the engine's delivery.
package engine

import (
	"context"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/lapse/lapse/internal/delivery"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/forecast"
	"github.com/lapse/lapse/internal/mem"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/retention"
)

// Config holds the settings of package expiry, checked and with their defaults.
type Config struct {
	delivery.Config

	Open driver.Opener // nil: the objects are kept in memory
	Name string

	MaxAttempts int
	Scope       func(key string) string
	Grace       time.Duration
	OldestMark  record.Instant
	Window      retention.Window

	// Handle is that of [delivery.Engine]. It is never given a stage unless
	// HandlesStages is set.
	Handle        func(context.Context, []rules.Event) (each []error, all error)
	HandlesStages bool

	Logger func() *slog.Logger
}

// An Engine's methods may be called concurrently. Its errors name neither the call
// nor the key.
type Engine struct {
	cfg      Config
	backend  driver.Backend
	memory   *mem.Store // the backend, if the engine has no store
	rules    rules.Rules
	delivery *delivery.Delivery
	catchUp  catchUp
}

// New opens an Engine.
func New(ctx context.Context, cfg Config) (*Engine, error) {
	e := &Engine{cfg: cfg}
	if err := e.openBackend(ctx); err != nil {
		return nil, err
	}
	e.rules.MaxAttempts, e.rules.Scope, e.rules.Window = cfg.MaxAttempts, cfg.Scope, cfg.Window
	e.rules.OldestMark, e.rules.InPlace = cfg.OldestMark, e.memory != nil
	e.rules.AutoStages, e.rules.Traits = !cfg.HandlesStages, e.backend.Traits()

	var now record.Instant
	var whose record.Whose
	err := e.view(ctx, driver.Hint{Own: true}, func(t *rules.Tx) error {
		now, whose = t.Now(), t.Whose()
		return nil
	})
	if err != nil {
		return nil, err
	}
	e.delivery = delivery.New(forDelivery{e}, e.backend, &e.rules, cfg.Config, now)
	e.rules.Delivering = e.delivery.Delivering
	if cfg.Grace > 0 {
		e.rules.GraceEnd = newGrace(cfg.Grace, cfg.Clock, e.rules.Traits.OwnClock).end
	}
	if err := e.checkName(ctx, whose); err != nil {
		return nil, err
	}
	if err := e.endAbandonedClaims(ctx); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *Engine) openBackend(ctx context.Context) (err error) {
	if e.cfg.Open == nil {
		e.memory = mem.New(e.cfg.Clock)
		e.backend = e.memory
		return nil
	}
	e.backend, err = e.cfg.Open(ctx, e.cfg.Name, e.cfg.Clock)
	return err
}

// endAbandonedClaims ends the claims that an earlier process left behind.
func (e *Engine) endAbandonedClaims(ctx context.Context) error {
	traits := &e.rules.Traits
	for claims := range slices.Chunk(traits.Abandoned, traits.StepSize) {
		err := e.backend.Update(ctx, driver.Hint{Own: true}, func(tx *driver.Tx) error {
			t := e.rules.Begin(ctx, tx)
			if t.MayWrite() != nil { // they are not this engine's to judge
				return nil
			}
			for _, claim := range claims {
				t.Settle(&rules.Result{Ticket: claim, Outcome: rules.Abandoned}, tx.Now())
			}
			return t.Commit()
		})
		if err != nil {
			return err
		}
	}
	traits.Abandoned = nil
	return nil
}

// Run is that of package expiry.
func (e *Engine) Run(ctx context.Context) error { return e.delivery.Run(ctx) }

// RunDue is that of package expiry.
func (e *Engine) RunDue(ctx context.Context) (int, error) { return e.delivery.RunDue(ctx) }

// Forecast yields the events that would come.
func (e *Engine) Forecast(ctx context.Context, q forecast.Query) iter.Seq2[rules.Event, error] {
	q.MaxAttempts = e.rules.MaxAttempts
	return forecast.Events(ctx, e.backend, q)
}

// forDelivery is an Engine as a [delivery.Engine].
type forDelivery struct{ *Engine }

func (e forDelivery) Handle(ctx context.Context, events []rules.Event) ([]error, error) {
	return e.cfg.Handle(ctx, events)
}

func (e forDelivery) CatchUp(ctx context.Context, task *record.Task) (bool, error) {
	return e.catchUpOn(ctx, task)
}

func (e forDelivery) Logger() *slog.Logger { return e.cfg.Logger() }
