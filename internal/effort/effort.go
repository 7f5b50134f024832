// Package effort says how hard tests try. There are three levels:
//
//	go test -short ./...          the least that is still a test
//	go test ./...                 the usual: under a minute in all
//	LAPSE_LONG=1 go test ./...    large cases too: seconds each, and CI runs them once
package effort

import (
	"flag"
	"os"
	"runtime/debug"
	"testing"
)

// Long tells whether this is the long run.
func Long() bool { return os.Getenv("LAPSE_LONG") == "1" }

// OnlyLong skips the test unless this is the long run.
func OnlyLong(t testing.TB) {
	t.Helper()
	if !Long() {
		t.Skip("needs LAPSE_LONG=1")
	}
}

// Run is m.Run, with less time spent on collecting garbage, which with the small heap of a
// test is a sixth of all. Benchmarks, large cases and the race detector keep the default.
func Run(m *testing.M) int {
	flag.Parse()
	if flag.Lookup("test.bench").Value.String() == "" && !Long() && !Race && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	return m.Run()
}

// Pick chooses the size of a test by the level.
func Pick[T any](short, usual, long T) T {
	switch {
	case Long():
		return long
	case testing.Short():
		return short
	}
	return usual
}

// Bulk is [Pick] for a test that is about volume and not about races. The race
// detector makes those ten times slower, so under it the usual size is the short one.
func Bulk[T any](short, usual, long T) T {
	if Race {
		usual = short
	}
	return Pick(short, usual, long)
}
