package mem

import (
	"cmp"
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

// referrers is a list in order of generation.
type referrers = chunks[driver.Referrer]

func searchReferrers(rs referrers, generation uint64) place {
	p, _ := search(rs, generation, func(r driver.Referrer, g uint64) int { return cmp.Compare(r.Generation, g) })
	return p
}

func (x *edges) apply(c *driver.Change) {
	for edge, added := range c.Edges() {
		t := target{edge.Target, edge.Kind}
		set := x.sets.Set(t, time.Time{}, 0)
		p := searchReferrers(*set, edge.Generation)
		if added {
			set.insert(p, driver.Referrer{Generation: edge.Generation, Key: c.Key})
			continue
		}
		set.delete(p)
		if len(*set) == 0 {
			x.sets.Delete(t)
		}
	}
}

func (s *source) Referrers(key string, kind record.Kind, after uint64, n int) (page []driver.Referrer, _ error) {
	set, _, _ := s.edges.sets.Get(target{key, kind})
	if set == nil {
		return nil, nil
	}
	for r := range set.from(searchReferrers(*set, after+1)) {
		if len(page) == n {
			break
		}
		page = append(page, r)
	}
	return page, nil
}

// EdgesOf finds none, since every record in memory can be read.
func (s *source) EdgesOf(string) ([]driver.Edge, error) { return nil, nil }
