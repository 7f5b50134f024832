package rules

import (
	"fmt"
	"slices"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
)

// The pauses that the engine makes itself.
const (
	BrakePause    = "brake"
	GapPause      = "gap"
	RevisionPause = "revision"
	ImportPause   = "import"
)

// maxPauses is how many pauses callers may give the engine, or one class. Every call
// reads those of the engine.
const maxPauses = 64

// A Pause is one of a class, or of the whole engine if Class is empty.
type Pause struct {
	record.Pause
	Class string
}

func findPause(pauses []record.Pause, name string) int {
	return slices.IndexFunc(pauses, func(p record.Pause) bool { return p.Name == name })
}

// Pause adds a pause to a class, or to the engine, unless it has it.
func (t *Tx) Pause(class, name string) error {
	if err := checkName("the pause's name", name); err != nil {
		return err
	}
	if slices.Contains([]string{BrakePause, GapPause, RevisionPause, ImportPause}, name) {
		return refusal.Invalidf("only the engine makes a pause named %q; choose another name", name)
	}
	pauses, err := t.pausesOf(class)
	switch {
	case err != nil || findPause(pauses, name) >= 0:
		return err
	case len(pauses) >= maxPauses:
		return tooMany(len(pauses)+1, "pauses", maxPauses)
	}
	t.addPause(class, record.Pause{Name: name, Actor: t.actor()})
	return nil
}

// addPause adds p, or replaces the pause of its name.
func (t *Tx) addPause(class string, p record.Pause) {
	pauses, _ := t.pausesOf(class)
	p.Since = t.now
	t.setPauses(class, append(withoutPause(pauses, p.Name), p))
	t.enter(record.JournalEntry{Action: record.ActionPaused, Class: class, Name: p.Name, Detail: p.Detail})
}

func withoutPause(pauses []record.Pause, name string) []record.Pause {
	return slices.DeleteFunc(slices.Clone(pauses), func(p record.Pause) bool { return p.Name == name })
}

// Resume ends a pause of a class, or of the engine.
func (t *Tx) Resume(class, name string) error {
	if err := checkName("the pause's name", name); err != nil {
		return err
	}
	pauses, err := t.pausesOf(class)
	if err != nil {
		return err
	}
	if findPause(pauses, name) < 0 {
		if class == "" && t.header.PausedClasses > 0 {
			return fmt.Errorf("%w: %s, besides those of classes, which ResumeClass ends", refusal.ErrNotFound, describePauses(pauses))
		}
		return fmt.Errorf("%w: %s", refusal.ErrNotFound, describePauses(pauses))
	}
	t.liftPauses(class, withoutPause(pauses, name))
	switch name {
	case BrakePause:
		t.store.SetNote(record.Tallies+class, nil)
	case GapPause:
		t.writePulse()
	}
	t.enter(record.JournalEntry{Action: record.ActionResumed, Class: class, Name: name})
	return nil
}

func describePauses(pauses []record.Pause) string {
	if len(pauses) == 0 {
		return "there are no pauses"
	}
	var names []string
	for _, p := range pauses {
		names = append(names, p.Name)
	}
	return "the pauses are " + join(names, len(names), ", ", len(names))
}

// pausesOf returns the pauses of a class, which must exist, or of the engine.
func (t *Tx) pausesOf(class string) ([]record.Pause, error) {
	if class == "" {
		return t.header.Pauses, nil
	}
	_, err := t.Class(class)
	return t.classPauses(class), err
}

// classPauses returns the pauses of a class that have not run out.
func (t *Tx) classPauses(class string) []record.Pause {
	if t.header.PausedClasses == 0 {
		return nil
	}
	return t.running(recall(t, &t.header.pauses, record.PausedClasses, class))
}

// running returns those of the pauses, which may be nil, that have not run out.
func (t *Tx) running(pauses *record.Pauses) []record.Pause {
	ranOut := func(p record.Pause) bool { return p.Until.Reached(t.now) }
	switch {
	case pauses == nil:
		return nil
	case slices.ContainsFunc(pauses.All, ranOut):
		return slices.DeleteFunc(slices.Clone(pauses.All), ranOut)
	}
	return pauses.All
}

func (t *Tx) setPauses(class string, pauses []record.Pause) {
	if class == "" {
		t.editControls(func(h *record.Header) {
			if len(pauses) == 0 {
				h.Resumed = t.now
			}
			h.Pauses = pauses
		})
		return
	}
	name := record.PausedClasses + class
	wasPaused := t.store.Note(name) != nil
	t.editControls(func(h *record.Header) {
		if wasPaused {
			h.PausedClasses--
		}
		if len(pauses) > 0 {
			h.PausedClasses++
		}
	})
	if len(pauses) == 0 {
		t.store.SetNote(name, nil)
	} else {
		t.writeNote(name, &record.Pauses{All: pauses})
	}
}

// liftPauses leaves a class or the engine with fewer pauses.
func (t *Tx) liftPauses(class string, left []record.Pause) {
	t.setPauses(class, left)
	// A brake that has tripped lets through what an allowance covers.
	if class != "" && len(withoutPause(left, BrakePause)) == 0 {
		t.addTask(record.Task{Kind: record.BringBack, Aside: record.Aside{Kind: record.ClassPaused, Name: class}})
	}
}

// endPauseForTask forgets the pauses of a class that have run out. The transaction is
// exclusive.
func (t *Tx) endPauseForTask(task *record.Task) {
	if t.now.Before(task.At) { // the clock has stepped back
		return
	}
	t.liftPauses(task.Class, t.classPauses(task.Class))
	t.endTask(task)
}

// pausesOver returns the pauses that cover r.
func (t *Tx) pausesOver(r *record.Record) []Pause {
	return append(t.covering(r, "", t.header.Pauses), t.classPausesOver(r)...)
}

func (t *Tx) classPausesOver(r *record.Record) []Pause {
	if class := classOf(r); class != "" {
		return t.covering(r, class, t.classPauses(class))
	}
	return nil
}

// covering returns those pauses of a class, or of the engine, that cover r.
func (t *Tx) covering(r *record.Record, class string, pauses []record.Pause) (all []Pause) {
	for _, p := range pauses {
		if !t.excused(r, class, p) {
			all = append(all, Pause{p, class})
		}
	}
	return all
}

// Pauses returns those of the engine, and then those of its classes.
func (t *Tx) Pauses() (all []Pause) {
	for _, p := range t.header.Pauses {
		all = append(all, Pause{Pause: p})
	}
	if t.header.PausedClasses == 0 {
		return all
	}
	for _, n := range t.store.Notes(record.PausedClasses, driver.After(record.PausedClasses), t.header.PausedClasses) {
		var pauses record.Pauses
		t.decodeNote(n, &pauses)
		for _, p := range t.running(&pauses) {
			all = append(all, Pause{p, n.Name[len(record.PausedClasses):]})
		}
	}
	return all
}

// Paused reports whether a pause covers r.
func (t *Tx) Paused(r *record.Record) bool { return t.Controlled() && len(t.pausesOver(r)) > 0 }

// excused reports whether p, a pause of the given class or of the engine, is the trip
// of r's own brake, and an allowance without a prefix lets r through that.
func (t *Tx) excused(r *record.Record, class string, p record.Pause) bool {
	if p.Name != BrakePause {
		return false
	}
	own, _ := t.brakeOf(r)
	return own == class && findAllowance(t.allowances(), r, true) >= 0
}

// Halted reports whether a pause covers every object, so that no step need look at any.
func (t *Tx) Halted() bool {
	pauses := t.header.Pauses
	if len(pauses) == 1 && pauses[0].Name == BrakePause {
		return !slices.ContainsFunc(t.allowances(), func(a record.Allowance) bool { return a.Prefix == "" && a.N > 0 })
	}
	return len(pauses) > 0
}

func (t *Tx) checkNotImporting() error {
	if t.header.Importing {
		return refusal.Invalidf("an Import has begun and has not succeeded; run it again")
	}
	return nil
}
