package index

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/internal/seeded"
)

func TestSortPositionsSortsPrioritiesOfAnySpread(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		n := rapid.SampledFrom([]int{0, 1, 2, crowdedBin + 1, 50, bucketSize}).Draw(t, "n")
		seed := rapid.Int().Draw(t, "seed")
		for width := range 129 {
			src := make([]position, n)
			for i := range src {
				random := Priority{scatter(seed + i), scatter(seed - i)}
				src[i] = position{Priority{random.upper >> (128 - width), random.lower >> max(64-width, 0)}, uint32(n - i)}
			}
			got := slices.Clone(src)
			sortPositions(got)
			if slices.SortFunc(src, position.compare); !slices.Equal(got, src) {
				t.Fatalf("priorities of %d bits came out unsorted", width)
			}
		}
	})
}
