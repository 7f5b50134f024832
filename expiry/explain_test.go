package expiry_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// wantSays checks whether the explanation of key has the given words.
func (b *bubble) wantSays(key, words string, want bool) expiry.Explanation {
	b.Helper()
	x, err := b.e.Explain(b.Context(), key)
	must(b.T, err)
	if strings.Contains(fmt.Sprint(x), words) != want {
		b.Fatalf("whether it says %q is not %v:\n%v", words, want, x)
	}
	return x
}

func TestExplainSaysWhenRunIsNotRunning(t *testing.T) {
	inBubble(t, config{Workers: 1, OnExpire: untilDone}, func(b *bubble) {
		b.put(0, "busy", "a")
		b.wantSays("a", "Run is not running", true)
		b.run()
		b.wantCalls("busy@0s")
		b.wantSays("a", "Run is not running", false)
	})
}

func TestExplainSaysWhenDeliveryStarts(t *testing.T) {
	window, err := retention.ParseWindow("02:00-04:00 UTC")
	must(t, err)
	for words, cfg := range map[string]config{
		"2000-01-01T01:00:00Z, when the grace period ends": {Grace: time.Hour},
		"2000-01-01T02:00:00Z, when the window opens":      {Grace: time.Hour, Window: window},
		"2000-01-02T02:00:00Z, when the window opens":      {Grace: 5 * time.Hour, Window: window},
	} {
		inBubble(t, cfg, func(b *bubble) {
			b.put(0, "a")
			b.wantSays("a", words, true)
		})
	}
}

func TestExplainQuotesUsersTextAndLeavesOutTheValue(t *testing.T) {
	const forged = "x\nIt is held by nobody."
	inBubble(t, config{}, func(b *bubble) {
		must(b.T, b.e.Put(b.Context(), object{Key: forged, Value: "secret", Policy: retention.Never(), Holds: []string{forged}}))
		must(b.T, b.e.Put(b.Context(), object{Key: forged + "d", Policy: retention.Never(), Owners: []string{forged}}))
		must(b.T, b.e.Put(b.Context(), object{Key: forged + "u", Policy: retention.Never(), Uses: []string{forged}}))
		for _, key := range []string{forged, forged + "d"} {
			b.wantSays(key, `x\nIt is held by nobody.`, true)
			if x := b.wantSays(key, forged, false); strings.Contains(fmt.Sprintf("%#v", x), "secret") {
				b.Errorf("the value is in %#v", x)
			}
		}
	})
}

func TestExplainStaysShortOnALongChain(t *testing.T) {
	inBubble(t, config{}, func(b *bubble) {
		keys := numbered(10_000)
		for i := range keys {
			must(b.T, b.e.Put(b.Context(), chainLink(keys, i)))
		}
		must(b.T, b.e.Hold(b.Context(), keys[len(keys)-1], "legal"))
		must(b.T, b.e.Expire(b.Context(), keys[0]))
		b.run()
		b.wantCalls()
		x := b.wantSays(keys[0], "draining", true)
		if x.Blocker == "" || len(x.Ring) > 0 || len(x.String()) > 2000 {
			b.Fatalf("want a blocker, no ring and few words, got:\n%v", x)
		}
		for range 10 {
			if x.Blocker != "" {
				x = b.wantSays(x.Blocker, x.Blocker, true)
			}
		}
		if x.Key != keys[len(keys)-1] {
			b.Errorf("the blockers lead to %q, not to the held object", x.Key)
		}
	})
}
