package expiry_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
)

var waitingBatches = config{OnExpireBatch: succeedBatch, BatchSize: 3, BatchWait: 10 * time.Second}

func TestBatchGoesAtOnceWithoutBatchWait(t *testing.T) {
	inBubble(t, config{OnExpireBatch: succeedBatch, BatchSize: 3}, func(b *bubble) {
		b.put(time.Second, "a", "b", "c", "d")
		b.put(time.Second+1, "e")
		b.run()
		b.pass(time.Hour)
		b.wantCalls("a,b,c@1s", "d@1s", "e@1.000000001s")
	})
}

func TestBatchWaitCountsFromTheFirstEvent(t *testing.T) {
	inBubble(t, waitingBatches, func(b *bubble) {
		b.put(time.Second, "a")
		b.put(5*time.Second, "b")
		b.put(12*time.Second, "c")
		b.run()
		b.pass(time.Hour)
		b.wantCalls("a,b@11s", "c@22s")
	})
}

func TestBatchGoesAsSoonAsItIsFull(t *testing.T) {
	inBubble(t, waitingBatches, func(b *bubble) {
		b.put(time.Second, "a", "b")
		b.put(2*time.Second, "c")
		b.put(time.Minute, "d", "e")
		b.run()
		b.pass(61 * time.Second)
		b.put(0, "f")
		b.wantCalls("a,b,c@2s", "f,d,e@1m1s")
	})
}

func TestBatchWaitStartsAnewAfterAFullBatch(t *testing.T) {
	inBubble(t, waitingBatches, func(b *bubble) {
		b.put(0, "a")
		b.put(9*time.Second, "b", "c", "d")
		b.put(15*time.Second, "e")
		b.run()
		b.pass(time.Hour)
		b.wantCalls("a,b,c@9s", "d,e@19s")
	})
}

func TestBatchWaitAlsoGathersObjectsThatArriveOverdue(t *testing.T) {
	inBubble(t, waitingBatches, func(b *bubble) {
		b.run()
		b.pass(time.Second)
		b.put(-time.Hour, "a")
		b.pass(time.Second)
		b.put(-time.Hour, "b")
		b.pass(time.Hour)
		b.wantCalls("a,b@11s")
	})
}

func TestBatchWaitAlsoGathersRecentlyOverdueObjectsAfterALull(t *testing.T) {
	inBubble(t, waitingBatches, func(b *bubble) {
		b.run()
		b.pass(time.Hour)
		b.put(time.Minute, "a")
		b.pass(time.Second)
		b.put(time.Minute, "b")
		b.pass(time.Hour)
		b.wantCalls("a,b@1h0m10s")
	})
}

func TestBatchThatIsFillingTakesChangesAndSurvivesAStop(t *testing.T) {
	inBubble(t, waitingBatches, func(b *bubble) {
		b.put(0, "a", "b")
		stop := b.run()
		b.pass(time.Second)
		b.put(time.Minute, "a")
		stop()
		b.wantStatus("b", expiry.Due, 0, "")
		b.run()
		b.pass(time.Hour)
		b.wantCalls("b@10s", "a@1m10s")
	})
}

func TestBatchWaitIsNotProlongedByAClockThatStepsBack(t *testing.T) {
	m := clock.NewManual(t0)
	cfg := waitingBatches
	cfg.Clock = m
	inBubble(t, cfg, func(b *bubble) {
		b.put(-2*time.Hour, "a")
		b.run()
		b.wantCalls()
		m.Advance(-time.Hour)
		b.put(-2*time.Hour, "b")
		b.wantCalls()
		m.Advance(10 * time.Second)
		b.wantCalls("a,b@-59m50s")
	})
}

func TestBatchesOfABacklogAreFullAndTakeAWorkerEach(t *testing.T) {
	for _, wait := range []time.Duration{0, time.Second} {
		cfg := config{Workers: 2, BatchWait: wait, OnExpireBatch: func(context.Context, []event) error {
			time.Sleep(time.Minute)
			return nil
		}}
		inBubble(t, cfg, func(b *bubble) {
			keys := numbered(3500)
			call := func(from, to int, at string) string { return strings.Join(keys[from:to], ",") + "@" + at }
			b.put(0, keys...)
			b.run()
			b.wantCalls(call(0, 1000, "0s"), call(1000, 2000, "0s"))
			b.wantStatus(keys[2000], expiry.Due, 0, "")
			b.pass(time.Hour)
			b.wantCalls(call(2000, 3000, "1m0s"), call(3000, 3500, "1m0s"))
		})
	}
}
