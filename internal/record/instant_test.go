package record

import (
	"cmp"
	"math"
	"testing"
	"time"
)

var ascending = []time.Time{
	time.Time{}.Add(1),
	time.Unix(-1, 999999999),
	time.Unix(0, 0),
	time.Date(2026, 1, 1, 0, 0, 0, 0, time.FixedZone("", 3600)),
	time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
	time.Date(2026, 1, 1, 0, 0, 0, 1, time.UTC),
	time.Date(9999, 12, 31, 23, 59, 59, 999999999, time.UTC),
}

func TestInstantsKeepTimesAndTheirOrder(t *testing.T) {
	for m, a := range ascending {
		i := At(a)
		if i.Time() != a.UTC() || !i.InRange() || i.IsZero() {
			t.Errorf("At(%v) = %v, in range: %v", a, i, i.InRange())
		}
		for _, d := range []time.Duration{math.MinInt64, -time.Second - 1, -time.Second, -1, 0, 1, time.Second - 1, math.MaxInt64} {
			if got, want := i.Add(d), At(a.Add(d)); got != want || got.UnixMicro() != a.Add(d).UnixMicro() {
				t.Errorf("%v plus %v = %v, or %d µs, want %v", i, d, got, got.UnixMicro(), want)
			}
		}
		for n, b := range ascending {
			j := At(b)
			if i.Before(j) != (m < n) || i.Reached(j) != (m <= n) ||
				Sooner(i, j) != At(ascending[min(m, n)]) || Max(i, j) != At(ascending[max(m, n)]) {
				t.Errorf("%v and %v compare wrongly", i, j)
			}
			p, q := Position{At: i, Generation: 2}, Position{At: j, Generation: 1}
			if got, want := p.Compare(q), cmp.Or(cmp.Compare(m, n), +1); got != want {
				t.Errorf("%v.Compare(%v) = %d, want %d", p, q, got, want)
			}
		}
	}
}

func TestNoneIsTheZeroTimeAndNeverComes(t *testing.T) {
	var none Instant
	if At(time.Time{}) != none || !none.Time().IsZero() || none.Reached(Last) {
		t.Error("none is not the zero time, or is reached")
	}
	if Sooner(none, Last) != Last || Sooner(Last, none) != Last || Max(none, First) != First {
		t.Error("Sooner or Max chose none")
	}
}

func TestInstantsOutsideTheYears1To9999AreOutOfRange(t *testing.T) {
	for _, i := range []Instant{{}, First.Add(-2), Last.Add(1), At(time.Unix(math.MaxInt64, 0)), At(time.Unix(math.MinInt64, 0))} {
		if i.InRange() {
			t.Errorf("%#v is in range", i)
		}
	}
}
