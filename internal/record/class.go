package record

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/lapse/lapse/retention"
)

// What the names of the notes about classes start with.
const (
	Classes       = "class/"   // a Class, by name
	Editions      = "edition/" // an Edition, by class and number
	PausedClasses = "paused/"  // the Pauses of a class, by its name
	Members       = "member/"  // a Pointer to an object, by class, edition and key
	Grouped       = "grouped/" // a Pointer to an object, by group and key
	Watches       = "watch/"   // a Watch, by the name of its class
)

// A Class is one of package expiry, as it stands.
type Class struct {
	Revision int
	Edition  // that is in force

	Reverted bool // the Edition brought back the one before the last
	Retired  bool // it takes no new members

	KeepEdition uint64 // the last edition that changed Keep or Zone

	Name string // not stored: it is in the note's name
}

func (cl *Class) fields(c *coder) {
	number(c, 2, &cl.Revision)
	c.nested(4, &cl.Edition)
	c.flag(6, &cl.Reverted)
	c.flag(8, &cl.Retired)
	number(c, 10, &cl.KeepEdition)
}

// An Edition is the contents of a class from one change to the next. Users number
// revisions, and a Revert keeps the number; editions count every change, from 1.
type Edition struct {
	Number uint64
	Since  Instant
	Contents
}

func (e *Edition) fields(c *coder) {
	number(c, 2, &e.Number)
	c.instant(4, &e.Since)
	c.nested(6, &e.Contents)
}

// EditionOf returns the name of an edition's note, after Editions.
func EditionOf(class string, number uint64) string { return delimited(class) + sortableNumber(number) }

// Contents are what a class says of its members.
type Contents struct {
	Policy    retention.Policy
	NotBefore retention.Policy
	Stages    []Stage // without progress
	Keep      retention.Keep
	Zone      string
	Brake     Brake
	Wait      time.Duration
}

func (v *Contents) fields(c *coder) {
	c.printed(2, &v.Policy)
	c.printed(4, &v.NotBefore)
	list(c, 6, &v.Stages)
	c.nested(8, (*keep)(&v.Keep))
	text(c, 10, &v.Zone)
	c.nested(12, &v.Brake)
	c.duration(14, &v.Wait)
}

// Equal reports whether v and w say the same.
func (v *Contents) Equal(w *Contents) bool {
	sameStage := func(a, b Stage) bool {
		return a.Name == b.Name && a.Policy.Equal(b.Policy) && a.Before == b.Before && a.Required == b.Required
	}
	return v.Policy.Equal(w.Policy) && v.NotBefore.Equal(w.NotBefore) && slices.EqualFunc(v.Stages, w.Stages, sameStage) &&
		v.Keep == w.Keep && v.Zone == w.Zone && v.Brake == w.Brake && v.Wait == w.Wait
}

// HasGroups reports whether v has a Keep.
func (v *Contents) HasGroups() bool { return v.Keep != retention.Keep{} }

// KeepsLike reports whether v and w give every group the same verdicts.
func (v *Contents) KeepsLike(w *Contents) bool { return v.Keep == w.Keep && v.Zone == w.Zone }

// fields lists what a class declares of a stage.
func (s *Stage) fields(c *coder) {
	text(c, 2, &s.Name)
	c.printed(4, &s.Policy)
	c.printed(6, &s.Before)
	c.flag(8, &s.Required)
}

type keep retention.Keep

func (k *keep) fields(c *coder) {
	number(c, 2, &k.Last)
	number(c, 4, &k.Hourly)
	number(c, 6, &k.Daily)
	number(c, 8, &k.Weekly)
	number(c, 10, &k.Monthly)
	number(c, 12, &k.Yearly)
	c.printed(14, &k.Within)
	c.printed(16, &k.HourlyWithin)
	c.printed(18, &k.DailyWithin)
	c.printed(20, &k.WeeklyWithin)
	c.printed(22, &k.MonthlyWithin)
	c.printed(24, &k.YearlyWithin)
}

// Pauses are those of one class.
type Pauses struct{ All []Pause }

func (p *Pauses) fields(c *coder) { list(c, 2, &p.All) }

// A Watch says that a class was revised at Since, by the system's clock, and that a
// transaction that was open then may yet add a member of an old edition.
type Watch struct{ Since Instant }

func (w *Watch) fields(c *coder) { c.instant(2, &w.Since) }

// A Member is what the record of an object with a class has besides. The record's
// Policy and Stages are those in force, as of the Edition.
type Member struct {
	Class, Group string
	Edition      uint64
	Inherits     bool             // the Policy is the class's, not its own
	NotBefore    retention.Policy // the class's

	// LastSet has each mark that NotBefore counts from and that can be cleared, as it
	// was when it was last set.
	LastSet []NamedMark

	Attempted bool    // its expiry has been, and it has been due ever since
	Listed    Listing // where it is in the history of its group
}

func (m *Member) fields(c *coder) {
	text(c, 2, &m.Class)
	text(c, 4, &m.Group)
	number(c, 6, &m.Edition)
	c.flag(8, &m.Inherits)
	c.printed(10, &m.NotBefore)
	c.flag(12, &m.Attempted)
	c.instant(14, &m.Listed.Created)
	c.flag(16, &m.Listed.Superseded)
	list(c, 18, &m.LastSet)
}

func (m *NamedMark) fields(c *coder) {
	text(c, 2, &m.Name)
	c.instant(4, &m.At)
}

// MembersOf returns what the names of the notes that list a class's members start with.
func MembersOf(class string) string { return Members + delimited(class) }

// MembersAt is MembersOf for those of one edition. Their keys follow.
func MembersAt(class string, edition uint64) string {
	return Members + delimited(class) + sortableNumber(edition)
}

// EditionIn returns the edition in the name of a note that lists a member of class.
func EditionIn(name, class string) uint64 {
	var number [8]byte
	copy(number[:], name[len(MembersOf(class)):])
	return binary.BigEndian.Uint64(number[:])
}

// InGroup returns what the names of the notes that list the objects with the given
// group, in any class, start with. Their keys follow.
func InGroup(group string) string { return Grouped + delimited(group) }
