package expiry

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/lapse/lapse/internal/engine"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/internal/rules"
	"github.com/lapse/lapse/retention"
)

// A JournalEntry tells of one thing that happened. It commits with its change or not at
// all, and never holds a value.
type JournalEntry struct {
	Cursor      string // its place in the journal
	At          time.Time
	Action      Action
	Actor       string // see [WithActor]; empty for the engine's own work
	Key, Prefix string // Prefix is that of a prefix hold or an allowance
	Generation  uint64
	Class       string
	Name        string // of the hold, stage or pause
	Cause       Cause
	Via         string           // the owner that took it along
	Policy      retention.Policy // in force
	Deadline    time.Time
	Detail      string // for people; the wording may change
}

// An Action is a kind of [JournalEntry].
type Action string

// The actions. The first three are written when a handler's result is recorded, and the
// others when a call has changed something.
const (
	ActionExpired = Action(record.ActionExpired)
	ActionStaged  = Action(record.ActionStaged)
	ActionGaveUp  = Action(record.ActionGaveUp)

	ActionForced    = Action(record.ActionForced) // by Expire
	ActionRemoved   = Action(record.ActionRemoved)
	ActionUntracked = Action(record.ActionUntracked)
	ActionRescued   = Action(record.ActionRescued)
	ActionRetried   = Action(record.ActionRetried)
	ActionHeld      = Action(record.ActionHeld)     // a key or a prefix
	ActionReleased  = Action(record.ActionReleased) // a key or a prefix

	// ActionPolicyChanged is for the Policy, NotBefore or Class of an object that existed.
	ActionPolicyChanged = Action(record.ActionPolicyChanged)

	ActionPaused     = Action(record.ActionPaused)
	ActionResumed    = Action(record.ActionResumed)
	ActionConfigured = Action(record.ActionConfigured) // any other control
)

// SetJournal says how long the entries that are written from now on will stay: for a
// plain length such as retention.Relative(retention.Days(90)), or for ever, by
// [retention.Never]. The policy "immediately", a length of zero, switches the journal
// off, as it is at first. No entry is removed while the engine is paused.
func (e *Engine[V]) SetJournal(ctx context.Context, keep retention.Policy) error {
	return opError("set journal", e.engine.Control(ctx, func(t *rules.Tx) error { return t.SetJournal(keep) }))
}

// A JournalQuery selects the entries that match all of its fields. A zero field matches
// every entry.
type JournalQuery struct {
	Key, Prefix string // the entry's Key is this; its Key or Prefix starts with this
	Action      Action
	From, Until time.Time // At is neither before From nor after Until
	Cursor      string    // it comes after the entry that had this
}

func (q *JournalQuery) check() (after engine.Cursor, err error) {
	if q.Action != "" && !slices.Contains(record.Actions, record.Action(q.Action)) {
		return after, refusal.Invalidf("JournalQuery.Action %.40q is none of %q", q.Action, record.Actions)
	}
	return engine.ParseCursor(q.Cursor)
}

func (q *JournalQuery) matches(e *engine.Entry) bool {
	return (q.Key == "" || e.Key == q.Key) &&
		(strings.HasPrefix(e.Key, q.Prefix) || strings.HasPrefix(e.Prefix, q.Prefix)) &&
		(q.Action == "" || q.Action == Action(e.Action)) &&
		(q.From.IsZero() || !e.At.Time().Before(q.From)) &&
		(q.Until.IsZero() || !e.At.Time().After(q.Until))
}

// Journal yields the entries that match q, in the order in which they were numbered.
// Those of one key are in their true order, but for one race on PostgreSQL that
// docs/controls.md describes. At may go back. A reader that goes on from the last Cursor
// that it saw misses none. A cursor from a history that the store has lost, as after a
// restore, is [ErrInvalid].
//
// It reads every entry after the cursor, and none of a transaction that is still open.
// The loop may call the Engine. An error is the last thing yielded.
func (e *Engine[V]) Journal(ctx context.Context, q JournalQuery) iter.Seq2[JournalEntry, error] {
	return func(yield func(JournalEntry, error) bool) {
		after, err := q.check()
		if err != nil {
			yield(JournalEntry{}, opError("journal", err))
			return
		}
		for entry, err := range e.engine.Journal(ctx, after) {
			if err != nil {
				yield(JournalEntry{}, opError("journal", err))
				return
			}
			if q.matches(&entry) && !yield(reportEntry(&entry), nil) {
				return
			}
		}
	}
}

func reportEntry(e *engine.Entry) JournalEntry {
	return JournalEntry{
		Cursor:     e.Cursor.String(),
		At:         e.At.Time(),
		Action:     Action(e.Action),
		Actor:      e.Actor,
		Key:        e.Key,
		Prefix:     e.Prefix,
		Generation: e.Generation,
		Class:      e.Class,
		Name:       e.Name,
		Cause:      Cause(e.Cause.String()),
		Via:        e.Via,
		Policy:     e.Policy,
		Deadline:   e.Deadline.Time(),
		Detail:     e.Detail,
	}
}
