package retention_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/internal/seeded"
	"github.com/lapse/lapse/retention"
)

func mustWindow(t interface{ Fatal(...any) }, text string) retention.Window {
	w, err := retention.ParseWindow(text)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestWindowOpensWhenItsZonesClockSays(t *testing.T) {
	for _, c := range []struct{ name, window, from, want string }{
		{"at its start", "Sat 02:00-04:00 UTC", "2026-01-03T02:00Z", "2026-01-03T02:00Z"},
		{"not at its end", "Sat 02:00-04:00 UTC", "2026-01-03T04:00Z", "2026-01-10T02:00Z"},
		{"the morning after", "Mon-Fri 22:00-06:00 UTC", "2026-01-03T05:59Z", "2026-01-03T05:59Z"},
		{"not the morning before", "Mon-Fri 22:00-06:00 UTC", "2026-01-05T05:00Z", "2026-01-05T22:00Z"},
		{"Sunday night into Monday", "Sun 22:00-06:00 UTC", "2026-01-05T05:00Z", "2026-01-05T05:00Z"},
		{"up to 24:00", "Sat 22:00-24:00 UTC", "2026-01-04T00:00Z", "2026-01-10T22:00Z"},
		{"days that wrap", "Fri-Mon 02:00-04:00 UTC", "2026-01-04T05:00Z", "2026-01-05T02:00Z"},
		{"east of Greenwich", "Sat 02:00-04:00 +05:30", "2026-01-01", "2026-01-03T02:00+05:30"},
		{"west of Greenwich", "Sat 02:00-04:00 -08:00", "2026-01-01", "2026-01-03T02:00-08:00"},
		{"a skipped start", "Sun 02:30-04:00 America/New_York", "2026-03-08", "2026-03-08T03:00-04:00"},
		{"wholly skipped", "Sun 02:15-02:45 America/New_York", "2026-03-08", "2026-03-15T02:15-04:00"},
		{"a skipped end", "Sun 01:00-02:30 America/New_York", "2026-03-08T03:00-04:00", "2026-03-15T01:00-04:00"},
		{"a repeated hour, first", "Sun 01:00-01:30 America/New_York", "2026-11-01", "2026-11-01T01:00-04:00"},
		{"a repeated hour, again", "Sun 01:00-01:30 America/New_York", "2026-11-01T01:30-04:00", "2026-11-01T01:00-05:00"},
		{"after a repeated hour", "Sun 02:00-03:00 America/New_York", "2026-11-01", "2026-11-01T02:00-05:00"},
		{"a half-hour shift", "Sun 02:15-03:00 Australia/Lord_Howe", "2026-10-03", "2026-10-04T02:30+11:00"},
		{"a skipped day", "Fri 02:00-04:00 Pacific/Apia", "2011-12-29", "2012-01-06T02:00+14:00"},
		{"the morning after a skipped day", "Fri 22:00-06:00 Pacific/Apia", "2011-12-29", "2011-12-31T00:00+14:00"},
		{"the end of a leap year", "Wed 02:00-04:00 Europe/Berlin", "2040-12-30", "2041-01-02T02:00+01:00"},
		{"the year 1", "Tue 02:00-04:00 UTC", "0001-01-01", "0001-01-02T02:00Z"},
		{"the year 9999", "Fri 02:00-04:00 Europe/Berlin", "9999-12-26", "9999-12-31T02:00+01:00"},
	} {
		if got := mustWindow(t, c.window).Next(stamp(t, c.from)); !got.Equal(stamp(t, c.want)) {
			t.Errorf("%s: %q from %s opens at %v, want %s", c.name, c.window, c.from, got, c.want)
		}
	}
}

func TestZeroWindowIsAlwaysOpen(t *testing.T) {
	var w retention.Window
	if now := time.Now(); !reflect.DeepEqual(w.Next(now), now) || w.String() != "always" {
		t.Errorf("window %q at %v opens at %v", w, now, w.Next(now))
	}
}

func TestWindowsCannotBeComparedByOperator(t *testing.T) {
	if reflect.TypeFor[retention.Window]().Comparable() {
		t.Error("== compiles")
	}
}

func TestWindowNeverWrapsIntoThePast(t *testing.T) {
	w := mustWindow(t, "Sat 02:00-02:01 Europe/Berlin")
	for _, seconds := range []int64{-1 << 63, -1 << 55, 1 << 55, 1<<63 - 62_135_596_801} {
		if at := time.Unix(seconds, 0); w.Next(at).Before(at) {
			t.Errorf("at second %d it opens at %d", seconds, w.Next(at).Unix())
		}
	}
}

// A plainWindow is a Window's definition, with no thought for speed.
type plainWindow struct {
	days          []time.Weekday
	start, length int // minutes
	zone          *time.Location
}

func drawWindow(t *rapid.T) plainWindow {
	zone, err := time.LoadLocation(rapid.SampledFrom([]string{
		"America/New_York", "Australia/Lord_Howe", "Pacific/Apia", "Europe/Berlin", "Europe/Dublin", "America/Sao_Paulo",
		"America/Havana", "America/St_Johns", "Africa/Casablanca", "Antarctica/Troll", "Asia/Kathmandu", "UTC",
	}).Draw(t, "zone"))
	if err != nil {
		t.Fatal(err)
	}
	return plainWindow{
		days: rapid.SliceOfN(rapid.Map(rapid.IntRange(0, 6), func(d int) time.Weekday { return time.Weekday(d) }), 1, 9).Draw(t, "days"),
		// Clocks change at night, so most windows are short and start then.
		start:  rapid.OneOf(rapid.IntRange(0, 200), rapid.IntRange(0, 1439)).Draw(t, "start"),
		length: rapid.OneOf(rapid.IntRange(1, 90), rapid.IntRange(1, 1439)).Draw(t, "length"),
		zone:   zone,
	}
}

func (p plainWindow) String() string {
	end := (p.start + p.length) % 1440
	return fmt.Sprintf("%s %02d:%02d-%02d:%02d %s", strings.Trim(fmt.Sprint(p.days), "[]"), p.start/60, p.start%60, end/60, end%60, p.zone)
}

func (p plainWindow) open(at time.Time) bool {
	at = at.In(p.zone)
	hour, minute, _ := at.Clock()
	today := at.Weekday()
	for _, day := range p.days {
		if since := int(today-day+7)%7*1440 + hour*60 + minute - p.start; 0 <= since && since < p.length {
			return true
		}
	}
	return false
}

func (p plainWindow) next(at time.Time) time.Time {
	for !p.open(at) {
		at = at.Truncate(time.Minute).Add(time.Minute)
	}
	return at
}

func TestNextAgreesWithTryingEveryMinute(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		plain := drawWindow(t)
		w := mustWindow(t, plain.String())
		year := rapid.SampledFrom([]int{2011, 2026, 1988, 2040, 2400}).Draw(t, "year")
		for month := time.January; month <= time.December; month += 3 {
			at := time.Date(year, month, 1, 0, 0, 0, 0, plain.zone)
			if _, change := at.ZoneBounds(); !change.IsZero() {
				at = change
			}
			minutes := rapid.OneOf(rapid.IntRange(-120, 120), rapid.IntRange(-8*1440, 1440)).Draw(t, "minutes")
			at = at.UTC().Add(time.Duration(minutes)*time.Minute - time.Duration(rapid.IntRange(0, 1).Draw(t, "ns")))

			got, want := w.Next(at), plain.next(at)
			if !got.Equal(want) || got.Location() != at.Location() {
				t.Fatalf("%q from %v opens at %v, want %v", w, at, got, want)
			}
			if again := w.Next(got); !again.Equal(got) {
				t.Fatalf("%q opens at %v, and from there at %v", w, got, again)
			}
		}
	})
}

func TestPrintedWindowsReadBackEqual(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		windows := []retention.Window{{}, mustWindow(t, drawWindow(t).String())}
		text, err := json.Marshal(windows)
		if err != nil {
			t.Fatal(err)
		}
		var back []retention.Window
		if err := json.Unmarshal(text, &back); err != nil || !reflect.DeepEqual(back, windows) {
			t.Fatalf("%s read back as %v, %v", text, back, err)
		}
	})
}

func TestFailedUnmarshalLeavesTheWindow(t *testing.T) {
	const text = "Sat 02:00-04:00 UTC"
	for _, bad := range []string{"", "Sun 05:00-06:00 Nowhere/Town", "always" + strings.Repeat(" ", 50_000) + "x"} {
		w := mustWindow(t, text)
		if err := w.UnmarshalText([]byte(bad)); err == nil || w.String() != text {
			t.Errorf("%.30q gave %q, %v", bad, w, err)
		}
	}
}

func TestNextAllocatesNothing(t *testing.T) {
	w, at := mustWindow(t, "Sun 02:30-04:00 America/New_York"), stamp(t, "2026-03-06")
	if n := testing.AllocsPerRun(10, func() { w.Next(at) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkWindowNext(b *testing.B) {
	saturday := time.Date(2026, time.January, 3, 12, 0, 0, 0, time.UTC)
	for _, c := range [][2]string{{"always", "always"}, {"open", "Sat Europe/Berlin"}, {"shut", "Tue Europe/Berlin"}} {
		b.Run(c[0], func(b *testing.B) {
			w := mustWindow(b, c[1])
			for b.Loop() {
				w.Next(saturday)
			}
		})
	}
}
