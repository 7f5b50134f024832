package rules

import (
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/mark"
	"github.com/lapse/lapse/retention"
)

// The limits on an object.
const (
	MaxKey   = 1024 // bytes
	maxMarks = 64   // besides the built-in ones
)

// CheckKey refuses a key that no object can have.
func CheckKey(key string) error {
	switch {
	case key == "":
		return Invalidf("the key is empty")
	case len(key) > MaxKey:
		return Invalidf("the key has %d bytes, over the limit of %d", len(key), MaxKey)
	}
	return nil
}

func checkPolicy(field string, p retention.Policy) error {
	if p.IsZero() {
		return Invalidf("%s is unset; use retention.Never for no deadline", field)
	}
	if err := p.Validate(); err != nil {
		return Invalidf("%s: %w", field, err)
	}
	return nil
}

func checkMarkName(name retention.Mark) error {
	if err := mark.CheckName(string(name)); err != nil {
		return Invalidf("%w", err)
	}
	return nil
}

func checkMarks(marks retention.Marks) error {
	if len(marks) == 0 {
		return nil
	}
	if len(marks) > maxMarks+driver.NumBuiltin {
		return tooMany(len(marks), "marks", maxMarks)
	}
	for name, at := range marks {
		if err := checkMarkName(name); err != nil {
			return err
		}
		if at.IsZero() {
			return Invalidf("mark %q is the zero time; leave out a mark that is unset", name)
		}
		if !driver.At(at).InRange() {
			return Invalidf("mark %q is in year %d, outside 1 to 9999", name, at.UTC().Year())
		}
	}
	return nil
}

func checkMarkCount(r *driver.Record) error {
	if n := len(r.Marks.Named); n > maxMarks {
		return tooMany(n, "marks", maxMarks)
	}
	return nil
}

func tooMany(n int, what string, limit int) error {
	return Invalidf("%d %s are over the limit of %d", n, what, limit)
}
