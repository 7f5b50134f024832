package fuzz

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
)

// A raceTimer is the state of one key of a Scheduler.
type raceTimer struct {
	set      bool
	deadline int
}

var raceTimerSpec raceSpec[raceTimer] = func(s raceTimer, c raceCall, now int) (raceTimer, raceAnswer) {
	switch c.Op {
	case "At":
		return raceTimer{true, c.Seconds}, raceAnswer{}
	case "Renew":
		if !s.set || s.deadline <= now {
			return s, raceAnswer{}
		}
		return raceTimer{true, now + raceRenewal}, raceAnswer{OK: true}
	case "Cancel":
		return raceTimer{}, raceAnswer{OK: s.set}
	case "Deadline":
		return s, raceAnswer{OK: s.set, Deadline: s.deadline}
	}
	return raceTimer{}, raceAnswer{OK: s.set && s.deadline <= now, Deadline: s.deadline} // a delivery
}

const raceRenewal = 2 // seconds

type raceScheduler struct {
	*race
	s    *expiry.Scheduler[string]
	idle raceMoment // when OnExpire last returned: the next key is taken after that
}

func newRaceScheduler(r *race) *raceScheduler {
	rs := &raceScheduler{race: r}
	var err error
	rs.s, err = expiry.NewScheduler(expiry.SchedulerConfig[string]{Clock: r.clock, OnExpire: rs.onExpire})
	must(r, err)
	return rs
}

func (r *raceScheduler) onExpire(key string, deadline time.Time) {
	r.record(raceEntry{raceCall{Op: "deliver", Key: key}, raceAnswer{OK: true, Deadline: raceSecond(deadline)}, r.idle, r.moment()})
	r.linger()
	r.idle = r.moment()
}

func (r *raceScheduler) do(c raceCall) (a raceAnswer) {
	switch c.Op {
	case "At":
		a.Err = r.s.At(c.Key, raceTime(c.Seconds))
	case "Renew":
		a.OK = r.s.Renew(c.Key, raceRenewal*time.Second)
	case "Cancel":
		a.OK = r.s.Cancel(c.Key)
	case "Deadline":
		if deadline, ok := r.s.Deadline(c.Key); ok {
			a = raceAnswer{OK: true, Deadline: raceSecond(deadline)}
			if !deadline.After(r.clock.Now()) {
				r.contested.Add(1)
			}
		}
	}
	return a
}

func TestSchedulerIsLinearizable(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		raceUntil(t, contestedDeliveries(orSoak(effort.Pick[int64](200, 1000, 1000), 100_000)), raceTimerSpec, func(r *race, seed uint64) {
			rs := newRaceScheduler(r)
			defer churnRun(t, rs.s.Run)()
			ops := []string{"At", "At", "At", "Renew", "Renew", "Cancel", "Deadline", "Deadline"}
			r.run(seed, ops, func(_ int, c raceCall) raceAnswer { return rs.do(c) })
			synctest.Wait() // so that only an alarm can wake Run
			r.clock.Advance(raceRenewal * time.Second)
			synctest.Wait()
			for _, key := range raceKeys {
				if r.call(raceCall{Op: "Deadline", Key: key}, rs.do).OK {
					t.Fatalf("%s is due, and Run sleeps", key)
				}
			}
		})
	})
}

func TestAForgedHistoryOfASchedulerIsNotLinearizable(t *testing.T) {
	r := newRaceScheduler(newRace(t))
	close(r.pulse)
	for _, op := range []string{"At", "Renew", "Deadline"} {
		r.call(raceCall{Op: op, Key: "a", Seconds: 1}, r.do)
	}
	r.clock.Advance(raceRenewal * time.Second)
	r.s.RunDue()
	r.call(raceCall{Op: "Cancel", Key: "a"}, r.do)
	raceTimerSpec.wantForgeriesRefused(r.race, map[string]raceForgery{
		"a lost key":                 raceWithout("deliver"),
		"two deliveries":             raceTwice("deliver"),
		"an early delivery":          raceEdited("deliver", func(e *raceEntry) { e.end.second-- }),
		"a delivery for an old time": raceEdited("deliver", func(e *raceEntry) { e.answer.Deadline = 1 }),
		"a stale read":               raceEdited("Deadline", func(e *raceEntry) { e.answer.Deadline = 1 }),
		"a cancelled key's delivery": raceEdited("Cancel", func(e *raceEntry) { e.answer.OK = true }),
	})
}
