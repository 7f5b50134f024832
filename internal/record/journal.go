package record

import "github.com/lapse/lapse/retention"

// The names of the journal's notes, or what they start with.
const (
	JournalNote   = "journal"  // the JournalHead
	PendingPages  = "pending/" // a JournalPage that has no number yet, by ID
	NumberedPages = "page/"    // a JournalPage, by Number
	PageEnds      = "end/"     // a Pointer to a page that is to be removed, by End and ID
)

// A JournalHead holds the Number of the last page that has been given one.
type JournalHead struct{ Last uint64 }

func (h *JournalHead) fields(c *coder) { number(c, 2, &h.Last) }

// A JournalPage holds entries that one transaction has written.
type JournalPage struct {
	ID     uint64 // drawn after that transaction had locked its objects
	Number uint64 // from 1; 0: it is pending
	Stamp  uint32 // drawn with the Number, which a store that is restored gives again
	At     Instant
	End    Instant // when it is to be removed; none: never

	Entries []JournalEntry
}

func (p *JournalPage) fields(c *coder) {
	number(c, 2, &p.ID)
	number(c, 4, &p.Number)
	number(c, 6, &p.Stamp)
	c.instant(8, &p.At)
	c.instant(10, &p.End)
	list(c, 12, &p.Entries)
}

// Name returns the name of p's note.
func (p *JournalPage) Name() string {
	if p.Number == 0 {
		return PendingPages + sortableNumber(p.ID)
	}
	return NumberedPage(p.Number)
}

// NumberedPage returns the name of the page with the given Number.
func NumberedPage(number uint64) string { return NumberedPages + sortableNumber(number) }

// EndName returns the name of the note that says when to remove p.
func (p *JournalPage) EndName() string { return PageEnds + sortable(p.End) + sortableNumber(p.ID) }

// EndOf returns the time in a name that EndName has given.
func EndOf(name string) Instant { return unsortable(name[len(PageEnds):]) }

// A JournalEntry is that of package expiry, without what its page holds.
type JournalEntry struct {
	Action      Action
	Actor       string
	Key, Prefix string
	Generation  uint64
	Class, Name string
	Cause       Cause
	Via         string
	Policy      retention.Policy
	Deadline    Instant
	Detail      string
}

func (e *JournalEntry) fields(c *coder) {
	text(c, 2, &e.Action)
	text(c, 3, &e.Actor)
	text(c, 5, &e.Key)
	text(c, 7, &e.Prefix)
	number(c, 9, &e.Generation)
	text(c, 11, &e.Class)
	text(c, 13, &e.Name)
	number(c, 15, &e.Cause)
	text(c, 17, &e.Via)
	c.policy(19, &e.Policy)
	c.instant(21, &e.Deadline)
	text(c, 23, &e.Detail)
}

// An Action is that of package expiry.
type Action string

// The actions.
const (
	ActionExpired       Action = "expired"
	ActionStaged        Action = "staged"
	ActionGaveUp        Action = "gave-up"
	ActionForced        Action = "forced"
	ActionRemoved       Action = "removed"
	ActionUntracked     Action = "untracked"
	ActionRescued       Action = "rescued"
	ActionRetried       Action = "retried"
	ActionHeld          Action = "held"
	ActionReleased      Action = "released"
	ActionPolicyChanged Action = "policy-changed"
	ActionPaused        Action = "paused"
	ActionResumed       Action = "resumed"
	ActionConfigured    Action = "configured"
)

// Actions lists them all.
var Actions = []Action{
	ActionExpired, ActionStaged, ActionGaveUp, ActionForced, ActionRemoved, ActionUntracked, ActionRescued,
	ActionRetried, ActionHeld, ActionReleased, ActionPolicyChanged, ActionPaused, ActionResumed, ActionConfigured,
}
