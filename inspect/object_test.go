package inspect

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnObjectHasItsExplanationAndLinksAlongEveryEdge(t *testing.T) {
	bubble(t, config{}, func(t *testing.T, r *rig) {
		r.put(
			spec{Key: "owner"}, spec{Key: "used"}, spec{Key: "user", Uses: []string{"it"}},
			spec{Key: "it", Policy: at(day), Owners: []string{"owner"}, Uses: []string{"used"}},
		)
		r.put(many(25, spec{Key: "dependent", Owners: []string{"it"}})...)
		x, err := r.Explain(t.Context(), "it")
		must(t, err)
		o := r.json("?key=it", http.StatusOK).Object
		equal(t, "explanation", strings.Join(o.Explanation, "\n"), x.String())
		equal(t, "cut", o.Dependents.Cut, "Showing 10 of 25.")
		equal(t, "all dependents", len(r.json(o.Dependents.More[0].Href, http.StatusOK).Search.Rows), 25)
		contains(t, r.html("?key=it").Body.String(), `"?key=owner"`, `"?key=used"`, `"?key=user"`, `"?key=dependent000"`)
	})
}

func TestADrainingOwnerLinksToWhatKeepsIt(t *testing.T) {
	bubble(t, config{}, func(t *testing.T, r *rig) {
		r.put(spec{Key: "a", Policy: at(0)}, spec{Key: "b", Owners: []string{"a"}}, spec{Key: "c", Owners: []string{"b"}, Holds: []string{"x"}})
		r.runAt(0)
		equal(t, "waits for", r.json("?key=a", http.StatusOK).Object.WaitsFor, []link{{"c", "?key=c"}})
	})
}
