package main

import (
	"strings"
	"testing"
)

func TestEveryLiveTokenIsAcceptedForTwoYears(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	const want = `day   0  key 1 active
day  40  key 1 active, key 2 pending
day  55  key 1 retired, key 2 active
day  65  key 2 active
day  70  key 2 active, key 3 pending
day  85  key 2 retired, key 3 active
day  95  key 3 active
...
day 700  key 23 active, key 24 pending
day 715  key 23 retired, key 24 active
day 725  key 24 active
730 tokens were each accepted on every day of their life: 7255 checks
`
	if got := out.String(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
