package expiry

import (
	"context"
	"time"
)

// A Scheduler delivers in rounds. OnExpire may schedule keys that are due at once, which
// are newcomers to the round. It should deliver those too, in order, and yet it must end,
// or a key that keeps scheduling itself would starve the others. So a key lets newcomers
// in only if it was there from the start, or is one of the first few newcomers: a host.
//
// A rank is the number that orders keys of one deadline. It grows with each scheduling.

const (
	// schedWaits is the low bit of a rank. It is set if the key may not join a
	// round that was under way when it was scheduled.
	schedWaits = 1

	// schedMaxSkips is how many waiting keys a round passes in one hold of the lock.
	schedMaxSkips = 256

	// schedMaxHosts is how many newcomers to a round may let others in.
	schedMaxHosts = 1024
)

// A schedRound is one pass, in order, over a Scheduler's due keys. It ends because
// it has finitely many keys of its own, and only they and the hosts let newcomers in.
type schedRound[K comparable] struct {
	active    bool
	newcomers uint64 // ranks from here on were given out during the round

	// The round has passed all keys up to this position.
	deadline time.Time
	rank     uint64

	current K              // the key delivered last
	open    bool           // whether current lets newcomers in
	hosts   map[K]struct{} // the first newcomers delivered, which may not join again
}

// admits reports whether key, if it is scheduled now, may join the round.
func (r *schedRound[K]) admits(key K) bool {
	if !r.open || key == r.current {
		return false
	}
	_, again := r.hosts[key]
	return !again
}

// enter notes that key is about to be delivered.
func (r *schedRound[K]) enter(key K, own bool) {
	r.current, r.open = key, own || len(r.hosts) < schedMaxHosts
	if r.open && !own {
		if r.hosts == nil {
			r.hosts = make(map[K]struct{})
		}
		r.hosts[key] = struct{}{}
	}
}

// beginRound reports whether the caller may, and so must, call runRound.
func (s *Scheduler[K]) beginRound() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.round.active {
		return false
	}
	s.round.active, s.round.newcomers = true, s.rank
	return true
}

func (s *Scheduler[K]) endRound() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.round.hosts)
	s.round = schedRound[K]{hosts: s.round.hosts}
}

// runRound delivers due keys until ctx ends or none is left, and counts them.
//
// It takes one key at a time, and reads the clock for each, because during any
// OnExpire the next key may be cancelled or the clock may step back. The readings are
// a tenth of the cost of a mass expiry, but skipping one could deliver a key early.
func (s *Scheduler[K]) runRound(ctx context.Context) (delivered int) {
	defer s.endRound()
	for limit := s.clock.Now(); ctx.Err() == nil; {
		key, deadline, ok, more := s.take(limit)
		if !more {
			break
		}
		if ok {
			s.onExpire(key, deadline)
			delivered++
		}
		limit = s.loop.Recheck(limit)
	}
	return delivered
}

// take removes and returns the round's next key, if that is due by limit. Without
// one, more reports whether it stopped short and should be called again.
func (s *Scheduler[K]) take(limit time.Time) (key K, deadline time.Time, ok, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, skips := &s.round, 0
	// The round never passes a key of its own, so if one is first it is next.
	// That is the usual case, and much cheaper than a search.
	if first := s.keys.First(); first.Found() {
		k, at, rank := first.Key(), first.Priority().Deadline(), first.Priority().Rank()
		if rank < r.newcomers && !at.After(limit) {
			r.deadline, r.rank = at, rank
			r.enter(k, true)
			s.keys.Remove(first)
			return k, at, true, true
		}
	}
	// A newcomer may have been scheduled after limit was read, and after a step back.
	limit = s.loop.Recheck(limit)
	s.keys.Ascend(r.deadline, r.rank, func(k K, _ *struct{}, at time.Time, rank uint64) bool {
		if at.After(limit) {
			return false
		}
		r.deadline, r.rank = at, rank
		own := rank < r.newcomers
		if own || rank&schedWaits == 0 {
			r.enter(k, own)
			ok = true
			return false
		}
		skips++
		return skips < schedMaxSkips
	})
	if !ok {
		return key, time.Time{}, false, skips == schedMaxSkips
	}
	s.keys.Delete(r.current)
	return r.current, r.deadline, true, true
}
