package index

import (
	"math"
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"
)

var t0 = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// scatter is a bijection whose results look random.
func scatter(i int) uint64 {
	h := uint64(i) * 0x9e3779b97f4a7c15
	h = (h ^ h>>32) * 0xd6e8feb86659fd93
	return h ^ h>>32
}

// orders are ways in which deadlines arrive, the awkward ones included.
var orders = []struct {
	name     string
	deadline func(i int) time.Time
}{
	{"scattered", func(i int) time.Time { return t0.Add(time.Duration(scatter(i) % uint64(time.Hour))) }},
	{"ascending", func(i int) time.Time { return t0.Add(time.Duration(i) * time.Microsecond) }},
	{"descending", func(i int) time.Time { return t0.Add(-time.Duration(i)) }},
	{"equal", func(int) time.Time { return t0 }},
	{"clustered", func(i int) time.Time { return t0.AddDate(int(scatter(i)%8)*1000, 0, 0).Add(time.Duration(i % 64)) }},
	{"converging", func(i int) time.Time { return t0.Add(time.Duration(i%2*2-1) * (time.Hour - time.Duration(i))) }},
}

func mustHold[K comparable, V any](t *testing.T, x *Index[K, V]) {
	t.Helper()
	if err := x.check(); err != nil {
		t.Fatal(err)
	}
}

func keysAfter[K comparable, V any](x *Index[K, V], deadline time.Time, rank uint64) (keys []K) {
	x.Ascend(deadline, rank, func(key K, _ *V, _ time.Time, _ uint64) bool {
		keys = append(keys, key)
		return true
	})
	return keys
}

func liveBytes() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestZeroIndexIsEmpty(t *testing.T) {
	var x Index[string, int]
	v, _, _ := x.Get("a")
	_, _, _, ok := x.Min()
	next := x.Scan(0, func(key string, _ *int, _ time.Time, _ uint64) { t.Errorf("Scan gave %q", key) })
	if v != nil || ok || next != 0 || x.Delete("a") || x.Len() != 0 || keysAfter(&x, t0, 0) != nil {
		t.Error("the zero Index has something in it")
	}
}

func TestZeroDeadlineKeepsAKeyOutOfTheOrder(t *testing.T) {
	var x Index[string, int]
	*x.Set("a", t0, 1) = 5
	x.Set("a", time.Time{}, MaxRank)
	if v, deadline, rank := x.Get("a"); v == nil || *v != 5 || !deadline.IsZero() || rank != MaxRank {
		t.Errorf("Get = %v, %v, %d", v, deadline, rank)
	}
	if _, _, _, ok := x.Min(); ok || x.Len() != 1 {
		t.Errorf("Min found a key: %v; Len = %d", ok, x.Len())
	}
}

func TestSettingTheSamePositionKeepsTheValue(t *testing.T) {
	var x Index[string, int]
	*x.Set("a", t0, 1) = 5
	if v := x.Set("a", t0, 1); *v != 5 || x.Len() != 1 {
		t.Errorf("the value is %d, and Len = %d", *v, x.Len())
	}
	if v, _, _ := x.Get("b"); v != nil {
		t.Errorf("an absent key has the value %d", *v)
	}
	mustHold(t, &x)
}

func TestAscendStartsStrictlyAfterAPosition(t *testing.T) {
	var x Index[string, int]
	x.Set("c", t0.Add(1), 0)
	x.Set("b", t0, 7)
	x.Set("a", t0, 5)
	for rank, want := range map[uint64][]string{4: {"a", "b", "c"}, 5: {"b", "c"}, 6: {"b", "c"}, math.MaxUint64: {"c"}} {
		if got := keysAfter(&x, t0, rank); !slices.Equal(got, want) {
			t.Errorf("after rank %d: %v, want %v", rank, got, want)
		}
	}
}

func TestKeysAtOnePositionAreAllKept(t *testing.T) {
	const n = 10 * bucketSize
	var x Index[int, int]
	for i := range n {
		x.Set(i, t0, 1)
	}
	mustHold(t, &x)
	if all, after := len(keysAfter(&x, t0, 0)), len(keysAfter(&x, t0, 1)); all != n || after != 0 {
		t.Errorf("%d keys at the position and %d after it, want %d and 0", all, after, n)
	}
	for i := range n {
		if key, _, _, _ := x.Min(); !x.Delete(key) {
			t.Fatalf("only %d keys came out", i)
		}
	}
	mustHold(t, &x)
}

func TestNaNIsNeverStored(t *testing.T) {
	var x Index[float64, int]
	*x.Set(math.NaN(), t0, 1) = 5
	if _, _, _, ok := x.Min(); ok || x.Len() != 0 {
		t.Errorf("Min found a key: %v; Len = %d", ok, x.Len())
	}
	mustHold(t, &x)
}

func TestUnhashableKeyPanicsAndChangesNothing(t *testing.T) {
	var x Index[any, int]
	x.Set(1, t0, 1)
	defer func() {
		if recover() == nil || x.Len() != 1 {
			t.Errorf("no panic, or Len = %d", x.Len())
		}
		mustHold(t, &x)
	}()
	x.Set([]int{1}, t0, 2)
}

func TestDeleteLetsGoOfKeyAndValue(t *testing.T) {
	type big [64]byte
	var x Index[*big, *big]
	key, value := new(big), new(big)
	*x.Set(key, t0, 1) = value
	x.Min()
	x.Delete(key)
	weakKey, weakValue := weak.Make(key), weak.Make(value)
	runtime.GC()
	if weakKey.Value() != nil || weakValue.Value() != nil {
		t.Error("the key or the value is still reachable")
	}
	runtime.KeepAlive(&x)
}

func TestScanVisitsSurvivorsOnceWhileTheTableChanges(t *testing.T) {
	const survivors, crowd = 3000, 30_000
	var x Index[int, int]
	for i := range survivors {
		x.Set(i, time.Time{}, 0)
	}
	visits, pages := map[int]int{}, 0
	for cursor := uint64(0); cursor != 0 || pages == 0; pages++ {
		// The crowd comes and goes, so that parts split and merge under the cursor.
		for i := survivors; i < crowd; i++ {
			if pages%2 == 0 {
				x.Set(i, t0, uint64(i))
			} else {
				x.Delete(i)
			}
		}
		size := 0
		cursor = x.Scan(cursor, func(key int, _ *int, _ time.Time, _ uint64) { visits[key]++; size++ })
		if size > 2*splitCount {
			t.Fatalf("a page has %d keys", size)
		}
	}
	for key := range crowd {
		if n := visits[key]; n > 1 || n == 0 && key < survivors {
			t.Fatalf("key %d was visited %d times in %d pages", key, n, pages)
		}
	}
}

func TestScanResumesInsideAMergedPart(t *testing.T) {
	const survivors, crowd = 100, 20_000
	var x Index[int, int]
	for i := range crowd {
		x.Set(i, t0, uint64(i))
	}
	visits := make([]int, crowd)
	visit := func(key int, _ *int, _ time.Time, _ uint64) { visits[key]++ }
	cursor := x.Scan(x.Scan(0, visit), visit)
	for i := survivors; i < crowd; i++ {
		x.Delete(i)
	}
	if next := x.Scan(cursor, visit); next != 0 || slices.Min(visits[:survivors]) != 1 || slices.Max(visits) != 1 {
		t.Errorf("next = %d, visits = %v", next, visits[:survivors])
	}
}

func TestMemoryFollowsTheKeysInEveryOrder(t *testing.T) {
	const n = 100_000
	for _, order := range orders {
		t.Run(order.name, func(t *testing.T) {
			start := liveBytes()
			var x Index[uint64, struct{}]
			expect := func(when string, most int) {
				t.Helper()
				if held := liveBytes() - start; held > most {
					t.Errorf("%s: %d keys hold %d bytes, want at most %d", when, x.Len(), held, most)
				}
				mustHold(t, &x)
			}
			for i := range n {
				x.Set(uint64(i), order.deadline(i), uint64(i))
				x.Min()
			}
			expect("full", 64*n)
			for i := range uint64(n) {
				if i%100 != 0 {
					x.Delete(i)
				}
			}
			expect("sparse", 200*x.Len()+200<<10)
			for i := uint64(0); i < n; i += 100 {
				x.Delete(i)
			}
			expect("empty", 200<<10)
		})
	}
}

func TestLastKeysSurviveTheDrainingOfTheRest(t *testing.T) {
	const n, left = 100_000, 3 * bucketSize
	var x Index[int, int]
	var want []int
	for i := range n {
		x.Set(i, t0, uint64(i))
	}
	for i := range n {
		if i < n-left {
			x.Delete(i)
		} else {
			want = append(want, i)
		}
	}
	mustHold(t, &x)
	if !slices.Equal(keysAfter(&x, time.Time{}, 0), want) {
		t.Error("the wrong keys are left")
	}
	if ids := len(x.order.buckets); ids > 16*x.order.tree.Len() {
		t.Errorf("%d buckets hold %d ids", x.order.tree.Len(), ids)
	}
}

func TestOneKeyMovedAMillionTimesTakesOneSlot(t *testing.T) {
	var x Index[int, int]
	for i := range 1_000_000 {
		x.Set(0, orders[0].deadline(i), uint64(i))
		x.Min()
	}
	mustHold(t, &x)
	if x.slab.size != 2 || len(x.order.buckets) != 1 || cap(x.front.buf) > 16 {
		t.Errorf("%d slots, %d buckets, a window of %d", x.slab.size, len(x.order.buckets), cap(x.front.buf))
	}
}

// BenchmarkOrders times a key's whole life, with the front kept sorted.
func BenchmarkOrders(b *testing.B) {
	const live = 1_000_000
	for _, order := range orders {
		b.Run(order.name, func(b *testing.B) {
			var x Index[int, struct{}]
			i := 0
			step := func() {
				x.Delete(i - live)
				x.Set(i, order.deadline(i), uint64(i))
				x.Min()
				i++
			}
			for range live {
				step()
			}
			for b.Loop() {
				step()
			}
		})
	}
}
