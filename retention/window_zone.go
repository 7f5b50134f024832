package retention

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

const (
	zoneAdvice = "write UTC, a name such as America/New_York, or an offset such as +02:00"

	maxOffset       = 14 * time.Hour // no zone is further from UTC
	maxAbbreviation = len("CEST")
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
		if before := strings.TrimLeft(schedule[j+1:], "(["); isUTCName(before) {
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

// parseZone returns a zone whose String reads back as the same zone.
func parseZone(name string) (*time.Location, error) {
	lower := strings.ToLower(name)
	bare := strings.TrimPrefix(lower, "etc/")
	sign := strings.IndexAny(bare, "+-")
	switch {
	case name == "":
		return nil, errors.New("no zone at the end; " + zoneAdvice)
	case isUTCName(bare):
		return time.UTC, nil
	case isOffset(name):
		return fixedZone(name)
	case sign > 0 && isUTCName(bare[:sign]):
		return fixedZoneAfterName(name, bare[sign:])
	case lower == "local", lower == "localtime", lower == "posixrules":
		return nil, fmt.Errorf("zone %s differs from one machine to the next; %s", excerpt(name), zoneAdvice)
	case !isZoneName(name):
		return nil, fmt.Errorf("%s is not a zone; %s", excerpt(name), zoneAdvice)
	case len(name) <= maxAbbreviation:
		// The database has some, but its EST has no summer time and its CET has.
		return nil, fmt.Errorf("abbreviation %s leaves the place or its summer time unclear; %s", excerpt(name), zoneAdvice)
	}
	if name == lower || name == strings.ToUpper(name) && strings.Contains(name, "/") {
		// Some file systems ignore case, but the name must load on the others too.
		name = capitalize(lower)
	}
	for _, spelling := range []string{name, capitalize(lower)} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("unknown zone %s; check its spelling, as in America/New_York, "+
		"or import time/tzdata if this system has no zone database", excerpt(name))
}

// isZoneName keeps other paths, such as ./localtime, from time.LoadLocation.
func isZoneName(name string) bool {
	for part := range strings.SplitSeq(strings.ToLower(name), "/") {
		if part == "" || !isLetterByte(part[0]) || strings.Trim(part, "abcdefghijklmnopqrstuvwxyz0123456789_+-") != "" {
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

// fixedZone reads +02, +02:00 or -0530. East of Greenwich is positive.
func fixedZone(text string) (*time.Location, error) {
	offset, ok := parseUTCOffset(text)
	switch {
	case !ok || offset.Abs() > maxOffset:
		return nil, fmt.Errorf("%s is not an offset; write one from -14:00 to +14:00", excerpt(text))
	case offset == 0:
		return time.UTC, nil
	}
	return time.FixedZone(text[:1]+clockText(int(offset.Abs()/time.Minute)), int(offset/time.Second)), nil
}

// fixedZoneAfterName refuses UTC+2 and Etc/GMT+2, whose sign POSIX and the zone
// database read one way, and most people the other.
func fixedZoneAfterName(name, offset string) (*time.Location, error) {
	hour, minute, ok := splitClock(offset[1:])
	switch minutes := hour*minutesPerHour + minute; {
	case !ok || strings.Contains(offset, "."):
		return nil, fmt.Errorf("%s is not a zone; %s", excerpt(name), zoneAdvice)
	case minutes > 0:
		return nil, fmt.Errorf("%s is east of UTC to some programs and west to others; write +%[2]s for east or -%[2]s for west",
			excerpt(name), clockText(minutes))
	}
	return time.UTC, nil
}
