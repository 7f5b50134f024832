package main

import (
	"slices"
	"time"
)

// A selection says what to measure.
type selection struct {
	rows, contenders, keys []string
	sizes, solo            []int
	ops, repeats, extra    int
	budget                 time.Duration
}

// A heat is the jobs that are compared with each other: one suite, kind of key
// and size, for each contender. They run back to back.
type heat []job

func (s selection) heats() []heat {
	var heats []heat
	for _, size := range slices.Concat(s.sizes, s.solo) {
		for _, keys := range s.keys {
			var suites []string
			bySuite := map[string]heat{}
			for _, r := range rows {
				for _, c := range r.contenders() {
					if !s.includes(r, c, keys, size) {
						continue
					}
					if bySuite[r.suite] == nil {
						suites = append(suites, r.suite)
					}
					bySuite[r.suite] = bySuite[r.suite].with(job{Suite: r.suite, Contender: c, Keys: keys, Size: size, Ops: s.opsAt(size)}, r.metric())
				}
			}
			for _, suite := range suites {
				heats = append(heats, bySuite[suite])
			}
		}
	}
	return heats
}

// opsAt bounds the operations of a row, and with them the length of a run.
func (s selection) opsAt(size int) int {
	if s.ops > 0 {
		return s.ops
	}
	return min(max(3*size, 30_000), 1_000_000)
}

func (s selection) includes(r row, contender, keys string, size int) bool {
	switch {
	case !slices.Contains(s.rows, r.name), !slices.Contains(s.contenders, contender):
		return false
	case slices.Contains(s.solo, size):
		return r.solo && contender == r.ours && keys == s.keys[0]
	case r.ours == engine:
		return keys == stringKeys
	}
	return !r.oneKind || keys == s.keys[0]
}

// with returns h with j in it, and metric among those of j.
func (h heat) with(j job, metric string) heat {
	i := slices.IndexFunc(h, func(o job) bool { return o.Contender == j.Contender })
	if i < 0 {
		i, h = len(h), append(h, j)
	}
	if !slices.Contains(h[i].Metrics, metric) {
		h[i].Metrics = append(h[i].Metrics, metric)
	}
	return h
}

// hasTarget reports whether h decides a target, when those are judged at size.
func (h heat) hasTarget(size int) bool {
	return h[0].Size == size && slices.ContainsFunc(targets, func(t target) bool { return rowNamed(t.row).suite == h[0].Suite })
}
