package expiry_test

import (
	"context"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
)

func TestBackoffDoublesFromASecondToAnHourAndStaysThere(t *testing.T) {
	var times []time.Time
	handle := func(context.Context, event) error {
		times = append(times, time.Now())
		return errBoom
	}
	inBubble(t, config{MaxAttempts: 500, OnExpire: handle}, func(b *bubble) {
		b.put(0, "a")
		b.run()
		b.pass(1000 * time.Hour)
		b.wantStatus("a", expiry.Failed, 500, "boom")
	})
	if len(times) != 500 {
		t.Fatalf("%d attempts, want 500", len(times))
	}
	want := time.Second
	for i := 1; i < len(times); i++ {
		if got := times[i].Sub(times[i-1]); got != want {
			t.Fatalf("the wait after attempt %d is %v, want %v", i, got, want)
		}
		want = min(2*want, time.Hour)
	}
}
