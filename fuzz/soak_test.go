package fuzz

import (
	"math/rand/v2"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/bbolt"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
)

// These tests measure the whole process, so none of them is parallel.

const soakWorkers = 4

// A soakSample is what the process holds at one time.
type soakSample struct {
	Heap, File, Data        int64 // bytes; Data is what the file's keys and values take
	Goroutines, Descriptors int
}

// soakMeasure takes a sample, with the size of the file at path if there is one.
func soakMeasure(t *testing.T, path string) soakSample {
	runtime.GC()
	runtime.GC() // which empties the pools
	var mem runtime.MemStats
	runtime.ReadMemStats(&mem)
	s := soakSample{Heap: int64(mem.HeapAlloc), Goroutines: runtime.NumGoroutine()}
	if runtime.GOOS == "linux" {
		open, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		s.Descriptors = len(open)
	}
	if path != "" {
		info, err := os.Stat(path)
		must(t, err)
		s.File = info.Size()
	}
	return s
}

// soakData returns the Data of a bolt file that nothing is writing to. It reads a copy,
// since the file is locked.
func soakData(t *testing.T, path string) (size int64) {
	if path == "" {
		return 0
	}
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path+".copy", data, 0o600))
	db, err := bbolt.Open(path+".copy", 0o600, &bbolt.Options{ReadOnly: true})
	must(t, err)
	defer db.Close()
	must(t, db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(_ []byte, b *bbolt.Bucket) error {
			size += int64(b.Stats().LeafInuse)
			return nil
		})
	}))
	return size
}

// soakFileSlack allows for the pages that a slow reader keeps from being used again. How
// many those are depends on how goroutines interleave.
const soakFileSlack = 512 << 10

// soakWantFlat checks that no sample exceeds the first by more than slack. A bolt
// file, and the data in it, may also double.
func soakWantFlat(t *testing.T, samples []soakSample, slack soakSample) {
	t.Helper()
	first := samples[0]
	for i, s := range samples {
		t.Logf("sample %d: %+v", i, s)
		if s.Heap > first.Heap+slack.Heap || s.File > 2*first.File+slack.File || s.Data > 2*first.Data ||
			s.Goroutines > first.Goroutines+slack.Goroutines || s.Descriptors > first.Descriptors+slack.Descriptors {
			t.Errorf("sample %d has grown from %+v", i, first)
		}
	}
}

// soakTimers keeps a Scheduler busy with keys that are never used again. Each key
// is the earliest time at which it may be delivered, and a number.
type soakTimers struct {
	*expiry.Scheduler[soakKey]
	t         *testing.T
	rng       *rand.Rand
	made      int
	owed      int64
	delivered atomic.Int64
}

type soakKey struct {
	floor time.Time
	n     int
}

func newSoakTimers(t *testing.T, c clock.Clock) *soakTimers {
	s := &soakTimers{t: t, rng: rand.New(rand.NewPCG(1, 1))}
	var err error
	s.Scheduler, err = expiry.NewScheduler(expiry.SchedulerConfig[soakKey]{Clock: c, OnExpire: func(k soakKey, deadline time.Time) {
		if now := time.Now().Round(0); now.Before(deadline) || deadline.Before(k.floor) {
			t.Errorf("at %v came a key for %v, with the deadline %v", now, k.floor, deadline)
		}
		s.delivered.Add(1)
	}})
	must(t, err)
	return s
}

// add schedules n keys within span, and renews, moves or cancels most of them.
func (s *soakTimers) add(n int, span time.Duration) {
	for range n {
		s.made++
		d := time.Duration(s.rng.Int64N(int64(span)))
		k := soakKey{time.Now().Round(0).Add(d), s.made}
		s.owed++
		switch s.made % 4 {
		case 0:
			s.After(k, d)
		case 1:
			s.After(k, d)
			s.Renew(k, 2*d)
		case 2:
			s.After(k, 1000*day)
			must(s.t, s.At(k, k.floor))
		case 3:
			if s.After(k, d); s.Cancel(k) {
				s.owed--
			}
		}
	}
}

func (s *soakTimers) wantAllDelivered() {
	if got := s.delivered.Load(); got != s.owed || s.Len() > 0 {
		s.t.Errorf("%d timers were delivered and %d are left, want %d and none", got, s.Len(), s.owed)
	}
}

func TestTenYearsOfChurnLeaveNothingBehind(t *testing.T) {
	inMemory := orSoak(effort.Pick(30*day, 30*day, 5*day), time.Hour)
	onBolt := orSoak(effort.Pick(180*day, 180*day, 60*day), day)
	t.Run("memory", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { soakTenYears(t, inMemory, nil, "") })
	})
	t.Run("bolt", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := boltSite(t)
			soakTenYears(t, onBolt, s.reopen(), s.Path)
		})
	})
}

func soakTenYears(t *testing.T, unit time.Duration, store expiry.Store, path string) {
	window, err := retention.ParseWindow("Mon-Sat 02:00-22:00 UTC")
	must(t, err)
	c := newChurn(t, unit, config{
		Store: store, Workers: soakWorkers, BatchSize: 8, BatchWait: time.Second,
		Rate: 100, Timeout: unit, Grace: unit, MaxAttempts: 5, Window: window,
	})
	keys, timers := newChurnKeys(t, unit, clock.System(), store), newSoakTimers(t, nil)
	defer churnRun(t, c.e.Run)()
	defer churnRun(t, keys.r.Run)()
	defer churnRun(t, timers.Run)()

	var samples []soakSample
	for year, start := 1, time.Now(); year <= 10 && !t.Failed(); year++ {
		for time.Now().Before(start.AddDate(year, 0, 0)) {
			c.add()
			timers.add(20, 5*unit)
			time.Sleep(unit)
			c.tick()
			keys.tick()
		}
		if v := keys.active("timed"); time.Since(v.ActivatedAt) > 2*unit {
			t.Errorf("at %v, the active version is still %+v", time.Now(), v)
		}
		synctest.Wait()
		sample := soakMeasure(t, path)
		sample.Data = soakData(t, path)
		samples = append(samples, sample)
	}
	soakWantFlat(t, samples, soakSample{Heap: 128 << 10, File: soakFileSlack, Goroutines: 3 * soakWorkers})

	keys.end()
	c.drain(20+int(10*day/unit), func() { time.Sleep(unit) })
	time.Sleep(10 * unit)
	timers.wantAllDelivered()
	if left := keys.left(); len(left) > 0 {
		t.Errorf("these values were never destroyed: %q", left)
	}
	t.Logf("%d events, %d versions, %d timers", c.delivered, keys.destroyed, timers.owed)
}

func TestTenRealMinutesOfLoadLeaveNothingBehind(t *testing.T) {
	if !*soaking {
		t.Skip("needs -soak")
	}
	s := boltSite(t)
	timers := newSoakTimers(t, clock.Precise())
	inMemory := newChurn(t, 5*time.Millisecond, config{Workers: soakWorkers, Timeout: time.Minute})
	onBolt := newChurn(t, 100*time.Millisecond, config{Workers: soakWorkers, Store: s.reopen(), BatchSize: 8})
	defer churnRun(t, timers.Run)()

	var load sync.WaitGroup
	end := time.Now().Add(10 * time.Minute)
	going := func() bool { return time.Now().Before(end) && !t.Failed() }
	for _, c := range []*churn{inMemory, onBolt} {
		defer churnRun(t, c.e.Run)()
		load.Go(func() {
			for going() {
				if len(c.left()) < 200 { // a backlog on a busy machine is no leak
					c.add()
				}
				time.Sleep(c.unit)
				c.tick()
			}
			c.drain(int(patience/c.unit), func() { time.Sleep(c.unit) })
		})
	}
	load.Go(func() {
		for ; going(); time.Sleep(20 * time.Millisecond) {
			timers.add(50, time.Second)
		}
		for timers.delivered.Load() < timers.owed && time.Since(end) < patience {
			time.Sleep(20 * time.Millisecond)
		}
	})
	var samples []soakSample
	for going() {
		time.Sleep(30 * time.Second)
		samples = append(samples, soakMeasure(t, s.Path))
	}
	load.Wait()
	soakWantFlat(t, samples, soakSample{Heap: 1 << 20, File: soakFileSlack, Goroutines: 4 * soakWorkers})
	timers.wantAllDelivered()
	t.Logf("%d events in memory, %d on bolt, %d timers", inMemory.delivered, onBolt.delivered, timers.owed)
}
