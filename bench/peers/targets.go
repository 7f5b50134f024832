package main

import "slices"

// targetSize is the number of live keys that the targets are set for.
const targetSize = 1_000_000

// A target is what lapse should reach in one row: a least ratio against the
// best of some peers or, without peers, a greatest figure. Zero means no bound.
type target struct {
	row       string
	against   []string
	must, aim float64
}

var (
	theHeap     = []string{heap}
	theOtter    = []string{otterName}
	theTTLCache = []string{ttlCache}
)

// noAllocations is "none", but for the runtime's own and a rare resize.
const noAllocations = 0.005

var targets = []target{
	{"new-ttl", timerPeers, 1.5, 2.5},
	{"churn-ttl", timerPeers, 1.7, 3},
	{"churn-random", timerPeers, 1.3, 2},
	{"new-random", timerPeers, 0.9, 1.5},
	{"move", timerPeers, 0.9, 1.5},
	{"move", theHeap, 1.4, 0},
	{"extend", timerPeers, 0.9, 1.5},
	{"extend", theHeap, 1.4, 0},
	{"cancel", timerPeers, 0.9, 1.5},
	{"expiry", theOtter, 0.9, 2},
	{"expiry", theHeap, 4, 0},
	{"parallel", theHeap, 1.4, 0},
	{"parallel", theOtter, 0, 1.2},
	{"bytes", nil, 64, 48},
	{"held-99", nil, 3, 0},
	{"held-all", nil, 0.5, 0},
	{"allocs", nil, noAllocations, 0},
	{"worst", nil, 5, 1},
	{"precise-p50", []string{afterFunc}, 5, 10},
	{"engine-put", theTTLCache, 1.2, 2.5},
	{"engine-touch", theTTLCache, 1.2, 2.5},
	{"engine-remove", theTTLCache, 1.2, 2.5},
	{"engine-expiry", theTTLCache, 1.2, 2.5},
	{"engine-bytes", nil, 200, 128},
}

// judgedSize is targetSize if that was run, and otherwise the largest that was.
func judgedSize(sizes []int) int {
	if len(sizes) == 0 || slices.Contains(sizes, targetSize) {
		return targetSize
	}
	return slices.Max(sizes)
}

// measured returns the ratio or figure that t is about. Without every peer of
// t there is none, since the best one may be the one that is missing.
func (t target) measured(l line) (x float64, ok bool) {
	for _, c := range append([]string{l.ours}, t.against...) {
		if _, ok := l.medians[c]; !ok {
			return 0, false
		}
	}
	if t.against == nil {
		return l.medians[l.ours].Value, true
	}
	x, _ = l.ratio(t.against, byValue)
	return x, true
}

func (t target) meets(x, bound float64) bool {
	if t.against == nil {
		return x <= bound
	}
	return x >= bound
}
