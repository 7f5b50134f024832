package retention

import (
	"strings"
	"testing"
	"time"
)

func TestTextReadsTheSameHoweverItWasSaved(t *testing.T) {
	policies := []Policy{
		Earliest(Idle(90*time.Minute), Absolute(date("2027-01-31T00:00:00Z"))),
		Since("closed", Days(30)),
		ofTextLen(maxTextLen),
	}
	for _, blank := range []string{" ", "\t", "\n", "\r\n", "\r", "\u00a0", "\u202f", "\u2009", "\u3000", "\u2028", "\u200b", "\ufeff"} {
		for _, p := range policies {
			wantPolicy(t, "\ufeff"+blank+strings.ReplaceAll(p.String(), " ", blank)+blank+"\r\n", p)
		}
		if got, err := ParsePeriod(blank + "30" + blank + "days" + blank); err != nil || got != Days(30) {
			t.Errorf("with %q: got %v, %v", blank, got, err)
		}
	}
}

func TestWideLettersAndTypographicHyphensReadAsASCII(t *testing.T) {
	wantPolicy(t, "\uff13\uff10\uff44", Relative(Days(30)))
	wantPolicy(t, "2027\u201101\u201331T00:00\u221201:00", Absolute(date("2027-01-31T01:00:00Z")))
}

func TestTextThatCouldBeMisreadIsRefusedByName(t *testing.T) {
	for text, want := range map[string]string{
		"\xff\xfe1\x00h\x00": "UTF-16",
		"\xfe\xff\x001\x00h": "UTF-16",
		"1\x00h\x00":         "UTF-16",
		"30\xa0days":         "byte 3 (0xa0) is not UTF-8",
		`"30d"`:              `stray quote " at byte 1`,
		"30d'":               "stray quote ' at byte 4",
		"\u201c30d\u201d":    "stray quote \u201c",
		"\u06630d":           "U+0663",
		"\u22121h":           "negative",
		"\u202e30d":          "U+202E",
		"30d\x1a":            "U+001A",
		"1h after \u00b5s":   "U+00B5",
		"1\u200b0d":          `"1" has no unit`,
		"\ufeff \r\n":        "empty",

		"1h" + strings.Repeat(" ", maxInputLen): "too long",
	} {
		_, err := Parse(text)
		wantRefusal(t, text, err, want)
		_, err = ParsePeriod(text)
		wantRefusal(t, text, err, want)
	}
}
