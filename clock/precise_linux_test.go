package clock

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// openTimerfds counts the process's timerfds. No test that calls it is parallel.
func openTimerfds(t *testing.T) int {
	t.Helper()
	links, err := filepath.Glob("/proc/self/fd/*")
	if err != nil || len(links) == 0 {
		t.Skip("/proc is not mounted")
	}
	n := 0
	for _, link := range links {
		if target, _ := os.Readlink(link); target == "anon_inode:[timerfd]" {
			n++
		}
	}
	return n
}

func timerfdGoroutines() int {
	stacks := make([]byte, 1<<20)
	stacks = stacks[:runtime.Stack(stacks, true)]
	return bytes.Count(stacks, []byte("clock.openTimerfd in goroutine"))
}

func wantHeld(t *testing.T, when string, want int) {
	t.Helper()
	if got := openTimerfds(t); got != want {
		t.Fatalf("%s: %d descriptors, want %d", when, got, want)
	}
	for start := time.Now(); timerfdGoroutines() != want; runtime.Gosched() {
		if time.Since(start) > patience {
			t.Fatalf("%s: %d goroutines, want %d", when, timerfdGoroutines(), want)
		}
	}
}

func timerfdWaiterOf(a Alarm) *timerfdWaiter { return a.(*alarm).waiter.(*timerfdWaiter) }

func TestPreciseHoldsOneDescriptorFromSetUntilStop(t *testing.T) {
	a, _ := newBellAlarm(t, Precise())
	wantHeld(t, "when new", 0)
	for range 3 {
		a.Set(time.Now().Add(time.Hour))
		a.Set(time.Now().Add(time.Minute))
		wantHeld(t, "after Set", 1)
		a.Stop()
		wantHeld(t, "after Stop", 0)
	}
}

func TestTimerfdExpiresAtItsTime(t *testing.T) {
	b := newBell()
	fd, err := openTimerfd(b.ring)
	if err != nil {
		t.Fatal(err)
	}
	defer fd.close()
	at := wallNow().Add(2 * time.Millisecond)
	if !fd.set(at) {
		t.Fatal("the kernel refused the time")
	}
	b.wantRing(t)
	if early := time.Until(at); early > 0 || fd.unread.Load() {
		t.Errorf("expired %v early; read failed: %v", early, fd.unread.Load())
	}
}

func TestTimerfdIsUsedOnlyForTimesThatItCanHold(t *testing.T) {
	last := time.Unix(int64(lastTimerfdSecond), 999_999_999)
	if y := last.UTC().Year(); y != 2038 && y != 2262 {
		t.Errorf("the last time is %v", last)
	}
	a, _ := newBellAlarm(t, Precise())
	for at, want := range map[time.Time]bool{
		time.Unix(-1, 0): false,
		time.Unix(0, 0):  false,
		time.Unix(1, 0):  true,
		last:             true,
		last.Add(1):      false,
	} {
		if got := timerfdWaiterOf(a).setTimerfd(at); got != want {
			t.Errorf("%v: used = %v, want %v", at, got, want)
		}
	}
}

func TestPreciseWakesWithoutADescriptor(t *testing.T) {
	a, b := newBellAlarm(t, Precise())
	timerfdWaiterOf(a).open = func(func()) (*timerfd, error) { return nil, syscall.EMFILE }
	a.Set(time.Now().Add(2 * time.Millisecond))
	b.wantRing(t)

	a.Stop()
	timerfdWaiterOf(a).open = openTimerfd
	a.Set(time.Now().Add(time.Hour))
	wantHeld(t, "once descriptors are to be had", 1)
}

func TestPreciseWakesWhenItsDescriptorCannotBeRead(t *testing.T) {
	a, b := newBellAlarm(t, Precise())
	timerfdWaiterOf(a).open = func(expired func()) (*timerfd, error) {
		fd, err := openTimerfd(expired)
		if err != nil {
			return nil, err
		}
		return fd, fd.file.SetReadDeadline(time.Now().Add(time.Millisecond))
	}
	a.Set(time.Now().Add(20 * time.Millisecond))
	b.wantRing(t)
	a.Stop()
	wantHeld(t, "after Stop", 0)
}

func TestPreciseSetDoesNotAllocate(t *testing.T) {
	a, _ := newBellAlarm(t, Precise())
	at := time.Now().Add(time.Hour)
	if allocs := testing.AllocsPerRun(1000, func() { a.Set(at) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
