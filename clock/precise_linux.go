package clock

import (
	"math"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// From <time.h> and <sys/timerfd.h>.
const (
	clockRealtime   = 0
	tfdTimerAbstime = 1
)

// lastTimerfdSecond is the last Unix time that fits both a Timespec and the
// kernel's count of nanoseconds.
const lastTimerfdSecond = min(1<<(8*unsafe.Sizeof(syscall.Timespec{}.Sec)-1)-1, math.MaxInt64/1_000_000_000-1)

func (precise) NewAlarm(wake func()) Alarm {
	if inBubble() {
		return System().NewAlarm(wake) // the kernel knows nothing of a bubble's time
	}
	return newAlarm(wake, func(check func()) waiter {
		return &timerfdWaiter{check: check, open: openTimerfd, fallback: newTimerWaiter(check, wallNow)}
	})
}

// A timerfdWaiter waits on a timerfd, or on a Go timer where it cannot.
type timerfdWaiter struct {
	check    func()
	open     func(expired func()) (*timerfd, error)
	fd       *timerfd // nil until it is needed; kept until release
	fallback *timerWaiter
}

func (w *timerfdWaiter) wait(at time.Time) bool {
	if !at.After(wallNow()) {
		w.fallback.release()
		return false
	}
	if w.setTimerfd(at) {
		w.fallback.release()
		return true
	}
	return w.fallback.wait(at)
}

// setTimerfd reports whether the timerfd is now armed for at.
func (w *timerfdWaiter) setTimerfd(at time.Time) bool {
	// The kernel refuses a time before the epoch, and takes the epoch to mean "disarm".
	if sec := at.Unix(); sec <= 0 || sec > int64(lastTimerfdSecond) {
		return false
	}
	if w.fd == nil {
		fd, err := w.open(w.check)
		if err != nil {
			return false
		}
		w.fd = fd
	}
	return w.fd.set(at)
}

func (w *timerfdWaiter) release() {
	w.fallback.release()
	if w.fd != nil {
		w.fd.close()
		w.fd = nil
	}
}

// A timerfd is a kernel timer on the wall clock, and the goroutine that reads it.
//
// It is set to absolute times, which the kernel honours when the clock steps, so
// it has no need to be told of steps (TFD_TIMER_CANCEL_ON_SET).
type timerfd struct {
	raw    uintptr // file.Fd would make the descriptor blocking
	file   *os.File
	unread atomic.Bool // the goroutine has ended
}

// openTimerfd returns a disarmed timerfd that calls expired whenever it expires,
// and once more when it can no longer be read.
func openTimerfd(expired func()) (*timerfd, error) {
	// Non-blocking, so that a read parks in the netpoller and holds no thread.
	raw, _, errno := syscall.RawSyscall(syscall.SYS_TIMERFD_CREATE, clockRealtime, syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if errno != 0 {
		return nil, os.NewSyscallError("timerfd_create", errno)
	}
	t := &timerfd{raw: raw, file: os.NewFile(raw, "timerfd")}
	go t.read(expired)
	return t, nil
}

func (t *timerfd) read(expired func()) {
	var count [8]byte
	for !t.unread.Load() {
		// Short of a close, this fails if the netpoller had no room for the
		// descriptor. The last call then moves the alarm to its fallback.
		if _, err := t.file.Read(count[:]); err != nil {
			t.unread.Store(true)
		}
		expired()
	}
}

// set reports whether expired will be called at the given time.
func (t *timerfd) set(at time.Time) bool {
	if t.unread.Load() {
		return false
	}
	spec := struct{ interval, value syscall.Timespec }{value: syscall.NsecToTimespec(at.UnixNano())}
	_, _, errno := syscall.RawSyscall6(syscall.SYS_TIMERFD_SETTIME, t.raw, tfdTimerAbstime, uintptr(unsafe.Pointer(&spec)), 0, 0, 0)
	return errno == 0
}

// close frees the descriptor, which ends the goroutine.
func (t *timerfd) close() {
	_ = t.file.Close() // a timer has nothing to lose
}
