package main

import (
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
)

func TestADeployMovesOnlyItsOwnVariables(t *testing.T) {
	var out strings.Builder
	d, err := newDirector(t.Context(), clock.NewManual(date(time.January, 1)), &out)
	if err != nil {
		t.Fatal(err)
	}
	deploy := func(deployment, id, trigger string) string {
		out.Reset()
		manifest := []variable{{Name: "ca", Trigger: onStemcell, Latest: credential{ID: id}}}
		if err := d.deploy(t.Context(), deployment, manifest, trigger); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	for _, deployment := range []string{"shop", "shop-test"} {
		deploy(deployment, "old", onDeploy)
		deploy(deployment, "new", onDeploy)
	}
	if got, want := deploy("shop", "new", onStemcell), "  shop/ca moves to new, on \"stemcell-change\"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := deploy("shop-test", "new", onDeploy); !strings.HasPrefix(got, "  shop-test/ca is old\n") {
		t.Errorf("got %q, want the old value in use", got)
	}
}
