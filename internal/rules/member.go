package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/retention"
)

// The record of a member holds a copy of what its class says: the policy, the minimum
// retention and the stages. So all other rules treat it like any object.

func memberOf(r *record.Record) *record.Member { return r.Ties().Member }

// classOf returns the name of r's class, or "".
func classOf(r *record.Record) string {
	if m := memberOf(r); m != nil {
		return m.Class
	}
	return ""
}

// editMember gives r, which is a member, a copy of what says so, and returns it.
func editMember(r *record.Record) *record.Member {
	m := *r.Tied.Member
	r.EditTies().Member = &m
	return &m
}

// putMember is Put for an object that has a class, or is given one.
func (t *Tx) putMember(r *record.Record, o *Object) error {
	old := cmp.Or(memberOf(r), &noMember)
	m := &record.Member{Class: cmp.Or(o.Class, old.Class), Group: cmp.Or(o.Group, old.Group), Inherits: o.Policy.IsZero()}
	class, err := t.classToJoin(m.Class, m.Class != old.Class)
	if err != nil {
		return err
	}
	m.Edition, m.NotBefore, m.Attempted = class.Number, class.NotBefore, old.Attempted
	if old.Group == "" && m.Group != "" {
		m.Attempted = t.mayBeHalfGone(r)
	}
	if m.Class == old.Class {
		m.LastSet = old.LastSet
	}

	ties := *cmp.Or(o.Ties, &noTies)
	if len(ties.Stages) > 0 {
		return refusal.Invalidf("an object with a Class takes its stages from that, and can have none of its own")
	}
	ties.Stages = class.Stages
	inForce := Object{Key: o.Key, Value: o.Value, Policy: o.Policy, Marks: o.Marks, Ties: &ties}
	if m.Inherits {
		inForce.Policy = class.Policy
	} else if err := checkPolicyAmong("Policy", o.Policy, class.Stages); err != nil {
		return err
	}

	moves := m.Class != old.Class || m.Group != old.Group
	if !moves {
		m.Listed = old.Listed
	}
	if class.HasGroups() || moves && t.inClassWithKeep(r) {
		inForce.Marks = withoutMark(o.Marks, retention.Superseded)
	}
	if moves && m.Group != "" {
		t.refreshGroup(groupOf(m), false)
	}
	next := *r
	if err := t.declare(&next, &inForce); err != nil {
		return err
	}
	if moves && (class.HasGroups() || t.inClassWithKeep(r)) {
		next.Marks.Set(retention.Superseded, record.Instant{})
	}
	if err := t.putTied(r, &next, &inForce, m); err != nil {
		return err
	}
	if work := t.groupWork[groupOf(m)]; work != nil {
		work.byPut = true
	}
	return nil
}

var noMember record.Member

// classToJoin returns the class that a Put names or keeps.
func (t *Tx) classToJoin(name string, joins bool) (*record.Class, error) {
	if name == "" {
		return nil, refusal.Invalidf("Group needs a Class")
	}
	class := t.class(name)
	switch {
	case class == nil:
		return nil, cmp.Or(t.store.Err(), t.noSuchClass(name))
	case class.Retired && joins:
		return nil, fmt.Errorf("class %q: %w; it has been undefined, and takes no new members", name, refusal.ErrNotFound)
	}
	return class, nil
}

func withoutMark(marks retention.Marks, name retention.Mark) retention.Marks {
	if _, ok := marks[name]; ok {
		marks = maps.Clone(marks)
		delete(marks, name)
	}
	return marks
}

// listMember keeps the lists of classes and groups in step with a change.
func (t *Tx) listMember(c *driver.Change) {
	was, is := &noMember, cmp.Or(memberOf(&c.Record), &noMember)
	if c.Was.Tied != nil && c.Was.Tied.Member != nil {
		was = c.Was.Tied.Member
	}
	if (was.Class != is.Class || was.Edition != is.Edition) && t.store.Roster() == nil {
		if was.Class != "" {
			t.store.SetNote(record.MembersAt(was.Class, was.Edition)+c.Key, nil)
		}
		if is.Class != "" {
			t.writePointer(record.MembersAt(is.Class, is.Edition)+c.Key, c.Key)
		}
	}
	if was.Group != is.Group {
		if was.Group != "" {
			t.store.SetNote(record.InGroup(was.Group)+c.Key, nil)
		}
		if is.Group != "" {
			t.writePointer(record.InGroup(is.Group)+c.Key, c.Key)
		}
	}
}

// Listed returns, in order, the first n keys from the given one on that are listed
// under a class or a group. Given both, it returns those of the list that gets further
// with n, so that a scan costs what the shorter holds: every tenant may have a group "db".
func (t *Tx) Listed(class, group, from string, n int) []string {
	if group == "" {
		return t.keysIn(t.listsOfClass(class), from, n)
	}
	grouped := t.keysIn([]string{record.InGroup(group)}, from, n)
	if class == "" || len(grouped) < n {
		return grouped
	}
	if members := t.Listed(class, "", from, n); len(members) < n || members[n-1] > grouped[n-1] {
		return members
	}
	return grouped
}

// keysIn returns, in order, the first n keys from the given one on in any of the lists.
func (t *Tx) keysIn(lists []string, from string, n int) (keys []string) {
	for _, list := range lists {
		for _, note := range t.store.Notes(list+from, driver.After(list), n) {
			keys = append(keys, note.Name[len(list):])
		}
	}
	slices.Sort(keys)
	return keys[:min(len(keys), n)]
}

// listsOfClass returns the list of each edition that has members. That is one, unless
// the class is being revised.
func (t *Tx) listsOfClass(class string) (lists []string) {
	end := driver.After(record.MembersOf(class))
	for from := record.MembersOf(class); ; {
		first := t.store.Notes(from, end, 1)
		if len(first) == 0 {
			return lists
		}
		edition := record.EditionIn(first[0].Name, class)
		lists, from = append(lists, record.MembersAt(class, edition)), record.MembersAt(class, edition+1)
	}
}

// unlistDiscarded takes a key off every list. Its record cannot tell which those are.
func (t *Tx) unlistDiscarded(key string) {
	for _, list := range []string{record.Members, record.Grouped, record.Histories, record.Leavers} {
		for from := list; t.header.Classes > 0; {
			page := t.store.Notes(from, driver.After(list), notesPage)
			if len(page) == 0 {
				break
			}
			for i, to := range t.pointees(page) {
				if to == key && list == record.Histories {
					g, l := record.ParseEntry(page[i].Name)
					t.noteLeaving(g, l)
				}
				if to == key {
					t.store.SetNote(page[i].Name, nil)
				}
			}
			from = page[len(page)-1].Name + "\x00"
		}
	}
}
