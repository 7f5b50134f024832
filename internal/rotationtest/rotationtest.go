// Package rotationtest is the suite that a Rotator must pass on every store.
//
// It is an ordinary package, so that the tests of each store can call it. Its cases
// use a manual clock, with RunDue or with Run and channels. None uses
// testing/synctest, since a real server may be behind the Rotator.
package rotationtest

import (
	"slices"
	"testing"

	"github.com/lapse/lapse/expiry"
)

// A testCase shows one behaviour, for which it is named.
type testCase struct {
	name string
	run  func(*rig)
}

type topic struct {
	name  string
	cases []testCase
}

var topics = []topic{
	{"Schedule", scheduleCases},
	{"Window", windowCases},
	{"Offer", offerCases},
	{"Signal", signalCases},
	{"Promote", promoteCases},
	{"Pin", pinCases},
	{"Delete", deleteCases},
	{"Failures", failureCases},
	{"BadInput", badInputCases},
	{"Running", runningCases},
}

// Run runs every case as a subtest of t, each on a Rotator of its own. Every case
// also checks that no value has reached the log. The store is as for
// conformance.Run; nil means memory.
func Run(t *testing.T, store expiry.Store) {
	all := topics
	if store != nil {
		all = append(slices.Clip(all), topic{"Stored", storedCases})
	}
	for _, topic := range all {
		t.Run(topic.name, func(t *testing.T) {
			for _, c := range topic.cases {
				t.Run(c.name, func(t *testing.T) { c.run(newRig(t, store)) })
			}
		})
	}
}
