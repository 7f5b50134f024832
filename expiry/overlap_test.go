package expiry_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/mem"
	"github.com/lapse/lapse/retention"
)

// A slowSettler is a store in which a transaction that only settles results takes most of a lease,
// and then meets a fault. That happens to the first only.
type slowSettler struct {
	driver.Backend
	fault fault
	began atomic.Int32
}

func (s *slowSettler) Update(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	if h.Gate != driver.Shared || h.Queue > 0 || s.began.Add(1) > 1 {
		return s.Backend.Update(ctx, h, fn)
	}
	time.Sleep(leaseLength * 9 / 10)
	switch s.fault {
	case refusing:
		return errAway
	case mute:
		return errors.Join(s.Backend.Update(ctx, h, fn), errAway)
	}
	return s.Backend.Update(ctx, h, fn)
}

func TestResultsThatAreSettledBesideTheNextClaimsCountOnce(t *testing.T) {
	for _, f := range []fault{healthy, refusing, mute} {
		for _, stops := range []bool{false, true} {
			settler, keys := &slowSettler{Backend: mem.New(clock.System()), fault: f}, numbered(1000)
			store := connect(settler, driver.Traits{StepSize: 256, Lease: leaseLength})
			var b *bubble
			var mu sync.Mutex
			var delivered []string
			handle := func(ctx context.Context, events []event) (err error) {
				mu.Lock()
				defer mu.Unlock()
				for _, ev := range events {
					if delivered = append(delivered, ev.Key); ev.Key == keys[0] {
						err = b.e.SetPolicy(ctx, ev.Key, retention.Never())
					}
				}
				return err
			}
			inBubble(t, store.under(config{OnExpireBatch: handle, BatchSize: 100, Workers: 1}), func(own *bubble) {
				b = own
				must(b.T, b.e.SetJournal(b.Context(), retention.Never()))
				b.put(0, keys...)
				stop := b.run()
				b.pass(time.Second)
				if began := settler.began.Load(); began != 1 || b.stats().Objects != 100 {
					b.Fatalf("%d objects are left beside %d slow transactions, want only the 100 of one", b.stats().Objects, began)
				}
				if stops {
					stop()
					b.run()
				}
				b.pass(time.Hour)
				b.wantObjects(1)
				var entered []string
				for entry, err := range b.e.Journal(b.Context(), expiry.JournalQuery{Action: expiry.ActionExpired}) {
					must(b.T, err)
					entered = append(entered, entry.Key)
				}
				if slices.Sort(entered); !slices.Equal(delivered, keys) || !slices.Equal(entered, slices.Sorted(slices.Values(keys[1:]))) {
					b.Errorf("fault %d, stopped %v: %d deliveries and %d entries, want each of %d keys once, in order", f, stops, len(delivered), len(entered), len(keys))
				}
			})
		}
	}
}
