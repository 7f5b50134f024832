// Package rotation_test is the suite that a Rotator must pass on every store.
//
//	go test ./test/rotation -run TestConformance/memory
//
// Its cases use a manual clock, with RunDue or with Run and channels. None uses
// testing/synctest, since a real server may be behind the Rotator.
package rotation_test

import (
	"os"
	"slices"
	"testing"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/test/internal/stores"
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
	{"Linger", lingerCases},
	{"WrongClock", clockCases},
	{"Offer", offerCases},
	{"Withdraw", withdrawCases},
	{"Restore", restoreCases},
	{"OnChange", changeCases},
	{"Signal", signalCases},
	{"Promote", promoteCases},
	{"Pin", pinCases},
	{"Delete", deleteCases},
	{"Failures", failureCases},
	{"BadInput", badInputCases},
	{"Running", runningCases},
}

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestConformance(t *testing.T) { stores.Each(t, runCases) }

// runCases runs every case on a Rotator of its own. Every case also checks that no
// value has reached the log.
func runCases(t *testing.T, store expiry.Store) {
	all := topics
	if store != nil {
		all = append(slices.Clip(all), topic{"Stored", storedCases}, topic{"StoredChanges", storedChangeCases}, topic{"Name", nameCases})
	}
	for _, topic := range all {
		t.Run(topic.name, func(t *testing.T) {
			for i, c := range topic.cases {
				t.Run(c.name, func(t *testing.T) {
					stores.Sample(t, store, i)
					c.run(newRig(t, store))
				})
			}
		})
	}
}
