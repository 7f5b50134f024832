//go:build linux || darwin

package bolt

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/lapse/lapse/expiry"
)

// inChild reports whether the test runs in a process of its own, which may limit
// itself. If not, it runs it in one.
func inChild(t *testing.T) bool {
	const name = "LAPSE_TEST_CHILD"
	if os.Getenv(name) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), name+"=1")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

// withRoomFor runs fn while no file can be written beyond the given size.
func withRoomFor(t *testing.T, size uint64, fn func()) {
	var old syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: old.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }()
	fn()
}

func TestAFullDiskFailsCallsAndLosesNothingAcknowledged(t *testing.T) {
	if !inChild(t) {
		return
	}
	path, ctx := newPath(t), t.Context()
	s := open(t, path)
	e := newEngine(t, s, config{})
	var (
		mu           sync.Mutex
		acknowledged []string
	)
	put := func(key string) error {
		o := plain(key)
		o.Value = strings.Repeat("x", 2000)
		err := e.Put(ctx, o)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			acknowledged = append(acknowledged, key)
		}
		return err
	}
	wantAcknowledged := func() {
		t.Helper()
		slices.Sort(acknowledged)
		if got, err := list(ctx, e, expiry.Query{}); err != nil || !slices.Equal(got, acknowledged) {
			t.Fatalf("%d objects (error: %v), want the %d that were acknowledged", len(got), err, len(acknowledged))
		}
	}
	// The first limit stops the file from growing. The second lies within it, and
	// so fails a commit halfway through its pages.
	for _, size := range []uint64{1 << 20, 1<<19 + 100} {
		withRoomFor(t, size, func() {
			var wg sync.WaitGroup
			for w := range 8 {
				wg.Go(func() {
					var err error
					for i := 0; err == nil && i < 1000; i++ {
						err = put(fmt.Sprint(size, w, i))
					}
					wantError(t, err, "file too large")
				})
			}
			wg.Wait()
			wantAcknowledged()
		})
		must(t, put(fmt.Sprint("room again after ", size)))
		wantSound(t, s)
	}
	must(t, s.Close())
	e = newEngine(t, open(t, path), config{})
	wantAcknowledged()
}

func TestAFullDiskLeavesNoHalfMadeFile(t *testing.T) {
	if !inChild(t) {
		return
	}
	s, path := open(t, newPath(t)), newPath(t)
	withRoomFor(t, 5000, func() {
		_, err := Open(path, Config{})
		wantError(t, err, "file too large")
		wantError(t, s.Backup(t.Context(), path), "file too large")
	})
	if all, err := os.ReadDir(filepath.Dir(path)); err != nil || len(all) > 0 {
		t.Errorf("the folder holds %v (error: %v)", all, err)
	}
	open(t, path)
}
