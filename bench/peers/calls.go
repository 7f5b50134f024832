package main

import (
	"math/rand/v2"
	"time"
)

// No key falls due during a run unless it is meant to. oneTTL is longer than
// any random one, so giving it to a key always extends that key.
const (
	shortestTTL = time.Hour
	oneTTL      = 2 * time.Hour
)

// randomTTL looks random, and is a function of i so that a fill needs no table.
func randomTTL(i int) time.Duration {
	return shortestTTL + time.Duration(scatter(^i-1)%uint64(oneTTL-shortestTTL))
}

type verb uint8

const (
	add verb = iota
	move
	cancel
)

// A call is one operation, planned ahead so that choosing it is not timed.
type call[K comparable] struct {
	key  K
	ttl  time.Duration
	verb verb
}

// play makes the calls, and returns a bound on the worst.
func play[K comparable](ts timers[K], calls []call[K]) time.Duration {
	return each(len(calls), func(i int, now time.Time) {
		switch c := &calls[i]; c.verb {
		case add:
			ts.Add(c.key, now, c.ttl)
		case move:
			ts.Move(c.key, now, c.ttl)
		case cancel:
			ts.Cancel(c.key)
		}
	})
}

// A planner chooses calls, and knows which keys are live after them. Its seed
// is fixed, so every contender gets the same calls.
type planner[K comparable] struct {
	keys   keyspace[K]
	rand   *rand.Rand
	live   []int
	oldest int // the index in live of the next key for replaceOldest
	unused int // the next number for a new key
}

func newPlanner[K comparable](keys keyspace[K], n int) *planner[K] {
	live := make([]int, n)
	for i := range live {
		live[i] = i
	}
	return &planner[K]{keys: keys, rand: rand.New(rand.NewPCG(1, 2)), live: live, unused: n}
}

// A step appends one operation on the keys in live, and leaves as many live.
type step[K comparable] func(calls []call[K], live []int) []call[K]

func (p *planner[K]) plan(n int, live []int, next step[K]) []call[K] {
	calls := make([]call[K], 0, 2*n)
	for range n {
		calls = next(calls, live)
	}
	return calls
}

func (p *planner[K]) anyTTL() time.Duration { return randomTTL(int(p.rand.Int32())) }
func (p *planner[K]) anyKey(live []int) K   { return p.keys.fresh(live[p.rand.IntN(len(live))]) }

func (p *planner[K]) move(calls []call[K], live []int) []call[K] {
	return append(calls, call[K]{p.anyKey(live), p.anyTTL(), move})
}

func (p *planner[K]) extend(calls []call[K], live []int) []call[K] {
	return append(calls, call[K]{p.anyKey(live), oneTTL, move})
}

func (p *planner[K]) replaceAny(calls []call[K], live []int) []call[K] {
	return p.replace(calls, &live[p.rand.IntN(len(live))], p.anyTTL())
}

func (p *planner[K]) replaceOldest(calls []call[K], live []int) []call[K] {
	id := &live[p.oldest]
	p.oldest = (p.oldest + 1) % len(live)
	return p.replace(calls, id, oneTTL)
}

// replace schedules a new key, and cancels the one that it takes the place of.
func (p *planner[K]) replace(calls []call[K], id *int, ttl time.Duration) []call[K] {
	old := *id
	*id = p.unused
	p.unused++
	return append(calls, call[K]{p.keys.fresh(*id), ttl, add}, call[K]{key: p.keys.fresh(old), verb: cancel})
}

// mix makes two fifths of the calls extensions, and a fifth each moves, new
// keys and cancels.
func (p *planner[K]) mix(calls []call[K], live []int) []call[K] {
	switch p.rand.IntN(4) {
	case 0:
		return p.move(calls, live)
	case 1:
		return p.replaceAny(calls, live)
	}
	return p.extend(calls, live)
}

// pick cancels n distinct random keys of p.live[from:], and moves them to its front.
func (p *planner[K]) pick(from, n int) []call[K] {
	calls := make([]call[K], n)
	for i := from; i < from+n; i++ {
		j := i + p.rand.IntN(len(p.live)-i)
		p.live[i], p.live[j] = p.live[j], p.live[i]
		calls[i-from] = call[K]{key: p.keys.fresh(p.live[i]), verb: cancel}
	}
	return calls
}
