package main

import (
	"strings"
	"testing"
)

func TestPrintsWhatHappensAndWhen(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	// Indented lines are in the Engine's words, which may change.
	var own, quoted string
	for line := range strings.Lines(out.String()) {
		if strings.HasPrefix(line, " ") {
			quoted += line
		} else {
			own += line
		}
	}
	if own != morning {
		t.Errorf("got:\n%s\nwant:\n%s", own, morning)
	}
	for _, fact := range []string{`"blog/pod" is in scope "shop"`, `"shop/job" is draining`, `"shop/volume" is retrying`, `"still mounted"`, `"tenant"`} {
		if !strings.Contains(quoted, fact) {
			t.Errorf("%s is missing from:\n%s", fact, quoted)
		}
	}
}

const morning = `09:00:00  shop/volume arrived, with owners [shop/pod]
09:01:00  shop/pod arrived, with owners [shop/job]
09:02:00  shop/config arrived, with owners [shop/job tenant]
09:03:00  refused blog/pod
09:04:00  refused node
09:05:00  tenant arrived, with owners []
10:01:00  still waiting for the owner shop/job
10:15:00  refused shop/job
10:16:00  shop/job arrived, with owners []
10:30:00  restarting with 5 resources
11:00:00  could not delete shop/volume
11:00:00  why is shop/job still here?
11:00:01  deleted shop/volume (owner-expired)
11:00:01  deleted shop/pod (owner-expired)
11:00:01  deleted shop/job (deadline-passed)
11:30:00  restarting with 2 resources
11:30:00  why is shop/config still here?
12:00:00  deleted shop/config (owner-expired)
12:00:00  deleted tenant (deadline-passed)
13:00:00  0 resources are left
`
