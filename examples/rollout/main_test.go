package main

import (
	"strings"
	"testing"
)

func TestEachDeploySaysWhatMovesAndWhatWaits(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	const want = `Jan 01  the first deploy
  shop/password is password-1
  shop/ca is ca-1
Mar 01  both variables have new values
  shop/password moves to password-2, on "deploy"
  shop/ca is ca-1
  version 2 of "shop/ca" waits for a signal of "stemcell-change", but no later than 2026-06-16T00:00:00Z
Mar 02  the same deploy again
  shop/password is password-2
  shop/ca is ca-1
  version 2 of "shop/ca" waits for a signal of "stemcell-change", but no later than 2026-06-16T00:00:00Z
Apr 01  a new stemcell
  shop/password is password-2
  shop/ca moves to ca-2, on "stemcell-change"
Oct 01  another new authority
  shop/password is password-2
  shop/ca is ca-2
  version 3 of "shop/ca" waits for a signal of "stemcell-change", but no later than 2026-12-17T00:00:00Z
Dec 20  no stemcell has come
  shop/password is password-2
  shop/ca moves to ca-3, because ca-2 is about to run out
`
	if got := out.String(); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
