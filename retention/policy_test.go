package retention

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

// nest wraps p in Earliest and Latest by turns, naming it copies times a level.
func nest(p Policy, levels, copies int) Policy {
	for i := range levels {
		if ps := slices.Repeat([]Policy{p}, copies); i%2 == 0 {
			p = Earliest(ps...)
		} else {
			p = Latest(ps...)
		}
	}
	return p
}

// ofTextLen returns a policy of two levels that would print as n bytes, for n near 4 KiB.
func ofTextLen(n int) Policy {
	filler := Earliest(slices.Repeat([]Policy{Never()}, 578)...)
	name := strings.Repeat("x", n-len(filler.String())-len("latest(, 1d after )"))
	return Latest(filler, Since(Mark(name), Days(1)))
}

func TestPoliciesAtTheLimitsAreValid(t *testing.T) {
	for _, p := range []Policy{
		Never(),
		Relative(Period{}),
		Relative(time.Duration(math.MaxInt64)),
		Relative(Years(10_000)),
		Since(Mark(strings.Repeat("a", 63)), time.Hour),
		Absolute(time.Unix(0, 0)),
		Absolute(date("0001-01-01T00:00:00.000000001Z")),
		Absolute(date("9999-12-31T23:59:59.999999999Z")),
		Absolute(date("0000-12-31T23:30:00-01:00")),
		nest(Never(), 16, 1),
		ofTextLen(4096),
	} {
		if err := p.Validate(); err != nil || p.IsZero() {
			t.Errorf("%v: Validate = %v, IsZero = %t", p, err, p.IsZero())
		}
	}
	if got := len(ofTextLen(4096).String()); got != 4096 {
		t.Errorf("the longest policy prints as %d bytes", got)
	}
}

func TestAnInvalidPolicyNamesItsCauseAndHasNoDeadline(t *testing.T) {
	hour := Relative(time.Hour)
	for _, c := range []struct {
		p     Policy
		cause string
	}{
		{Policy{}, "policy is unset"},
		{Relative(-time.Nanosecond), "length -1ns is negative"},
		{Relative(Years(1).Plus(Days(-1))), "length -1d is negative"},
		{Idle(Days(math.MinInt)), "length is negative"},
		{Relative(Years(math.MaxInt)), "length is over 10,000 years"},
		{Since("", time.Hour), `mark "" does not match [a-z]`},
		{Since("Ready", time.Hour), `mark "Ready" does not match [a-z]`},
		{Since(Mark(strings.Repeat("a", 1<<20)), time.Hour), "is 1048576 bytes long"},
		{Absolute(time.Time{}), "deadline is the zero time"},
		{Absolute(date("0001-01-01T01:00:00+01:00")), "deadline is the zero time"},
		{Absolute(date("0001-01-01T00:59:59.5+01:00")), "0000-12-31T23:59:59.5Z is outside the years 1 to 9999"},
		{Absolute(date("9999-12-31T23:00:00-01:00")), "10000-01-01T00:00:00Z is outside the years 1 to 9999"},
		{Absolute(time.Unix(math.MaxInt64, 0)), "outside the years 1 to 9999"},
		{Absolute(time.Unix(math.MinInt64, 0)), "outside the years 1 to 9999"},
		{Earliest(), "earliest needs at least one policy"},
		{Latest(), "latest needs at least one policy"},
		{Earliest(hour, Policy{}), "member 2 of earliest: policy is unset"},
		{Latest(Absolute(time.Time{}), hour), "member 1 of latest: deadline is the zero time"},
		{Earliest(hour, Latest(hour, Idle(-time.Hour))), "member 2 of latest: length -1h is negative"},
		{Earliest(hour, Since("a b", time.Hour)), `mark "a b"`},
		{nest(Policy{}, 1000, 2), "policy is unset"},
		{nest(hour, 17, 1), "over 16 levels"},
		{Earliest(nest(hour, 16, 1), hour), "over 16 levels"},
		{nest(hour, 1_000_000, 1), "over 16 levels"},
		{ofTextLen(4097), "over 4 KiB"},
		{nest(hour, 16, 100), "over 4 KiB"},
		{nest(hour, 1, 100_000), "over 4 KiB"},
	} {
		t.Run(c.cause, func(t *testing.T) {
			err := c.p.Validate()
			if err == nil || !strings.HasPrefix(err.Error(), "retention: ") || !strings.Contains(err.Error(), c.cause) || len(err.Error()) > 200 {
				t.Errorf("Validate = %.300v", err)
			}
			if at, ok := c.p.Deadline(Marks{Created: t0, Touched: t0, "": t0, "Ready": t0}); ok || !at.IsZero() {
				t.Errorf("Deadline = %v, %t", at, ok)
			}
			if c.p.CountsFrom(Created) || c.p.CountsFrom("") {
				t.Error("it counts from a mark")
			}
			if text := c.p.String(); c.p.IsZero() != (text == "") || text != "" && !strings.HasPrefix(text, "invalid(") {
				t.Errorf("String = %q, IsZero = %t", text, c.p.IsZero())
			}
		})
	}
}

func TestEqualTellsPoliciesApartByMeaningNotSpelling(t *testing.T) {
	day, now := Days(1), time.Now()
	groups := [][]Policy{
		{{}},
		{Never(), Never()},
		{Relative(day), Relative(24 * time.Hour), Since(Created, day)},
		{Relative(24*time.Hour + 1)},
		{Relative(Period{}), Relative(time.Duration(0))},
		{OnReady(day), Since("ready", day)},
		{OnEnable(day), Since("enabled", day)},
		{Idle(day), Since("touched", day)},
		{Unused(day), Since("released", day)},
		{Since("closed", day), Since("closed", day)},
		{Since("opened", day)},
		{Absolute(time.Unix(0, 0))},
		{Absolute(time.Unix(86_400, 0))},
		{Absolute(now), Absolute(now.Round(0)), Absolute(now.In(time.FixedZone("", 3600)))},
		{Earliest(Never())},
		{Earliest(Never(), Idle(day)), Earliest(Never(), Idle(24*time.Hour))},
		{Earliest(Idle(day), Never())},
		{Latest(Never(), Idle(day))},
		{Earliest(), Earliest()},
		{Latest()},
	}
	for i, ps := range groups {
		for j, qs := range groups {
			for _, p := range ps {
				for _, q := range qs {
					if got := p.Equal(q); got != (i == j) {
						t.Errorf("%q.Equal(%q) = %t", p, q, got)
					}
				}
			}
		}
	}
}

func TestEarliestAndLatestCopyTheirArguments(t *testing.T) {
	ps := []Policy{Relative(Years(7))}
	earliest, latest := Earliest(ps...), Latest(ps...)
	ps[0] = Relative(time.Second)
	if got := earliest.String() + " " + latest.String(); got != "earliest(7y) latest(7y)" {
		t.Errorf("after a change to the slice: %s", got)
	}
}

func TestValuesAreSmallAndOnlyPeriodsAreComparable(t *testing.T) {
	if period := reflect.TypeFor[Period](); !period.Comparable() || period.Size() != 16 {
		t.Errorf("Period: comparable %t, %d bytes", period.Comparable(), period.Size())
	}
	if policy := reflect.TypeFor[Policy](); policy.Comparable() || policy.Size() > 24 {
		t.Errorf("Policy: comparable %t, %d bytes", policy.Comparable(), policy.Size())
	}
}

// kept makes results escape, as they do when an object is stored.
var kept Policy

func TestSimplePoliciesCostNoAllocation(t *testing.T) {
	d, p := 90*time.Minute, Years(7).Plus(Days(3))
	allocs := testing.AllocsPerRun(100, func() {
		for _, kept = range [...]Policy{
			Absolute(t0), Never(), Relative(d), Relative(p), OnReady(d), OnEnable(p), Idle(d), Unused(p),
			Since(Created, d), Since(Ready, p), Since(Enabled, d), Since(Touched, p), Since(Released, d),
		} {
			if err := kept.Validate(); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations, want 0", allocs)
	}
}

func TestReadingAPolicyCostsNoAllocation(t *testing.T) {
	build := func() Policy {
		return Latest(Absolute(t0), Earliest(Never(), Since("closed", Months(1)), Idle(time.Hour)))
	}
	p, q, marks := build(), build(), Marks{Touched: t0}
	allocs := testing.AllocsPerRun(100, func() {
		calls := 0
		_, okFunc := p.DeadlineFunc(func(Mark) time.Time { calls++; return t0 })
		_, ok := p.Deadline(marks)
		if !ok || !okFunc || calls != 2 || p.Validate() != nil || p.IsZero() || !p.Equal(q) || !p.CountsFrom(Touched) {
			t.Fatal("wrong result")
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations, want 0", allocs)
	}
}

func BenchmarkPolicy(b *testing.B) {
	p, q, monthly := Idle(time.Hour), Idle(time.Hour), Idle(Months(1))
	mark := func(Mark) time.Time { return t0 }
	for _, c := range []struct {
		name string
		op   func() bool
	}{
		{"Idle", func() bool { kept = Idle(time.Hour); return true }},
		{"Validate", func() bool { return p.Validate() == nil }},
		{"Equal", func() bool { return p.Equal(q) }},
		{"CountsFrom", func() bool { return p.CountsFrom(Enabled) }},
		{"DeadlineFunc", func() bool { _, ok := p.DeadlineFunc(mark); return ok }},
		{"DeadlineFuncMonths", func() bool { _, ok := monthly.DeadlineFunc(mark); return ok }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				c.op()
			}
		})
	}
}
