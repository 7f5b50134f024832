package expiry_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// putWarned puts "a", which goes after two hours with an hour's required notice.
func (b *bubble) putWarned() []expiry.Stage {
	b.Helper()
	stages := []expiry.Stage{{Name: "warned", Before: retention.Exactly(time.Hour), Required: true}}
	must(b.T, b.e.Put(b.Context(), object{Key: "a", Policy: retention.Relative(2 * time.Hour), Stages: stages}))
	return stages
}

func TestStageNoticeCountsFromWhenItsHandlerReturns(t *testing.T) {
	for want, onStage := range map[string]func(context.Context, event) error{"a@2h0m0s": nil, "a@2h10m0s": takes(10 * time.Minute)} {
		inBubble(t, config{OnStage: onStage}, func(b *bubble) {
			b.putWarned()
			b.run()
			b.pass(3 * time.Hour)
			b.wantCalls(want)
		})
	}
}

func TestStageThatPanicsOrTimesOutIsLoggedAndKeepsItsObject(t *testing.T) {
	for cause, onStage := range map[string]func(context.Context, event) error{
		"panic: boom":       func(context.Context, event) error { panic("boom") },
		"deadline exceeded": untilDone,
	} {
		var log strings.Builder
		cfg := config{OnStage: onStage, Timeout: time.Minute, MaxAttempts: 2, Logger: slog.New(slog.NewTextHandler(&log, nil))}
		inBubble(t, cfg, func(b *bubble) {
			b.putWarned()
			b.run()
			b.pass(24 * time.Hour)
			b.wantCalls()
			b.wantStatus("a", expiry.Failed, 2, cause)
		})
		if n := strings.Count(log.String(), "stage=warned"); n != 2 {
			t.Errorf("%d lines name the stage, want 2:\n%s", n, &log)
		}
	}
}

func TestStageThatRunCutShortRunsAgain(t *testing.T) {
	handle := untilDone
	onStage := func(ctx context.Context, ev event) error { return handle(ctx, ev) }
	inBubble(t, config{OnStage: onStage, MaxAttempts: 1}, func(b *bubble) {
		b.putWarned()
		stop := b.run()
		b.pass(time.Hour)
		stop()
		b.pass(4 * time.Hour)
		handle = succeed
		b.run()
		b.pass(4 * time.Hour)
		b.wantCalls("a@6h0m0s")
	})
}

func TestStageWaitsForGraceButNotForABatch(t *testing.T) {
	for _, onStage := range []func(context.Context, event) error{nil, succeed} {
		cfg := config{OnStage: onStage, OnExpireBatch: succeedBatch, BatchWait: time.Minute, Grace: 90 * time.Minute}
		inBubble(t, cfg, func(b *bubble) {
			b.putWarned()
			b.run()
			b.pass(3 * time.Hour)
			b.wantCalls("a@2h31m0s")
		})
	}
}

func TestStageListIsCopiedInAndOut(t *testing.T) {
	inBubble(t, config{}, func(b *bubble) {
		clear(b.putWarned())
		for range 2 {
			s, err := b.e.Get(b.Context(), "a")
			must(b.T, err)
			if !slices.EqualFunc(s.Stages, []retention.Mark{"warned"}, func(s expiry.Stage, name retention.Mark) bool {
				return s.Name == name && s.Required && s.Before == retention.Exactly(time.Hour)
			}) {
				b.Fatalf("Stages = %+v", s.Stages)
			}
			clear(s.Stages)
		}
	})
}
