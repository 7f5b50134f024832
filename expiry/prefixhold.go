package expiry

import (
	"context"
	"iter"
	"time"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
)

// A PrefixHold keeps every object whose key starts with Prefix, now or later, just as
// [Engine.Hold] does. It is not in an object's Holds, and the mark Released moves as if
// it did not exist.
type PrefixHold struct {
	Prefix, Name, Actor string
	Since               time.Time
}

// HoldPrefix adds a [PrefixHold], unless the prefix has one of that name. The prefix and
// the name each have 1 to 1024 bytes.
//
// It comes too late for an object whose OnExpire is running, unless that handler calls it
// with its own context. Then the object outlives the handler, as after [Engine.Hold].
func (e *Engine[V]) HoldPrefix(ctx context.Context, prefix, name string) error {
	err := e.engine.ControlPrefix(ctx, prefix, func(t *rules.Tx) error { return t.HoldPrefix(prefix, name) })
	return keyError("hold prefix", prefix, err)
}

// ReleasePrefix ends a [PrefixHold]. It fails with [ErrNotFound] if there is none of
// that prefix and name.
func (e *Engine[V]) ReleasePrefix(ctx context.Context, prefix, name string) error {
	err := e.engine.ControlPrefix(ctx, prefix, func(t *rules.Tx) error { return t.ReleasePrefix(prefix, name) })
	return keyError("release prefix", prefix, err)
}

// PrefixHolds yields them all, in order of prefix and name. The loop may call the Engine.
// An error is the last thing yielded.
func (e *Engine[V]) PrefixHolds(ctx context.Context) iter.Seq2[PrefixHold, error] {
	return func(yield func(PrefixHold, error) bool) {
		for h, err := range e.engine.PrefixHolds(ctx) {
			if !yield(reportPrefixHold(h), opError("prefix holds", err)) {
				return
			}
		}
	}
}

func reportPrefixHold(h record.PrefixHold) PrefixHold {
	return PrefixHold{Prefix: h.Prefix, Name: h.Name, Actor: h.Actor, Since: h.Since.Time()}
}
