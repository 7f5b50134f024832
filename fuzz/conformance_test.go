package fuzz

import (
	"flag"
	"strings"
	"testing"

	"github.com/lapse/lapse/internal/conformance"
)

func TestConformance(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *site) { conformance.Run(t, s.reopen()) })
}

// largeCases are the cases of the two suites that take thousands of commits.
var largeCases = []string{
	"ABacklogGoesInOrderOfTimeThenGeneration",
	"AHandlerMayRescueItsOwnObjectAndOnesNotYetReached",
	"ALoopThat",
	"AVerifierThatRefreshesDailyAcceptsEveryLiveToken",
	"EdgesAreLimited",
	"ExactlyOneVersionIsActiveAtEveryRead",
	"ItReachesEveryDependent",
	"ListFindsDependentsAndUsers",
	"PagesMeetWithoutGapOrOverlap",
	"PublishedIsInOrderOfNumberAtAnyLength",
	"RunCompletesALargeCascade",
	"TheLastOwnerDecidesForEveryDependentOfMany",
}

// skipLargeCases adds them to the flag -skip. They still run in memory, in the tests
// of expiry and rotation.
func skipLargeCases() {
	skip := flag.Lookup("test.skip").Value
	pattern := "Conformance$/././(" + strings.Join(largeCases, "|") + ")"
	if own := skip.String(); own != "" {
		pattern += "|" + own
	}
	_ = skip.Set(pattern) // a string flag takes anything
}
