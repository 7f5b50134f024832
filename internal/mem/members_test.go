package mem

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
)

func TestTheListsOfMembersFollowTheRecords(t *testing.T) {
	s, random := New(clock.NewManual(time.Unix(0, 0))), rand.New(rand.NewPCG(1, 1))
	listed := make(map[string]string) // the name of each member's note, by key
	write := func(tx *driver.Tx, key, class string, edition uint64) {
		r := tx.Get(key)
		*r = record.Record{Key: key}
		delete(listed, key)
		if class != "" {
			r.Generation, r.Policy, r.Tied = tx.NextID(), retention.Never(), record.PlainTies(class, edition)
			r.SetRegular(record.Instant{})
			r.Tied.Member.Inherits = random.IntN(2) == 0
			listed[key] = record.MembersAt(class, edition) + key
		}
		tx.Save(r)
	}
	update := func(fn func(*driver.Tx)) {
		t.Helper()
		if err := s.Update(t.Context(), driver.Hint{}, func(tx *driver.Tx) error { fn(tx); return tx.Err() }); err != nil {
			t.Fatal(err)
		}
	}
	for _, changes := range []int{3, 12 * pageSize, 1, 40, 2 * pageSize, 300} {
		update(func(tx *driver.Tx) {
			for range changes {
				write(tx, fmt.Sprint(random.IntN(10*pageSize)), []string{"a", "a", "ab", ""}[random.IntN(4)], 1+random.Uint64N(2))
			}
		})
		from, before := record.MembersAt("a", 1)+"2", record.MembersAt("a", 2)+"7"
		var got, old []string
		update(func(tx *driver.Tx) {
			got, old = nil, tx.Roster().MembersBefore("a", 2, 1<<20)
			for _, n := range tx.Notes(from, before, 1<<20) {
				got = append(got, n.Name)
			}
		})
		want := slices.DeleteFunc(slices.Sorted(maps.Values(listed)), func(name string) bool { return name < from || name >= before })
		if !slices.Equal(got, want) {
			t.Fatalf("after %d changes: %d notes, want %d, or their names differ", changes, len(got), len(want))
		}
		slices.Sort(old)
		want = slices.DeleteFunc(slices.Sorted(maps.Keys(listed)), func(key string) bool { return listed[key] != record.MembersAt("a", 1)+key })
		if !slices.Equal(old, want) {
			t.Fatalf("after %d changes: %d members of the first edition, want %d, or their keys differ", changes, len(old), len(want))
		}
	}
	update(func(tx *driver.Tx) {
		for key := range listed {
			write(tx, key, "", 0)
		}
	})
	if len(s.cohorts) > 0 {
		t.Errorf("%d classes are remembered that have neither a note nor a member", len(s.cohorts))
	}
}
