package stream

import (
	"cmp"
	"slices"
)

// No call can make a cycle of owners and uses, but a program that writes a stream can, and
// its objects would wait for each other for ever. A cycle shows only once all of them have
// been read, so a graph keeps their edges until then, by the hashes of the keys.

// A graph has the edges of the objects that could be in a cycle: those with referrers.
type graph []edge

type edge struct {
	from, to uint64
	line     int // of the object that has it
}

// maxGraph bounds a graph to 24 MB. A cycle through an edge beyond that would go unnoticed.
const maxGraph = 1 << 20

func (g *graph) add(e edge) {
	if len(*g) < maxGraph {
		*g = append(*g, e)
	}
}

// findCycle returns the line of an object that is in a cycle. It searches depth first, and
// knows an object by the place of its first edge.
func (g graph) findCycle() (line int, found bool) {
	slices.SortFunc(g, func(a, b edge) int { return cmp.Compare(a.from, b.from) })
	placeOf := func(object uint64) (int, bool) {
		return slices.BinarySearchFunc(g, object, func(e edge, object uint64) int { return cmp.Compare(e.from, object) })
	}
	const unseen, onPath, left = 0, 1, 2
	state := make([]uint8, len(g))

	type step struct{ first, next int32 } // an object's first edge, and the one to follow
	var path []step
	for start := range g {
		if state[start] != unseen || start > 0 && g[start-1].from == g[start].from {
			continue
		}
		state[start] = onPath
		path = append(path, step{int32(start), int32(start)})
		for len(path) > 0 {
			top := &path[len(path)-1]
			if int(top.next) == len(g) || g[top.next].from != g[top.first].from {
				state[top.first] = left
				path = path[:len(path)-1]
				continue
			}
			target, hasEdges := placeOf(g[top.next].to)
			top.next++
			switch {
			case !hasEdges:
			case state[target] == onPath:
				return g[target].line, true
			case state[target] == unseen:
				state[target] = onPath
				path = append(path, step{int32(target), int32(target)})
			}
		}
	}
	return 0, false
}
