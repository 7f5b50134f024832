package record

import "github.com/lapse/lapse/retention"

// A Plain is the whole record of an object that only waits for its deadline: it has no
// marks of its own and no ties but [PlainTies], and has been neither forced nor claimed.
type Plain struct {
	Exists   bool
	Value    any
	Policy   retention.Policy
	Marks    PackedMarks
	Deadline Instant

	// Member says that it has a class, or would join one. Its Policy is that class's.
	Member bool
}

// PlainPolicy returns c's policy if that is all that its members get, and it takes new
// ones. Otherwise it returns the zero Policy.
func (c *Class) PlainPolicy() retention.Policy {
	if c.Retired || !c.NotBefore.IsZero() || len(c.Stages) > 0 {
		return retention.Policy{}
	}
	return c.Policy
}

// PlainTies returns the ties of a member that has a policy from its class, and no more.
func PlainTies(class string, edition uint64) *Ties {
	return &Ties{Member: &Member{Class: class, Edition: edition, Inherits: true}}
}

// ArePlain reports whether t is nil, or what PlainTies gives.
func (t *Ties) ArePlain() bool {
	if t == nil {
		return true
	}
	m := t.Member
	return m != nil && m.Inherits && m.Group == "" && !m.Attempted && m.Listed == Listing{} &&
		m.NotBefore.IsZero() && len(m.LastSet) == 0 && t.onlyMember()
}
