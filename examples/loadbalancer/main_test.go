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
	for _, fact := range []string{"2026-01-01T10:30:00Z", `"ingress/blog"`, `"balancer/1"`} {
		if !strings.Contains(quoted, fact) {
			t.Errorf("%s is missing from:\n%s", fact, quoted)
		}
	}
}

const morning = `09:00:00  deployed shop on balancer 1; certificates: 2
09:00:00    balancer 1: add shop-v1: throttled
09:00:01    balancer 1: add shop-v1
09:00:01    balancer 1: add wildcard: throttled
09:00:03    balancer 1: add wildcard
09:00:03    balancer 1: default to shop-v1: throttled
09:00:07    balancer 1: default to shop-v1
09:00:07    balancer 1: name the set 0184305b
09:05:00  deployed blog on balancer 1; certificates: 1
09:10:00  refused ingress "sites": no balancer has room for all of its certificates
09:15:00  deployed sites on balancer 2; certificates: 23
09:15:00    balancer 2: add site01
09:15:00    balancer 2: add site02
09:15:00    balancer 2: add site03: throttled
09:15:01    balancer 2: add site03
09:15:01    balancer 2: add site04
09:15:01    balancer 2: add site05
09:15:01    balancer 2: add site06
09:15:01    balancer 2: add site07
09:15:01    balancer 2: add site08
09:15:01    balancer 2: add site09
09:15:01    balancer 2: add site10
09:15:01    balancer 2: add site11
09:15:01    balancer 2: add site12
09:15:01    balancer 2: add site13
09:15:01    balancer 2: add site14
09:15:01    balancer 2: add site15
09:15:01    balancer 2: add site16
09:15:01    balancer 2: add site17
09:15:01    balancer 2: add site18: throttled
09:15:03    balancer 2: add site18
09:15:03    balancer 2: add site19
09:15:03    balancer 2: add site20
09:15:03    balancer 2: add site21
09:15:03    balancer 2: add site22
09:15:03    balancer 2: add site23
09:15:03    balancer 2: default to site01
09:15:03    balancer 2: name the set 9d5ccfa4
09:30:00  deployed shop on balancer 1; certificates: 2
09:30:00    balancer 1: add shop-v2
09:30:00    balancer 1: name the set 08dabbab: throttled
09:30:01    balancer 1: name the set 08dabbab
09:45:00  why is cert/1/shop-v1 still here?
10:00:00  deployed shop on balancer 1; certificates: 2
10:15:00  deployed shop on balancer 1; certificates: 2
11:15:00    balancer 1: default to shop-v2
11:15:00    balancer 1: remove shop-v1: throttled
11:15:01    balancer 1: remove shop-v1
11:15:01    balancer 1: name the set d30c2180
11:30:00  withdrawing shop
12:30:00    balancer 1: default to wildcard
12:30:00    balancer 1: remove shop-v2: throttled
12:30:01    balancer 1: remove shop-v2
12:30:01    balancer 1: name the set bfc9bc28
12:45:00  why is cert/1/wildcard still here?
13:00:00  withdrawing blog
13:30:00  why is balancer/1 still here?
14:00:00    balancer 1: remove wildcard
14:00:00    balancer 1: delete
14:30:00  balancers left: 1
`
