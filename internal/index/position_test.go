package index

import (
	"math"
	"testing"
	"time"
)

func TestDeadlinesAreExactOrSaturate(t *testing.T) {
	first := time.Time{}.Add(1)
	last := time.Unix(lastSecond, 1e9-1).UTC()
	if last.Year() != 17422 {
		t.Errorf("the last deadline is %v, which is not what Index documents", last)
	}
	now := time.Now()
	for _, c := range []struct{ in, want time.Time }{
		{first, first},
		{time.Unix(0, 0), time.Date(1970, 1, 1, 0, 0, 0, 0, time.UTC)},
		{now, now.Round(0).UTC()},
		{t0.In(time.FixedZone("", 3600)), t0},
		{time.Date(9999, 12, 31, 23, 59, 59, 1e9-1, time.UTC), time.Date(9999, 12, 31, 23, 59, 59, 1e9-1, time.UTC)},
		{last, last},
		{last.Add(1), last},
		{time.Unix(math.MaxInt64, 0), last},
		{time.Time{}.Add(-1), first},
		{time.Unix(math.MinInt64, 0), first},
	} {
		var x Index[int, int]
		x.Set(0, c.in, math.MaxUint64)
		if _, got, rank, ok := x.Min(); !ok || got != c.want || rank != MaxRank {
			t.Errorf("%v came back as %v, %d, %v; want %v", c.in, got, rank, ok, c.want)
		}
	}
}
