package record

import (
	"cmp"
	"time"
)

// An Instant is a time.Time without a zone or a monotonic reading, so that ==
// compares it. The zero Instant, like the zero time.Time, means "none".
type Instant struct {
	Sec  int64 // since the start of year 1
	Nsec int32
}

// unixEpoch is the Sec of 1970-01-01T00:00:00Z.
const unixEpoch = 62135596800

// The range of instants that users may name.
var (
	First = Instant{Nsec: 1}
	Last  = At(time.Date(9999, 12, 31, 23, 59, 59, 999999999, time.UTC))
)

// At returns the instant of t.
func At(t time.Time) Instant {
	return Instant{Sec: t.Unix() + unixEpoch, Nsec: int32(t.Nanosecond())}
}

// Time returns i in UTC.
func (i Instant) Time() time.Time { return time.Unix(i.Sec-unixEpoch, int64(i.Nsec)).UTC() }

// UnixMicro is that of i.Time().
func (i Instant) UnixMicro() int64 { return (i.Sec-unixEpoch)*1e6 + int64(i.Nsec)/1e3 }

// String returns i in RFC 3339 form.
func (i Instant) String() string { return i.Time().Format(time.RFC3339Nano) }

// IsZero reports whether i is none.
func (i Instant) IsZero() bool { return i == Instant{} }

// InRange reports whether i lies between First and Last.
func (i Instant) InRange() bool { return !i.Before(First) && !Last.Before(i) }

// Add returns i+d.
func (i Instant) Add(d time.Duration) Instant {
	nsec := int64(i.Nsec) + int64(d%time.Second) + 1e9 // above zero, whatever the sign of d
	return Instant{Sec: i.Sec + int64(d/time.Second) + nsec/1e9 - 1, Nsec: int32(nsec % 1e9)}
}

// Before reports whether i precedes j. Here none precedes every instant.
func (i Instant) Before(j Instant) bool {
	return i.Sec < j.Sec || i.Sec == j.Sec && i.Nsec < j.Nsec
}

// Reached reports whether i has come by now. None never comes.
func (i Instant) Reached(now Instant) bool { return !i.IsZero() && !now.Before(i) }

// Sooner returns whichever of i and j comes first. None never comes.
func Sooner(i, j Instant) Instant {
	if j.IsZero() || i.Reached(j) {
		return i
	}
	return j
}

// Max returns the greater of i and j. Here none precedes every instant.
func Max(i, j Instant) Instant {
	if i.Before(j) {
		return j
	}
	return i
}

// A Position is a record's place in an order by time. Generations break ties.
type Position struct {
	At         Instant
	Generation uint64
	Key        string
}

// Compare returns -1, 0 or +1 as p precedes, equals or follows q.
func (p Position) Compare(q Position) int {
	switch {
	case p.At == q.At:
		return cmp.Compare(p.Generation, q.Generation)
	case p.At.Before(q.At):
		return -1
	}
	return +1
}
