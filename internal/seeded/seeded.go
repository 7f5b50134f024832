// Package seeded makes property tests repeatable.
package seeded

import (
	"flag"
	"testing"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/internal/effort"
)

// Check is rapid.Check with a fixed seed, so that every run tries the same
// cases. The flag -rapid.seed chooses others, and -rapid.checks how many.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

// CheckCostly is Check for a property whose cases take milliseconds each: outside the long
// run it tries only the first quarter. It sets a flag, so its caller must not be parallel.
func CheckCostly(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue && !effort.Long() {
		if err := checks.Value.Set("25"); err != nil {
			t.Fatal(err)
		}
		defer func() { _ = checks.Value.Set(checks.DefValue) }() // which is a number
	}
	Check(t, property)
}
