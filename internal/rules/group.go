package rules

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/retention"
)

// Whether Keep keeps a member depends on all the others of its group. So each group has
// a history in notes, which lists the members that take a place, by Created. A transaction
// that changes the history seizes the group, and judges it before it commits: it sets and
// clears the mark Superseded. That is why no verdict is out of date when a call returns.
//
// The history is two lists, of the members that are kept and of those that are not. A
// member that joins can only displace others, so then it is enough to judge the first
// list. Only when a kept member leaves may any of the second come back.

const maxKept = 10_000

// JudgedAtOnce is the most that a group may keep and still be judged after each Put, which
// would make loading a large one quadratic. There a new member waits for its verdict until
// someone asks, or delivery comes to it. That only puts off what would be superseded.
//
// It is a variable so that the model in fuzz/, whose groups are small, can lower it.
var JudgedAtOnce = 128

func groupOf(m *record.Member) record.Group { return record.Group{Class: m.Class, Name: m.Group} }

// keepOf returns the class of the given name if it has a Keep, and otherwise nil.
func (t *Tx) keepOf(class string) *record.Class {
	if c := t.class(class); c != nil && c.HasGroups() {
		return c
	}
	return nil
}

func (t *Tx) inClassWithKeep(r *record.Record) bool {
	return memberOf(r) != nil && t.keepOf(classOf(r)) != nil
}

// IsGrouped reports whether r has a group, so that a change of it may change others.
func IsGrouped(r *record.Record) bool { return memberOf(r) != nil && memberOf(r).Group != "" }

// listingOf returns the place that r should have in its history. A member that is on its
// way out has none, so that it cannot displace one that would be all that is left.
func listingOf(r *record.Record) record.Listing {
	ties := r.Tied
	if !r.Forced.IsZero() || !ties.OwnerExpired.IsZero() || ties.Member.Attempted || going(r) {
		return record.Listing{}
	}
	return record.Listing{Created: r.Marks.Builtin[record.Created], Superseded: !r.Marks.Get(retention.Superseded).IsZero()}
}

// mayBeHalfGone reports whether the expiry of r, which has no group, may have been attempted
// since it fell due. Only in a group does a claim note that. Its attempts do not tell, since
// Retry and Expire erase them, so any claim that it has had counts.
func (t *Tx) mayBeHalfGone(r *record.Record) bool {
	return expiring(r) || r.Claims > 0 && r.DueAt.Reached(t.now)
}

// relist gives r, which has a group, its place in the history.
func (t *Tx) relist(r *record.Record) {
	listing := listingOf(r)
	if listing == memberOf(r).Listed {
		return
	}
	t.unlist(r)
	m := editMember(r)
	m.Listed = listing
	if listing == (record.Listing{}) {
		return
	}
	t.writePointer(groupOf(m).Entry(listing, r.Generation), r.Key)
	if work := t.workOn(groupOf(m)); work != nil {
		work.joined++
		work.all = work.all || listing.Superseded // its mark is from before it left
	}
}

// unlist takes r out of its history, if it is in one.
func (t *Tx) unlist(r *record.Record) {
	if m := memberOf(r); m != nil && m.Listed != (record.Listing{}) {
		t.noteLeaving(groupOf(m), m.Listed)
		t.store.SetNote(groupOf(m).Entry(m.Listed, r.Generation), nil)
	}
}

// groupWork is what has happened to a group since it was last judged.
type groupWork struct {
	joined int
	left   bool
	all    bool // superseded members may come back
	byPut  bool // so the change can be refused
}

// workOn seizes a group that is about to change, and returns the note of that. It returns
// nil if the change needs no verdict.
func (t *Tx) workOn(g record.Group) *groupWork {
	if t.judgingBy != 0 || t.keepOf(g.Class) == nil || !t.seizeGroup(g) {
		return nil
	}
	if t.groupWork == nil {
		t.groupWork = make(map[record.Group]*groupWork)
	}
	if t.groupWork[g] == nil {
		t.groupWork[g] = new(groupWork)
	}
	return t.groupWork[g]
}

// seizeGroup fails the transaction, as a locked record does, if another has the group.
func (t *Tx) seizeGroup(g record.Group) bool {
	seized := t.store.Seize(g.HeadNote())
	if !seized {
		t.store.Fail(&driver.LockedError{Key: g.HeadNote()})
	}
	return seized
}

func (t *Tx) noteLeaving(g record.Group, l record.Listing) {
	if work := t.workOn(g); work != nil {
		work.left, work.all = true, work.all || !l.Superseded
	}
}

func (t *Tx) readHead(g record.Group) (head record.GroupHead) {
	t.readNote(g.HeadNote(), &head)
	return head
}

// judgeChangedGroups judges those that the transaction has changed since it last did.
func (t *Tx) judgeChangedGroups() {
	for len(t.groupWork) > 0 {
		changed := t.groupWork
		t.groupWork = nil
		for _, g := range slices.SortedFunc(maps.Keys(changed), compareGroups) {
			t.judgeChanged(g, changed[g])
		}
	}
}

func compareGroups(a, b record.Group) int {
	return cmp.Or(cmp.Compare(a.Class, b.Class), cmp.Compare(a.Name, b.Name))
}

func (t *Tx) judgeChanged(g record.Group, work *groupWork) {
	class, head := t.keepOf(g.Class), t.readHead(g)
	if t.store.Err() != nil {
		return
	}
	newKeep := head.Edition < class.KeepEdition
	all := work.all || newKeep || head.Edition > class.Number // the last, if the transaction has missed a revision
	switch {
	case all:
	case work.joined == 0 && !keepsOldestWithin(&class.Keep):
		return // what was superseded has gone, and made no difference
	case !work.left && head.Kept > JudgedAtOnce && head.Kept+work.joined <= maxKept:
		head.Edition, head.Kept, head.Pending = class.Number, head.Kept+work.joined, t.now
		t.writeNote(g.HeadNote(), &head)
		t.askForVerdict(g, record.Instant{})
		return
	}
	before := head.Kept
	head = t.judgeGroup(g, head, judgement{by: &class.Edition, at: t.now, all: all, newKeep: newKeep})
	if work.byPut && head.Kept > maxKept && head.Kept > before {
		t.overfull = refusal.Invalidf("group %q would have %d members that are not superseded, over the limit of %d", g.Name, head.Kept, maxKept)
	}
}

// keepsOldestWithin reports whether k has a rule for one item of each unit within a span.
// Such a rule keeps the oldest member, so the next may come back when that has gone.
func keepsOldestWithin(k *retention.Keep) bool {
	return slices.ContainsFunc(keepSpans(k), func(s keepSpan) bool { return !s.span.IsZero() && !s.unit.IsZero() })
}

// askForVerdict has delivery judge g at the given time, or at once. The transaction has
// seized g, so it is the only writer of that task.
func (t *Tx) askForVerdict(g record.Group, at record.Instant) {
	id := fnv.New64a()
	id.Write([]byte(g.HeadNote()))
	t.writeTask(&record.Task{At: at, ID: id.Sum64() >> 1, Kind: record.Judge, Class: g.Class, Key: g.Name})
}

// judgeForTask does a Judge task.
func (t *Tx) judgeForTask(task *record.Task) (progressed bool) {
	g := record.Group{Class: task.Class, Name: task.Key}
	if !t.store.Seize(g.HeadNote()) {
		return false
	}
	t.Checkpoint()
	t.refreshGroup(g, true)
	t.endTask(task)
	if t.UndoIfLocked() != "" {
		t.requeue(task)
		return false
	}
	return true
}

// A verdict is what Keep says of one member.
type verdict struct {
	note driver.Note
	record.Listing
	retention.Verdict
}

// A judgement is one application of a Keep to a group.
type judgement struct {
	by      *record.Edition
	at      record.Instant
	all     bool // the superseded members are judged too
	newKeep bool // the group was last judged by another Keep, or by none
}

// judgeGroup sets the marks of g's members, and returns its new head. The transaction has
// seized g.
func (t *Tx) judgeGroup(g record.Group, old record.GroupHead, j judgement) record.GroupHead {
	by, asOf := j.by, j.at
	if !t.steppedBack(old.Newest) { // a transaction that read the time later may have come first
		asOf = record.Max(asOf, old.Newest)
	}
	verdicts := t.verdicts(g, &by.Contents, asOf, j.all)
	if len(verdicts) == 0 {
		t.store.SetNote(g.HeadNote(), nil)
		return record.GroupHead{}
	}
	head := record.GroupHead{Edition: by.Number}
	comesBack := false
	for _, v := range verdicts {
		if v.Created.Reached(asOf) {
			head.Newest = record.Max(head.Newest, v.Created)
		} else {
			head.Arrival = record.Sooner(head.Arrival, v.Created)
		}
		if v.Keep {
			head.Kept++
			comesBack = comesBack || v.Superseded
		}
	}
	if !j.all && (comesBack || t.reachesFurtherBack(&by.Contents, old.Newest, head.Newest)) {
		j.all = true
		return t.judgeGroup(g, old, j)
	}

	// Under a new Keep every member is fetched. The revision may clear its mark. And a
	// transaction that knew of no Keep may be removing it, without having seized the group.
	if !j.newKeep {
		verdicts = slices.DeleteFunc(verdicts, func(v verdict) bool { return v.Keep != v.Superseded })
	}
	t.applyVerdicts(verdicts, by, asOf)
	t.writeNote(g.HeadNote(), &head)
	if !head.Arrival.IsZero() && head.Arrival != old.Arrival && t.now.Before(head.Arrival) {
		t.askForVerdict(g, head.Arrival)
	}
	return head
}

// reachesFurtherBack reports whether a span of the class's Keep starts earlier when counted
// from is than from was. A month before 31 March is earlier in the day than one before the
// evening of 30 March, so this can happen even when a newer member joins.
func (t *Tx) reachesFurtherBack(class *record.Contents, was, is record.Instant) bool {
	zone := t.zoneOf(class)
	return slices.ContainsFunc(keepSpans(&class.Keep), func(s keepSpan) bool {
		return !s.span.IsZero() && s.span.SubtractFrom(is.Time().In(zone)).Before(s.span.SubtractFrom(was.Time().In(zone)))
	})
}

func (t *Tx) zoneOf(class *record.Contents) *time.Location {
	zone, err := loadZone(class.Zone)
	if err != nil {
		t.store.Fail(fmt.Errorf("the zone of a class cannot be loaded; import time/tzdata: %w", err))
		return time.UTC
	}
	return zone
}

// everyNote is a limit that no listing reaches, and that a store can add to in a 32-bit int.
const everyNote = 1 << 30

// verdicts applies Keep to the members of g that are kept, and to all the others or else
// the oldest of them. Leaving out the rest changes no verdict, unless that one comes back.
func (t *Tx) verdicts(g record.Group, class *record.Contents, at record.Instant, all bool) []verdict {
	most := 1
	if all {
		most = everyNote
	}
	kept, superseded := g.History(false), g.History(true)
	notes := append(t.store.Notes(kept, driver.After(kept), everyNote), t.store.Notes(superseded, driver.After(superseded), most)...)
	verdicts, times, zone := make([]verdict, len(notes)), make([]time.Time, len(notes)), t.zoneOf(class)
	for i, n := range notes {
		verdicts[i].note = n
		_, verdicts[i].Listing = record.ParseEntry(n.Name)
		times[i] = verdicts[i].Created.Time().In(zone)
	}
	given, err := class.Keep.Apply(at.Time(), times)
	if err != nil {
		t.store.Fail(err)
	}
	if t.store.Err() != nil {
		return nil
	}
	stays := make(map[record.Instant]retention.Verdict)
	for i, v := range given {
		if v.Keep {
			stays[verdicts[i].Created] = v
		}
	}
	for i := range verdicts { // members with equal Created stay while any of them does
		verdicts[i].Verdict = stays[verdicts[i].Created]
		if given[i].Keep {
			verdicts[i].Verdict = given[i]
		}
	}
	return verdicts
}

func (t *Tx) applyVerdicts(verdicts []verdict, by *record.Edition, at record.Instant) {
	notes := make([]driver.Note, len(verdicts))
	for i := range verdicts {
		notes[i] = verdicts[i].note
	}
	keys := t.pointees(notes)
	t.store.PrefetchRecords(keys)
	t.judgingBy = by.Number
	for i, key := range keys {
		t.applyVerdict(t.fetch(key), verdicts[i], by, at)
	}
	t.judgingBy = 0
}

// applyVerdict sets or clears the mark of one member.
func (t *Tx) applyVerdict(r *record.Record, v verdict, by *record.Edition, at record.Instant) {
	if !IsGrouped(r) || memberOf(r).Listed.Created != v.Created { // it cannot be read
		return
	}
	// A member may be further on, if a transaction has missed a revision. That leaves the
	// old edition in the head, so the group is judged again by the new Keep.
	if own := memberOf(r).Edition; own > by.Number && !t.edition(classOf(r), own).KeepsLike(&by.Contents) {
		return
	}
	mark := r.Marks.Get(retention.Superseded)
	switch {
	case v.Keep && !mark.IsZero():
		r.Marks.Set(retention.Superseded, record.Instant{})
	case !v.Keep && mark.IsZero():
		r.Marks.Set(retention.Superseded, at)
	default:
		return
	}
	t.save(r)
}

// keepReasons returns why Keep keeps r, if it does.
func (t *Tx) keepReasons(r *record.Record) []string {
	m, class := memberOf(r), t.keepOf(classOf(r))
	if class == nil || m.Listed == (record.Listing{}) || m.Listed.Superseded {
		return nil
	}
	entry := groupOf(m).Entry(m.Listed, r.Generation)
	for _, v := range t.verdicts(groupOf(m), &class.Contents, t.now, false) {
		if v.note.Name == entry {
			return v.Reasons
		}
	}
	return nil
}
