package main

import (
	"context"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// newObjects returns the Engine, or its peer, as timers whose Move is a Touch:
// it restarts the TTL that the key was added with.
func newObjects(name string, onExpire func(string)) timers[string] {
	if name == ttlCache {
		return ttlCacheObjects{newTTLCache(onExpire)}
	}
	e, err := expiry.New(context.Background(), expiry.Config[struct{}]{
		OnExpire: func(_ context.Context, ev expiry.Event[struct{}]) error {
			onExpire(ev.Key)
			return nil
		},
	})
	must(err)
	return engineObjects{e}
}

type ttlCacheObjects struct{ ttlCacheTimers[string] }

func (t ttlCacheObjects) Move(key string, _ time.Time, _ time.Duration) { t.c.Touch(key) }

type engineObjects struct{ e *expiry.Engine[struct{}] }

func (t engineObjects) put(key string, p retention.Policy) {
	must(t.e.Put(context.Background(), expiry.Object[struct{}]{Key: key, Policy: p}))
}

func (t engineObjects) At(key string, deadline time.Time) { t.put(key, retention.Absolute(deadline)) }
func (t engineObjects) Cancel(key string)                 { must(t.e.Remove(context.Background(), key)) }
func (t engineObjects) Run(ctx context.Context)           { must(t.e.Run(ctx)) }
func (t engineObjects) Settle()                           {}

func (t engineObjects) Add(key string, _ time.Time, ttl time.Duration) {
	t.put(key, retention.Idle(ttl))
}

func (t engineObjects) Move(key string, _ time.Time, _ time.Duration) {
	_, err := t.e.Touch(context.Background(), key)
	must(err)
}

func (t engineObjects) Len() int {
	stats, err := t.e.Stats(context.Background())
	must(err)
	return stats.Objects
}
