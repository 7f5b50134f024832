package mem

import "slices"

// A chunks is a sorted list, cut into chunks that are never empty, so that a change moves
// at most a chunk. It is quickest at its ends, where most changes are.
type chunks[E any] [][]E

const maxChunk = 256

// A place is that of an element of a chunks, or the one after the last of a chunk.
type place struct{ chunk, i int }

// search returns the place of the first element that is not below target, or else the end.
func search[E, T any](cs chunks[E], target T, compare func(E, T) int) (p place, found bool) {
	if len(cs) == 0 {
		return p, false
	}
	if c := compare(cs[0][0], target); c >= 0 {
		return p, c == 0
	}
	last := cs[len(cs)-1]
	if compare(last[len(last)-1], target) < 0 {
		return place{len(cs) - 1, len(last)}, false
	}
	p.chunk, _ = slices.BinarySearchFunc(cs, target, func(c []E, target T) int { return compare(c[len(c)-1], target) })
	p.i, found = slices.BinarySearchFunc(cs[p.chunk], target, compare)
	return p, found
}

// from yields the elements from p on.
func (cs chunks[E]) from(p place) func(func(E) bool) {
	return func(yield func(E) bool) {
		for chunk, i := p.chunk, p.i; chunk < len(cs); chunk, i = chunk+1, 0 {
			for _, e := range cs[chunk][i:] {
				if !yield(e) {
					return
				}
			}
		}
	}
}

func (cs *chunks[E]) insert(p place, e E) {
	all := *cs
	if len(all) == 0 || p.i == maxChunk { // elements that come in order leave full chunks
		*cs = append(all, []E{e})
		return
	}
	c := slices.Insert(all[p.chunk], p.i, e)
	all[p.chunk] = c
	if len(c) > maxChunk {
		*cs = slices.Replace(all, p.chunk, p.chunk+1, slices.Clone(c[:maxChunk/2]), slices.Clone(c[maxChunk/2:]))
	}
}

func (cs *chunks[E]) delete(p place) {
	all := *cs
	all[p.chunk] = fit(slices.Delete(all[p.chunk], p.i, p.i+1))
	if len(all[p.chunk]) == 0 {
		*cs = fit(slices.Delete(all, p.chunk, p.chunk+1))
	}
}

// fit gives back the room of a slice that is mostly empty.
func fit[S ~[]E, E any](s S) S {
	if len(s) < cap(s)/4 {
		return append(S(nil), s...)
	}
	return s
}
