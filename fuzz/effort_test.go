package fuzz

import (
	"os"
	"testing"
	"time"
)

func longRun() bool { return os.Getenv("LAPSE_LONG") == "1" }

// effort chooses the size of a test: under -short, by default, or in the long run.
func effort[T any](short, usual, long T) T {
	switch {
	case longRun():
		return long
	case testing.Short():
		return short
	}
	return usual
}

// bulk is effort for a test that is about volume and not about races. The race
// detector makes those ten times slower, so under it they take the short form.
func bulk[T any](short, usual, long T) T {
	if raceDetector {
		usual = short
	}
	return effort(short, usual, long)
}

// patience bounds each wait for other goroutines or processes, on a machine that
// may be busy.
const patience = time.Minute

// await polls, so it is for real servers and synctest bubbles.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("waited %v for %s", patience, what)
		}
	}
}
