package rules

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/retention"
)

// class returns the class of the given name, or nil. The caller must not change it.
func (t *Tx) class(name string) *record.Class {
	if t.header.Classes == 0 {
		return nil
	}
	return recall(t, &t.header.classes, record.Classes, name)
}

// Class returns a copy of the class of the given name.
func (t *Tx) Class(name string) (record.Class, error) {
	if err := checkName("the class's name", name); err != nil {
		return record.Class{}, err
	}
	stored := t.class(name)
	if stored == nil {
		return record.Class{}, cmp.Or(t.store.Err(), t.noSuchClass(name))
	}
	c := *stored
	c.Name = name
	return c, nil
}

func (t *Tx) noSuchClass(name string) error {
	var names []string
	for _, n := range t.store.Notes(record.Classes, driver.After(record.Classes), maxListed) {
		names = append(names, n.Name[len(record.Classes):])
	}
	if len(names) == 0 {
		return fmt.Errorf("class %q: %w; none has been defined", name, refusal.ErrNotFound)
	}
	return fmt.Errorf("class %q: %w; the classes are %s", name, refusal.ErrNotFound, List(names, t.header.Classes))
}

// Classes returns a page of the classes whose names are after the given one. It is
// empty at the end.
func (t *Tx) Classes(after string) []record.Class {
	page := t.store.Notes(record.Classes+after+"\x00", driver.After(record.Classes), notesPage)
	classes := make([]record.Class, len(page))
	for i, n := range page {
		t.decodeNote(n, &classes[i])
		classes[i].Name = n.Name[len(record.Classes):]
	}
	return classes
}

// Define makes or replaces a class, and returns what is then in force.
func (t *Tx) Define(name string, revision int, c record.Contents) (record.Class, error) {
	if err := cmp.Or(CheckClass(name, &c), checkRevision(revision, c.Wait)); err != nil {
		return record.Class{}, err
	}
	old := t.class(name)
	switch {
	case old == nil || revision > old.Revision:
		t.replaceClass(name, record.Class{Revision: revision}, c, fmt.Sprintf("revision %d", revision))
	case revision == old.Revision && !c.Equal(&old.Contents) && !t.wasReverted(name, old, &c):
		return record.Class{}, refusal.Invalidf("revision %d is in force with other contents; give the change a higher Revision", revision)
	}
	return t.Class(name)
}

// wasReverted reports whether c is what the class said before it was reverted.
func (t *Tx) wasReverted(name string, class *record.Class, c *record.Contents) bool {
	return class.Reverted && c.Equal(&t.edition(name, class.Number-1).Contents)
}

// Revert brings back the contents that the last revision of a class replaced.
func (t *Tx) Revert(name string) error {
	c, contents, err := t.Reverted(name)
	if err != nil {
		return err
	}
	reverted := record.Class{Revision: c.Revision, Reverted: true, Retired: c.Retired}
	t.replaceClass(name, reverted, contents, fmt.Sprintf("revision %d reverted", c.Revision))
	return t.store.Err()
}

// Reverted returns a class, and the contents that Revert would give it.
func (t *Tx) Reverted(name string) (c record.Class, contents record.Contents, err error) {
	c, err = t.Class(name)
	switch {
	case err != nil:
		return c, contents, err
	case c.Reverted:
		return c, contents, refusal.Invalidf("revision %d has been reverted already; define a higher one", c.Revision)
	case c.Number == 1:
		return c, contents, refusal.Invalidf("revision %d replaced none", c.Revision)
	}
	contents = t.edition(name, c.Number-1).Contents
	contents.Wait = c.Wait
	return c, contents, t.store.Err()
}

// Undefine makes a class refuse new members.
func (t *Tx) Undefine(name string) error {
	c, err := t.Class(name)
	if err != nil || c.Retired {
		return err
	}
	c.Retired = true
	t.editControls(func(*record.Header) {})
	t.writeNote(record.Classes+name, &c)
	t.enter(record.JournalEntry{Action: record.ActionConfigured, Class: name, Detail: "undefined"})
	return nil
}

// replaceClass stores next, with the given contents as its new edition.
func (t *Tx) replaceClass(name string, next record.Class, c record.Contents, detail string) {
	old := cmp.Or(t.class(name), new(record.Class))
	next.Edition = record.Edition{Number: old.Number + 1, Since: t.now, Contents: c}
	next.KeepEdition = old.KeepEdition
	if !c.KeepsLike(&old.Contents) {
		next.KeepEdition = next.Number
	}
	isNew, shared := old.Number == 0, t.rules.Traits.Lease > 0
	t.editControls(func(h *record.Header) {
		if isNew {
			h.Classes++
		}
		h.BrakedClasses += min(c.Brake.Max, 1) - min(old.Brake.Max, 1)
		h.Watched = h.Watched || !isNew && shared
	})
	t.writeNote(record.Classes+name, &next)
	t.writeNote(record.Editions+record.EditionOf(name, next.Number), &next.Edition)
	t.enter(record.JournalEntry{Action: record.ActionConfigured, Class: name, Policy: c.Policy, Detail: detail})
	if isNew {
		return
	}
	t.addTask(record.Task{Kind: record.Revise, Class: name})
	t.pauseForRevision(name, c.Wait, detail)
	t.rescueSomeOwners(name, next.Number)
	if shared {
		t.writeNote(record.Watches+name, &record.Watch{Since: record.At(time.Now())})
	}
}

// pauseForRevision pauses a class for the given time, unless it is for longer already.
func (t *Tx) pauseForRevision(class string, wait time.Duration, detail string) {
	until := record.Sooner(t.now.Add(wait), record.Last)
	pauses := t.classPauses(class)
	if i := findPause(pauses, RevisionPause); i >= 0 {
		until = record.Max(until, pauses[i].Until)
	}
	t.addPause(class, record.Pause{Name: RevisionPause, Actor: t.actor(), Detail: detail, Until: until})
	t.addTask(record.Task{At: until, Kind: record.EndPause, Class: class})
}

// edition returns one of a class.
func (t *Tx) edition(class string, number uint64) *record.Edition {
	e := recall(t, &t.header.editions, record.Editions, record.EditionOf(class, number))
	if e == nil {
		t.store.Fail(fmt.Errorf("edition %d of class %q is missing from the store", number, class))
		return &record.Edition{Number: number, Contents: record.Contents{Policy: retention.Never()}}
	}
	return e
}

func checkRevision(revision int, wait time.Duration) error {
	switch {
	case revision < 1 || revision > math.MaxInt32:
		return refusal.Invalidf("Class.Revision is %d; revisions count from 1 to %d", revision, math.MaxInt32)
	case revision > 1 && wait == 0:
		return refusal.Invalidf("Class.Wait is required above Revision 1: it is the time in which a mistake can be taken back unharmed")
	}
	return nil
}

// CheckClass refuses contents that no class can have.
func CheckClass(name string, c *record.Contents) error {
	err := cmp.Or(checkName("the class's name", name), checkStages(c.Stages), checkPolicyAmong("Class.Policy", c.Policy, c.Stages), checkBrake(c.Brake))
	switch {
	case err != nil:
		return err
	case c.Brake.MaxGap != 0:
		return refusal.Invalidf("a class's Brake has no MaxGap; set that for the engine")
	case c.Wait < 0:
		return refusal.Invalidf("Class.Wait is negative")
	}
	if !c.NotBefore.IsZero() {
		if err := checkPolicyAmong("Class.NotBefore", c.NotBefore, c.Stages); err != nil {
			return err
		}
	}
	if _, err := loadZone(c.Zone); err != nil {
		return refusal.Invalidf("Class.Zone: %w", err)
	}
	if c.HasGroups() {
		return checkKeep(c)
	}
	return nil
}

func checkKeep(c *record.Contents) error {
	from := time.Date(2001, 2, 1, 0, 0, 0, 0, time.UTC) // the shortest month, and no leap day follows
	if _, err := c.Keep.Apply(from, nil); err != nil {
		return refusal.Invalidf("Class.Keep: %w", err)
	}
	switch {
	case !c.Policy.CountsFrom(retention.Superseded):
		return refusal.Invalidf("Class.Keep does nothing, since the policy %q does not count from the mark %q", c.Policy, retention.Superseded)
	case findStage(c.Stages, retention.Superseded) >= 0:
		return refusal.Invalidf("in a class with a Keep, no stage can be named %q", retention.Superseded)
	}
	for _, s := range keepSpans(&c.Keep) {
		if !s.span.IsZero() && s.span.AddTo(from).Before(s.unit.AddTo(from)) {
			return refusal.Invalidf("Class.Keep.%s is %v, less than the %v that it keeps one of; for months, write mo", s.field, s.span, s.unit)
		}
	}
	return nil
}

// A keepSpan is one of the fields of a Keep that hold a span.
type keepSpan struct {
	field      string
	span, unit retention.Period
}

func keepSpans(k *retention.Keep) []keepSpan {
	return []keepSpan{
		{"Within", k.Within, retention.Period{}},
		{"HourlyWithin", k.HourlyWithin, retention.Exactly(time.Hour)},
		{"DailyWithin", k.DailyWithin, retention.Days(1)},
		{"WeeklyWithin", k.WeeklyWithin, retention.Days(7)},
		{"MonthlyWithin", k.MonthlyWithin, retention.Months(1)},
		{"YearlyWithin", k.YearlyWithin, retention.Years(1)},
	}
}

// zones holds those that have been loaded, since that reads a file.
var zones sync.Map // of *time.Location, by name

func loadZone(name string) (*time.Location, error) {
	if name == "Local" {
		return nil, errors.New(`"Local" may differ between replicas; name a zone, such as Europe/Paris`)
	}
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err == nil {
		zones.Store(name, zone)
	}
	return zone, err
}
