package driver

import (
	"errors"
	"slices"
	"strconv"
	"testing"

	"github.com/lapse/lapse/internal/record"
)

// second returns the nth second of year 1, which is none for 0.
func second(n int) record.Instant { return record.Instant{Sec: int64(n)} }

// A mapSource is a Source of records by key.
type mapSource struct {
	Source  // for the methods that no test reaches
	records map[string]record.Record
	loads   int
	err     error
}

// newSource stores a record for each wake, under its index.
func newSource(wakes ...int) *mapSource {
	s := &mapSource{records: map[string]record.Record{}}
	for i, wake := range wakes {
		key := strconv.Itoa(i)
		s.records[key] = record.Record{Key: key, Generation: uint64(i + 1), Schedule: record.Schedule{Wake: second(wake)}}
	}
	return s
}

func (s *mapSource) Load(r *record.Record) error {
	s.loads++
	if stored, ok := s.records[r.Key]; ok && s.err == nil {
		*r = stored
	}
	return s.err
}

func (s *mapSource) NextID() (uint64, error) { return 99, nil }

func (s *mapSource) Queue(dst []record.Position, _ record.Position, n int, now record.Instant) ([]record.Position, error) {
	for _, p := range byWake(s.records) {
		if dst = append(dst, p); len(dst) == n || !p.At.Reached(now) {
			break
		}
	}
	return dst, nil
}

func byWake(records map[string]record.Record) (order []record.Position) {
	for _, r := range records {
		if !r.Wake.IsZero() {
			order = append(order, record.Position{At: r.Wake, Generation: r.Rank(), Key: r.Key})
		}
	}
	slices.SortFunc(order, record.Position.Compare)
	return order
}

func TestTxLoadsEachKeyOnceAndForgetsItAtTheEnd(t *testing.T) {
	var tx Tx
	for _, n := range []int{1, fewSlots, fewSlots + 1, 100, 3, fewSlots + 2, keptSlots + 1, 20} {
		src := newSource(make([]int, n)...)
		tx.Begin(src, second(1))
		if tx.Dirty() || tx.Len() != 0 || !tx.Earliest().IsZero() {
			t.Fatalf("%d keys: the Tx begins with the state of the last", n)
		}
		for round := range uint64(2) {
			for key, stored := range src.records {
				r := tx.Get(key)
				if r.Generation != stored.Generation || r.Claims != round {
					t.Fatalf("%d keys: Get(%q) = %+v in round %d", n, key, r, round)
				}
				r.Claims, r.Wake = r.Claims+1, second(2)
				tx.Save(r)
			}
		}
		if changes := len(slices.Collect(tx.Changes())); src.loads != n || tx.Len() != n || changes != n {
			t.Fatalf("%d keys: %d loads, Len %d, %d changes", n, src.loads, tx.Len(), changes)
		}
		tx.End()
	}
}

func TestTxDropsTheRoomThatItMadeForALoadOfFewKeys(t *testing.T) {
	var tx Tx
	tx.Begin(newSource(1), second(1))
	tx.makeRoom(10 * keptSlots)
	tx.Get("0")
	if tx.End(); cap(tx.slots) > keptSlots {
		t.Errorf("it keeps room for %d records", cap(tx.slots))
	}
}

func TestTxYieldsOnlyWhatTheStoreMustWrite(t *testing.T) {
	var tx Tx
	tx.Begin(newSource(5, 6, 7), second(1))
	tx.Get("0").Wake = second(1) // not saved
	for _, r := range []record.Record{
		{Key: "1", Generation: 2, Schedule: record.Schedule{Wake: second(9)}},
		{Key: "2"},
		{Key: "new", Generation: 4, Schedule: record.Schedule{Wake: second(8)}},
		{Key: "came and went"},
	} {
		*tx.Get(r.Key) = r
		tx.Save(tx.Get(r.Key))
	}
	type change struct {
		key              string
		wasStored, store bool
		oldWake          record.Instant
	}
	var got []change
	for c := range tx.Changes() {
		got = append(got, change{c.Key, c.Was.Stored, c.Stored(), c.Was.Wake})
	}
	want := []change{{"1", true, true, second(6)}, {"2", true, false, second(7)}, {"new", false, true, record.Instant{}}}
	if !slices.Equal(got, want) || tx.Earliest() != second(8) {
		t.Errorf("changes %v, the earliest at %v; want %v and second 8", got, tx.Earliest(), want)
	}
}

func TestTxKeepsTheFirstErrorOfItsSourceUntilTheEnd(t *testing.T) {
	src, broken := newSource(1, 1), errors.New("broken")
	var tx Tx
	tx.Begin(src, second(1))
	src.err = broken
	tx.Get("0")
	src.err = nil
	tx.OpenQueue(record.Position{}, 2, second(1))
	if head, _ := tx.Head(); head != nil || tx.Get("1").Exists() || tx.NextID() != 0 || !errors.Is(tx.Err(), broken) {
		t.Errorf("the Tx read on after an error, or lost it: %v", tx.Err())
	}
	tx.End()
	if tx.Begin(src, second(1)); !tx.Get("1").Exists() || tx.Err() != nil {
		t.Errorf("the next transaction has error %v", tx.Err())
	}
}
