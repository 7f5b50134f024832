package rules

import (
	"fmt"
	"slices"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
)

// checkCycles refuses edges of the given keys that share a target or close a
// cycle.
func (t *Tx) checkCycles(linked []string) error {
	var starts []string
	for _, key := range linked {
		ties := t.store.Get(key).Ties()
		if err := checkDisjoint(key, ties); err != nil {
			return err
		}
		if ties.Referrers != [record.NumKinds]int{} { // otherwise it cannot be in a cycle
			starts = append(starts, key)
		}
	}
	// A new cycle passes through one of the starts, so a search in either
	// direction finds it. Trying both, with a growing budget, costs as much as
	// the shorter one: a chain is built in linear time from either end.
	var ring []string
	for budget, done := 16+4*len(starts), len(starts) == 0; !done; budget *= 4 {
		ring, done = findRing(starts, budget, t.targetsOf)
		if !done {
			ring, done = findRing(starts, t.budgetBelow(starts, budget), t.referrersOf)
			slices.Reverse(ring)
		}
	}
	if ring == nil || t.store.Err() != nil {
		return t.store.Err()
	}
	return fmt.Errorf("%w: each is owned by or uses the next: %s", refusal.ErrCycle, Path(ring))
}

// checkDisjoint refuses an object that uses one of its owners.
func checkDisjoint(key string, ties *record.Ties) error {
	for _, target := range ties.Edges[record.Uses] {
		if ties.Refers(record.Owns, target) {
			return fmt.Errorf("%w: %q has %q in both Owners and Uses, so each would wait for the other", refusal.ErrCycle, key, target)
		}
	}
	return nil
}

// budgetBelow returns the budget for a search among referrers. Where each read is a round
// trip, a store may fetch all of those at once, and then far more are worth going through.
// That locks them, so it is not done below a start that has many: the other way may be short.
func (t *Tx) budgetBelow(starts []string, budget int) int {
	const perTrip = 64 // about how many records cost as much as one
	hasMany := func(key string) bool {
		n := t.store.Get(key).Ties().Referrers
		return n[record.Owns]+n[record.Uses] > budget
	}
	if !slices.ContainsFunc(starts, hasMany) && t.store.PrefetchBelow(starts, perTrip*budget) {
		return perTrip * budget
	}
	return budget
}

func (t *Tx) targetsOf(key string, _ int) ([]string, bool) {
	edges := &t.store.Get(key).Ties().Edges
	return slices.Concat(edges[:]...), true
}

func (t *Tx) referrersOf(key string, limit int) ([]string, bool) {
	r := t.store.Get(key)
	dependents, allDependents := t.referrers(r, record.Owns, limit)
	users, allUsers := t.referrers(r, record.Uses, limit)
	return append(dependents, users...), allDependents && allUsers
}

// findRing searches depth first for a ring that can be reached from the starts.
// next returns the neighbours of a key, or false if there are about limit or more.
// If the search would follow more than budget edges it ends, with done false.
func findRing(starts []string, budget int, next func(key string, limit int) ([]string, bool)) (ring []string, done bool) {
	const left = -1
	var (
		path    []string
		pending = [][]string{starts}   // pending[i] holds the candidates for path[i]
		depth   = make(map[string]int) // on the path, or left
	)
	for len(pending) > 0 {
		top := len(pending) - 1
		if len(pending[top]) == 0 {
			pending = pending[:top]
			if top > 0 {
				depth[path[top-1]], path = left, path[:top-1]
			}
			continue
		}
		key := pending[top][0]
		pending[top] = pending[top][1:]
		if d, seen := depth[key]; seen {
			if d != left {
				return path[d:], true
			}
			continue
		}
		neighbours, all := next(key, budget+1)
		budget -= len(neighbours)
		if budget < 0 || !all {
			return nil, false
		}
		depth[key] = len(path)
		path, pending = append(path, key), append(pending, neighbours)
	}
	return nil, true
}
