package rotation

import (
	"slices"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
)

// A handler whose lease has lapsed runs on without a claim, so its version can change.
func TestAHandlerWithoutItsClaimForgetsNoValueThatItHasNotDestroyed(t *testing.T) {
	ctx, now, key := t.Context(), clock.NewManual(time.Unix(1e9, 0)), versionKey("keys", 1)
	var destroyed []string
	must, r := mustFor(t), withWinner(t, now, &destroyed)
	must(nil, r.Delete(ctx, "keys"))
	now.Advance(24 * time.Hour)
	claimed, err := r.engine.Get(ctx, key)
	must(claimed, err)
	must(nil, r.change(ctx, "keys", func(c *change[string]) error {
		c.addLoser(claimed.Object, "loser")
		return nil
	}))

	err = r.onExpire(ctx, expiry.Event[record[string]]{Key: key, Value: claimed.Value, Generation: claimed.Generation})
	if err == nil {
		t.Error("the handler reported success with a value left")
	}
	must(r.RunDue(ctx))
	if !slices.Contains(destroyed, "loser") {
		t.Errorf("destroyed %q, want the loser too", destroyed)
	}
}
