package index

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestStretchesVisitEachKeyOfARangeOnceUntilOneIsRefused(t *testing.T) {
	const n = 6 * bucketSize
	at := func(key int) Priority { return NewPriority(time.Unix(int64(key/3), 0), uint64(key)) }
	var x Index[int, int]
	for _, key := range rand.New(rand.NewPCG(1, 1)).Perm(n) {
		*x.Put(x.Find(key), key, at(key)) = key
	}
	for _, c := range []struct{ from, through, refused int }{{0, n, -1}, {100, 100, -1}, {7, n - 700, -1}, {n, 2 * n, -1}, {5, n, n / 2}} {
		visits, next := make(map[int]int), c.from
		for {
			last, ok := x.Stretch(at(next), at(c.through), func(v *int) bool { return *v != c.refused }, func(key int, _ *int) { visits[key]++ })
			if !ok {
				break
			}
			next = int(last.Rank()) + 1
		}
		least, most := min(c.through+1, n), min(c.through+1, n)
		if got := x.Count(at(c.from), at(c.through)); got != most-c.from {
			t.Errorf("%+v: Count = %d, want %d", c, got, most-c.from)
		}
		if c.refused >= 0 {
			least, most = c.refused-bucketSize, c.refused
		}
		if next < least || next > most {
			t.Errorf("%+v: stopped before key %d, want %d to %d", c, next, least, most)
		}
		for i, key := range slices.Sorted(maps.Keys(visits)) {
			if key != c.from+i || visits[key] != 1 || len(visits) != next-c.from {
				t.Fatalf("%+v: visit %d of %d was to key %d, %d times", c, i, len(visits), key, visits[key])
			}
		}
	}
}
