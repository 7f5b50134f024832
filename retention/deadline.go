package retention

import (
	"math"
	"time"

	"github.com/lapse/lapse/internal/countdown"
)

// Deadline returns when an object with the marks m expires. The time is in UTC
// and exact, and may lie past the year 9999.
//
// There is no deadline, and Deadline returns the zero time and false, if p is
// [Never], waits for a mark that is unset, or is invalid.
func (p Policy) Deadline(m Marks) (at time.Time, ok bool) {
	return p.DeadlineFunc(func(name Mark) time.Time { return m[name] })
}

// DeadlineFunc is [Policy.Deadline] for marks that are not kept in a map: mark
// returns the time of one, or the zero time if it is unset.
//
// It calls mark for every mark that p counts from, in order and as often as p
// names it, even when the result is already known. It does not keep mark, and
// allocates nothing.
func (p Policy) DeadlineFunc(mark func(Mark) time.Time) (at time.Time, ok bool) {
	if !p.valid() {
		return time.Time{}, false
	}
	switch s := p.shape; s.kind {
	case kindSince:
		if from := mark(s.mark); !from.IsZero() {
			return p.span.AddTo(from), true
		}
	case kindAbsolute:
		return p.instant(), true
	case kindEarliest:
		return earliestDeadline(s.members, mark)
	case kindLatest:
		return latestDeadline(s.members, mark)
	case kindNever, kindBroken:
	}
	return time.Time{}, false
}

func earliestDeadline(ps []Policy, mark func(Mark) time.Time) (at time.Time, ok bool) {
	for _, p := range ps {
		if t, has := p.DeadlineFunc(mark); has && (!ok || t.Before(at)) {
			at, ok = t, true
		}
	}
	return at, ok
}

func latestDeadline(ps []Policy, mark func(Mark) time.Time) (at time.Time, ok bool) {
	ok = true
	for i, p := range ps {
		t, has := p.DeadlineFunc(mark)
		ok = ok && has
		if i == 0 || t.After(at) {
			at = t
		}
	}
	if !ok {
		return time.Time{}, false
	}
	return at, true
}

// CountsFrom reports whether p, or a member of it at any depth, counts from the
// mark m. An invalid policy counts from none.
func (p Policy) CountsFrom(m Mark) bool {
	if p.shape == nil {
		return false
	}
	if p.shape.kind == kindSince {
		return p.shape.mark == m && p.span.valid()
	}
	for _, member := range p.shape.members {
		if member.CountsFrom(m) {
			return true
		}
	}
	return false
}

func init() { countdown.Of = countdownOf }

// countdownOf is [countdown.Of]. A time.Duration holds only 292 years.
func countdownOf(p Policy) (from Mark, length time.Duration) {
	if !p.is(kindSince) || p.span.negative() || p.span.months != 0 || p.span.seconds >= math.MaxInt64/nanosPerSecond {
		return "", 0
	}
	return p.shape.mark, time.Duration(p.span.seconds*nanosPerSecond + int64(p.span.nanos))
}
