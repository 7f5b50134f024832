package main

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// A resource is something in the cluster that can be deleted.
type resource struct {
	key     string    // "namespace/name", or "name" if it is cluster-wide
	owners  []string  // it goes with the last of these
	expires time.Time // zero if it has no deadline of its own
}

func (r resource) object() expiry.Object[kind] {
	policy := retention.Never()
	if !r.expires.IsZero() {
		policy = retention.Absolute(r.expires)
	}
	return expiry.Object[kind]{Key: r.key, Value: arrived, Policy: policy, Owners: r.owners}
}

func namespace(key string) string {
	if ns, _, ok := strings.Cut(key, "/"); ok {
		return ns
	}
	return ""
}

// A kind tells a resource from the stand-in for one.
type kind int

const (
	arrived kind = iota
	awaited
)

// standIn takes the place of an owner that has not arrived, until the owner's
// own Put replaces it. So a dependent is checked when it comes, and keeps its own
// deadline meanwhile. A stand-in takes nothing along: it falls due only so that
// its handler can see whether it is still needed.
func standIn(key string) expiry.Object[kind] {
	return expiry.Object[kind]{Key: key, Value: awaited, Policy: retention.Idle(time.Hour), Cascade: expiry.Orphan}
}

// A collector deletes resources, each before its owners. It is for one goroutine.
type collector struct {
	clock   clock.Clock
	destroy func(key string, why expiry.Cause) error // deletes the real thing
	missing func(owner string)                       // reports, hourly, an owner that is awaited

	db     database
	engine *expiry.Engine[kind]
}

// start builds a new Engine from the database. The order of loading is a map's,
// and does not matter: edges are checked when the Update commits.
func (c *collector) start(ctx context.Context) (err error) {
	c.engine, err = expiry.New(ctx, expiry.Config[kind]{
		Clock:    c.clock,
		Scope:    namespace,
		OnExpire: c.expire,
		Logger:   slog.New(slog.DiscardHandler), // destroy reports its own failures
	})
	if err != nil {
		return err
	}
	return c.declare(ctx, slices.Collect(maps.Values(c.db.resources)))
}

// apply creates or replaces resources: all of them or none. They may come in any
// order, within a call and across calls.
func (c *collector) apply(ctx context.Context, resources ...resource) error {
	if err := c.declare(ctx, resources); err != nil {
		return err
	}
	for _, r := range resources {
		c.db.save(r)
	}
	return nil
}

func (c *collector) declare(ctx context.Context, resources []resource) error {
	return c.engine.Update(ctx, func(tx *expiry.Tx[kind]) error {
		for _, r := range resources {
			if err := tx.Put(r.object()); err != nil {
				return err
			}
		}
		for _, r := range resources {
			for _, owner := range r.owners {
				_, err := tx.Get(owner)
				if errors.Is(err, expiry.ErrNotFound) {
					err = tx.Put(standIn(owner))
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (c *collector) expire(ctx context.Context, ev expiry.Event[kind]) error {
	if ev.Value == awaited {
		return c.review(ctx, ev.Key)
	}
	if err := c.destroy(ev.Key, ev.Cause); err != nil {
		return err
	}
	c.db.forget(ev.Key)
	return nil
}

// review lets a stand-in go once nothing names it. Until then its dependents
// stay, since an owner that is late cannot be told from one that is gone.
func (c *collector) review(ctx context.Context, key string) error {
	status, err := c.engine.Get(ctx, key)
	if err != nil || status.Dependents == 0 {
		return err
	}
	c.missing(key)
	_, err = c.engine.Touch(ctx, key) // with the handler's context, so it lives on
	return err
}
