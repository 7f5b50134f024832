package retention

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/internal/seeded"
)

func TestEachPolicyCountsFromItsOwnMark(t *testing.T) {
	marks := Marks{
		Created:  date("2026-01-31T00:00:00Z"),
		Ready:    date("2026-01-31T01:10:00+01:00"),
		Enabled:  date("2026-02-03T00:00:00Z"),
		Touched:  date("2026-02-04T00:00:00Z"),
		Released: date("2026-02-05T00:00:00Z"),
		"epoch":  time.Unix(0, 0),
		"zero":   {},
	}
	hour, unset := Relative(time.Hour), Since("closed", time.Minute)
	for _, c := range []struct {
		p    Policy
		want string // empty: no deadline
	}{
		{hour, "2026-01-31T01:00:00Z"},
		{Relative(Period{}), "2026-01-31T00:00:00Z"},
		{Relative(Months(1)), "2026-02-28T00:00:00Z"},
		{OnReady(time.Hour), "2026-01-31T01:10:00Z"},
		{OnEnable(time.Hour), "2026-02-03T01:00:00Z"},
		{Idle(time.Hour), "2026-02-04T01:00:00Z"},
		{Unused(time.Hour), "2026-02-05T01:00:00Z"},
		{Since("epoch", Period{}), "1970-01-01T00:00:00Z"},
		{Since("zero", time.Hour), ""},
		{unset, ""},
		{Never(), ""},
		{Absolute(date("0001-01-01T00:00:00.000000001Z")), "0001-01-01T00:00:00.000000001Z"},
		{Absolute(date("9999-12-31T18:59:59.999999999-05:00")), "9999-12-31T23:59:59.999999999Z"},
		{Earliest(hour, Absolute(t0)), "2026-01-01T00:00:00Z"},
		{Earliest(unset, hour, Never()), "2026-01-31T01:00:00Z"},
		{Earliest(unset, Never()), ""},
		{Latest(hour, Idle(time.Hour), Absolute(t0)), "2026-02-04T01:00:00Z"},
		{Latest(unset, hour), ""},
		{Latest(hour, Never()), ""},
		{Earliest(Latest(hour, unset), Relative(Years(7))), "2033-01-31T00:00:00Z"},
	} {
		var want time.Time
		if c.want != "" {
			want = date(c.want)
		}
		if got, ok := c.p.Deadline(marks); ok != (c.want != "") || !same(got, want) {
			t.Errorf("%v: Deadline = %v, %t, want %q", c.p, got, ok, c.want)
		}
	}
}

func TestADeadlineMayLiePastTheYear9999(t *testing.T) {
	got, ok := Relative(Years(10_000)).Deadline(Marks{Created: date("9999-12-31T23:59:59.999999999Z")})
	if want := time.Date(19999, 12, 31, 23, 59, 59, 999_999_999, time.UTC); !ok || !same(got, want) {
		t.Errorf("Deadline = %v, %t, want %v", got, ok, want)
	}
}

func TestADeadlineHasNoMonotonicReading(t *testing.T) {
	now := time.Now()
	for _, p := range []Policy{Absolute(now), Relative(Period{})} {
		if got, _ := p.Deadline(Marks{Created: now}); !same(got, now) {
			t.Errorf("%v: Deadline = %v, want %v", p, got, now.UTC())
		}
	}
}

// someMarks includes names that are also words or units of a policy's text.
var someMarks = []Mark{Created, Ready, Touched, "never", "after", "and", "immediately", "latest", "d", "v1.0-"}

// A model is a policy beside what is expected of it, given some marks.
type model struct {
	policy   Policy
	deadline time.Time // endless for none
	reads    []Mark
}

var endless = time.Date(1e6, 1, 1, 0, 0, 0, 0, time.UTC)

func drawModel(t *rapid.T, marks Marks, levels int) model {
	switch form := rapid.SampledFrom([]string{"members", "since", "absolute", "never"}).Draw(t, "form"); {
	case form == "never":
		return model{Never(), endless, nil}
	case form == "absolute":
		at := drawTime(t)
		return model{Absolute(at), at, nil}
	case form == "since" || levels == 0:
		name, length := rapid.SampledFrom(someMarks).Draw(t, "mark"), drawParts(t)
		m := model{Since(name, length.period()), endless, []Mark{name}}
		if from, set := marks[name]; set {
			m.deadline = length.shift(from, +1)
		}
		return m
	}
	var (
		members   []Policy
		deadlines []time.Time
		reads     []Mark
	)
	for range rapid.IntRange(1, 3).Draw(t, "members") {
		m := drawModel(t, marks, levels-1)
		members, deadlines, reads = append(members, m.policy), append(deadlines, m.deadline), append(reads, m.reads...)
	}
	if rapid.Bool().Draw(t, "earliest") {
		return model{Earliest(members...), slices.MinFunc(deadlines, time.Time.Compare), reads}
	}
	return model{Latest(members...), slices.MaxFunc(deadlines, time.Time.Compare), reads}
}

func drawMarks(t *rapid.T) Marks {
	marks := Marks{}
	for _, name := range someMarks {
		if rapid.Bool().Draw(t, "set") {
			marks[name] = drawTime(t)
		}
	}
	return marks
}

func TestNoDeadlineCountsAsInfinitelyLate(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		marks := drawMarks(t)
		m := drawModel(t, marks, 3)
		want, wantOK := m.deadline, true
		if want.Equal(endless) {
			want, wantOK = time.Time{}, false
		}
		if got, ok := m.policy.Deadline(marks); ok != wantOK || !same(got, want) {
			t.Fatalf("%v with %v: Deadline = %v, %t, want %v", m.policy, marks, got, ok, want)
		}
	})
}

func TestDeadlineFuncReadsEveryMarkThatThePolicyCountsFrom(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		marks := drawMarks(t)
		m := drawModel(t, marks, 3)
		var reads []Mark
		m.policy.DeadlineFunc(func(name Mark) time.Time {
			reads = append(reads, name)
			return marks[name]
		})
		if !slices.Equal(reads, m.reads) {
			t.Fatalf("%v read %v, want %v", m.policy, reads, m.reads)
		}
		for _, name := range append([]Mark{""}, someMarks...) {
			if got := m.policy.CountsFrom(name); got != slices.Contains(m.reads, name) {
				t.Fatalf("%v: CountsFrom(%q) = %t", m.policy, name, got)
			}
		}
	})
}

func TestTheRulesSeeOnlyACountdownOfAFixedDuration(t *testing.T) {
	longest := time.Duration(math.MaxInt64).Truncate(time.Second) - 1
	for _, c := range []struct {
		p      Policy
		from   Mark
		length time.Duration
	}{
		{Idle(time.Hour + 1), Touched, time.Hour + 1},
		{Relative(Period{}), Created, 0},
		{Since("closed", Days(2)), "closed", 48 * time.Hour},
		{Idle(longest), Touched, longest},
		{p: Idle(Exactly(longest).Plus(Exactly(time.Second)))}, // as a Duration it would wrap into the past
		{p: Idle(Days(1_000_000))},
		{p: Idle(Months(1).Plus(Days(1)))},
		{p: Idle(-time.Second)},
		{p: Idle(-time.Nanosecond)},
		{p: Earliest(Idle(time.Hour))},
		{p: Absolute(time.Unix(60, 0))},
		{p: Never()},
		{},
	} {
		if from, length := countdownOf(c.p); from != c.from || length != c.length {
			t.Errorf("%v counts %v from %q, want %v from %q", c.p, length, from, c.length, c.from)
		}
	}
}
