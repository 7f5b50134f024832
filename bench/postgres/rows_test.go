package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// A row is one kind of work. Its turn does some, and returns how much that was a second,
// or 0 if the contender has no such call.
type row struct {
	name   string
	warmUp bool // the first turn prepares statements on every connection, and does not count
	turn   func(*player) float64
}

const (
	mostCallers = 64
	bulkKeys    = 10_000
	callingTime = 200 * time.Millisecond
)

var rows = []row{
	{"`Put`, 1 goroutine (upsert)", true, func(p *player) float64 { return p.puts(1) }},
	{"`Put`, 8 goroutines", true, func(p *player) float64 { return p.puts(8) }},
	{"`Put`, 64 goroutines", true, func(p *player) float64 { return p.puts(mostCallers) }},
	{"`Touch`, 64 goroutines, 5,000 keys again and again (`UPDATE`)", true, (*player).touches},
	{"the same, where no key is touched twice", true, (*player).firstTouches},
	{"one `Update` of 10,000 `Put`s, with ascending keys (`COPY`)", false, (*player).bulk},
	{"the same, with scattered keys", false, (*player).scatteredBulk},
	{"delivery, default `Config` (lease 16, delete)", false, func(p *player) float64 { return p.delivery(1, 1, 1500) }},
	{"delivery, 2 replicas", false, func(p *player) float64 { return p.delivery(2, 1, 2000) }},
	{"delivery, 3 replicas", false, func(p *player) float64 { return p.delivery(3, 1, 2000) }},
	{"delivery in batches of 100", false, func(p *player) float64 { return p.delivery(1, 100, 20_000) }},
}

// A player is a contender in the course of one row.
type player struct {
	site
	contender
	keys      atomic.Int64 // how many it has been given
	touchable []string
}

func (p *player) ascendingKey() string { return fmt.Sprintf("object-%09d", p.keys.Add(1)) }

// scatteredKey returns new keys in no order, as random UUIDs come.
func (p *player) scatteredKey() string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(p.ascendingKey())))
}

func many(n int, newKey func() string) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = newKey()
	}
	return keys
}

// calls has goroutines call again and again for a while.
func (p *player) calls(goroutines int, call func() error) float64 {
	var done atomic.Int64
	var wg sync.WaitGroup
	errs, start := make([]error, goroutines), time.Now()
	for i := range errs {
		wg.Go(func() {
			for more := true; more; more = errs[i] == nil && time.Since(start) < callingTime {
				errs[i] = call()
				done.Add(1)
			}
		})
	}
	wg.Wait()
	if errors.Is(errs[0], errors.ErrUnsupported) {
		return 0
	}
	p.must(errors.Join(errs...))
	return float64(done.Load()) / time.Since(start).Seconds()
}

func (p *player) puts(goroutines int) float64 {
	return p.calls(goroutines, func() error { return p.put(p.Context(), p.scatteredKey()) })
}

// touches goes round 5,000 keys, the same in every turn.
func (p *player) touches() float64 {
	if p.touchable == nil {
		p.loadTouchable(5000)
	}
	return p.touchInTurn()
}

// firstTouches has new keys in every turn, and more than it can touch. It stands for keys that are
// touched seldom, or by another replica each time.
func (p *player) firstTouches() float64 {
	p.loadTouchable(2 * bulkKeys)
	return p.touchInTurn()
}

func (p *player) loadTouchable(n int) {
	p.touchable = many(n, p.scatteredKey)
	p.must(p.load(p.Context(), p.touchable, false))
	p.vacuum()
}

func (p *player) touchInTurn() float64 {
	var next atomic.Int64
	return p.calls(mostCallers, func() error {
		const stride = 1009 // a prime, so that it comes to every key
		return p.touch(p.Context(), p.touchable[next.Add(stride)%int64(len(p.touchable))])
	})
}

func (p *player) bulk() float64          { return p.loadRate(many(bulkKeys, p.ascendingKey)) }
func (p *player) scatteredBulk() float64 { return p.loadRate(many(bulkKeys, p.scatteredKey)) }

func (p *player) loadRate(keys []string) float64 {
	start := time.Now()
	p.must(p.load(p.Context(), keys, false))
	return float64(len(keys)) / time.Since(start).Seconds()
}

// delivery has replicas work off a backlog of n events.
func (p *player) delivery(replicas, batch, n int) float64 {
	p.must(p.load(p.Context(), many(n, p.scatteredKey), true))
	p.vacuum()
	ctx, stop := context.WithTimeout(p.Context(), time.Minute)
	defer stop()
	var handled atomic.Int64
	runs := make([]func(context.Context) error, replicas)
	for i := range runs {
		runs[i] = p.replica(batch, func(more int) {
			if more > 0 && handled.Add(int64(more)) == int64(n) {
				stop()
			}
		})
	}
	var wg sync.WaitGroup
	errs, start := make([]error, replicas), time.Now()
	for i, run := range runs {
		wg.Go(func() { errs[i] = run(ctx) })
	}
	wg.Wait()
	p.must(errors.Join(errs...))
	if handled.Load() != int64(n) {
		p.Fatalf("%d events were handled, of %d", handled.Load(), n)
	}
	return float64(n) / time.Since(start).Seconds()
}
