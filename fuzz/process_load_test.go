//go:build unix

package fuzz

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/retention"
)

func loadedKey(load string, i int) string { return fmt.Sprintf("%s#%04d", load, i) }

// load makes one load after another, so each is delivered while the next is written.
func (w *worker) load(prefix string) {
	for i := 0; ; i++ {
		n := note{Call: load, Key: fmt.Sprint(prefix, ".", i), Due: time.Now().Add(20 * time.Millisecond), N: max(boltLoad, postgresLoad)}
		objects := make([]object, n.N)
		for j := range objects {
			objects[j] = object{Key: loadedKey(n.Key, j), Policy: retention.Absolute(n.Due)}
		}
		objects[i%n.N].Value = failsOnce
		if i%2 == 1 {
			slices.Reverse(objects)
		}
		w.call(n, func(ctx context.Context) error { return putAll(ctx, w.e, objects) })
	}
}

// loadFault checks that all of a load was delivered, or none if it was not acknowledged.
func (l *ledger) loadFault(key string) string {
	h := l.byKey[key]
	declared, delivered := h.last(load, tried), 0
	for i := range declared.N {
		member := l.byKey[loadedKey(key, i)]
		if len(member) > 0 && member[0].At.Before(declared.Due) {
			return fmt.Sprint("had object ", i, " delivered early")
		}
		if member.first(succeeded, false) != nil {
			delivered++
		}
	}
	if delivered < declared.N && (delivered > 0 || h.last(load, acknowledged) != nil) {
		return fmt.Sprint("is not whole: ", delivered, " of ", declared.N, " objects were delivered")
	}
	return ""
}

// paths returns those that workers have noted.
func (l *ledger) paths() (paths []string) {
	for _, n := range l.matching(func(n note) bool { return n.What == reachedPath }) {
		paths = append(paths, n.Key)
	}
	return modelSet(paths)
}

func (l *ledger) reachedLoadPaths(at *site) bool {
	has := func(p fastPath) bool { return slices.Contains(l.paths(), string(p)) }
	if at.URL == "" {
		return has(packedPages)
	}
	return has(deferredPuts) && (has(copiedRows) || has(alikeRows)) && has(overlapped) && has(behindFlight)
}

func TestKillLeavesALoadWholeOrAbsent(t *testing.T) {
	if testing.Short() {
		t.Skip("starts real processes")
	}
	ended := func(n note) bool { return n.Call == load && n.What != tried }
	onEachStore(t, func(t *testing.T, at *site) {
		prepareForKills(t, at)
		l, rng := newLedger(), rand.New(rand.NewPCG(1, 2))
		kills := orSoak(effort.Pick(1, 1, 6), 30)
		for i := 0; i < kills || !l.reachedLoadPaths(at); i++ {
			if i == kills+20 { // any one worker may be killed before it has come so far
				t.Fatalf("the workers have reached only these paths: %q", l.paths())
			}
			// The kill comes at any point of a load, if that takes as long as the one before.
			p, last := startUntil(t, l, workerOrders{Address: at.address, Number: uint64(1 + i), Loads: true}, 1+rng.IntN(2), ended)
			started := l.matching(func(n note) bool { return n.Key == last.Key && n.What == tried })[0]
			time.Sleep(time.Duration(rng.Float64() * float64(last.At.Sub(started.At))))
			p.kill()
		}
		l.wantNoErrors(t)
		finish(t, at, l, loadBatch)
	})
}
