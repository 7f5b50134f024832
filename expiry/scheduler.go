package expiry

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/internal/index"
	"github.com/lapse/lapse/internal/loop"
)

// SchedulerConfig configures a [Scheduler].
type SchedulerConfig[K comparable] struct {
	// OnExpire is called with each key that falls due, and its deadline in UTC.
	// The key is no longer scheduled by then. OnExpire is required.
	OnExpire func(key K, deadline time.Time)

	// Clock tells the time. If it is nil, the Scheduler uses [clock.System].
	Clock clock.Clock
}

// A Scheduler is a set of keyed timers that share one real timer. Each key has
// one deadline, and is delivered to OnExpire once, never before it. Nothing is
// delivered but by [Scheduler.Run] or [Scheduler.RunDue]. All methods may be
// called concurrently, and from OnExpire.
//
// OnExpire runs on the goroutine of Run or RunDue, one call at a time, in order
// of deadline. Ties go in the order in which they were last scheduled. A key
// that is moved or cancelled is not delivered at its old deadline. If OnExpire
// panics, so does Run or RunDue: that key is spent, and the others stay.
//
// Delivery goes in rounds, each for the keys due when it starts. A key that is
// scheduled into the past during a round joins it, unless it would come out of
// order or could make the round endless, in which case it waits for the next.
// So a key that keeps rescheduling itself is delivered once a round, and starves
// no other.
//
// Keys behave as in a map, but for one that is not equal to itself, such as a
// NaN: it could never be cancelled, so it is never scheduled.
type Scheduler[K comparable] struct {
	onExpire func(K, time.Time)
	clock    clock.Clock
	loop     *loop.Loop

	mu    sync.Mutex
	keys  index.Index[K, struct{}]
	rank  uint64 // of the next key to be scheduled; even, to leave room for schedWaits
	round schedRound[K]
}

// NewScheduler returns an empty Scheduler. It starts nothing.
func NewScheduler[K comparable](cfg SchedulerConfig[K]) (*Scheduler[K], error) {
	if cfg.OnExpire == nil {
		return nil, fmt.Errorf("expiry: new scheduler: %w: SchedulerConfig.OnExpire is nil", ErrInvalid)
	}
	if cfg.Clock == nil {
		cfg.Clock = clock.System()
	}
	return &Scheduler[K]{onExpire: cfg.OnExpire, clock: cfg.Clock, loop: loop.New(cfg.Clock)}, nil
}

// At schedules key for deadline, in place of any deadline that it had. A past
// deadline is due at once. At fails with [ErrInvalid], and changes nothing, if
// deadline is the zero time or outside the years 1 to 9999 in UTC, or if key is
// not equal to itself.
func (s *Scheduler[K]) At(key K, deadline time.Time) error {
	if err := checkSchedule(key, deadline); err != nil {
		return err
	}
	s.schedule(key, deadline)
	return nil
}

// Sooner is [Scheduler.At], unless key has a deadline that is no later: the earliest
// wins. It reports whether it has scheduled key.
func (s *Scheduler[K]) Sooner(key K, deadline time.Time) (bool, error) {
	if err := checkSchedule(key, deadline); err != nil {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if v, old, _ := s.keys.Get(key); v != nil && !old.After(deadline) {
		return false, nil
	}
	s.scheduleLocked(key, deadline)
	return true, nil
}

func checkSchedule[K comparable](key K, deadline time.Time) error {
	const year1, year10000 = -62135596800, 253402300800 // in Unix seconds
	switch sec := deadline.Unix(); {
	case deadline.IsZero():
		return fmt.Errorf("expiry: schedule: %w: the deadline is the zero time; for no deadline, use Cancel", ErrInvalid)
	case sec < year1 || sec >= year10000:
		return fmt.Errorf("expiry: schedule: %w: the deadline %v is outside the years 1 to 9999", ErrInvalid, deadline.UTC())
	case key != key:
		return fmt.Errorf("expiry: schedule: %w: the key is not equal to itself, as with a NaN", ErrInvalid)
	}
	return nil
}

// After schedules key for d from now, in place of any deadline that it had. If d
// is zero or negative, key is due at once.
func (s *Scheduler[K]) After(key K, d time.Duration) {
	s.schedule(key, s.clock.Now().Add(d))
}

// Renew is like [Scheduler.After], but only for a key that is scheduled and not
// yet due. It reports whether key was one. So a late heartbeat revives nothing,
// even if delivery is running behind.
func (s *Scheduler[K]) Renew(key K, d time.Duration) bool {
	now := s.clock.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if v, deadline, _ := s.keys.Get(key); v == nil || !deadline.After(now) {
		return false
	}
	s.scheduleLocked(key, now.Add(d))
	return true
}

// Cancel forgets key. If it returns true, OnExpire will not be called for key,
// even if it was due. If it returns false, key was not scheduled, or its
// delivery has begun; Cancel does not wait for that to end.
func (s *Scheduler[K]) Cancel(key K) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keys.Delete(key)
}

// Deadline returns the deadline of key in UTC, and whether key is scheduled.
func (s *Scheduler[K]) Deadline(key K) (time.Time, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v, deadline, _ := s.keys.Get(key)
	return deadline, v != nil
}

// Next returns the key with the earliest deadline, due or not, and that deadline in
// UTC. The key stays scheduled. ok is false if there is none.
func (s *Scheduler[K]) Next() (key K, deadline time.Time, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key, deadline, _, ok = s.keys.Min()
	return key, deadline, ok
}

// Clear cancels every key, and gives their memory back. Like Cancel, it does not wait
// for a delivery that has begun.
func (s *Scheduler[K]) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys = index.Index[K, struct{}]{}
}

// Len returns the number of keys that are scheduled, due or not.
func (s *Scheduler[K]) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keys.Len()
}

// Run delivers keys as they fall due, until ctx ends. It then returns nil as soon
// as any call of OnExpire has returned. The remaining keys stay scheduled, and Run
// may be called again. A Run that overlaps another fails with [ErrInvalid].
func (s *Scheduler[K]) Run(ctx context.Context) error {
	loop.ReserveStack()
	step := func() time.Time {
		if !s.beginRound() {
			return time.Time{} // RunDue has a round, and wakes the loop after it
		}
		s.runRound(ctx)
		_, earliest, _ := s.Next()
		return earliest
	}
	if err := s.loop.Run(ctx, step, nil); err != nil {
		return fmt.Errorf("expiry: run scheduler: %w: %w", ErrInvalid, err)
	}
	return nil
}

// RunDue delivers the keys that are due, in one round on the calling goroutine,
// and returns how many it delivered. It is for tests, and for programs that have
// a loop of their own.
//
// RunDue never waits for other deliveries. If a round is under way, as it is
// during OnExpire, RunDue returns 0 at once.
func (s *Scheduler[K]) RunDue() int {
	if !s.beginRound() {
		return 0
	}
	defer s.loop.Wake()
	return s.runRound(context.Background())
}

func (s *Scheduler[K]) schedule(key K, deadline time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scheduleLocked(key, deadline)
}

func (s *Scheduler[K]) scheduleLocked(key K, deadline time.Time) {
	if deadline.IsZero() {
		// Possible on a manual clock. The index would keep the key for ever.
		deadline = deadline.Add(1)
	}
	rank := s.rank
	if !s.round.admits(key) {
		rank |= schedWaits
	}
	s.rank += 2
	s.keys.Queue(key, index.NewPriority(deadline, rank))
	s.loop.Notify(deadline)
}
