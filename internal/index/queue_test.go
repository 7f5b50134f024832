package index

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/internal/seeded"
)

// fillBeyondCache gives x the keys from 0 up to n, which are enough to be queued.
func fillBeyondCache(x *Index[int, int]) (n int) {
	n = keysInCache + 2000
	for i := range n {
		x.Set(i, orders[0].deadline(i), uint64(i))
	}
	return n
}

func TestEveryMethodSeesAQueuedChange(t *testing.T) {
	early := t0.Add(-time.Hour)
	for name, sees := range map[string]func(x *Index[int, int], n int) bool{
		"Len":    func(x *Index[int, int], n int) bool { return x.Len() == n+1 },
		"Get":    func(x *Index[int, int], _ int) bool { _, at, _ := x.Get(-1); return at.Equal(early) },
		"Min":    func(x *Index[int, int], _ int) bool { key, _, _, _ := x.Min(); return key == -1 },
		"Ascend": func(x *Index[int, int], _ int) bool { return keysAfter(x, time.Time{}, 0)[0] == -1 },
		"Delete": func(x *Index[int, int], n int) bool { return x.Delete(-1) && !x.Delete(-1) && x.Len() == n },
		"Set": func(x *Index[int, int], _ int) bool {
			x.Set(-1, t0, 0)
			_, at, _ := x.Get(-1)
			return at.Equal(t0)
		},
		"Scan": func(x *Index[int, int], _ int) (seen bool) {
			visit := func(key int, _ *int, _ time.Time, _ uint64) { seen = seen || key == -1 }
			for cursor := x.Scan(0, visit); cursor != 0; {
				cursor = x.Scan(cursor, visit)
			}
			return seen
		},
	} {
		var x Index[int, int]
		n := fillBeyondCache(&x)
		x.Min()
		x.Queue(-1, NewPriority(early, 0))
		if x.queued != 1 || !sees(&x, n) {
			t.Errorf("%s missed the change, or it was not queued", name)
		}
	}
}

func TestQueueLetsGoOfItsKeys(t *testing.T) {
	type big [64]byte
	var x Index[*big, struct{}]
	for range keysInCache {
		x.Set(new(big), t0, 0)
	}
	key := new(big)
	x.Queue(key, NewPriority(t0, 0))
	x.Delete(key)
	x.Min()
	weakKey := weak.Make(key)
	if runtime.GC(); weakKey.Value() != nil {
		t.Error("the key is still reachable")
	}
	runtime.KeepAlive(&x)
}

func TestQueueTellsApartKeysWithOneHash(t *testing.T) {
	var x Index[int, int]
	n := fillBeyondCache(&x)
	var a, b int
	for seen := map[uint32]int{}; a == 0; seen[x.hash(b)] = b {
		b--
		a = seen[x.hash(b)]
	}
	x.Set(a, t0, 1)
	x.Queue(b, NewPriority(t0, 2))
	if _, _, rank := x.Get(b); rank != 2 {
		t.Errorf("the queued key has the rank %d", rank)
	}
	x.Queue(b, NewPriority(t0, 3))
	if !x.Delete(a) || x.Len() != n+1 {
		t.Errorf("Len = %d, want %d", x.Len(), n+1)
	}
	if _, _, rank := x.Get(b); rank != 3 {
		t.Errorf("the key that was not deleted has the rank %d", rank)
	}
	mustHold(t, &x)
}

// One Index is given Queue where its twin is given Set. A narrow choice of keys
// makes queued changes meet, and a wide one makes buckets split and the slab shrink.
func TestQueueAgreesWithSet(t *testing.T) {
	seeded.CheckCostly(t, func(t *rapid.T) {
		var x, twin Index[int, int]
		rng, rank := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), uint64(0)
		*x.Set(0, time.Time{}, 0), *twin.Set(0, time.Time{}, 0) = 1, 1
		for range 6 {
			deadline := orders[rapid.IntRange(0, len(orders)-1).Draw(t, "order")].deadline
			keys := rapid.SampledFrom([]int{5, 100, 4000}).Draw(t, "keys")
			deletes := rapid.SampledFrom([]int{0, 30, 80}).Draw(t, "percent deletes")
			for range min(3*keys+100, 6000) {
				key := rng.IntN(keys)
				switch rank++; {
				case rng.IntN(100) < deletes:
					if got, want := x.Delete(key), twin.Delete(key); got != want {
						t.Fatalf("Delete(%d) = %v", key, got)
					}
				case rng.IntN(50) == 0:
					x.Min()
				case rng.IntN(20) == 0:
					v, at, r := x.Get(key)
					if want, wantAt, wantR := twin.Get(key); (v == nil) != (want == nil) || v != nil && *v != *want || !at.Equal(wantAt) || r != wantR {
						t.Fatalf("Get(%d) = %v, %v, %d; want %v, %v, %d", key, v, at, r, want, wantAt, wantR)
					}
					if v != nil {
						*v = key
						*twin.Set(key, at, r) = key
					}
				default:
					at := deadline(int(rank))
					if rng.IntN(20) == 0 {
						at = time.Time{}
					}
					x.enqueue(key, NewPriority(at, rank)) // as Queue does in a large Index
					twin.Set(key, at, rank)
				}
			}
			if x.Len() != twin.Len() || !slices.Equal(keysAfter(&x, time.Time{}, 0), keysAfter(&twin, time.Time{}, 0)) {
				t.Fatalf("the %d keys are not the twin's %d in order", x.Len(), twin.Len())
			}
			if err := x.check(); err != nil {
				t.Fatal(err)
			}
		}
	})
}
