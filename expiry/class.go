package expiry

import (
	"context"
	"iter"
	"time"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/retention"
)

// A Class is the retention of one kind of data. An [Object] that names it takes its policy,
// its minimum retention and its stages from the revision that is in force, so one call
// changes them for all its members. A class is one of the engine's [Controls].
//
// A revision counts from the marks that the members have, and does not undo Expire. It
// sets an unset mark Enabled that it needs to its own time. It clears the mark of a stage
// only if the stage is gone or its new time is later than the mark, so nobody is warned
// twice for nothing. It rescues an owner that is draining and no longer due.
type Class struct {
	Name     string // 1 to 1024 bytes
	Revision int    // from 1

	Policy retention.Policy // required; a member's own overrides it

	// NotBefore applies beside a member's own. Until it has passed, a Put that changes
	// the member's class, or moves back a mark that this counts from, is [ErrHeld].
	NotBefore retention.Policy

	Stages []Stage

	// Keep, if set, makes each Group of the class one history, in order of Created. The
	// engine sets the mark [retention.Superseded] on a member when Keep stops keeping it,
	// and clears it if Keep keeps it again. Policy must count from that mark.
	//
	// An object with no Group is never superseded. A member that is forced, drains, goes
	// with its owner, or whose expiry has been attempted takes no place from others. Members
	// with equal Created stay while any of them does. A group may have 10,000 members that
	// are not superseded.
	Keep retention.Keep
	Zone string // of Keep's calendar, such as "Europe/Paris"; empty means UTC

	// Brake, if it has a Max, counts the members' events in place of the engine's.
	Brake Brake

	// Wait is how long the class has [RevisionPause] when this revision replaces another.
	// So a longer policy protects at once, and "3d" typed for "3y" can be taken back
	// unharmed. It is required above Revision 1.
	Wait time.Duration
}

func (c *Class) contents() record.Contents {
	return record.Contents{
		Policy: c.Policy, NotBefore: c.NotBefore, Stages: declareStages(c.Stages),
		Keep: c.Keep, Zone: c.Zone, Brake: record.Brake(c.Brake), Wait: c.Wait,
	}
}

func reportClass(c *record.Class) Class {
	return Class{
		Name: c.Name, Revision: c.Revision,
		Policy: c.Policy, NotBefore: c.NotBefore, Stages: reportStages(c.Stages),
		Keep: c.Keep, Zone: c.Zone, Brake: Brake(c.Brake), Wait: c.Wait,
	}
}

// Define makes a class, or replaces it by a higher Revision, and returns what is then in
// force. Call it at every start. A lower Revision changes nothing, so an old replica
// cannot undo a new one. The same Revision with other contents is [ErrInvalid].
func (e *Engine[V]) Define(ctx context.Context, c Class) (Class, error) {
	var inForce record.Class
	err := e.controlClass(ctx, "define", c.Name, func(t *rules.Tx) (err error) {
		inForce, err = t.Define(c.Name, c.Revision, c.contents())
		return err
	})
	if err != nil {
		return Class{}, err
	}
	return reportClass(&inForce), nil
}

// Revert brings back the contents that the last revision of a class replaced, and pauses
// the class for that revision's Wait anew. The number stays in force, and is spent:
// defining it again changes nothing. A second Revert is [ErrInvalid].
func (e *Engine[V]) Revert(ctx context.Context, class string) error {
	return e.controlClass(ctx, "revert", class, func(t *rules.Tx) error { return t.Revert(class) })
}

// Undefine makes a class refuse new members, with [ErrNotFound], and does nothing else.
// The members that it has keep its last revision, and only a higher one revives it.
func (e *Engine[V]) Undefine(ctx context.Context, class string) error {
	return e.controlClass(ctx, "undefine", class, func(t *rules.Tx) error { return t.Undefine(class) })
}

// Class returns what is in force for a class, or [ErrNotFound].
func (e *Engine[V]) Class(ctx context.Context, name string) (Class, error) {
	c, err := e.engine.Class(ctx, name)
	return reportClass(&c), opError("get class", err)
}

// Classes yields them all, in order of name, also those that have been undefined. The loop
// may call the Engine. An error is the last thing yielded.
func (e *Engine[V]) Classes(ctx context.Context) iter.Seq2[Class, error] {
	return func(yield func(Class, error) bool) {
		for c, err := range e.engine.Classes(ctx) {
			if !yield(reportClass(&c), opError("classes", err)) {
				return
			}
		}
	}
}

func (e *Engine[V]) controlClass(ctx context.Context, op, class string, fn func(*rules.Tx) error) error {
	if class == "" {
		return opError(op, refusal.Invalidf("the class's name is empty"))
	}
	return keyError(op, class, e.engine.Control(ctx, fn))
}
