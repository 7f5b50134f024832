package expiry_test

import (
	"math"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

func TestNewNamesTheFieldAtFault(t *testing.T) {
	for cause, cfg := range map[string]config{
		"Workers is negative":             {Workers: -1},
		"BatchSize is negative":           {BatchSize: -1},
		"BatchWait is negative":           {BatchWait: -1},
		"Rate is negative":                {Rate: -0.1},
		"Rate is NaN":                     {Rate: math.NaN()},
		"Rate is +Inf":                    {Rate: math.Inf(1)},
		"Timeout is negative":             {Timeout: -1},
		"MaxAttempts is negative":         {MaxAttempts: -1},
		"Grace is negative":               {Grace: -1},
		"both OnExpire and OnExpireBatch": {OnExpire: succeed, OnExpireBatch: succeedBatch},
		"BatchSize needs OnExpireBatch":   {OnExpire: succeed, BatchSize: 2},
		"BatchWait needs OnExpireBatch":   {OnExpire: succeed, BatchWait: 1},
	} {
		e, err := expiry.New(t.Context(), cfg)
		if wantInvalid(t, err, cause); e != nil {
			t.Errorf("%s: New returned an Engine", cause)
		}
	}
}

func TestEngineWithoutAHandlerTakesCallsButDeliversNothing(t *testing.T) {
	e := newEngine(t, config{})
	must(t, e.Put(t.Context(), object{Key: "a", Policy: retention.Relative(time.Duration(0))}))
	wantInvalid(t, e.Run(t.Context()), "no handler")
	_, err := e.RunDue(t.Context())
	wantInvalid(t, err, "no handler")
	if s, err := e.Get(t.Context(), "a"); err != nil || s.Attempts != 0 {
		t.Errorf("Get = %+v, %v; want an object that was never claimed", s, err)
	}
}

func TestTheLargestSettingsDoNotOverflow(t *testing.T) {
	cfg := config{
		OnExpireBatch: succeedBatch, Workers: math.MaxInt, BatchSize: math.MaxInt,
		Rate: math.MaxFloat64, Timeout: math.MaxInt64, MaxAttempts: math.MaxInt,
	}
	inBubble(t, cfg, func(b *bubble) {
		b.put(0, "a", "b")
		b.put(time.Second, "c")
		b.run()
		b.pass(time.Hour)
		b.wantCalls("a,b@0s", "c@1s")
	})
	for _, cfg := range []config{{Grace: math.MaxInt64}, {OnExpireBatch: succeedBatch, BatchWait: math.MaxInt64}} {
		inBubble(t, cfg, func(b *bubble) {
			b.put(0, "a")
			b.run()
			b.pass(100 * 365 * 24 * time.Hour)
			b.wantCalls()
		})
	}
}
