package index

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/internal/seeded"
)

// A row is what the model knows of a key.
type row struct {
	key      int
	deadline time.Time
	rank     uint64
}

func (a row) compare(b row) int {
	return cmp.Or(a.deadline.Compare(b.deadline), cmp.Compare(a.rank, b.rank))
}

// A model applies each change to an Index and to a map, and reads from both.
// Rapid chooses the kind and size of each burst of changes, and a seed for the rest.
type model struct {
	x       Index[int, int]
	rows    map[int]row
	rng     *rand.Rand
	counter int
	reached map[string]int
}

// sorted returns the rows that have deadlines, in order.
func (m *model) sorted() []row {
	rows := slices.DeleteFunc(slices.Collect(maps.Values(m.rows)), func(r row) bool { return r.deadline.IsZero() })
	slices.SortFunc(rows, row.compare)
	return rows
}

// watch notes which kinds of restructuring change brings about.
func (m *model) watch(change func()) {
	size := func() [3]int {
		if m.x.order.tree == nil {
			return [3]int{}
		}
		return [3]int{m.x.order.tree.Len(), len(m.x.table.parts), len(m.x.slab.chunks)}
	}
	before := size()
	change()
	for i, n := range size() {
		if name := [...]string{"buckets", "table", "slab"}[i]; n > before[i] && before[i] > 0 {
			m.reached["more "+name]++
		} else if n < before[i] {
			m.reached["less "+name]++
		}
	}
}

func (m *model) set(t *rapid.T, key int, deadline time.Time) {
	m.counter++
	r := row{key, deadline, m.rng.Uint64N(4)<<57 | uint64(m.counter)}
	m.watch(func() {
		var v *int
		if m.rng.IntN(2) == 0 {
			v = m.x.Set(key, r.deadline, r.rank)
		} else {
			v = m.x.Put(m.x.Find(key), key, NewPriority(r.deadline, r.rank))
		}
		want := 0
		if _, ok := m.rows[key]; ok {
			want = ^key
		}
		if *v != want {
			t.Fatalf("Set(%d) has the value %d, want %d", key, *v, want)
		}
		*v = ^key
	})
	m.rows[key] = r
}

func (m *model) delete(t *rapid.T, key int) {
	_, want := m.rows[key]
	m.watch(func() {
		if f := m.x.Find(key); f.Found() && want && m.rng.IntN(2) == 0 {
			m.x.Remove(f)
		} else if got := m.x.Delete(key); got != want {
			t.Fatalf("Delete(%d) = %v, want %v", key, got, want)
		}
	})
	delete(m.rows, key)
}

func (m *model) setMany(t *rapid.T) {
	deadline := orders[rapid.IntRange(0, len(orders)-1).Draw(t, "order")].deadline
	keys := rapid.SampledFrom([]int{10, 1000, 1 << 14}).Draw(t, "keys")
	undated := rapid.SampledFrom([]int{0, 0, 20}).Draw(t, "percent undated")
	for range rapid.SampledFrom([]int{1, 40, 700, 5000}).Draw(t, "count") {
		at := deadline(m.counter)
		if m.rng.IntN(100) < undated {
			at = time.Time{}
		}
		m.set(t, m.rng.IntN(keys), at)
	}
}

func (m *model) deleteMany(t *rapid.T) {
	percent := rapid.SampledFrom([]int{5, 60, 95, 100}).Draw(t, "percent")
	keys := append(slices.Sorted(maps.Keys(m.rows)), -1)
	m.rng.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	for _, key := range keys[:len(keys)*percent/100] {
		m.delete(t, key)
	}
}

func (m *model) popMany(t *rapid.T) {
	rows := m.sorted()
	for _, want := range rows[:min(len(rows), rapid.SampledFrom([]int{1, 100, 2000}).Draw(t, "count"))] {
		if key, deadline, rank, ok := m.x.Min(); !ok || (row{key, deadline, rank}) != want {
			t.Fatalf("Min = %d, %v, %d, %v; want %v", key, deadline, rank, ok, want)
		}
		m.delete(t, want.key)
	}
	if len(rows) == 0 {
		if key, _, _, ok := m.x.Min(); ok {
			t.Fatalf("Min = %d with nothing in the order", key)
		}
	}
}

func (m *model) ascend(t *rapid.T) {
	var from row
	want := m.sorted()
	if len(want) > 0 && rapid.Bool().Draw(t, "midway") {
		i := m.rng.IntN(len(want))
		from, want = want[i], want[i+1:]
	}
	limit := rapid.SampledFrom([]int{1, 600, 1 << 20}).Draw(t, "limit")
	var got []row
	m.x.Ascend(from.deadline, from.rank, func(key int, v *int, deadline time.Time, rank uint64) bool {
		if *v != ^key {
			t.Fatalf("Ascend gave key %d the value %d", key, *v)
		}
		got = append(got, row{key, deadline, rank})
		return len(got) < limit
	})
	if want = want[:min(limit, len(want))]; !slices.Equal(got, want) {
		t.Fatalf("Ascend from %v gave %d keys that are not the next %d", from, len(got), len(want))
	}
}

func (m *model) check(t *rapid.T) {
	if err := m.x.check(); err != nil {
		t.Fatal(err)
	}
	if m.x.Len() != len(m.rows) {
		t.Fatalf("Len = %d, want %d", m.x.Len(), len(m.rows))
	}
	for key, want := range m.rows {
		if v, deadline, rank := m.x.Get(key); v == nil || *v != ^key || (row{key, deadline, rank}) != want {
			t.Fatalf("Get(%d) = %v, %v, %d; want %v", key, v, deadline, rank, want)
		}
	}
}

func TestIndexAgreesWithASortedSlice(t *testing.T) {
	reached := map[string]int{}
	seeded.CheckCostly(t, func(t *rapid.T) {
		m := &model{rows: map[int]row{}, reached: reached, rng: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))}
		bursts := []func(*rapid.T){m.setMany, m.setMany, m.setMany, m.ascend, m.popMany, m.deleteMany}
		for range 12 {
			bursts[rapid.IntRange(0, len(bursts)-1).Draw(t, "burst")](t)
			m.check(t)
		}
	})
	for _, part := range []string{"buckets", "table", "slab"} {
		if !t.Failed() && (reached["more "+part] == 0 || reached["less "+part] == 0) {
			t.Errorf("no case both grew and shrank the %s: %v", part, reached)
		}
	}
	t.Log(reached)
}
