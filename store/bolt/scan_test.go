package bolt

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

func TestScansCrossPagesWithoutLosingOrRepeatingAnObject(t *testing.T) {
	for name, c := range map[string]struct {
		n, size int
		held    func(i int) bool
	}{
		"few held":     {3 * pageEntries, 0, func(i int) bool { return i%7 == 0 }},
		"most held":    {3 * pageEntries, 0, func(i int) bool { return i%7 != 0 }},
		"large values": {12, pageBytes / 5, func(i int) bool { return i%2 == 0 }},
	} {
		t.Run(name, func(t *testing.T) {
			e, ctx := newEngine(t, open(t, newPath(t)), config{}), t.Context()
			var keys []string
			for i := range c.n {
				keys = append(keys, fmt.Sprintf("k%04d", c.n-i))
			}
			must(t, e.Update(ctx, func(tx *txn) error {
				for i, key := range keys {
					o := object{Key: key, Value: strings.Repeat("x", c.size), Policy: retention.Relative(time.Duration(i/5) * time.Second)}
					if c.held(i) {
						o.Holds = []string{"audit"}
					}
					must(t, tx.Put(o))
				}
				return tx.Put(plain("z"))
			}))
			sorted := slices.Sorted(slices.Values(keys))
			for q, want := range map[expiry.Query][]string{
				{Prefix: "k"}:                           sorted,
				{Prefix: "k", DueBy: t0.Add(time.Hour)}: keys,
				{DueBy: t0.Add(time.Second)}:            keys[:10],
				{Prefix: "z"}:                           {"z"},
			} {
				if got, err := list(ctx, e, q); err != nil || !slices.Equal(got, want) {
					t.Errorf("%+v: %d keys (error: %v), want %d in order", q, len(got), err, len(want))
				}
			}
		})
	}
}
