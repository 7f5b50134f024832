//go:build unix

package fuzz

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
)

// A note is one thing that a worker did. All workers read one clock.
type note struct {
	Worker uint64
	What   string
	Key    string
	At     time.Time
	Stage  bool `json:",omitzero"` // it is the event's, or the object has one

	Call    string         `json:",omitzero"`
	Due     time.Time      `json:",omitzero"` // the least deadline that the call gives, or the event's
	N       int            `json:",omitzero"` // of dependents, of the objects of a load, or of the step
	Cascade expiry.Cascade `json:",omitzero"`
	Error   string         `json:",omitzero"`

	Generation, Claim uint64 `json:",omitzero"`
}

// The values of Call, and of What for a call and for a handler.
const (
	put, extend, hold, step                   = "put", "extend", "hold", "step"
	touch, load                               = "touch", "load"
	holdPrefix, releasePrefix, expire, rescue = "hold prefix", "release prefix", "expire", "rescue"
	tried, acknowledged, tooLate, errored     = "tried", "acknowledged", "too late", "errored"
	began, acted, failed, succeeded, gaveUp   = "began", "acted", "failed", "succeeded", "gave up"

	reachedPath = "reached" // the Key is a fastPath
)

// A history is the notes on one key. The audit has them in order of time.
type history []note

// last returns the last note of a call with that outcome, or nil.
func (h history) last(call, what string) *note {
	for i, n := range slices.Backward(h) {
		if n.Call == call && n.What == what {
			return &h[i]
		}
	}
	return nil
}

// first returns the first such note of the handler of the expiry or the stage, or nil.
func (h history) first(what string, stage bool) *note {
	if i := slices.IndexFunc(h, func(n note) bool { return n.What == what && n.Stage == stage }); i >= 0 {
		return &h[i]
	}
	return nil
}

// acts returns the notes that show a handler of the expiry free to delete.
func (h history) acts() history {
	return slices.DeleteFunc(slices.Clone(h), func(n note) bool { return n.Claim == 0 || n.Stage })
}

// A ledger collects the notes of all workers.
type ledger struct {
	mu    sync.Mutex
	byKey map[string]history
}

func newLedger() *ledger { return &ledger{byKey: make(map[string]history)} }

func (l *ledger) add(n note) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byKey[n.Key] = append(l.byKey[n.Key], n)
}

// matching returns the notes for which f is true.
func (l *ledger) matching(f func(note) bool) (notes []note) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, h := range l.byKey {
		for _, n := range h {
			if f(n) {
				notes = append(notes, n)
			}
		}
	}
	return notes
}

func (l *ledger) count(what string) int {
	return len(l.matching(func(n note) bool { return n.What == what }))
}

func (l *ledger) wantNoErrors(t *testing.T) {
	t.Helper()
	for _, n := range l.matching(func(n note) bool { return n.What == errored }) {
		t.Errorf("%s of %s failed: %s", n.Call, n.Key, n.Error)
	}
}

// underWay reports what the notes leave unfinished of one worker's doing.
func (l *ledger) underWay(worker uint64) (write, handler, cascade bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, h := range l.byKey {
		var lastCall, lastEvent note
		for _, n := range h {
			switch {
			case n.Worker != worker:
			case n.Call != "":
				lastCall = n
			default:
				lastEvent = n
			}
		}
		write = write || lastCall.What == tried
		handler = handler || lastEvent.What == began
		if owner, _, ok := strings.Cut(key, "/"); ok && lastEvent.What != "" {
			cascade = cascade || h.first(succeeded, false) == nil || l.byKey[owner].first(succeeded, false) == nil
		}
	}
	return write, handler, cascade
}

// audit checks the notes of workers that have all ended against the objects that
// are left once nothing is due.
func (l *ledger) audit(t *testing.T, left map[string]status) {
	t.Helper()
	for _, h := range l.byKey {
		slices.SortStableFunc(h, func(a, b note) int { return a.At.Compare(b.At) })
	}
	faults, keyOf := 0, make(map[uint64]string)
	for key, h := range l.byKey {
		fault := cmp.Or(h.claimFault(keyOf), l.fault(key, left))
		if fault == "" {
			continue
		}
		text := ""
		for _, n := range h[:min(len(h), 20)] {
			text += fmt.Sprintf("\n%s worker %d: %s %s, stage %t, claim %d", n.At.Format("05.000000"), n.Worker, n.Call, n.What, n.Stage, n.Claim)
		}
		t.Errorf("%s %s%s", key, fault, text)
		if faults++; faults == 5 {
			t.FailNow()
		}
	}
	for key := range left {
		if l.byKey[key] == nil && !l.regretted(key) {
			t.Fatalf("%s leaked: it is left without having been delivered", key)
		}
	}
}

// claimFault checks that handlers took turns, in order of claim, and that a
// generation belongs to one key.
func (h history) claimFault(keyOf map[uint64]string) string {
	var claim uint64
	for _, n := range h {
		switch {
		case n.Claim == 0:
			continue
		case n.Claim < claim || n.Claim == claim && n.What == began:
			return fmt.Sprintf("had two handlers: claim %d acted after claim %d", n.Claim, claim)
		case cmp.Or(keyOf[n.Generation], n.Key) != n.Key:
			return "has the generation of " + keyOf[n.Generation]
		}
		claim, keyOf[n.Generation] = n.Claim, n.Key
	}
	return ""
}

func (l *ledger) fault(key string, left map[string]status) string {
	h := l.byKey[key]
	s, exists := left[key]
	switch {
	case h.last(expire, tried) != nil:
		return l.rescueFault(key, left)
	case l.regretted(key): // its owner answers for it
		return ""
	case h.last(step, tried) != nil:
		return h.stepFault(s, exists)
	case h.last(load, tried) != nil:
		return l.loadFault(key)
	case h.last(put, tried) != nil:
		return cmp.Or(h.earlyFault(), h.endFault(s, exists), l.familyFault(key))
	case exists:
		return "leaked: it is a dependent or part of a load, and is left"
	}
	return ""
}

// stepFault allows the state after the last step that was acknowledged, or tried.
func (h history) stepFault(s status, exists bool) string {
	var got, want string
	if exists {
		got = summary(s)
	}
	if n := h.last(step, acknowledged); n != nil {
		want = steps[n.N-1].want
	}
	switch {
	case len(h.acts()) > 0:
		return "was delivered, though it is never due"
	case got != want && got != steps[h.last(step, tried).N-1].want:
		return fmt.Sprintf("lost a write: it is %q, want %q", got, want)
	}
	return ""
}

func (h history) earlyFault() string {
	declared, extended, held := h.last(put, tried), h.last(extend, acknowledged), h.last(hold, acknowledged)
	touched, warned, released := h.last(touch, acknowledged), h.first(succeeded, true), h.last(releasePrefix, tried)
	for _, act := range h.acts() {
		switch {
		case act.At.Before(declared.Due):
			return fmt.Sprint("was delivered early by ", declared.Due.Sub(act.At))
		case extended != nil && act.At.After(extended.At) && act.At.Before(extended.Due):
			return "was delivered before its extended deadline"
		case touched != nil && act.At.Before(touched.Due):
			return "was delivered before the deadline of its last Touch"
		case touched != nil && act.Due.Before(touched.Due): // which shows even if delivery is late
			return "lost its last Touch"
		case held != nil && act.At.After(held.At):
			return "was delivered while it was held"
		case h.last(holdPrefix, tried) != nil && (released == nil || act.At.Before(released.At)):
			return "was delivered under a prefix hold"
		case declared.Stage && (warned == nil || act.At.Sub(warned.At) < notice):
			return "was delivered without the full notice"
		}
	}
	return ""
}

func (h history) endFault(s status, exists bool) string {
	held := len(s.Holds) > 0
	known := h.last(put, acknowledged) != nil || len(h.acts()) > 0
	switch {
	case h.last(hold, acknowledged) != nil && !held:
		return "lost its hold"
	case h.last(hold, acknowledged) == nil && h.last(hold, tooLate) != nil && held:
		return "has a hold that was refused"
	case exists && h.last(holdPrefix, tried) != nil && h.last(releasePrefix, acknowledged) == nil:
	case exists && !held:
		return "leaked: it is " + string(s.Phase)
	case !exists && known && h.first(succeeded, false) == nil:
		return "was lost: it is gone, though no handler succeeded"
	}
	return ""
}

// familyFault checks that an owner's dependents went with it, and in the right order.
func (l *ledger) familyFault(key string) string {
	owner := l.byKey[key]
	declared := owner.last(put, tried)
	for i := range declared.N {
		dependent := l.byKey[dependentKey(key, i)]
		if len(owner.acts())+len(dependent) == 0 {
			continue // the Update did not commit
		}
		before, after := dependent, owner
		if declared.Cascade == expiry.OwnerFirst {
			before, after = owner, dependent
		}
		switch done := before.first(succeeded, false); {
		case done == nil || after.first(succeeded, false) == nil:
			return fmt.Sprint("went without dependent ", i, ", or that without it")
		case after.first(began, false).At.Before(done.At):
			return fmt.Sprint("and dependent ", i, " did not go ", declared.Cascade)
		case dependent[0].At.Before(declared.Due):
			return fmt.Sprint("took dependent ", i, " early")
		}
	}
	return ""
}

// regretted reports whether key is a dependent of an owner that was to be rescued.
func (l *ledger) regretted(key string) bool {
	owner, _, ok := strings.Cut(key, "/")
	return ok && l.byKey[owner].last(expire, tried) != nil
}

// rescueFault checks that a cascade was unwound whole, or else went as far as it could.
func (l *ledger) rescueFault(key string, left map[string]status) string {
	h := l.byKey[key]
	owner, exists := left[key]
	switch rescued := owner.Phase == expiry.Live; {
	case !exists && h.last(expire, acknowledged) == nil && len(h.acts()) == 0:
		return "" // the Update did not commit
	case !exists:
		return "went before a dependent that is held"
	case rescued && h.last(expire, acknowledged) != nil && h.last(rescue, tried) == nil:
		return "lost its Expire"
	case !rescued && h.last(rescue, acknowledged) != nil:
		return "lost its rescue: it is " + string(owner.Phase)
	}
	for i := range h.last(expire, tried).N {
		d, exists := left[dependentKey(key, i)]
		switch {
		case !exists && (i == 0 || l.byKey[dependentKey(key, i)].first(succeeded, false) == nil):
			return fmt.Sprint("lost dependent ", i)
		case exists && owner.Phase == expiry.Live && (d.Phase != expiry.Live || !slices.Equal(d.Owners, []string{key})):
			return fmt.Sprint("is rescued, but dependent ", i, " is ", d.Phase, " with the owners ", d.Owners)
		case exists && owner.Phase != expiry.Live && i > 0:
			return fmt.Sprint("leaked dependent ", i)
		}
	}
	return ""
}

// auditJournal checks that an entry was committed just if its change was.
func (l *ledger) auditJournal(t *testing.T, journal []expiry.JournalEntry, left map[string]status) {
	t.Helper()
	type deed struct {
		key    string
		action expiry.Action
	}
	entries := make(map[deed]int)
	for _, e := range journal {
		entries[deed{cmp.Or(e.Key, e.Prefix), e.Action}]++
	}
	for key, h := range l.byKey {
		want := func(action expiry.Action, surely, possibly bool) {
			if n := entries[deed{key, action}]; n > 1 || n == 0 && surely || n == 1 && !possibly {
				t.Errorf("the journal has %d entries that %s was %s", n, key, action)
			}
		}
		_, exists := left[key]
		expired := !exists && h.first(succeeded, false) != nil
		want(expiry.ActionExpired, expired, expired)
		for call, action := range map[string]expiry.Action{
			hold: expiry.ActionHeld, holdPrefix: expiry.ActionHeld, releasePrefix: expiry.ActionReleased,
			expire: expiry.ActionForced, rescue: expiry.ActionRescued,
		} {
			if h.last(call, tried) != nil {
				want(action, h.last(call, acknowledged) != nil, h.last(call, tooLate) == nil)
			}
		}
	}
}
