package main

import (
	"context"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// closed is the mark from which an account's last 30 days count.
const closed retention.Mark = "closed"

// A customer is the value of an account.
type customer struct{ Email string }

// A service decides when accounts and invoices go. It keeps nothing in memory, so
// a restart forgets nothing, and on PostgreSQL any number of them may run at once.
type service struct {
	engine *expiry.Engine[customer]
}

func newService(ctx context.Context, store expiry.Store, c clock.Clock, say func(string, ...any)) (*service, error) {
	// After a crash a handler may be called again, so real ones must be safe to repeat.
	engine, err := expiry.New(ctx, expiry.Config[customer]{
		Store: store,
		Name:  "accounts",
		Clock: c,
		OnStage: func(_ context.Context, ev expiry.Event[customer]) error {
			say("warned %s that %s is about to go", ev.Value.Email, ev.Key)
			return nil
		},
		OnExpire: func(_ context.Context, ev expiry.Event[customer]) error {
			say("deleted %s", ev.Key)
			return nil
		},
	})
	return &service{engine}, err
}

func accountKey(name string) string { return "account/" + name }

// signUp declares an account, which has no deadline until it is closed.
func (s *service) signUp(ctx context.Context, name string) error {
	return s.engine.Put(ctx, expiry.Object[customer]{
		Key:    accountKey(name),
		Value:  customer{Email: name + "@example.com"},
		Policy: retention.Since(closed, retention.Days(30)),
		// Required: if the warning is late, as after an outage, so is the deletion.
		Stages: []expiry.Stage{{Name: "warned", Before: retention.Days(3), Required: true}},
		// The account goes first, and does not wait years for its invoices.
		Cascade: expiry.OwnerFirst,
	})
}

// bill declares an invoice. It goes with its account, but not before it is 7 years old.
func (s *service) bill(ctx context.Context, name, invoice string) error {
	return s.engine.Put(ctx, expiry.Object[customer]{
		Key:       "invoice/" + invoice,
		Policy:    retention.Never(),
		NotBefore: retention.Relative(retention.Years(7)),
		Owners:    []string{accountKey(name)},
	})
}

// close starts the countdown. Closing again does not restart it.
func (s *service) close(ctx context.Context, name string) error {
	return s.engine.Mark(ctx, accountKey(name), closed)
}

// reopen stops the countdown. Another closing brings another warning.
func (s *service) reopen(ctx context.Context, name string) error {
	return s.engine.Unmark(ctx, accountKey(name), closed)
}

// hold keeps an account, and so its invoices, until the legal case is released.
func (s *service) hold(ctx context.Context, name, legalCase string) error {
	return s.engine.Hold(ctx, accountKey(name), legalCase)
}

func (s *service) release(ctx context.Context, name, legalCase string) error {
	return s.engine.Release(ctx, accountKey(name), legalCase)
}
