package stream

import (
	"math/rand/v2"
	"testing"
)

func TestACycleIsFoundIfAndOnlyIfAnObjectReachesItself(t *testing.T) {
	const objects = 8
	dice, cycles := rand.New(rand.NewPCG(1, 0)), 0
	for range 2000 {
		var g graph
		var reaches [objects][objects]bool
		for range dice.IntN(12) {
			from, to := dice.IntN(objects), dice.IntN(objects)
			g.add(edge{uint64(from), uint64(to), from})
			reaches[from][to] = true
		}
		want := false
		for via := range objects {
			for from := range objects {
				for to := range objects {
					reaches[from][to] = reaches[from][to] || reaches[from][via] && reaches[via][to]
				}
				want = want || reaches[from][from]
			}
		}
		line, found := g.findCycle()
		if found != want || found && !reaches[line][line] {
			t.Fatalf("%v: got %d, %v; want %v, and an object of the cycle", g, line, found, want)
		}
		if found {
			cycles++
		}
	}
	if cycles < 200 || cycles > 1800 {
		t.Errorf("%d of the graphs had a cycle, so one outcome was hardly tried", cycles)
	}
}

func TestAGraphIsBounded(t *testing.T) {
	g := make(graph, maxGraph)
	if g.add(edge{}); len(g) != maxGraph {
		t.Errorf("it has %d edges", len(g))
	}
}
