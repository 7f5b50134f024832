// Package conformance is the suite that an Engine must pass on every store.
//
//	go test ./test/conformance -run TestConformance/memory
//
// Its cases use a manual clock, with RunDue or with Run and channels. None uses
// testing/synctest, since a real server may be behind the Engine.
package conformance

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

// topics holds the cases by guarantee, and then by method or setting.
var topics = []struct {
	name  string
	cases []testCase
}{
	{"Exact", exactCases},
	{"PutDeclares", putCases},
	{"Marks", markCases},
	{"NoStaleAction", slices.Concat(staleCases, extensionCases)},
	{"AtLeastOnce", slices.Concat(retryCases, shutdownCases)},
	{"HoldsWin", holdCases},
	{"EdgesAreForeignKeys", edgeCases},
	{"Cascade", slices.Concat(cascadeCases, drainCases)},
	{"UpdateIsAtomic", updateCases},
	{"Stages", slices.Concat(stageCases, noticeCases, mixedReplicaCases)},
	{"NoUserCodeUnderLock", reentryCases},
	{"Limits", limitCases},
	{"BadInput", badInputCases},
	{"Expire", expireCases},
	{"Remove", removeCases},
	{"RunDue", runDueCases},
	{"List", listCases},
	{"Explain", explainCases},
	{"Stats", statsCases},
	{"Batches", batchCases},
	{"Grace", graceCases},
	{"WrongClock", clockCases},
	{"Controls", controlCases},
	{"Pauses", pauseCases},
	{"Brakes", brakeCases},
	{"Allowances", allowanceCases},
	{"Gaps", gapCases},
	{"PrefixHolds", prefixHoldCases},
	{"Retry", reviveCases},
	{"Rescue", rescueCases},
	{"Untrack", untrackCases},
	{"OldestMark", oldestMarkCases},
	{"Journal", journalCases},
	{"Export", exportCases},
	{"Import", importCases},
	{"Classes", classCases},
	{"Revisions", revisionCases},
	{"ClassPauses", classPauseCases},
	{"ClassBrakes", classBrakeCases},
	{"Groups", slices.Concat(groupCases, groupRevisionCases)},
	{"Forecast", forecastCases},
	{"Count", countCases},
	{"Properties", propertyCases},
}

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestConformance(t *testing.T) { stores.Each(t, runCases) }

// runCases runs every case on an Engine of its own. The Engines share the store, under
// names of their own.
func runCases(t *testing.T, store expiry.Store) {
	for _, topic := range topics {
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
