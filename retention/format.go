package retention

import (
	"bytes"
	"strconv"
	"time"
)

// What this file prints for a valid value is also its stored form, so it must
// not change.

// scratchLen holds the text of any Period, and of any Policy without members.
const scratchLen = 128

const memberSeparator = ", "

// String returns the one text of p, such as "7y", "1y6mo", "30d", "1h30m",
// "1.5s" or "250ms". Units run from the largest down, and those that are zero
// are left out; the zero Period is "0s".
//
// A period under a day reads as [time.ParseDuration] has it. In a longer one
// minutes are "min", as in "1y5min", since "m" could be taken for months.
//
// An invalid period has a minus sign, or is described in words.
func (p Period) String() string {
	var scratch [scratchLen]byte
	return string(p.appendText(scratch[:0]))
}

func (p Period) appendText(b []byte) []byte {
	switch {
	case p == Period{}:
		return append(b, "0s"...)
	case p == tooLong, p == tooNegative:
		return appendInvalid(b, p.fault())
	case p.negative():
		b = append(b, '-')
		p = Period{seconds: -p.seconds, nanos: -p.nanos, months: -p.months}
	}
	minutes := "m"
	if p.months > 0 || p.seconds >= secondsPerDay {
		minutes = "min"
	}
	rest := time.Duration(p.seconds%secondsPerDay)*time.Second + time.Duration(p.nanos)
	b = appendCount(b, int64(p.months/monthsPerYear), "y")
	b = appendCount(b, int64(p.months%monthsPerYear), "mo")
	b = appendCount(b, p.seconds/secondsPerDay, "d")
	b = appendCount(b, int64(rest/time.Hour), "h")
	b = appendCount(b, int64(rest%time.Hour/time.Minute), minutes)
	switch rest %= time.Minute; {
	case rest >= time.Second:
		return appendDecimal(b, rest, time.Second, "s")
	case rest >= time.Millisecond:
		return appendDecimal(b, rest, time.Millisecond, "ms")
	case rest >= time.Microsecond:
		return appendDecimal(b, rest, time.Microsecond, "us")
	}
	return appendCount(b, int64(rest), "ns")
}

func appendCount(b []byte, n int64, suffix string) []byte {
	if n == 0 {
		return b
	}
	return append(strconv.AppendInt(b, n, 10), suffix...)
}

// appendDecimal appends d/unit exactly, for a unit that is a power of ten.
func appendDecimal(b []byte, d, unit time.Duration, suffix string) []byte {
	b = strconv.AppendInt(b, int64(d/unit), 10)
	if fraction := d % unit; fraction != 0 {
		// Adding unit keeps the leading zeros, behind a 1 that becomes the point.
		point := len(b)
		b = strconv.AppendInt(b, int64(unit+fraction), 10)
		b[point] = '.'
		b = b[:len(bytes.TrimRight(b, "0"))]
	}
	return append(b, suffix...)
}

func appendInvalid(b []byte, cause error) []byte {
	return append(b, "invalid("+cause.Error()+")"...)
}

// String returns the one text of p:
//
//	never
//	2027-01-31T00:00:00Z
//	30d
//	30m after ready
//	immediately
//	immediately after closed
//	earliest(1h after touched, 1d)
//	latest(7y, 30d after closed)
//
// An instant is in UTC. A length that stands alone counts from [Created], and
// a zero length is "immediately". The word that follows "after" is always a
// mark, even one named "never" or "after".
//
// The zero Policy prints as "", and any other invalid one as "invalid(cause)".
func (p Policy) String() string {
	if p.IsZero() {
		return ""
	}
	var scratch [scratchLen]byte
	b := scratch[:0]
	if p.shape.textLen > scratchLen {
		b = make([]byte, 0, p.shape.textLen)
	}
	return string(p.appendText(b))
}

func (p Policy) appendText(b []byte) []byte {
	if len(p.shape.members) == 0 {
		return p.appendSimple(b)
	}
	b = append(append(b, p.shape.kind.keyword()...), '(')
	for i, member := range p.shape.members {
		if i > 0 {
			b = append(b, memberSeparator...)
		}
		b = member.appendText(b)
	}
	return append(b, ')')
}

// appendSimple appends a policy that has no members.
func (p Policy) appendSimple(b []byte) []byte {
	switch {
	case !p.valid():
		return appendInvalid(b, p.fault())
	case p.is(kindNever):
		return append(b, "never"...)
	case p.is(kindAbsolute):
		return p.instant().AppendFormat(b, time.RFC3339Nano)
	case p.span == Period{}:
		b = append(b, "immediately"...)
	default:
		b = p.span.appendText(b)
	}
	if m := p.shape.mark; m != Created {
		b = append(append(b, " after "...), m...)
	}
	return b
}

// textLen is len(p.String()) for a valid p, in constant time.
func (p Policy) textLen() int {
	if len(p.shape.members) > 0 {
		return p.shape.textLen
	}
	var scratch [scratchLen]byte
	return len(p.appendSimple(scratch[:0]))
}

// keyword names kindEarliest or kindLatest.
func (k kind) keyword() string {
	if k == kindEarliest {
		return "earliest"
	}
	return "latest"
}

// frameLen is the length of the text around and between n members.
func (k kind) frameLen(n int) int {
	return len(k.keyword()) + len("()") + (n-1)*len(memberSeparator)
}
