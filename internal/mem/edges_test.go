package mem

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/seeded"
)

func TestReferrersAgreeWithAMap(t *testing.T) {
	const objects = 4 * maxChunk
	targets := rapid.SampledFrom([][]string{nil, {"a"}, {"b"}, {"a", "b"}})
	seeded.CheckCostly(t, func(rt *rapid.T) {
		s := New(clock.NewManual(t0))
		model := map[uint64]*record.Ties{} // by generation
		lives := uint64(0)
		for range rapid.IntRange(1, 5).Draw(rt, "updates") {
			from, n := rapid.IntRange(0, objects-1).Draw(rt, "from"), rapid.SampledFrom([]int{1, maxChunk - 1, maxChunk, objects}).Draw(rt, "n")
			stride := rapid.SampledFrom([]int{1, 3, objects - 1}).Draw(rt, "stride")
			op := rapid.SampledFrom([]string{"put", "replace", "remove"}).Draw(rt, "op")
			ties := &record.Ties{Edges: [record.NumKinds][]string{targets.Draw(rt, "owners"), targets.Draw(rt, "uses")}}
			lives++
			err := s.Update(t.Context(), driver.Hint{}, func(tx *driver.Tx) error {
				for i := range n {
					id := (from + i*stride) % objects
					r := tx.Get(strconv.Itoa(id))
					if op != "put" {
						delete(model, r.Generation)
						*r = record.Record{Key: r.Key}
					}
					if op != "remove" {
						if !r.Exists() {
							r.Generation = lives*objects + uint64(id)
						}
						r.Tied, model[r.Generation] = ties, ties
					}
					tx.Save(r)
				}
				return nil
			})
			if err != nil {
				rt.Fatal(err)
			}
		}

		generations, sets := slices.Sorted(maps.Keys(model)), 0
		size := rapid.SampledFrom([]int{7, maxChunk / 2, objects + 1}).Draw(rt, "page size")
		for _, to := range []target{{"a", record.Owns}, {"a", record.Uses}, {"b", record.Owns}, {"b", record.Uses}} {
			var want []driver.Referrer
			for _, g := range generations {
				if model[g].Refers(to.kind, to.key) {
					want = append(want, driver.Referrer{Generation: g, Key: strconv.FormatUint(g%objects, 10)})
				}
			}
			sets += min(len(want), 1)
			for after := uint64(0); ; {
				page, err := (*source)(s).Referrers(to.key, to.kind, after, size)
				if err != nil || !slices.Equal(page, want[:min(size, len(want))]) {
					rt.Fatalf("the referrers of %v after %d = %v, %v, want the first %d of %v", to, after, page, err, size, want)
				}
				if len(page) == 0 {
					break
				}
				after, want = page[len(page)-1].Generation, want[len(page):]
			}
		}
		if got := s.edges.sets.Len(); got != sets {
			rt.Fatalf("the index has %d targets, want %d", got, sets)
		}
	})
}

func TestReferrersKeepChunksSmallAndGiveRoomBack(t *testing.T) {
	const n = 100 * maxChunk
	for name, every := range map[string]uint64{"sparse": 100, "one left": n} {
		var rs referrers
		for g := range uint64(n) {
			rs.insert(searchReferrers(rs, g), driver.Referrer{Generation: g})
		}
		for g := range uint64(n) {
			if g%every != 0 {
				rs.delete(searchReferrers(rs, g))
			}
		}
		room := cap(rs)
		for _, chunk := range rs {
			if room += cap(chunk); len(chunk) == 0 || len(chunk) > maxChunk {
				t.Errorf("%s: a chunk holds %d", name, len(chunk))
			}
		}
		if left := int(n / every); room > 8*left+8 {
			t.Errorf("%s: %d referrers keep room for %d", name, left, room)
		}
	}
}
