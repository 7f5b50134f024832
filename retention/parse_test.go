package retention

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/internal/seeded"
)

const longestParseError = 320

func wantPolicy(t *testing.T, text string, want Policy) {
	t.Helper()
	if got, err := Parse(text); err != nil || !got.Equal(want) {
		t.Errorf("Parse(%.80q) = %v, %v; want %v", text, got, err, want)
	}
}

func wantRefusal(t *testing.T, text string, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || len(err.Error()) > longestParseError {
		t.Errorf("%.80q: got error %v, want a short one with %s", text, err, cause)
	}
}

func TestAPolicyReadsAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]Policy{
		"never":                           Never(),
		"Never":                           Never(),
		"forever":                         Never(),
		"immediately":                     Relative(Period{}),
		"Immediately after ready":         OnReady(Period{}),
		"30m after ready":                 OnReady(30 * time.Minute),
		"30 Minutes  AFTER  Ready":        OnReady(30 * time.Minute),
		"P30D after created":              Relative(Days(30)),
		"1 year, 6 months after closed":   Since("closed", Months(18)),
		"earliest(1h after touched, 24h)": Earliest(Idle(time.Hour), Relative(Days(1))),
		"latest(7y, 30d after closed)":    Latest(Relative(Years(7)), Since("closed", Days(30))),
		"earliest(1 year, 6 months)":      Earliest(Relative(Years(1)), Relative(Months(6))),
		"earliest(3 weeks and 2 days,1y)": Earliest(Relative(Days(23)), Relative(Years(1))),
		"earliest(1h after and)":          Earliest(Since("and", time.Hour)),

		"Latest (\r\n\tearliest( never ) ,\r\n\t2027-01-31\r\n)": Latest(Earliest(Never()), Absolute(date("2027-01-31T00:00:00Z"))),
	} {
		wantPolicy(t, text, want)
	}
}

func TestADoubtfulPolicyIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"0s":                      `"0s" could mean no limit or no wait; type "never" or "immediately"`,
		"0d":                      `"never" or "immediately"`,
		"P0D":                     `"never" or "immediately"`,
		"0s after ready":          `type "never" or "immediately after ready"`,
		"latest(1h, 0d)":          `"0d" could mean`,
		"none":                    `"none" could mean no limit or no wait`,
		"off":                     `"never" or "immediately"`,
		"nevre":                   `unexpected "nevre"`,
		"1h after":                "missing a mark",
		"after ready":             `want a length before "after"`,
		"never after ready":       `not "never"`,
		"2027-01-31 after ready":  `not "2027-01-31"`,
		"1h after ready, 2h":      `mark "ready, 2h"`,
		"1h after 9lives":         `mark "9lives"`,
		"earliest()":              `missing a policy before ")"`,
		"earliest(1h,)":           `missing a policy before ")"`,
		"earliest(1h,":            `missing a policy and ")"`,
		"earliest(1h":             `missing ")" to close earliest`,
		"earliest(1h))":           `unexpected ")"`,
		"earliest(1,5h)":          `"1" has no unit`,
		"earliest(1h) after x":    `unexpected "after x"`,
		"earliest(latest(1h) 2h)": `want "," or ")" before "2h)"`,
		"latest(7y and 30d)":      "one length or two policies",
		"min(1h, 2h)":             `not "min"`,
		"invalid(length -1h)":     `not "invalid"`,

		nest(Never(), 16, 1).String() + ")":                     `unexpected ")"`,
		"latest(" + nest(Never(), 16, 1).String() + ")":         "nested over 16 levels",
		strings.Repeat("latest(", 2000):                         "nested over 16 levels",
		strings.Replace(ofTextLen(4096).String(), "x", "xx", 1): "over 4 KiB",
		"1h after " + strings.Repeat("x", 9000):                 "9000 bytes long",
		strings.Repeat("9", 9000):                               "has no unit",
		strings.Repeat("9", 9000) + "h":                         "over 10,000 years",
		strings.Repeat("(", 1<<20):                              "too long",
	} {
		p, err := Parse(text)
		wantRefusal(t, text, err, want)
		if !p.IsZero() {
			t.Errorf("Parse(%.80q) gives %v with its error", text, p)
		}
	}
}

// drawAwkward draws a policy whose marks could be taken for other parts of the text.
func drawAwkward(t *rapid.T) Policy {
	name := rapid.OneOf(
		rapid.SampledFrom([]string{"never", "forever", "immediately", "after", "and", "earliest", "latest", "none", "m", "p30d", "z"}),
		rapid.StringMatching(`[a-z][a-z0-9_.-]{0,62}`),
	).Draw(t, "name")
	length := rapid.SampledFrom([]Period{{}, drawParts(t).period()}).Draw(t, "length")
	return Since(Mark(name), length)
}

func TestWhateverIsPrintedParsesBackEqual(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		awkward := drawAwkward(t)
		deepest := nest(Latest(awkward, drawModel(t, nil, 0).policy), maxLevels-1, 1)
		for _, p := range []Policy{awkward, Earliest(awkward), deepest, fillToLimit(t, deepest.shape.members[0])} {
			text, err := p.MarshalText()
			if err != nil || string(text) != p.String() {
				t.Fatalf("%v marshals as %q, %v", p, text, err)
			}
			var got Policy
			if err := got.UnmarshalText(text); err != nil || !got.Equal(p) {
				t.Fatalf("%q reads as %v, %v", text, got, err)
			}
		}
	})
}

// fillToLimit returns a policy, one level above p, whose text is exactly 4 KiB.
func fillToLimit(t *rapid.T, p Policy) Policy {
	members, room := []Policy{p}, maxTextLen-len(Latest(p).String())-len(", 1d after ")
	for ; room > 63; room -= len(", never") {
		members = append(members, Never())
	}
	full := Latest(append(members, Since(Mark(strings.Repeat("x", room)), Days(1)))...)
	if got := len(full.String()); got != maxTextLen {
		t.Fatalf("filled to %d bytes", got)
	}
	return full
}

// storedTexts are what a store parses on each read, with the allocations that each may cost.
var storedTexts = []struct {
	name, text string
	allocs     float64
}{
	{"Never", "never", 0},
	{"Relative", "30d", 0},
	{"Idle", "1h30m after touched", 0},
	{"OwnMark", "1y6mo after closed", 1},
	{"Absolute", "2027-01-31T09:30:00.123456789Z", 0},
	{"Earliest", "earliest(1h after touched, 1d)", 2},
}

func TestParsingStoredTextAllocatesOnlyThePolicy(t *testing.T) {
	for _, c := range storedTexts {
		var err error
		if got := testing.AllocsPerRun(10, func() { kept, err = Parse(c.text) }); err != nil || got > c.allocs {
			t.Errorf("%q: %v allocations, error %v; want at most %v", c.text, got, err, c.allocs)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for _, c := range storedTexts {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Parse(c.text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
