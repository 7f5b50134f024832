package rules

import (
	"bytes"
	"time"

	"github.com/lapse/lapse/internal/countdown"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
)

// Put, Touch and Remove for a plain object, given the stored header. Each reports false,
// and leaves the call to the general rules, as soon as there is anything to refuse, to
// decide or to enter in the journal. A test holds the two ways to the same results.

// plainHeader returns the header with the given bytes, or nil if it has yet to be decoded or
// refuses all calls.
func (rs *Rules) plainHeader(stored []byte) *header {
	if h := rs.latestHeader(); bytes.Equal(h.stored, stored) && !h.Importing {
		return h
	}
	return nil
}

// IsPlain reports whether o declares either a policy or a class, and nothing else.
func (o *Object) IsPlain() bool {
	return o.Ties == nil && len(o.Marks) == 0 && o.Group == "" && o.Policy.IsZero() == (o.Class != "")
}

// PutPlain is Put, for an o that IsPlain.
func (rs *Rules) PutPlain(p *record.Plain, now record.Instant, header []byte, o *Object) bool {
	h := rs.plainHeader(header)
	if h == nil || p.Member != (o.Class != "") {
		return false
	}
	if !p.Exists {
		return createPlain(p, now, o)
	}
	if p.Policy.CountsFrom(retention.Enabled) {
		return false
	}
	if !p.Member {
		if o.Policy.CountsFrom(retention.Enabled) || !h.Journal.IsZero() && !p.Policy.Equal(o.Policy) {
			return false
		}
		p.Policy = o.Policy
	}
	for _, mark := range &defaultMarks { // an imported object may lack one
		if p.Marks.At(mark).IsZero() {
			p.Marks.Set(mark, now)
		}
	}
	p.Value = o.Value
	return timePlain(p)
}

// createPlain is PutPlain for an object that does not exist.
func createPlain(p *record.Plain, now record.Instant, o *Object) bool {
	if !p.Member {
		p.Policy = o.Policy
	}
	p.Value = o.Value
	p.Marks.Start(now)
	if from, length := countdownOf(p.Policy); from == retention.Created || from == retention.Touched {
		return countDown(p, now, length)
	}
	return !p.Policy.CountsFrom(retention.Enabled) && timePlain(p)
}

// TouchPlain is Touch.
func (rs *Rules) TouchPlain(p *record.Plain, now record.Instant, header []byte) bool {
	if !p.Exists || p.Deadline.Reached(now) || rs.plainHeader(header) == nil {
		return false
	}
	touched := record.Max(p.Marks.At(record.Touched), now)
	p.Marks.Set(record.Touched, touched)
	if from, length := countdownOf(p.Policy); from == retention.Touched {
		return countDown(p, touched, length)
	}
	return timePlain(p)
}

// MayRemovePlain reports whether Remove need only delete the record.
func (rs *Rules) MayRemovePlain(header []byte) bool {
	h := rs.plainHeader(header)
	return h != nil && h.Journal.IsZero() && len(h.HoldLengths) == 0
}

// timePlain sets p's deadline, and reports whether that is in range.
func timePlain(p *record.Plain) bool {
	var outOfRange record.Instant
	p.Deadline = deadlineBy(p.Policy, func(name retention.Mark) time.Time { return p.Marks.Get(name).Time() }, &outOfRange)
	return outOfRange.IsZero()
}

// Most policies count a fixed duration from a mark that the call has just set. To read that
// mark back, and take it through the policy as a time.Time, would be a tenth of a Put.

var countdownOf = countdown.Of.(func(retention.Policy) (from retention.Mark, length time.Duration))

// countDown is timePlain for such a policy, given the time of its mark.
func countDown(p *record.Plain, from record.Instant, length time.Duration) bool {
	p.Deadline = from.Add(length)
	return from.InRange() && p.Deadline.InRange()
}
