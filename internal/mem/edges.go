package mem

import (
	"cmp"
	"slices"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/index"
	"github.com/lapse/lapse/internal/record"
)

// edges finds the referrers of a target. Its Index has no deadlines: it serves
// as a map that gives memory back.
type edges struct {
	sets index.Index[target, referrers]
}

type target struct {
	key  string
	kind record.Kind
}

func (x *edges) apply(c *driver.Change) {
	for edge, added := range c.Edges() {
		t := target{edge.Target, edge.Kind}
		set := x.sets.Set(t, time.Time{}, 0)
		if added {
			set.add(driver.Referrer{Generation: edge.Generation, Key: c.Key})
		} else if set.remove(edge.Generation); len(*set) == 0 {
			x.sets.Delete(t)
		}
	}
}

func (s *source) Referrers(key string, kind record.Kind, after uint64, n int) ([]driver.Referrer, error) {
	set, _, _ := s.edges.sets.Get(target{key, kind})
	if set == nil {
		return nil, nil
	}
	var page []driver.Referrer
	i, j := set.search(after + 1)
	for ; i < len(*set) && len(page) < n; i, j = i+1, 0 {
		rest := (*set)[i][j:]
		page = append(page, rest[:min(len(rest), n-len(page))]...)
	}
	return page, nil
}

// referrers is a list in order of generation, cut into chunks that are never
// empty, so that a change moves at most a chunk.
type referrers [][]driver.Referrer

const maxChunk = 512

// search returns where a referrer of the given generation is, or belongs. The
// list must not be empty.
func (rs referrers) search(generation uint64) (chunk, i int) {
	chunk, _ = slices.BinarySearchFunc(rs[:len(rs)-1], generation, func(c []driver.Referrer, g uint64) int {
		return cmp.Compare(c[len(c)-1].Generation, g)
	})
	i, _ = slices.BinarySearchFunc(rs[chunk], generation, func(r driver.Referrer, g uint64) int {
		return cmp.Compare(r.Generation, g)
	})
	return chunk, i
}

func (rs *referrers) add(r driver.Referrer) {
	if len(*rs) == 0 {
		*rs = referrers{{r}}
		return
	}
	i, j := rs.search(r.Generation)
	c := slices.Insert((*rs)[i], j, r)
	(*rs)[i] = c
	if len(c) >= maxChunk {
		*rs = slices.Replace(*rs, i, i+1, slices.Clone(c[:maxChunk/2]), slices.Clone(c[maxChunk/2:]))
	}
}

func (rs *referrers) remove(generation uint64) {
	i, j := rs.search(generation)
	(*rs)[i] = fit(slices.Delete((*rs)[i], j, j+1))
	if len((*rs)[i]) == 0 {
		*rs = fit(slices.Delete(*rs, i, i+1))
	}
}

// fit gives back the room of a slice that is mostly empty.
func fit[S ~[]E, E any](s S) S {
	if len(s) < cap(s)/4 {
		return append(S(nil), s...)
	}
	return s
}

// EdgesOf finds none, since every record in memory can be read.
func (s *source) EdgesOf(string) ([]driver.Edge, error) { return nil, nil }
