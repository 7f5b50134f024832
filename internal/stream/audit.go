package stream

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/rules"
)

// An audit checks the items of a stream against each other. It remembers something of
// each class, and a bounded amount of all else.
type audit struct {
	header   record.Header // as the stream gives it
	derived  record.Header // what is counted from the other notes
	classes  map[string]*classAudit
	lastPage uint64

	lastName, lastKey string
	objects           int

	// generations has a bit for each that has been seen, in words of 64.
	generations map[uint64]uint64

	// Each edge adds a hash of its target to balance, and each object takes its own
	// away, once for each referrer that it counts. So they agree if nothing is left.
	seed    maphash.Seed
	balance uint64

	graph graph
}

type classAudit struct {
	edition  uint64 // in force
	editions uint64 // how many the stream has
	behind   bool
}

// maxWords bounds the memory for generations. It covers 33 million that are consecutive.
// Beyond that, some that are repeated would go unnoticed.
const maxWords = 1 << 19

func newAudit() audit {
	return audit{classes: make(map[string]*classAudit), generations: make(map[uint64]uint64), seed: maphash.MakeSeed()}
}

func (a *audit) note(name string, note record.Note) error {
	if a.objects > 0 || name <= a.lastName {
		return errors.New("it is out of order, or repeats an earlier line")
	}
	a.lastName = name
	_, rest, _ := strings.Cut(name, "/")
	switch n := note.(type) {
	case *record.Header:
		a.header = *n
		return checkPauses(n.Pauses)
	case *record.Class:
		a.classes[rest] = &classAudit{edition: n.Number}
		a.derived.Classes++
		a.derived.BrakedClasses += min(n.Brake.Max, 1)
		return rules.CheckClass(rest, &n.Contents)
	case *record.Edition:
		class, _ := record.Undelimited(rest)
		return a.edition(class, n)
	case *record.GroupHead:
		class, group := record.Undelimited(rest)
		return cmp.Or(a.checkClass(class), rules.CheckKey(group))
	case *record.Pauses:
		a.derived.PausedClasses++
		return cmp.Or(a.checkClass(rest), checkPauses(n.All))
	case *record.Tally:
		if rest != "" {
			return a.checkClass(rest)
		}
	case *record.PrefixHolds:
		return a.prefixHolds(rest, n.All)
	case *record.JournalHead:
		a.lastPage = n.Last
	case *record.JournalPage:
		a.derived.Journaled = true
		if n.Number > a.lastPage {
			return fmt.Errorf("page %d is beyond the journal's last, %d", n.Number, a.lastPage)
		}
	case *record.Task:
		if n.Kind == record.Revise || n.Kind == record.EndPause || n.Kind == record.Judge {
			return a.checkClass(n.Class)
		}
	}
	return nil
}

// checkPauses refuses one that could not be resumed.
func checkPauses(pauses []record.Pause) error {
	if slices.ContainsFunc(pauses, func(p record.Pause) bool { return rules.CheckKey(p.Name) != nil }) {
		return errors.New("a pause's name is empty or too long")
	}
	return nil
}

func (a *audit) checkClass(name string) error {
	if a.classes[name] == nil {
		return fmt.Errorf("the class %.100q is missing", name)
	}
	return nil
}

func (a *audit) edition(name string, e *record.Edition) error {
	if err := a.checkClass(name); err != nil {
		return err
	}
	class := a.classes[name]
	class.editions++
	if e.Number != class.editions {
		return missingEdition(name, class.editions)
	}
	return rules.CheckClass(name, &e.Contents)
}

func missingEdition(class string, number uint64) error {
	return fmt.Errorf("edition %d of class %q is missing", number, class)
}

func (a *audit) prefixHolds(prefix string, holds []record.PrefixHold) error {
	if len(holds) == 0 || rules.CheckKey(prefix) != nil {
		return errors.New("the prefix is empty or too long, or has no holds")
	}
	last := ""
	for _, h := range holds {
		if h.Name <= last || len(h.Name) > rules.MaxKey {
			return errors.New("a hold's name is empty, too long, repeated or out of order")
		}
		last = h.Name
	}
	rules.CountPrefix(&a.derived, prefix)
	return nil
}

func (a *audit) object(r *record.Record, line int) error {
	if r.Key <= a.lastKey {
		return errors.New("it is out of order, or repeats an earlier key")
	}
	a.lastKey = r.Key
	a.objects++

	word, bit := r.Generation/64, uint64(1)<<(r.Generation%64)
	switch seen := a.generations[word]; {
	case seen&bit != 0:
		return fmt.Errorf("an earlier object has its generation, %d", r.Generation)
	case seen != 0 || len(a.generations) < maxWords:
		a.generations[word] = seen | bit
	}

	if r.Tied == nil {
		return nil
	}
	hasReferrers := r.Tied.Referrers != [record.NumKinds]int{}
	for kind, targets := range &r.Tied.Edges {
		for _, target := range targets {
			a.balance += a.hash(target, kind)
			if hasReferrers {
				a.graph.add(edge{from: maphash.String(a.seed, r.Key), to: maphash.String(a.seed, target), line: line})
			}
		}
		a.balance -= a.hash(r.Key, kind) * uint64(r.Tied.Referrers[kind])
	}
	if m := r.Tied.Member; m != nil {
		return a.member(m)
	}
	return nil
}

func (a *audit) hash(key string, kind int) uint64 {
	type end struct {
		key  string
		kind int
	}
	return maphash.Comparable(a.seed, end{key, kind})
}

func (a *audit) member(m *record.Member) error {
	if err := a.checkClass(m.Class); err != nil {
		return err
	}
	class := a.classes[m.Class]
	if m.Edition == 0 || m.Edition > class.editions {
		return missingEdition(m.Class, m.Edition)
	}
	class.behind = class.behind || m.Edition < class.edition
	return nil
}

// end checks what only the closing line can show.
func (a *audit) end(objects int) error {
	if objects != a.objects {
		return fmt.Errorf("it counts %d objects, and the stream has %d", objects, a.objects)
	}
	for _, name := range slices.Sorted(maps.Keys(a.classes)) {
		switch class := a.classes[name]; {
		case class.editions < max(class.edition, 1):
			return missingEdition(name, class.editions+1)
		case class.editions > class.edition:
			return fmt.Errorf("class %q has editions after the one in force", name)
		}
	}
	return nil
}

func (a *audit) summary() Summary {
	h, d := a.header, &a.derived
	h.Classes, h.PausedClasses, h.BrakedClasses, h.HoldLengths = d.Classes, d.PausedClasses, d.BrakedClasses, d.HoldLengths
	h.Journaled = h.Journaled || d.Journaled
	s := Summary{Header: h, Balanced: a.balance == 0}
	for name, class := range a.classes {
		if class.behind {
			s.Behind = append(s.Behind, name)
		}
	}
	slices.Sort(s.Behind)
	return s
}
