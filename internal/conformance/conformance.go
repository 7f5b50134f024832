// Package conformance is the suite that an Engine must pass on every store.
//
// It is an ordinary package, so that the tests of each store can call it while
// the core imports none of them. Its cases use a manual clock, with RunDue or with
// Run and channels. None uses testing/synctest, since a real server may be behind
// the Engine.
package conformance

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

// topics holds the cases by guarantee, and then by method or setting.
var topics = []struct {
	name  string
	cases []testCase
}{
	{"Exact", exactCases},
	{"PutDeclares", putCases},
	{"Marks", markCases},
	{"NoStaleAction", staleCases},
	{"AtLeastOnce", retryCases},
	{"HoldsWin", holdCases},
	{"EdgesAreForeignKeys", edgeCases},
	{"Cascade", slices.Concat(cascadeCases, drainCases)},
	{"UpdateIsAtomic", updateCases},
	{"Stages", slices.Concat(stageCases, noticeCases)},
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
}

// Run runs every case as a subtest of t, each on an Engine of its own. The Engines
// share the store, under names of their own; nil means memory. The store must take
// its time from their clocks, and let no lease lapse in real time.
func Run(t *testing.T, store expiry.Store) {
	for _, topic := range topics {
		t.Run(topic.name, func(t *testing.T) {
			for _, c := range topic.cases {
				t.Run(c.name, func(t *testing.T) { c.run(newRig(t, store)) })
			}
		})
	}
}
