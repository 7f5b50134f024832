package record

import "encoding/binary"

// What the names of the notes about groups start with.
const (
	GroupHeads = "group/"   // a GroupHead, by class and group
	Histories  = "history/" // a Pointer to a member, by class, group, Listing and generation
	Leavers    = "leaver/"  // a Pointer to a member, by class, group, edition and key
)

// A Group names one history.
type Group struct{ Class, Name string }

// HeadNote returns the name of the note that holds g's GroupHead.
func (g Group) HeadNote() string { return GroupHeads + delimited(g.Class) + g.Name }

// History returns what the names of the notes that list g's members start with: those
// that are superseded, or the others. Each list is in order of Created.
func (g Group) History(superseded bool) string {
	if superseded {
		return Histories + delimited(g.Class) + delimited(g.Name) + "s"
	}
	return Histories + delimited(g.Class) + delimited(g.Name) + "k"
}

// Entry returns the name of the note that lists a member of g.
func (g Group) Entry(l Listing, generation uint64) string {
	return g.History(l.Superseded) + sortable(l.Created) + sortableNumber(generation)
}

// LeaversAt returns what the names of the notes that list the members of g that are on their
// way out, and have the given edition, start with. Their keys follow. The group "" lists
// those of the whole class that have begun a cascade.
func (g Group) LeaversAt(edition uint64) string {
	return Leavers + delimited(g.Class) + delimited(g.Name) + sortableNumber(edition)
}

// ParseEntry is the inverse of Entry, but for the generation.
func ParseEntry(name string) (g Group, l Listing) {
	rest := name[len(Histories):]
	g.Class, rest = Undelimited(rest)
	g.Name, rest = Undelimited(rest)
	if rest != "" {
		l = Listing{Created: unsortable(rest[1:]), Superseded: rest[0] == 's'}
	}
	return g, l
}

// Undelimited splits off the name that s starts with, after its length.
func Undelimited(s string) (first, rest string) {
	if len(s) < 2 {
		return "", ""
	}
	end := min(2+int(binary.BigEndian.Uint16([]byte(s[:2]))), len(s))
	return s[2:end], s[end:]
}

// A Listing is a member's place in the history of its group. The zero Listing is that of
// one that takes no place.
type Listing struct {
	Created    Instant
	Superseded bool
}

// A GroupHead says how a group was last judged.
type GroupHead struct {
	Edition uint64  // that of its class then
	Kept    int     // at most this many members are not superseded
	Newest  Instant // the latest Created that had arrived
	Arrival Instant // the first that had not, or none
	Pending Instant // when a member was last added without a verdict, or none
}

func (h *GroupHead) fields(c *coder) {
	number(c, 2, &h.Edition)
	number(c, 4, &h.Kept)
	c.instant(6, &h.Newest)
	c.instant(8, &h.Arrival)
	c.instant(10, &h.Pending)
}
