package main

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// datePattern matches a year, month and day, and perhaps a time and an offset.
// No time follows a dot, since .0001 and .0002 are the parts of one backup.
var datePattern = regexp.MustCompile(`((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)` +
	`(?:[-_ T]?(\d\d)[-_.:]?(\d\d)(?:[-_.:]?(\d\d))?(Z|[-+]\d\d:?(?:00|30|45))?)?`)

// readName returns the time in a file's name, which is in UTC unless it has an
// offset. The series is the rest of the name, which the files of one history
// share. A name with two dates, or with one inside a longer number, has none.
func readName(name string) (series string, at time.Time, ok bool) {
	dates := datePattern.FindAllStringSubmatch(name, 2)
	if len(dates) != 1 {
		return "", time.Time{}, false
	}
	d := dates[0]
	before, after, _ := strings.Cut(name, d[0])
	if strings.TrimRight(before, digits) != before || strings.TrimLeft(after, digits) != after {
		return "", time.Time{}, false
	}
	offset := cmp.Or(strings.ReplaceAll(d[7], ":", ""), "Z")
	at, err := time.Parse("20060102150405Z0700", d[1]+d[2]+d[3]+cmp.Or(d[4]+d[5], "0000")+cmp.Or(d[6], "00")+offset)
	if err != nil {
		return "", time.Time{}, false
	}
	// No name holds a slash, so two series cannot run together.
	return before + "/" + after, at, true
}

const digits = "0123456789"
