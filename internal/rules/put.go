package rules

import (
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/retention"
)

// An Object is what a Put declares.
type Object struct {
	Key    string
	Value  any
	Policy retention.Policy
	Marks  retention.Marks
}

// Check refuses an Object that is invalid whatever the store holds. It needs no
// transaction, and Put requires that it has passed.
func (o *Object) Check() error {
	if err := CheckKey(o.Key); err != nil {
		return err
	}
	if err := checkPolicy("Policy", o.Policy); err != nil {
		return err
	}
	return checkMarks(o.Marks)
}

// Put creates an object or replaces its declaration.
func (t *Tx) Put(o *Object) error {
	r, err := t.load(o.Key)
	if err != nil {
		return err
	}
	if err := t.mayChange(r); err != nil {
		return err
	}
	next := *r
	next.Value = o.Value
	t.declareMarks(&next, o.Marks)
	t.setPolicy(&next, o.Policy, o.Marks)
	if err := checkMarkCount(&next); err != nil {
		return err
	}
	if !next.Exists() {
		if next.Generation = t.store.NextID(); !next.Exists() {
			return t.store.Err()
		}
	}
	return t.replace(r, &next)
}

// SetPolicy replaces an object's policy.
func (t *Tx) SetPolicy(key string, p retention.Policy) error {
	if err := checkPolicy("the policy", p); err != nil {
		return err
	}
	r, err := t.changeable(key)
	if err != nil {
		return err
	}
	next := *r
	t.setPolicy(&next, p, nil)
	return t.replace(r, &next)
}

// setPolicy gives r the policy p, in a call that also declares the given marks.
func (t *Tx) setPolicy(r *driver.Record, p retention.Policy, declared retention.Marks) {
	if p.Equal(r.Policy) {
		return
	}
	was, is := r.Policy.CountsFrom(retention.Enabled), p.CountsFrom(retention.Enabled)
	switch {
	case is && !was && declared[retention.Enabled].IsZero():
		r.Marks.Builtin[driver.Enabled] = t.now
	case was && !is:
		r.Marks.Builtin[driver.Enabled] = driver.Instant{}
	}
	r.Policy = p
	r.Forced = driver.Instant{}
}
