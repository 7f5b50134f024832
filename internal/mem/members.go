package mem

import (
	"context"
	"strings"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/sorted"
	"github.com/lapse/lapse/retention"
)

// Other stores are given a note for each member of a class. Here a note would cost several
// times what the Put does, most of it for the order of keys that few ever ask for. So the
// Store is a [driver.Roster]: a member's key is appended to a list, whoever reads the list
// sorts what is new in it, and the notes are made up for that reader.

// A cohort is the members of one edition of a class.
type cohort struct {
	keys []string // each entry knows its place here

	// plainPolicy is [record.Class.PlainPolicy] while the edition is in force.
	plainPolicy retention.Policy

	class   string
	edition uint64
	older   *cohort

	tree   *sorted.Set // the first keys, or nil
	shared extra       // that of all its plain members
}

// cohorts holds the newest cohort of each class.
type cohorts map[string]*cohort

// get returns the cohort of an edition, which may be new.
func (cs cohorts) get(class string, edition uint64) *cohort {
	newest := cs[class]
	link := &newest
	for *link != nil && (*link).edition > edition {
		link = &(*link).older
	}
	if *link == nil || (*link).edition != edition {
		c := &cohort{class: class, edition: edition, older: *link}
		c.shared.cohort, *link = c, c
		cs[class] = newest
	}
	return *link
}

// prune forgets the cohorts of a class that are of no more use.
func (cs cohorts) prune(class string) {
	newest := cs[class]
	for link := &newest; *link != nil; {
		if c := *link; len(c.keys) == 0 && !c.isPlain() {
			*link = c.older
		} else {
			link = &c.older
		}
	}
	cs[class] = newest
	if newest == nil {
		delete(cs, class)
	}
}

// follow takes notice of a note that is written, if it is that of a class.
func (cs cohorts) follow(n driver.Note) {
	name, ok := strings.CutPrefix(n.Name, record.Classes)
	if !ok {
		return
	}
	for c := cs[name]; c != nil; c = c.older {
		c.plainPolicy = retention.Policy{}
	}
	var class record.Class
	if record.DecodeNote(n.Name, n.Value, &class) == nil {
		cs.get(name, class.Number).plainPolicy = class.PlainPolicy()
	}
	cs.prune(name)
}

// has reports whether c, which may be nil, is the cohort of m, which may be too.
func (c *cohort) has(m *record.Member) bool {
	if c == nil || m == nil {
		return c == nil && m == nil
	}
	return c.edition == m.Edition && c.class == m.Class
}

// plainTies returns the ties of e, which is plain.
func (e *entry) plainTies() *record.Ties {
	c := e.cohort()
	if c == nil {
		return nil
	}
	if c.shared.ties == nil {
		c.shared.ties = record.PlainTies(c.class, c.edition)
	}
	return c.shared.ties
}

func (c *cohort) add(key string, e *entry) {
	e.place = uint32(len(c.keys))
	c.keys = append(c.keys, key)
}

func (c *cohort) numSorted() int {
	if c.tree == nil {
		return 0
	}
	return c.tree.Len()
}

// leaveLocked takes e out of its cohort, if it has one. The last keys fill the gap.
func (s *Store) leaveLocked(e *entry) {
	c := e.cohort()
	if c == nil {
		return
	}
	gap, last := int(e.place), len(c.keys)-1
	fillFrom := func(place int) {
		if place != gap {
			moved, _, _ := s.records.Get(c.keys[place])
			c.keys[gap], moved.place, gap = c.keys[place], uint32(gap), place
		}
	}
	if gap < c.numSorted() {
		c.tree.Delete(c.keys[gap])
		fillFrom(c.numSorted())
	}
	fillFrom(last)
	c.keys[last] = ""
	c.keys = fit(c.keys[:last])
	if last == 0 {
		c.keys, c.tree = nil, nil
		s.cohorts.prune(c.class)
	}
}

// sortPage adds a page of keys to the tree, and reports whether that has them all.
func (c *cohort) sortPage() bool {
	if c.tree == nil {
		c.tree = sorted.NewSet()
	}
	rest := c.keys[c.numSorted():]
	for _, key := range rest[:min(len(rest), pageSize)] {
		c.tree.Add(key)
	}
	return len(rest) <= pageSize
}

// An unsortedError ends a transaction that would have to sort more than a page. It is run
// again once that has been done, in turns with other calls.
type unsortedError struct{ cohort *cohort }

func (unsortedError) Error() string { return "the members of a class have yet to be sorted" }

func (s *Store) sortCohort(ctx context.Context, c *cohort) {
	for done := false; !done && ctx.Err() == nil; {
		s.mu.Lock()
		done = c.sortPage()
		s.mu.Unlock()
	}
}

// memberNotes is Notes for a range within the lists of one class.
func (s *source) memberNotes(from, before string, n int) (page []driver.Note, _ error) {
	class, _ := record.Undelimited(from[len(record.Members):])
	var newestFirst []*cohort
	for c := s.cohorts[class]; c != nil; c = c.older {
		newestFirst = append(newestFirst, c)
	}
	for i := len(newestFirst) - 1; i >= 0 && len(page) < n; i-- {
		c := newestFirst[i]
		list := record.MembersAt(class, c.edition)
		if len(c.keys) == 0 || list >= before || driver.After(list) <= from {
			continue
		}
		if !c.sortPage() {
			return nil, unsortedError{c}
		}
		for key := range c.tree.From(max(from, list)[len(list):]) {
			name := list + key
			if len(page) == n || name >= before {
				break
			}
			page = append(page, driver.Note{Name: name, Value: record.EncodeNote(name, &record.Pointer{To: key})})
		}
	}
	return page, nil
}

// MembersBefore implements [driver.Roster]. It gives the last keys, which leave no gap.
func (s *source) MembersBefore(class string, edition uint64, n int) (keys []string) {
	for c := s.cohorts[class]; c != nil; c = c.older {
		for i := len(c.keys) - 1; c.edition < edition && i >= 0 && len(keys) < n; i-- {
			keys = append(keys, c.keys[i])
		}
	}
	return keys
}
