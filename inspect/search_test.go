package inspect

import (
	"net/http"
	"testing"
)

func TestASearchMatchesAllOfItsFilters(t *testing.T) {
	bubble(t, config{}, func(t *testing.T, r *rig) {
		r.put(
			spec{Key: "a/1", Policy: at(0)}, spec{Key: "a/2", Holds: []string{"x"}}, spec{Key: "b\x00\xff", Holds: []string{"y"}},
			spec{Key: "c", Owners: []string{"a/1"}}, spec{Key: "d", Uses: []string{"a/2"}},
		)
		for query, want := range map[string][]string{
			"?prefix=a/&phase=":    {"a/1", "a/2"},
			"?prefix=a/&phase=due": {"a/1"},
			"?prefix=b%00":         {`"b\x00\xff"`},
			"?prefix=%22b%5Cx00":   {`"b\x00\xff"`},
			"?prefix=z":            nil,
			"?held":                {"a/2", `"b\x00\xff"`},
			"?hold=x":              {"a/2"},
			"?owner=a/1":           {"c"},
			"?uses=a/2":            {"d"},
		} {
			equal(t, query, keysOf(r.json(query, http.StatusOK).Search), want)
		}
	})
}

func TestASearchForWhatIsNotHeldIsRefused(t *testing.T) {
	bubble(t, config{}, func(t *testing.T, r *rig) {
		r.put(spec{Key: "a", Holds: []string{"x"}})
		equal(t, "held=true", keysOf(r.json("?held=true", http.StatusOK).Search), []string{"a"})
		for _, query := range []string{"?held=false", "?held=0", "?held=no"} {
			contains(t, r.json(query, http.StatusBadRequest).Problems[0], `Use "held" alone`)
		}
	})
}

func TestASearchSaysWhenItIsCutOff(t *testing.T) {
	bubble(t, config{}, func(t *testing.T, r *rig) {
		r.put(many(searchRows, spec{Key: "a"})...)
		equal(t, "a full page's cut", r.json("?prefix=a", http.StatusOK).Search.Cut, "")
		r.put(spec{Key: "another"})
		equal(t, "rows", len(r.json("?prefix=a", http.StatusOK).Search.Rows), searchRows)
		contains(t, r.html("?prefix=a").Body.String(), "Cut off at the first 200")
	})
}
