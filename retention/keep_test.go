package retention_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/internal/seeded"
	"github.com/lapse/lapse/retention"
)

var keepNow = time.Date(2026, time.December, 1, 0, 0, 0, 0, time.UTC)

// stamp reads a date, or a time to the minute with its offset.
func stamp(t *testing.T, s string) time.Time {
	t.Helper()
	if len(s) == len(time.DateOnly) {
		s += "T00:00Z"
	}
	at, err := time.Parse("2006-01-02T15:04Z07:00", s)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func TestKeepGivesEachItemItsReasons(t *testing.T) {
	// Each item is a time, followed by the reasons for which it stays.
	for name, c := range map[string]struct {
		keep  retention.Keep
		items []string
	}{
		"no items": {retention.Keep{Last: 1, Within: retention.Days(1)}, nil},
		"the newest stay, in any order": {retention.Keep{Last: 2}, []string{
			"2026-01-02 last (#2)", "2026-01-01", "2026-01-03 last (#1)",
		}},
		"the first of equal times is the newest": {retention.Keep{Daily: 1}, []string{
			"2026-01-02 daily (2026-01-02)", "2026-01-02",
		}},
		"days without an item do not count": {retention.Keep{Daily: 2}, []string{
			"2026-05-09T18:00Z daily (2026-05-09)", "2026-05-09", "2025-05-09 daily (2025-05-09)", "2025-05-08",
		}},
		"weeks start on Monday and cross the new year": {retention.Keep{Weekly: 3}, []string{
			"2026-01-05 weekly (2026-W02)", "2026-01-04 weekly (2026-W01)", "2025-12-29", "2025-12-28 weekly (2025-W52)",
		}},
		"rules overlap": {retention.Keep{Last: 1, Monthly: 2, Yearly: 2}, []string{
			"2026-03-09 last (#1); monthly (2026-03); yearly (2026)", "2025-03-09 monthly (2025-03); yearly (2025)", "2025-02-01",
		}},
		"a rule that is not used up keeps the oldest": {retention.Keep{Monthly: 1, Yearly: 2}, []string{
			"2026-03-09 monthly (2026-03); yearly (2026)", "2026-03-08", "2026-03-07 yearly (oldest)",
		}},
		"All is never used up": {retention.Keep{Yearly: retention.All}, []string{
			"2026-03-09 yearly (2026)", "2020-03-08 yearly (2020)", "2020-03-07", "2020-03-06 yearly (oldest)",
		}},
		"a day counts once, in each item's own zone": {retention.Keep{Daily: 3}, []string{
			"2026-01-02T10:00+09:00 daily (2026-01-02)", "2026-01-01T23:00Z daily (2026-01-01)",
			"2026-01-02T07:00+09:00", "2025-12-31 daily (2025-12-31)",
		}},
		"a repeated hour is two hours": {retention.Keep{Hourly: 2}, []string{
			"2026-11-01T01:30-05:00 hourly (2026-11-01 01:00)", "2026-11-01T01:10-05:00",
			"2026-11-01T01:30-04:00 hourly (2026-11-01 01:00)", "2026-11-01T00:30-04:00",
		}},
		"hours follow a half-hour offset": {retention.Keep{Hourly: 2}, []string{
			"2026-01-01T10:50+05:30 hourly (2026-01-01 10:00)", "2026-01-01T10:10+05:30",
			"2026-01-01T09:50+05:30 hourly (2026-01-01 09:00)",
		}},
		"a span counts from the newest, strictly": {retention.Keep{Within: retention.Days(2)}, []string{
			"2020-01-03 within 2d (#1)", "2020-01-01T00:01Z within 2d (#2)", "2020-01-01",
		}},
		"a span bounds a count rule": {retention.Keep{DailyWithin: retention.Months(1)}, []string{
			"2026-03-31 daily within 1mo (2026-03-31)", "2026-03-01T09:00Z daily within 1mo (2026-03-01)", "2026-03-01", "2026-02-28",
		}},
		"a span keeps the oldest if it reaches it": {retention.Keep{YearlyWithin: retention.Years(1)}, []string{
			"2026-03-31 yearly within 1y (2026)", "2026-03-02", "2026-03-01 yearly within 1y (oldest)",
		}},
		"the future stays and displaces nothing": {retention.Keep{Last: 1, Within: retention.Days(2)}, []string{
			"2099-01-01 in the future", "2098-01-01 in the future",
			"2026-12-01 last (#1); within 2d (#1)", "2026-11-30 within 2d (#2)", "2026-11-01",
		}},
		"only the future": {retention.Keep{Within: retention.Days(1)}, []string{"2099-01-01 in the future"}},
	} {
		t.Run(name, func(t *testing.T) {
			var times []time.Time
			want := []retention.Verdict{}
			for _, item := range c.items {
				at, reasons, stays := strings.Cut(item, " ")
				v := retention.Verdict{Keep: stays}
				if stays {
					v.Reasons = strings.Split(reasons, "; ")
				}
				times, want = append(times, stamp(t, at)), append(want, v)
			}
			got, err := c.keep.Apply(keepNow, times)
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %v, %v\nwant %v", got, err, want)
			}
		})
	}
}

func TestKeepRefusesWhatCouldDeleteEverything(t *testing.T) {
	for _, c := range []struct {
		keep  retention.Keep
		now   time.Time
		times []time.Time
		want  string
	}{
		{retention.Keep{}, keepNow, nil, "no rule is set"},
		{retention.Keep{Last: 1, Weekly: -2}, keepNow, nil, "Weekly is -2"},
		{retention.Keep{Within: retention.Days(-1)}, keepNow, nil, "Within: length -1d is negative"},
		{retention.Keep{YearlyWithin: retention.Years(10_001)}, keepNow, nil, "YearlyWithin: length is over"},
		{retention.Keep{Last: 1}, time.Time{}, nil, "now is the zero time"},
		{retention.Keep{Last: 1}, keepNow, []time.Time{keepNow, {}}, "times[1] is the zero time"},
	} {
		got, err := c.keep.Apply(c.now, c.times)
		if got != nil || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, %v; want an error with %q", c.keep, got, err, c.want)
		}
	}
}

func drawKeep(t *rapid.T) retention.Keep {
	count := func() int { return rapid.SampledFrom([]int{0, 0, 0, 0, 1, 2, 5, retention.All}).Draw(t, "count") }
	span := func() retention.Period {
		return retention.Days(rapid.SampledFrom([]int{0, 0, 0, 0, 1, 9, 400}).Draw(t, "days"))
	}
	k := retention.Keep{
		Last: count(), Hourly: count(), Daily: count(), Weekly: count(), Monthly: count(), Yearly: count(),
		Within: span(), HourlyWithin: span(), DailyWithin: span(), WeeklyWithin: span(), MonthlyWithin: span(), YearlyWithin: span(),
	}
	if k == (retention.Keep{}) {
		k.Last = 1
	}
	return k
}

// drawHistory returns distinct times, a few of them after keepNow.
func drawHistory(t *rapid.T) []time.Time {
	var times []time.Time
	for _, age := range rapid.SliceOfNDistinct(rapid.IntRange(-3, 60_000), 0, 60, rapid.ID).Draw(t, "ages") {
		times = append(times, keepNow.Add(-time.Duration(age)*25*time.Minute))
	}
	return times
}

// survivors returns the times that k keeps, oldest first.
func survivors(t *rapid.T, k retention.Keep, times []time.Time) []time.Time {
	before := slices.Clone(times)
	verdicts, err := k.Apply(keepNow, times)
	if err != nil || len(verdicts) != len(times) || !slices.Equal(times, before) {
		t.Fatalf("%d verdicts and error %v for %v, which is now %v", len(verdicts), err, before, times)
	}
	var kept []time.Time
	for i, v := range verdicts {
		if v.Keep != (len(v.Reasons) > 0) {
			t.Fatalf("verdict %+v disagrees with its reasons", v)
		}
		if v.Keep {
			kept = append(kept, times[i])
		}
	}
	slices.SortFunc(kept, time.Time.Compare)
	return kept
}

func TestKeepIgnoresTheOrderOfItems(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		k, times := drawKeep(t), drawHistory(t)
		shuffled := rapid.Permutation(times).Draw(t, "shuffled")
		if a, b := survivors(t, k, times), survivors(t, k, shuffled); !slices.Equal(a, b) {
			t.Fatalf("kept %v, but %v in another order", a, b)
		}
	})
}

func TestPruningAgainDeletesNothing(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		k := drawKeep(t)
		once := survivors(t, k, drawHistory(t))
		if twice := survivors(t, k, once); !slices.Equal(once, twice) {
			t.Fatalf("kept %v, then %v", once, twice)
		}
	})
}

func TestEveryKeepSparesTheNewestAndTheFuture(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		times := drawHistory(t)
		kept := survivors(t, drawKeep(t), times)
		slices.SortFunc(times, time.Time.Compare)
		for _, at := range slices.Backward(times) {
			if !slices.Contains(kept, at) {
				t.Fatalf("dropped %v", at)
			}
			if !at.After(keepNow) {
				break
			}
		}
	})
}

func BenchmarkKeepApply(b *testing.B) {
	times := make([]time.Time, 100_000)
	for i := range times {
		times[i] = keepNow.Add(-time.Duration(i*7919%len(times)) * time.Hour)
	}
	k := retention.Keep{Last: 3, Hourly: 24, Daily: 7, Weekly: 5, Monthly: 12, Yearly: retention.All}
	for b.Loop() {
		if _, err := k.Apply(keepNow, times); err != nil {
			b.Fatal(err)
		}
	}
}
