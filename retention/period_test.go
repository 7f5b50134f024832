package retention

import (
	"math"
	"math/big"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/internal/seeded"
)

const limitInDays = 3_652_425

var t0 = date("2026-01-01T00:00:00Z")

func date(text string) time.Time {
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		panic(err)
	}
	return t
}

// same reports whether got is the instant want, in UTC and with no monotonic reading.
func same(got, want time.Time) bool { return reflect.DeepEqual(got, want.UTC()) }

func TestAddToCountsMonthsFirstOnTheUTCCalendar(t *testing.T) {
	for _, c := range []struct {
		from string
		p    Period
		want string
	}{
		{"2026-01-31T10:00:00Z", Period{}, "2026-01-31T10:00:00Z"},
		{"2026-01-31T10:00:00Z", Months(1), "2026-02-28T10:00:00Z"},
		{"2028-01-31T10:00:00Z", Months(1), "2028-02-29T10:00:00Z"},
		{"2026-01-31T10:00:00Z", Months(2), "2026-03-31T10:00:00Z"},
		{"2026-02-28T10:00:00Z", Months(1), "2026-03-28T10:00:00Z"},
		{"2026-08-31T23:59:59.999999999Z", Months(1), "2026-09-30T23:59:59.999999999Z"},
		{"2026-12-31T00:00:00Z", Months(2), "2027-02-28T00:00:00Z"},
		{"2026-01-30T00:00:00Z", Days(2).Plus(Months(1)), "2026-03-02T00:00:00Z"},
		{"2028-02-29T00:00:00Z", Years(1), "2029-02-28T00:00:00Z"},
		{"2028-02-29T00:00:00Z", Years(4), "2032-02-29T00:00:00Z"},
		{"2096-02-29T00:00:00Z", Years(4), "2100-02-28T00:00:00Z"},
		{"2396-02-29T00:00:00Z", Years(4), "2400-02-29T00:00:00Z"},
		// In UTC these are 28 February and 31 January.
		{"2026-03-01T00:30:00+01:00", Months(1), "2026-03-28T23:30:00Z"},
		{"2026-01-30T22:00:00-05:00", Months(1), "2026-02-28T03:00:00Z"},
		{"1969-12-31T23:59:59.999999999Z", Exactly(1), "1970-01-01T00:00:00Z"},
		{"2026-01-01T00:00:00Z", Exactly(72*time.Hour + 1), "2026-01-04T00:00:00.000000001Z"},
		{"1970-01-01T00:00:00Z", Exactly(math.MaxInt64), "2262-04-11T23:47:16.854775807Z"},
		{"1970-01-01T00:00:00Z", Exactly(math.MaxInt64).Plus(Exactly(math.MaxInt64)), "2554-07-21T23:34:33.709551614Z"},
		{"2026-01-01T00:00:00Z", Years(585), "2611-01-01T00:00:00Z"},
		{"0001-01-01T00:00:00.000000001Z", Years(9998), "9999-01-01T00:00:00.000000001Z"},
		{"0001-01-01T23:59:59.999999999Z", Days(3_652_058), "9999-12-31T23:59:59.999999999Z"},
	} {
		if got := c.p.AddTo(date(c.from)); !same(got, date(c.want)) {
			t.Errorf("%s + %v = %v, want %s", c.from, c.p, got, c.want)
		}
	}
}

func TestSubtractFromCountsMonthsFirstOnTheUTCCalendar(t *testing.T) {
	for _, c := range []struct {
		from string
		p    Period
		want string
	}{
		{"2026-03-31T10:00:00Z", Months(1), "2026-02-28T10:00:00Z"},
		{"2028-03-31T10:00:00Z", Months(1), "2028-02-29T10:00:00Z"},
		{"2026-03-31T10:00:00Z", Months(1).Plus(Days(1)), "2026-02-27T10:00:00Z"},
		{"2026-01-31T10:00:00Z", Months(2), "2025-11-30T10:00:00Z"},
		{"2028-02-29T00:00:00Z", Years(1), "2027-02-28T00:00:00Z"},
		{"2026-04-01T00:30:00+02:00", Months(1), "2026-02-28T22:30:00Z"},
		{"1970-01-01T00:00:00Z", Exactly(1), "1969-12-31T23:59:59.999999999Z"},
		{"9999-12-31T00:00:00Z", Years(9998), "0001-12-31T00:00:00Z"},
	} {
		if got := c.p.SubtractFrom(date(c.from)); !same(got, date(c.want)) {
			t.Errorf("%s - %v = %v, want %s", c.from, c.p, got, c.want)
		}
	}
}

func TestEqualLengthsAreIdentical(t *testing.T) {
	for _, c := range [][2]Period{
		{Days(1), Exactly(24 * time.Hour)},
		{Years(1), Months(12)},
		{Years(0), {}},
		{Years(1).Plus(Months(6)), Months(18)},
		{Exactly(600 * time.Millisecond).Plus(Exactly(400 * time.Millisecond)), Exactly(time.Second)},
		{Exactly(36 * time.Hour).Plus(Exactly(12 * time.Hour)), Days(2)},
	} {
		if c[0] != c[1] {
			t.Errorf("%#v != %#v", c[0], c[1])
		}
	}
	if Years(400) == Days(146_097) {
		t.Error("months were turned into days")
	}
}

func TestTheLimitAppliesToTheSumOfTheParts(t *testing.T) {
	for _, p := range []Period{Years(10_000), Months(120_000), Days(limitInDays), Years(9600).Plus(Days(146_097))} {
		if got, want := p.AddTo(t0), time.Date(12026, 1, 1, 0, 0, 0, 0, time.UTC); !same(got, want) {
			t.Errorf("%v + %v = %v, want %v", t0, p, got, want)
		}
		if p.Plus(Exactly(1)).valid() {
			t.Errorf("%v and 1ns is valid", p)
		}
	}
}

func invalidPeriods() []Period {
	return []Period{
		Exactly(-1), Exactly(-time.Second), Exactly(math.MinInt64), Days(-1), Months(-1), Years(-1),
		Years(10_001), Months(120_001), Days(limitInDays + 1), Years(6000).Plus(Days(2_000_000)),
		Years(math.MaxInt), Months(math.MaxInt), Days(math.MaxInt),
		Years(math.MinInt), Months(math.MinInt), Days(math.MinInt),
		// Multiplied or narrowed without care, these wrap to small lengths.
		Years(math.MaxInt/6 + 1), Years(357_913_942), Months(math.MaxInt/2 + 2), Days(math.MaxInt/64 + 1),
	}
}

func TestNoSumMakesAnInvalidPeriodValid(t *testing.T) {
	others := append(invalidPeriods(), Period{}, Exactly(1), Days(2), Years(1), Years(10_000))
	for _, p := range invalidPeriods() {
		for _, q := range others {
			if p.Plus(q).valid() || q.Plus(p).valid() {
				t.Errorf("the sum of %v and %v is valid", p, q)
			}
		}
	}
	p := Years(10_000)
	for i := range 200 {
		if p = p.Plus(p); p.valid() {
			t.Fatalf("valid again after %d doublings: %v", i+1, p)
		}
	}
}

func TestAnInvalidPeriodMakesNothingExpire(t *testing.T) {
	for _, p := range invalidPeriods() {
		for _, from := range []time.Time{{}, t0, date("9999-12-31T23:59:59Z")} {
			if got := p.AddTo(from); got.Year() < 1e9 {
				t.Errorf("%v + %v = %v", from, p, got)
			}
			if got := p.SubtractFrom(from); got.Year() > -1e9 {
				t.Errorf("%v - %v = %v", from, p, got)
			}
		}
	}
}

func TestArithmeticDoesNotWrapAtTheEndsOfTime(t *testing.T) {
	last := time.Unix(math.MaxInt64+firstSecond, 999_999_999)
	for _, from := range []time.Time{last, time.Unix(horizon, 1), time.Unix(-horizon, 0), time.Unix(math.MinInt64, 0)} {
		for _, p := range []Period{{}, Exactly(1), Years(10_000), Days(limitInDays), Days(-1)} {
			if p.AddTo(from).Before(from) || p.SubtractFrom(from).After(from) {
				t.Errorf("%v moves Unix time %d the wrong way", p, from.Unix())
			}
		}
	}
}

// parts describes a valid Period without the help of that type.
type parts struct {
	years, months, days int
	exact               time.Duration
}

func drawParts(t *rapid.T) parts {
	sometimes := func(limit int) int {
		return rapid.OneOf(rapid.Just(0), rapid.IntRange(0, limit)).Draw(t, "count")
	}
	unit := rapid.SampledFrom([]time.Duration{1, time.Microsecond, time.Millisecond, time.Second, time.Minute}).Draw(t, "unit")
	exact := time.Duration(rapid.Int64Range(0, math.MaxInt64/int64(unit)).Draw(t, "exact")) * unit
	return parts{sometimes(4000), sometimes(12_000), sometimes(1_500_000), exact}
}

func (p parts) period() Period {
	return Years(p.years).Plus(Months(p.months)).Plus(Days(p.days)).Plus(Exactly(p.exact))
}

// drawTime favours the ends of months, in any zone. In UTC it is in years 1 to 9999.
func drawTime(t *rapid.T) time.Time {
	year, month := rapid.IntRange(1, 9999).Draw(t, "year"), rapid.IntRange(1, 12).Draw(t, "month")
	day := max(1, daysIn(year, month)-rapid.IntRange(0, 30).Draw(t, "days left"))
	clock := time.Duration(rapid.Int64Range(1, int64(24*time.Hour-1)).Draw(t, "time of day"))
	zone := time.FixedZone("", rapid.IntRange(-12, 14).Draw(t, "zone")*3600)
	return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Add(clock).In(zone)
}

func daysIn(year, month int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1]
}

// shift is the reference for AddTo and SubtractFrom: it walks the calendar a
// month at a time, and does the rest in unbounded nanoseconds.
func (p parts) shift(from time.Time, sign int) time.Time {
	from = from.UTC()
	year, month := from.Year()+sign*p.years, int(from.Month())
	for range p.months {
		switch month += sign; month {
		case 0:
			year, month = year-1, 12
		case 13:
			year, month = year+1, 1
		}
	}
	day := min(from.Day(), daysIn(year, month))
	start := time.Date(year, time.Month(month), day, from.Hour(), from.Minute(), from.Second(), 0, time.UTC)
	total := product(start.Unix(), 1e9)
	total.Add(total, big.NewInt(int64(from.Nanosecond())))
	total.Add(total, product(int64(sign*p.days), int64(24*time.Hour)))
	total.Add(total, product(int64(sign), int64(p.exact)))
	seconds, nanos := total.DivMod(total, big.NewInt(1e9), new(big.Int))
	return time.Unix(seconds.Int64(), nanos.Int64())
}

func product(a, b int64) *big.Int { return new(big.Int).Mul(big.NewInt(a), big.NewInt(b)) }

func TestArithmeticAgreesWithUnboundedIntegers(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		parts, from := drawParts(t), drawTime(t)
		p := parts.period()
		if got, want := p.AddTo(from), parts.shift(from, +1); !same(got, want) {
			t.Fatalf("%v + %v = %v, want %v", from, p, got, want)
		}
		if got, want := p.SubtractFrom(from), parts.shift(from, -1); !same(got, want) {
			t.Fatalf("%v - %v = %v, want %v", from, p, got, want)
		}
	})
}

func TestASumIsValidExactlyWhenNoPartIsNegativeAndAllFitTheLimit(t *testing.T) {
	const day = int64(24 * time.Hour)
	const year = day / 400 * 146_097
	units := []struct {
		period func(int) Period
		nanos  int64
	}{{Years, year}, {Months, year / 12}, {Days, day}}
	seeded.Check(t, func(t *rapid.T) {
		sum, total, negative := Period{}, new(big.Int), false
		for range rapid.IntRange(1, 4).Draw(t, "terms") {
			unit := units[rapid.IntRange(0, len(units)-1).Draw(t, "unit")]
			half := int(year / unit.nanos * 5000)
			n := rapid.OneOf(rapid.Int(), rapid.IntRange(0, 2*half), rapid.IntRange(half-1, half+1)).Draw(t, "n")
			sum, negative = sum.Plus(unit.period(n)), negative || n < 0
			total.Add(total, product(int64(n), unit.nanos))
		}
		if want := !negative && total.Cmp(product(10_000, year)) <= 0; sum.valid() != want {
			t.Fatalf("%v, from %v ns: valid = %t, want %t", sum, total, sum.valid(), want)
		}
	})
}
