package retention

import (
	"fmt"
	"strings"
	"time"
)

// A lengthUnit is smaller the greater its number.
type lengthUnit uint8

const (
	noUnit lengthUnit = iota
	unitYear
	unitMonth
	unitWeek
	unitDay
	unitHour
	unitMinute
	unitSecond
	unitMilli
	unitMicro
	unitNano
)

// unitSizes counts years and months in months, and the others in nanoseconds.
var unitSizes = [...]int64{
	unitYear:   monthsPerYear,
	unitMonth:  1,
	unitWeek:   7 * secondsPerDay * nanosPerSecond,
	unitDay:    secondsPerDay * nanosPerSecond,
	unitHour:   int64(time.Hour),
	unitMinute: int64(time.Minute),
	unitSecond: int64(time.Second),
	unitMilli:  int64(time.Millisecond),
	unitMicro:  int64(time.Microsecond),
	unitNano:   int64(time.Nanosecond),
}

func unitNamed(name string) lengthUnit {
	switch strings.ToLower(name) {
	case "y", "yr", "yrs", "year", "years":
		return unitYear
	case "mo", "mos", "mon", "mons", "mth", "mths", "month", "months":
		return unitMonth
	case "w", "wk", "wks", "week", "weeks":
		return unitWeek
	case "d", "day", "days":
		return unitDay
	case "h", "hr", "hrs", "hour", "hours":
		return unitHour
	case "m", "min", "mins", "minute", "minutes":
		return unitMinute
	case "s", "sec", "secs", "second", "seconds":
		return unitSecond
	case "ms", "msec", "msecs", "milli", "millis", "millisecond", "milliseconds":
		return unitMilli
	case "us", "usec", "usecs", "micro", "micros", "microsecond", "microseconds":
		return unitMicro
	case "ns", "nsec", "nsecs", "nano", "nanos", "nanosecond", "nanoseconds":
		return unitNano
	}
	return noUnit
}

// A term is one number with its unit, as it was typed.
type term struct {
	text            string // all of it
	number          string
	whole, fraction string // the number's digits
	unit            string
}

// cutTerm reads the term that starts s. In ISO 8601 a unit is one letter, and a
// comma is a decimal point.
func cutTerm(s string, iso bool) (t term, rest string, err error) {
	t.whole, rest = cutWhile(s, isDigitByte)
	comma := t.whole != "" && strings.HasPrefix(rest, ",") && startsWithDigit(rest[1:])
	if comma || strings.HasPrefix(rest, ".") {
		t.fraction, rest = cutWhile(rest[1:], isDigitByte)
	}
	if t.whole == "" && t.fraction == "" {
		return t, "", fmt.Errorf(`unexpected %s; want a number and its unit, such as "30d"`, excerpt(s))
	}
	t.number = s[:len(s)-len(rest)]
	if !iso {
		rest = skipBlanks(rest)
	}
	t.unit, _ = cutWhile(rest, isLetterByte)
	if iso && t.unit != "" {
		t.unit = t.unit[:1]
	}
	rest = rest[len(t.unit):]
	t.text = s[:len(s)-len(rest)]
	switch {
	case t.unit == "":
		return t, "", t.missingUnit(rest)
	case comma && (!iso || t.looksGrouped()):
		return t, "", t.fractionOrThousands()
	}
	return t, rest, nil
}

// looksGrouped reports whether the number's point could be there to set off thousands.
func (t term) looksGrouped() bool {
	return len(t.fraction) == 3 && 1 <= len(t.whole) && len(t.whole) <= 3 && t.whole[0] != '0'
}

// period returns the exact length of t, whose unit is u. It is invalid if it is too long.
func (t term) period(u lengthUnit) (Period, error) {
	// Before h, m, s, ms and us, time.ParseDuration settles that a point starts a fraction.
	if t.looksGrouped() && (u <= unitDay || len(t.unit) > len("ms")) {
		return Period{}, t.fractionOrThousands()
	}
	size, calendar := unitSizes[u], u <= unitMonth

	// The fraction comes out whole only if each step, from its last digit up, does.
	var part int64
	for i := len(t.fraction) - 1; i >= 0; i-- {
		part += int64(t.fraction[i]-'0') * size
		switch {
		case part%10 == 0:
			part /= 10
		case calendar:
			return Period{}, fmt.Errorf(`%s is not a whole number of months, and months differ in length; type whole months and days, as in "1mo15d"`, excerpt(t.text))
		default:
			return Period{}, fmt.Errorf("%s is finer than a nanosecond; type fewer digits", excerpt(t.text))
		}
	}

	// The count is billions*1e9 + ones, since 10,000 years of nanoseconds overflow an int64.
	const billion = nanosPerSecond
	var billions, ones int64
	for i := range len(t.whole) {
		ones = ones*10 + int64(t.whole[i]-'0')*size
		billions, ones = billions*10+ones/billion, ones%billion
		if billions > maxSeconds || calendar && billions > 0 {
			return tooLong, nil
		}
	}
	if calendar {
		return newPeriod(ones+part, 0, 0), nil
	}
	return newPeriod(0, billions, ones+part), nil
}

func (t term) minutesOrMonths() error {
	return fmt.Errorf("%s could be minutes or months; type %s or %s",
		excerpt(t.text), excerpt(t.number+"min"), excerpt(t.number+"mo"))
}

func (t term) fractionOrThousands() error {
	fraction, unit := t.whole+"."+t.fraction, t.text[len(t.number):]
	if t.looksGrouped() {
		fraction += "0" // or it would be refused in its turn
	}
	return fmt.Errorf("%s could be a fraction or have its digits grouped; type %s or %s",
		excerpt(t.text), excerpt(fraction+unit), excerpt(t.whole+t.fraction+unit))
}

func (t term) missingUnit(rest string) error {
	switch {
	case rest != "":
		return fmt.Errorf("%s has no unit before %s; type its digits ungrouped, then a unit", excerpt(t.number), excerpt(rest))
	case strings.Trim(t.number, "0.") == "":
		return fmt.Errorf(`%s has no unit, and could mean no limit or no wait; type "never" (for a policy) or "immediately"`, excerpt(t.number))
	}
	return fmt.Errorf("%s has no unit; type one, as in %s for seconds or %s for days",
		excerpt(t.number), excerpt(t.number+"s"), excerpt(t.number+"d"))
}
