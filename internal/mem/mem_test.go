package mem

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/seeded"
)

var t0 = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// Few instants, so that many records tie.
var (
	instants = rapid.Map(rapid.IntRange(-3, 3), func(n int) record.Instant {
		return record.At(t0.Add(time.Duration(n) * time.Second / 2))
	})
	instantsOrNone = rapid.OneOf(instants, instants, rapid.Just(record.Instant{}))
	phases         = rapid.Map(rapid.IntRange(int(record.Live), record.NumPhases-1), func(n int) record.Phase { return record.Phase(n) })
	markTimes      = rapid.OneOf(instantsOrNone, rapid.Just(record.First), rapid.Just(record.Last))
)

// drawRecord draws an object with any schedule, but no key or generation.
func drawRecord(t *rapid.T) (r record.Record) {
	at := instantsOrNone.Draw(t, "wake")
	r.Schedule = record.Schedule{Wake: at, Deadline: at, DueAt: at, Early: record.Live, Late: record.Due}
	for _, field := range []*record.Instant{&r.Deadline, &r.DueAt, &r.Trying, &r.Forced} {
		if rapid.IntRange(0, 4).Draw(t, "odd time") == 4 {
			*field = instantsOrNone.Draw(t, "time")
		}
	}
	if rapid.IntRange(0, 2).Draw(t, "odd phases") == 2 {
		r.Early, r.Late = phases.Draw(t, "early"), phases.Draw(t, "late")
	}
	r.Value = rapid.IntRange(0, 9).Draw(t, "value")
	r.Marks.Set("touched", markTimes.Draw(t, "touched"))
	if rapid.IntRange(0, 4).Draw(t, "odd mark") == 4 {
		r.Marks.Set("named", record.First)
	}
	return r
}

// A machine applies each change to a Store and to a map, and compares the two.
type machine struct {
	clock *clock.Manual
	store *Store
	model map[string]record.Record
}

// drawKeys draws a key, or now and then enough for several pages.
func drawKeys(t *rapid.T) []string {
	prefix := rapid.SampledFrom([]string{"a", "ab", "b", "c", "d"}).Draw(t, "prefix")
	keys := make([]string, rapid.SampledFrom([]int{1, 1, 1, 2, 3, 5, 9, 20, pageSize - 1, pageSize + 1}).Draw(t, "keys"))
	for i := range keys {
		keys[i] = fmt.Sprint(prefix, i)
	}
	return keys
}

func (m *machine) change(t *rapid.T, edit func(*driver.Tx, *record.Record)) {
	keys, commit := drawKeys(t), rapid.IntRange(0, 9).Draw(t, "view") < 9
	transact := m.store.View
	if commit {
		transact = m.store.Update
	}
	err := transact(context.Background(), driver.Hint{}, func(tx *driver.Tx) error {
		for _, key := range keys {
			r, want := tx.Get(key), m.model[key]
			if want.Key = key; !reflect.DeepEqual(*r, want) {
				t.Fatalf("loaded %+v, want %+v", *r, want)
			}
			edit(tx, r)
			r.Key = key
			tx.Save(r)
			if commit {
				if m.model[key] = *r; !r.Stored() {
					delete(m.model, key)
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func (m *machine) put(t *rapid.T) {
	next, newLife := drawRecord(t), rapid.Bool().Draw(t, "new life")
	m.change(t, func(tx *driver.Tx, r *record.Record) {
		if next.Generation = r.Generation; newLife || !r.Exists() {
			next.Generation = tx.NextID()
		}
		*r = next
	})
}

func (m *machine) remove(t *rapid.T) {
	leaveClaim := rapid.Bool().Draw(t, "leave a claim")
	m.change(t, func(_ *driver.Tx, r *record.Record) {
		var left record.Delivery
		if leaveClaim && r.Exists() {
			left = record.Delivery{Claims: 1, Claim: record.Claim{Life: r.Generation}}
		}
		*r = record.Record{Delivery: left}
	})
}

func (m *machine) census(t *rapid.T) {
	want := driver.Census{Now: record.At(m.clock.Now())}
	for _, r := range m.model {
		if r.Exists() {
			want.Phases[r.Phase(want.Now)]++
			want.NextWake = record.Sooner(want.NextWake, r.Wake)
			want.Trying = record.Sooner(want.Trying, r.Trying)
		}
	}
	if got, err := m.store.Census(context.Background()); err != nil || got != want {
		t.Fatalf("Census = %+v, %v; want %+v", got, err, want)
	}
}

func (m *machine) scan(t *rapid.T) {
	f := driver.Filter{
		Prefix: rapid.SampledFrom([]string{"", "", "a"}).Draw(t, "prefix"),
		Phase:  rapid.OneOf(rapid.Just(record.Absent), phases).Draw(t, "phase"),
		DueBy:  instantsOrNone.Draw(t, "due by"),
		After:  rapid.SampledFrom([]string{"", "", "a5", "b"}).Draw(t, "after"),
	}
	f.ByKey = f.DueBy.IsZero() && rapid.Bool().Draw(t, "by key")
	var got, want []record.Position
	for _, r := range m.model {
		if r.Exists() && strings.HasPrefix(r.Key, f.Prefix) && r.Key > f.After &&
			(f.Phase == record.Absent || f.Phase == r.Phase(record.At(m.clock.Now()))) &&
			(f.DueBy.IsZero() || r.Deadline.Reached(f.DueBy)) {
			want = append(want, record.Position{At: r.Deadline, Generation: r.Generation, Key: r.Key})
		}
	}
	for c := (driver.Cursor{}); !c.Done; {
		page, err := m.store.Scan(context.Background(), &f, &c)
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range page.Records {
			got = append(got, record.Position{At: r.Deadline, Generation: r.Generation, Key: r.Key})
		}
	}
	if n, err := m.store.Count(context.Background(), &f); n != len(want) || err != nil {
		t.Fatalf("Count(%+v) = %d, %v; want %d", f, n, err, len(want))
	}
	if f.ByKey && !slices.IsSortedFunc(got, func(a, b record.Position) int { return strings.Compare(a.Key, b.Key) }) {
		t.Fatalf("Scan(%+v) = %v, which is not in order of key", f, got)
	}
	if slices.SortFunc(want, record.Position.Compare); f.DueBy.IsZero() {
		slices.SortFunc(got, record.Position.Compare)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("Scan(%+v) = %v, want %v", f, got, want)
	}
}

// empty deletes every record, and checks that no index keeps an entry.
func (m *machine) empty(t *rapid.T) {
	s := m.store
	err := s.Update(context.Background(), driver.Hint{}, func(tx *driver.Tx) error {
		for _, key := range slices.Sorted(maps.Keys(m.model)) {
			r := tx.Get(key)
			*r = record.Record{Key: key}
			tx.Save(r)
		}
		return nil
	})
	if n := s.records.Len() + s.orders.deadline.Len() + s.orders.turn.Len() + s.orders.trying.Len(); n != 0 || err != nil {
		t.Fatalf("%d index entries are left, with error %v", n, err)
	}
	if s.keys.tree != nil && s.keys.tree.Len() != 0 {
		t.Fatalf("%d sorted keys are left", s.keys.tree.Len())
	}
	clear(m.model)
	m.census(t)
}

func TestStoreAgreesWithAMap(t *testing.T) {
	seeded.CheckCostly(t, func(t *rapid.T) {
		c := clock.NewManual(t0)
		m := &machine{clock: c, store: New(c), model: map[string]record.Record{}}
		t.Repeat(map[string]func(*rapid.T){
			"put":                m.put,
			"put again":          m.put,
			"remove":             m.remove,
			"census":             m.census,
			"begin census":       func(*rapid.T) { m.store.censusStep() },     // other calls come between its steps
			"begin to sort keys": func(*rapid.T) { m.store.sortKeysLocked() }, // likewise
			"scan":               m.scan,
			"set the clock":      func(t *rapid.T) { c.Set(instants.Draw(t, "now").Time()) },
		})
		m.census(t)
		m.empty(t)
	})
}

func TestKeysAreSortedOnlyWhenAskedForAndAPageAtATime(t *testing.T) {
	const n = 20_000
	s, ctx := New(clock.NewManual(t0)), t.Context()
	err := s.Update(ctx, driver.Hint{}, func(tx *driver.Tx) error {
		for i := range n {
			r := tx.Get(fmt.Sprint(i))
			r.Generation = tx.NextID()
			r.SetRegular(tx.Now())
			tx.Save(r)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.Scan(ctx, &driver.Filter{After: "5"}, new(driver.Cursor)); err != nil || s.keys.tree != nil {
		t.Fatalf("a scan in no order sorted the keys, or failed: %v", err)
	}
	f := &driver.Filter{Prefix: "1999"}
	if _, err := s.Scan(ctx, f, new(driver.Cursor)); err != nil || s.keys.tree.Len() > n/2 {
		t.Fatalf("one page sorted %d keys, with error %v", s.keys.tree.Len(), err)
	}
	if count, err := s.Count(ctx, f); err != nil || count != 11 {
		t.Fatalf("Count = %d, %v", count, err)
	}
	var c driver.Cursor
	if page, err := s.Scan(ctx, f, &c); err != nil || len(page.Records) != 11 || !c.Done {
		t.Errorf("the first page of a later scan has %d records, and is the last: %v (error: %v)", len(page.Records), c.Done, err)
	}
}
