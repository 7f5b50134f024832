// Package backend tests the contract of internal/driver on every kind of store.
package backend

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/mem"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/test/internal/stores"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The records are numbered, and all that is true of one follows from its number. Their
// deadlines and generations go up with it, and their keys are in quite another order.
const (
	objects = 1200 // several pages on every store
	present = 400  // the last that is due
	claim   = "a/claim"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func key(i int) string { return fmt.Sprintf("%s%04d", []string{"a/", "b/", "b\xff"}[i%3], i*7%objects) }
func deadline(i int) record.Instant {
	return record.At(epoch.Add(time.Duration(i) * 300 * time.Millisecond))
}
func failed(i int) bool               { return i%10 == 0 }
func owned(i int) bool                { return i%2 == 0 }
func using(i int) bool                { return i%5 == 0 }
func held(i int) bool                 { return i%7 == 0 }
func under(prefix string, i int) bool { return strings.HasPrefix(key(i), prefix) }

func describe(r *record.Record, i int) {
	r.Policy, r.Value = retention.Never(), []byte("v")
	r.SetRegular(deadline(i))
	if failed(i) {
		r.Early, r.Late, r.Wake = record.Failed, record.Failed, record.Instant{}
	}
	r.Tied = new(record.Ties)
	if owned(i) {
		r.Tied.Edges[record.Owns] = []string{"owner"}
	}
	if using(i) {
		r.Tied.Edges[record.Uses] = []string{"used"}
	}
	if held(i) {
		r.Tied.Holds = []string{"audit"}
	}
}

// filled returns a backend with the numbered objects, and a claim that has outlived its own.
func filled(t *testing.T, store expiry.Store) driver.Backend {
	now := clock.NewManual(deadline(present).Time())
	var b driver.Backend = mem.New(now)
	if store != nil {
		var err error
		b, err = driver.OpenerOf(store)(t.Context(), "test", now)
		must(t, err)
	}
	hint := driver.Hint{Keys: []string{claim}}
	for i := range objects {
		hint.Keys = append(hint.Keys, key(i))
	}
	must(t, b.Update(t.Context(), hint, func(tx *driver.Tx) error {
		for i := range objects {
			r := tx.Get(key(i))
			r.Generation = uint64(i + 1)
			describe(r, i)
			tx.Save(r)
		}
		r := tx.Get(claim)
		r.Claims, r.Claim.Life = 1, objects+1
		tx.Save(r)
		return nil
	}))
	return b
}

type filter = driver.Filter

var (
	ofOwner = [record.NumKinds]string{record.Owns: "owner"}
	ofUsed  = [record.NumKinds]string{record.Uses: "used"}
	ofBoth  = [record.NumKinds]string{record.Owns: "owner", record.Uses: "used"}
)

var scanCases = []struct {
	name   string
	filter filter
	wants  func(i int) bool
}{
	{"all", filter{}, func(int) bool { return true }},
	{"prefix", filter{Prefix: "a/"}, func(i int) bool { return i%3 == 0 }},
	{"prefix that is a key", filter{Prefix: key(9)}, func(i int) bool { return i == 9 }},
	{"prefix that ends in the last byte", filter{Prefix: "b\xff"}, func(i int) bool { return i%3 == 2 }},
	{"prefix that is no wildcard", filter{Prefix: "%"}, func(int) bool { return false }},
	{"after a key", filter{After: key(9)}, func(i int) bool { return key(i) > key(9) }},
	{"after all keys", filter{After: "c"}, func(int) bool { return false }},
	{"after, before the prefix", filter{Prefix: "b/", After: "a"}, func(i int) bool { return under("b/", i) }},
	{"after, within the prefix", filter{Prefix: "b/", After: "b/06"}, func(i int) bool { return under("b/", i) && key(i) > "b/06" }},
	{"after, beyond the prefix", filter{Prefix: "a/", After: "b"}, func(int) bool { return false }},
	{"failed", filter{Phase: record.Failed}, failed},
	{"due", filter{Phase: record.Due}, func(i int) bool { return i <= present && !failed(i) }},
	{"live, under a prefix", filter{Phase: record.Live, Prefix: "b"}, func(i int) bool { return i > present && !failed(i) && under("b", i) }},
	{"deadline", filter{DueBy: deadline(901)}, func(i int) bool { return i <= 901 }},
	{"deadline and keys", filter{DueBy: deadline(1101), Prefix: "b", After: "b/01"}, func(i int) bool { return i <= 1101 && key(i) > "b/01" }},
	{"deadline and phase", filter{DueBy: deadline(900), Phase: record.Failed}, func(i int) bool { return i <= 900 && failed(i) }},
	{"held", filter{Held: true, After: "b"}, func(i int) bool { return held(i) && under("b", i) }},
	{"hold and phase", filter{Hold: "audit", Phase: record.Failed}, func(i int) bool { return held(i) && failed(i) }},
	{"owner", filter{Targets: ofOwner}, owned},
	{"owner of nothing", filter{Targets: [record.NumKinds]string{record.Owns: "used"}}, func(int) bool { return false }},
	{"owner, after a key", filter{Targets: ofOwner, After: key(4)}, func(i int) bool { return owned(i) && key(i) > key(4) }},
	{"owner and phase", filter{Targets: ofOwner, Phase: record.Due}, func(i int) bool { return owned(i) && i <= present && !failed(i) }},
	{"owner and deadline", filter{Targets: ofOwner, DueBy: deadline(700)}, func(i int) bool { return owned(i) && i <= 700 }},
	{"owner and hold", filter{Targets: ofOwner, Held: true}, func(i int) bool { return owned(i) && held(i) }},
	{"uses, under a prefix", filter{Targets: ofUsed, Prefix: "a/"}, func(i int) bool { return using(i) && under("a/", i) }},
	{"owner and uses", filter{Targets: ofBoth}, func(i int) bool { return owned(i) && using(i) }},
}

func scan(t *testing.T, b driver.Backend, f *filter) (keys []string) {
	t.Helper()
	for c := new(driver.Cursor); !c.Done; {
		page, err := driver.Scan(t.Context(), b, f, c)
		must(t, err)
		for i := range page.Records {
			must(t, page.Records[i].Unreadable)
			keys = append(keys, page.Records[i].Key)
		}
	}
	return keys
}

// check compares a scan and a count with want, which is in order of deadline.
func check(t *testing.T, b driver.Backend, f *filter, want []string) {
	t.Helper()
	got := scan(t, b, f)
	if f.DueBy.IsZero() {
		want = slices.Sorted(slices.Values(want))
		if !f.ByKey {
			slices.Sort(got)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("with ByKey %v, a scan gave %d keys, want %d:\n%q\n%q", f.ByKey, len(got), len(want), got, want)
	}
	if n, err := b.Count(t.Context(), f); n != len(want) || err != nil {
		t.Errorf("with ByKey %v, Count = %d, %v; want %d", f.ByKey, n, err, len(want))
	}
}

func TestScansAndCountsFindWhatTheirFilterSelects(t *testing.T) {
	stores.Each(t, func(t *testing.T, store expiry.Store) {
		b := filled(t, store)
		for _, c := range scanCases {
			t.Run(c.name, func(t *testing.T) {
				var want []string
				for i := range objects {
					if c.wants(i) {
						want = append(want, key(i))
					}
				}
				f := c.filter
				check(t, b, &f, want)
				if f.DueBy.IsZero() {
					f.ByKey = true
					check(t, b, &f, want)
				}
			})
		}
		check(t, b, &filter{Prefix: "a/c", Claims: true}, []string{claim})
	})
}

func TestMoreReferrersThanAPageOfKeysComeInOrder(t *testing.T) {
	stores.Each(t, func(t *testing.T, store expiry.Store) {
		b := filled(t, store)
		var keys []string
		for i := range 4200 {
			keys = append(keys, fmt.Sprint("c/", i))
		}
		must(t, b.Update(t.Context(), driver.Hint{Keys: keys}, func(tx *driver.Tx) error {
			for i, key := range keys {
				r := tx.Get(key)
				r.Generation = uint64(2*objects + i)
				describe(r, 2)
				tx.Save(r)
			}
			return nil
		}))
		check(t, b, &filter{Targets: ofOwner, ByKey: true, After: "c"}, keys)
	})
}
