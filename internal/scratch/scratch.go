// Package scratch gives tests a place for the files of stores that need not outlast the
// machine. It is in memory if there is room, since most of the time of such a test would
// go to creating and syncing files. A test of the disk itself, or a benchmark, uses TempDir.
package scratch

import (
	"os"
	"testing"
)

// Root returns the folder in which to make temporary ones. TMPDIR overrides the choice.
func Root() string {
	if dir, ok := inMemory(); ok && os.Getenv("TMPDIR") == "" {
		return dir
	}
	return os.TempDir()
}

// Dir returns a new folder under Root, which is removed when the test ends.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(Root(), "lapse-test")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	return dir
}
