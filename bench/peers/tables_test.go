package main

import (
	"encoding/xml"
	"strings"
	"testing"
)

// add appends a sample for each value, whose CPU time is cpuFactor times that value.
func (res *results) add(metric, contender string, cpuFactor float64, values ...float64) {
	for _, v := range values {
		res.Samples = append(res.Samples, sample{
			Contender: contender, Keys: uint64Keys, Size: targetSize,
			Readings: map[string]reading{metric: {v, v * cpuFactor}},
		})
	}
}

func madeUpResults() results {
	res := results{Go: "go1", CPU: "R&D chip", Cores: 2, Command: "go run .", Rows: rowNames(), Sizes: []int{targetSize}}
	res.add("move", scheduler, 1, 900, 100, 200)
	res.add("move", afterFunc, 1, 400)
	res.add("move", heap, 1, 270, 9000, 1, 289.8)
	res.add("move", ttlCache, 1, 1000)
	res.add("move", otterName, 2, 180)
	res.add("move", floor, 1, 50)
	res.add("cancel", scheduler, 1, 100)
	res.add("cancel", heap, 1, 300)
	res.add("bytes", scheduler, 0, 64)
	res.add("worst", scheduler, 0, 5.5)
	res.add("disorder", scheduler, 0, 0)
	res.add("disorder", heap, 0, 0)
	res.add("late-p50", scheduler, 0, 0.5)
	res.add("late-p50", precise, 0, 0.05)
	res.add("late-p50", afterFunc, 0, 0.6)
	return res
}

func TestTablesGiveMediansRatiosAndVerdicts(t *testing.T) {
	got := madeUpResults().markdown()
	for why, want := range map[string]string{
		"the heading comes first":                     "go1, R&D chip, 2 cores: `go run .`\n",
		"the floor is no peer, and CPU has its best":  "| move | ns | 200 (200) | 400 (400) | 280 (280) | 1000 (1000) | 180 (360) | 50.0 (50.0) | 0.90× otter | 1.39× heap | 1 |",
		"zero against zero is a tie":                  "| delivered out of order | % | 0 | – | 0 | – | – | – | 1.00× heap | – | 1 |",
		"a ratio at its bound is met":                 "| move, against the best peer | uint64 | 0.90× otter | 1.39× heap | ≥ 0.9×: met | ≥ 1.5×: not yet |",
		"a near miss is not rounded up":               "| move, against heap | uint64 | 1.39× heap | 1.39× heap | ≥ 1.4×: **missed** | – |",
		"a figure at its bound is met":                "| memory a key | uint64 | 64.0 B | – | ≤ 64: met | ≤ 48: not yet |",
		"a figure over its bound is missed":           "| worst single call | uint64 | 5.50 ms | – | ≤ 5: **missed** | ≤ 1: not yet |",
		"Precise is judged by its own samples":        "| uint64 | 12× afterfunc | – | ≥ 5×: met | ≥ 10×: met |",
		"a row with some peers is compared with them": "| 3.00× heap | 3.00× heap | 1 |",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s: no %q", why, want)
		}
	}
	if strings.Contains(got, "cancel, against the best peer") {
		t.Error("a target was judged without all of its peers")
	}
	if t.Failed() {
		t.Log(got)
	}
}

func TestChartBarsAreInProportion(t *testing.T) {
	svg, err := madeUpResults().chart()
	if err != nil {
		t.Fatal(err)
	}
	var doc struct {
		Rects []struct {
			Class string `xml:"class,attr"`
			Width int    `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(svg), &doc); err != nil {
		t.Fatal(err)
	}
	// The background comes first, then the bars of "move".
	for i, value := range []int{200, 400, 280, 1000, 180} {
		if got, want := doc.Rects[i+1], value*barWidth/1000; got.Width != want || (got.Class == "ours") != (i == 0) {
			t.Errorf("bar %d is %+v, want width %d", i, got, want)
		}
	}
}
