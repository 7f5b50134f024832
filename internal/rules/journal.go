package rules

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/retention"
)

// An entry must commit with its change, and a reader that follows a cursor must miss
// none. But transactions commit in another order than they draw their IDs, so no ID
// can be a cursor. Hence two stages. A transaction writes its entries as a pending
// page. Readers then take turns to give the pending pages numbers, and a page that
// commits late simply gets a later one.

// maxPageEntries bounds a page, for an Update of very many objects.
const maxPageEntries = 256

// pagesAtOnce is how many pages one transaction reads, numbers or removes.
const pagesAtOnce = 64

var immediately = retention.Relative(retention.Period{})

// SetJournal sets how long new entries stay.
func (t *Tx) SetJournal(keep retention.Policy) error {
	if err := checkJournalPolicy(keep); err != nil {
		return err
	}
	detail := "journal: " + keep.String()
	if keep.Equal(immediately) {
		keep, detail = retention.Policy{}, "journal: off"
	}
	if keep.Equal(t.header.Journal) {
		return nil
	}
	if keep.IsZero() { // it is the journal's last entry, and stays as long as the others
		t.enter(record.JournalEntry{Action: record.ActionConfigured, Detail: detail})
		t.writeJournal()
	}
	t.editControls(func(h *record.Header) { h.Journal, h.Journaled = keep, true })
	t.enter(record.JournalEntry{Action: record.ActionConfigured, Detail: detail})
	return nil
}

// checkJournalPolicy accepts a plain length, never and immediately.
func checkJournalPolicy(keep retention.Policy) error {
	if keep.IsZero() {
		return refusal.Invalidf("the journal's policy is unset; the policy \"immediately\" switches the journal off")
	}
	if err := checkPolicy("the journal's policy", keep); err != nil {
		return err
	}
	if keep.Equal(retention.Never()) || keep.Equal(immediately) {
		return nil
	}
	if length, err := retention.ParsePeriod(keep.String()); err != nil || !keep.Equal(retention.Relative(length)) {
		return refusal.Invalidf("the journal's policy is %q; it must be a plain length such as 90d, or never, or immediately", keep)
	}
	return nil
}

func (t *Tx) journaling() bool { return !t.header.Journal.IsZero() }

// SeemsToJournal reports whether the journal was on when a transaction last looked. The
// next may then need an ID for a page.
func (rs *Rules) SeemsToJournal() bool { return !rs.latestHeader().Journal.IsZero() }

// enter adds an entry to the journal, if that is on.
func (t *Tx) enter(e record.JournalEntry) {
	if t.journaling() {
		e.Actor = t.actor()
		*t.newEntry() = e
	}
}

// spareEntries holds buffers for the entries of a transaction, which are all zero.
var spareEntries = sync.Pool{New: func() any { return new([maxPageEntries]record.JournalEntry) }}

// newEntry adds an empty entry to the journal, which is on.
func (t *Tx) newEntry() *record.JournalEntry {
	if t.entries == nil {
		t.entries = spareEntries.Get().(*[maxPageEntries]record.JournalEntry)[:0]
	}
	t.entries = slices.Grow(t.entries, 1)[:len(t.entries)+1]
	return &t.entries[len(t.entries)-1]
}

// dropEntries takes back all but the first n.
func (t *Tx) dropEntries(n int) {
	clear(t.entries[n:])
	t.entries = t.entries[:n]
}

// enterFor adds an entry about r, with the name of a hold or a stage.
func (t *Tx) enterFor(r *record.Record, action record.Action, name string) {
	if t.journaling() {
		t.newEntryFor(r, action, name)
	}
}

func (t *Tx) newEntryFor(r *record.Record, action record.Action, name string) *record.JournalEntry {
	e := t.newEntry()
	e.Action, e.Actor, e.Name = action, t.actor(), name
	e.Key, e.Generation, e.Class, e.Policy, e.Deadline = r.Key, r.Generation, classOf(r), r.Policy, r.Deadline
	return e
}

// enterResult adds the entry for the result of a stage of r, or else of its expiry.
func (t *Tx) enterResult(r *record.Record, action record.Action, stage retention.Mark, why Why) {
	if !t.journaling() {
		return
	}
	e := t.newEntryFor(r, action, string(stage))
	if stage == "" && why.Cause == 0 {
		why = whyOf(r)
	}
	e.Cause, e.Via = why.Cause, why.Via
	if action == record.ActionGaveUp { // a handler's own words may quote a value
		e.Detail = fmt.Sprintf("after attempt %d", tryOf(r, stage).Attempts)
	}
}

// Why is what has made an object due.
type Why struct {
	Cause record.Cause
	Via   string // the owner that takes it along
}

func whyOf(r *record.Record) (why Why) {
	_, why.Cause = cause(r)
	if why.Cause == record.OwnerExpired {
		why.Via = takenBy(r)
	}
	return why
}

// takenBy returns the key of the owner that takes r along, if that is known.
func takenBy(r *record.Record) string {
	if ties := r.Ties(); ties.Via != "" || len(ties.Edges[record.Owns]) == 0 {
		return ties.Via
	}
	return r.Tied.Edges[record.Owns][0]
}

// enterNewPolicy adds an entry if a call has changed what decides when r goes.
func (t *Tx) enterNewPolicy(was, r *record.Record) {
	if !t.journaling() || !was.Exists() {
		return
	}
	var changes []string
	if !was.Policy.Equal(r.Policy) {
		changes = append(changes, fmt.Sprintf("its policy was %q", was.Policy))
	}
	if old, floor := was.Ties().NotBefore, r.Ties().NotBefore; !old.Equal(floor) {
		changes = append(changes, fmt.Sprintf("its NotBefore was %q, and is %q", old, floor))
	}
	old, m := cmp.Or(memberOf(was), &noMember), cmp.Or(memberOf(r), &noMember)
	switch {
	case old.Class != m.Class:
		changes = append(changes, fmt.Sprintf("its class was %q", old.Class))
	case old.Inherits && !m.Inherits:
		changes = append(changes, "it now has a policy of its own")
	case m.Inherits && !old.Inherits:
		changes = append(changes, "it now has its class's policy")
	}
	if len(changes) > 0 {
		t.newEntryFor(r, record.ActionPolicyChanged, "").Detail = strings.Join(changes, "; ")
	}
}

// writeJournal stores the transaction's entries. By now it has locked all its objects that
// exist, so the IDs of the pages are in the true order of each key's changes.
func (t *Tx) writeJournal() {
	var end record.Instant
	if at, ok := t.header.Journal.DeadlineFunc(func(retention.Mark) time.Time { return t.now.Time() }); ok {
		end = inRange(at, new(record.Instant))
	}
	t.store.DropStaleIDs() // the order of pages is that of each key's entries
	for entries := range slices.Chunk(t.entries, maxPageEntries) {
		t.WritePage(&record.JournalPage{ID: t.store.NextID(), At: t.now, End: end, Entries: entries})
	}
	t.dropEntries(0)
	if cap(t.entries) == maxPageEntries {
		spareEntries.Put((*[maxPageEntries]record.JournalEntry)(t.entries[:maxPageEntries]))
	}
	t.entries = nil
}

// WritePage stores a page of the journal, and when to remove it.
func (t *Tx) WritePage(page *record.JournalPage) {
	name := page.Name()
	if !page.End.IsZero() {
		t.writePointer(page.EndName(), name)
		t.noteDuty(page.End)
	}
	t.writeNote(name, page)
}

// HasPendingPages reports whether any page waits for a number.
func (t *Tx) HasPendingPages() bool {
	_, ok := t.store.FirstNote(record.PendingPages)
	return ok
}

// NumberPages gives numbers to the first pending pages. It reports whether it had its
// turn, and if so whether more may be pending.
func (t *Tx) NumberPages() (hadTurn, more bool) {
	if !t.store.Seize(record.JournalNote) {
		return false, false
	}
	if t.Importing() { // the journal is incomplete
		return true, false
	}
	var head record.JournalHead
	t.readNote(record.JournalNote, &head)
	pending := t.store.Notes(record.PendingPages, driver.After(record.PendingPages), pagesAtOnce)
	for _, n := range pending {
		var page record.JournalPage
		t.decodeNote(n, &page)
		head.Last++
		page.Number, page.Stamp = head.Last, rand.Uint32()
		t.store.SetNote(n.Name, nil)
		t.WritePage(&page)
	}
	if len(pending) > 0 {
		t.writeNote(record.JournalNote, &head)
	}
	return true, len(pending) == pagesAtOnce
}

// Pages returns the first numbered pages from the given number on, and the last number
// that has been given.
func (t *Tx) Pages(from uint64) (pages []record.JournalPage, last uint64) {
	var head record.JournalHead
	t.readNote(record.JournalNote, &head)
	stored := t.store.Notes(record.NumberedPage(from), driver.After(record.NumberedPages), pagesAtOnce)
	pages = make([]record.JournalPage, len(stored))
	for i, n := range stored {
		t.decodeNote(n, &pages[i])
	}
	return pages, head.Last
}

// NextPageEnd returns when a page is next to be removed. That is none while the engine
// is paused: its clock may be wrong.
func (t *Tx) NextPageEnd() record.Instant {
	if !t.header.Journaled || len(t.header.Pauses) > 0 || t.HasNewGap() {
		return record.Instant{}
	}
	first, ok := t.store.FirstNote(record.PageEnds)
	if !ok {
		return record.Instant{}
	}
	return record.EndOf(first.Name)
}

// removePages removes some of the pages whose time has come. It reports false if
// another transaction was in the way.
func (t *Tx) removePages() (progressed bool) {
	if !t.store.Seize(record.JournalNote) {
		return false
	}
	if !t.NextPageEnd().Reached(t.now) {
		return true
	}
	notYet := record.JournalPage{End: t.now.Add(1)}
	ended := t.store.Notes(record.PageEnds, notYet.EndName(), notesPage)
	for i, name := range t.pointees(ended) {
		t.store.SetNote(ended[i].Name, nil)
		t.store.SetNote(name, nil)
	}
	return true
}
