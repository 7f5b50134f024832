package retention

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

const (
	zoneAdvice = "write UTC, a name such as America/New_York, or an offset such as UTC+02:00"

	maxOffsetMinutes = 14 * minutesPerHour // no zone is further from UTC
	maxAbbreviation  = len("CEST")
)

// cutZone parts the zone, which is "" if there is none, from the days and hours
// before it. Single spaces part the words of s.
func cutZone(s string) (schedule, zone string) {
	if s, ok := strings.CutSuffix(s, "Z"); ok && strings.TrimRight(s, "0123456789") != s {
		return s, "UTC"
	}
	i := strings.LastIndexByte(s, ' ')
	schedule, zone = s[:max(i, 0)], strings.Trim(s[i+1:], "()[]")
	if isOffset(zone) {
		j := strings.LastIndexByte(schedule, ' ')
		if before := strings.TrimLeft(schedule[j+1:], "(["); isUTC(before) {
			return schedule[:max(j, 0)], before + zone
		}
		return schedule, zone
	}
	words := splitWindow(zone)
	if first := words.peek(); isClockWord(first) || isDayWord(first) || first == "am" || first == "pm" {
		return s, ""
	}
	return schedule, zone
}

func isOffset(s string) bool { return strings.HasPrefix(s, "+") || strings.HasPrefix(s, "-") }

func isUTC(name string) bool {
	switch strings.ToLower(name) {
	case "utc", "gmt", "z", "etc/utc", "etc/gmt":
		return true
	}
	return false
}

// parseZone returns a zone whose String reads back as the same zone.
func parseZone(name string) (*time.Location, error) {
	lower := strings.ToLower(name)
	offset := strings.TrimPrefix(strings.TrimPrefix(lower, "utc"), "gmt")
	switch {
	case name == "":
		return nil, errors.New("no zone at the end; " + zoneAdvice)
	case isUTC(name):
		return time.UTC, nil
	case isOffset(offset):
		return fixedZone(offset)
	case lower == "local", lower == "localtime", lower == "posixrules":
		return nil, fmt.Errorf("zone %s differs from one machine to the next; %s", quoteWindowPart(name), zoneAdvice)
	case strings.HasPrefix(lower, "etc/gmt+"), strings.HasPrefix(lower, "etc/gmt-"):
		return nil, fmt.Errorf("zone %s has its sign reversed; write an offset such as UTC+02:00 (east) or UTC-02:00 (west)", quoteWindowPart(name))
	case !isZoneName(name):
		return nil, fmt.Errorf("%s is not a zone; %s", quoteWindowPart(name), zoneAdvice)
	case len(name) <= maxAbbreviation:
		// The database has some, but its EST has no summer time and its CET has.
		return nil, fmt.Errorf("abbreviation %s leaves the place or its summer time unclear; %s", quoteWindowPart(name), zoneAdvice)
	}
	for _, spelling := range []string{name, capitalize(lower)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("unknown zone %s; check its spelling, as in America/New_York, "+
		"or import time/tzdata if this system has no zone database", quoteWindowPart(name))
}

// isZoneName keeps other paths, such as ./localtime, from time.LoadLocation.
func isZoneName(name string) bool {
	for part := range strings.SplitSeq(strings.ToLower(name), "/") {
		if part == "" || part[0] < 'a' || strings.Trim(part, "abcdefghijklmnopqrstuvwxyz0123456789_+-") != "" {
			return false
		}
	}
	return true
}

// capitalize turns america/new_york into America/New_York, and us/eastern into
// US/Eastern.
func capitalize(name string) string {
	if rest, ok := strings.CutPrefix(name, "us/"); ok {
		return "US/" + capitalize(rest)
	}
	previous := '/'
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(previous) {
			r = unicode.ToUpper(r)
		}
		previous = r
		return r
	}, name)
}

// fixedZone reads +2, +02:00 or -0530. East of Greenwich is positive.
func fixedZone(offset string) (*time.Location, error) {
	hour, minute, ok := splitClock(offset[1:])
	minutes := hour*minutesPerHour + minute
	switch {
	case !ok || minutes > maxOffsetMinutes || strings.Contains(offset, "."): // 5.50 may be 5:30
		return nil, fmt.Errorf("%s is not an offset; write one from UTC-14:00 to UTC+14:00", quoteWindowPart(offset))
	case minutes == 0:
		return time.UTC, nil
	}
	name := "UTC" + offset[:1] + clockText(minutes)
	if offset[0] == '-' {
		minutes = -minutes
	}
	return time.FixedZone(name, minutes*60), nil
}
