package retention

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/internal/seeded"
)

// Stores keep the text of valid values, so those rows must never change.

func TestAPeriodHasOneText(t *testing.T) {
	for want, p := range map[string]Period{
		"0s":                           {},
		"1ns":                          Exactly(1),
		"1.001us":                      Exactly(1001),
		"1.5ms":                        Exactly(1500 * time.Microsecond),
		"250ms":                        Exactly(250 * time.Millisecond),
		"1.000000001s":                 Exactly(time.Second + 1),
		"10s":                          Exactly(10 * time.Second),
		"1m30s":                        Exactly(90 * time.Second),
		"1h250ms":                      Exactly(time.Hour + 250*time.Millisecond),
		"23h59m":                       Exactly(24*time.Hour - time.Minute),
		"1d":                           Exactly(24 * time.Hour),
		"1d1min":                       Exactly(24*time.Hour + time.Minute),
		"1d12h":                        Exactly(36 * time.Hour),
		"3d1ns":                        Exactly(72*time.Hour + 1),
		"14d":                          Days(14),
		"365d":                         Days(365),
		"6mo":                          Months(6),
		"1y6mo":                        Months(18),
		"1y5min":                       Years(1).Plus(Exactly(5 * time.Minute)),
		"1y5mo7d":                      Months(17).Plus(Days(7)),
		"10000y":                       Years(10_000),
		"106751d23h47min16.854775807s": Exactly(math.MaxInt64),

		"-1y1mo":                               Months(-13),
		"-106751d23h47min16.854775808s":        Exactly(math.MinInt64),
		"invalid(length is over 10,000 years)": Years(10_001),
	} {
		if got := p.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAPolicyHasOneText(t *testing.T) {
	for want, p := range map[string]Policy{
		"":                               {},
		"never":                          Never(),
		"immediately":                    Relative(Period{}),
		"immediately after ready":        OnReady(Period{}),
		"30d":                            Since(Created, 720*time.Hour),
		"30m after ready":                OnReady(30 * time.Minute),
		"1h after never":                 Since("never", time.Hour),
		"1h after after":                 Since("after", time.Hour),
		"2027-01-30T23:00:00Z":           Absolute(date("2027-01-31T00:00:00+01:00")),
		"1970-01-01T00:00:00Z":           Absolute(time.Unix(0, 0)),
		"0001-01-01T00:00:00.000000001Z": Absolute(time.Time{}.Add(1)),
		"earliest(1h after touched, 1d)": Earliest(Idle(time.Hour), Relative(24*time.Hour)),
		"latest(7y, 30d after closed)":   Latest(Relative(Years(7)), Since("closed", Days(30))),
		"latest(earliest(never), 1y)":    Latest(Earliest(Never()), Relative(Years(1))),

		"invalid(length -1h is negative)": Idle(-time.Hour),
	} {
		if got := p.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPrintingAPeriodLosesNothing(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		p := drawParts(t).period()
		if got, err := ParsePeriod(p.String()); err != nil || got != p {
			t.Fatalf("%#v prints as %q, which is %#v, %v", p, p, got, err)
		}
	})
}

func TestPrintingAPolicyLosesNothing(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		p := drawModel(t, nil, 3).policy
		text := p.String()
		if got, err := Parse(text); err != nil || !got.Equal(p) {
			t.Fatalf("%q reads as %q, %v", text, got, err)
		}
		if p.textLen() != len(text) {
			t.Fatalf("%q counts as %d bytes towards the limit", text, p.textLen())
		}
	})
}
