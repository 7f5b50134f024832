package retention

import (
	"math"
	"regexp"
	"strconv"
	"strings"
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

var periodText = regexp.MustCompile(`^(?:(\d+)y)?(?:(\d+)mo)?(?:(\d+)d)?([0-9.a-z]*)$`)

// readPeriod reads printed text, leaving all below a day to time.ParseDuration.
func readPeriod(t *rapid.T, text string) Period {
	m := periodText.FindStringSubmatch(text)
	if m == nil {
		t.Fatalf("%q is no period", text)
	}
	rest := m[4]
	if rest != text {
		rest = "0s" + strings.Replace(rest, "min", "m", 1)
	}
	exact, err := time.ParseDuration(rest)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	p := Exactly(exact)
	for i, unit := range []func(int) Period{Years, Months, Days} {
		n, err := strconv.Atoi("0" + m[i+1])
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		p = p.Plus(unit(n))
	}
	return p
}

// readPolicy reads one printed policy, and returns the text that follows it.
func readPolicy(t *rapid.T, text string) (Policy, string) {
	end := strings.IndexAny(text+")", "(,)")
	word, rest := text[:end], text[end:]
	if combine, ok := map[string]func(...Policy) Policy{"earliest": Earliest, "latest": Latest}[word]; ok {
		var members []Policy
		for rest[0] != ')' {
			var p Policy
			p, rest = readPolicy(t, strings.TrimPrefix(rest[1:], " "))
			members = append(members, p)
		}
		return combine(members...), rest[1:]
	}
	if word == "never" {
		return Never(), rest
	}
	if at, err := time.Parse(time.RFC3339Nano, word); err == nil {
		return Absolute(at), rest
	}
	length, name, named := strings.Cut(word, " after ")
	if !named {
		name = "created"
	}
	if length == "immediately" {
		length = "0s"
	}
	return Since(Mark(name), readPeriod(t, length)), rest
}

func TestPrintingAPeriodLosesNothing(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		p := drawParts(t).period()
		if got := readPeriod(t, p.String()); got != p {
			t.Fatalf("%#v prints as %q, which is %#v", p, p, got)
		}
	})
}

func TestPrintingAPolicyLosesNothing(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		p := drawModel(t, nil, 3).policy
		text := p.String()
		if got, rest := readPolicy(t, text); rest != "" || !got.Equal(p) {
			t.Fatalf("%q reads as %q, leaving %q", text, got, rest)
		}
		if p.textLen() != len(text) {
			t.Fatalf("%q counts as %d bytes towards the limit", text, p.textLen())
		}
	})
}
