package rules

import (
	"slices"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
)

// A brake that only counted would let a wrong clock delete Max objects before it
// tripped. So before any event starts, delivery reads through all that is due and adds
// it up by brake. If one has less left than that, it trips, and nothing has gone.
// Otherwise that many events are cleared, and need no second look.
//
// The reading takes views, which lock nothing, and a page of the queue each.

// A LookAhead is one such reading. Once it is done, it does not change.
type LookAhead struct {
	Done    bool
	Cleared int    // how many events it has judged that a brake covers
	Trips   []Trip // the brakes that are short

	prompt string         // the key that was at the head of the queue
	until  record.Instant // it reads what wakes by then
	stamp  uint64         // of the controls that it has judged by
	owners map[string]bool

	from       record.Position // where the next page starts
	within     string          // the owner there, if its dependents have been begun
	after      uint64          // the last generation of those
	allowances []record.Allowance
	brakes     map[string]*Trip // by class
	lastBrake  *Trip            // the one of those that was last added to
}

// NewLookAhead begins one for what wakes by the given time, for the sake of the
// record under key.
func NewLookAhead(key string, until record.Instant) *LookAhead {
	return &LookAhead{prompt: key, until: until, owners: make(map[string]bool), brakes: make(map[string]*Trip)}
}

// From returns where the next page starts.
func (a *LookAhead) From() record.Position { return a.from }

// ValidIn reports whether a, which may be nil, is done and was judged by the controls
// that t has.
func (a *LookAhead) ValidIn(t *Tx) bool { return a != nil && a.Done && a.stamp == t.header.Stamp }

// clears reports whether a has judged the named stage of r, or else its expiry.
func (a *LookAhead) clears(t *Tx, r *record.Record, stage retention.Mark, cleared int) bool {
	switch {
	case !a.ValidIn(t) || len(a.Trips) > 0:
		return false
	case r.Key == a.prompt && cleared == a.Cleared: // a second look would find the same
		return true
	case stage == "" && takesDependents(r):
		return a.owners[r.Key]
	}
	return cleared > 0 && r.Wake.Reached(a.until)
}

// takesDependents reports whether r's expiry has yet to make others due.
func takesDependents(r *record.Record) bool {
	ties := r.Ties()
	return ties.Referrers[record.Owns] > 0 && ties.Cascade != record.Orphan && !draining(r)
}

// LookAhead reads the next page for a. The transaction is a view.
func (t *Tx) LookAhead(a *LookAhead) {
	if a.stamp == 0 {
		a.allowances = t.readAllowances()
	}
	a.stamp = t.header.Stamp
	if t.lookAheadPlain(a) {
		return
	}
	t.store.OpenQueue(a.from, t.rules.Traits.StepSize, a.until)
	t.PrefetchControls()
	for !t.Full() && !a.Done {
		r, next := t.store.Head()
		if r == nil {
			a.Done = !next.Reached(a.until)
			break
		}
		if t.judge(a, r) {
			t.store.Pass()
		}
	}
	a.from = t.store.Bookmark()
}

// judge adds up the events of r and of its dependents, and reports whether it is
// through with them.
func (t *Tx) judge(a *LookAhead, stored *record.Record) (through bool) {
	r, ok := t.ifDeliverable(stored)
	if !ok {
		return true
	}
	goes := expiresAt(r).Reached(a.until)
	if a.within != r.Key {
		t.addUp(a, r, t.overdueStages(r, a.until)+uncounted(&r.Try, goes && r.Try.RetryAt.Before(a.until.Add(1))))
		a.within, a.after = r.Key, 0
	}
	if !goes || !takesDependents(r) {
		return true
	}
	a.owners[r.Key] = true
	page := t.store.Referrers(r.Key, record.Owns, a.after, sweepSize)
	for _, ref := range page {
		d, ok := t.ifDeliverable(t.store.Get(ref.Key))
		if ok && t.goesOnlyWith(d, r, a.until) {
			t.addUp(a, d, uncounted(&d.Try, true))
		}
		a.after = ref.Generation
	}
	return len(page) < sweepSize
}

// ifDeliverable returns r as the controls make it, unless none of its events can start.
func (t *Tx) ifDeliverable(stored *record.Record) (r *record.Record, ok bool) {
	if !stored.Exists() || stored.Ties().Drain.Ended || expiring(stored) {
		return nil, false
	}
	r = t.AsSeen(stored)
	if len(t.header.Pauses) > 0 || r.Tied != nil { // only then can it be paused
		return r, !t.Paused(r) && !t.isTripped(r)
	}
	return r, true
}

func (t *Tx) isTripped(r *record.Record) bool {
	class, _ := t.brakeOf(r)
	return t.tripped(class)
}

// uncounted returns 1 for an event that is due and has yet to be counted, or else 0.
func uncounted(try *record.Try, due bool) int {
	if due && !try.Counted && !try.GaveUp {
		return 1
	}
	return 0
}

// overdueStages counts the stages of r that a handler would get by the given time.
func (t *Tx) overdueStages(r *record.Record, by record.Instant) (n int) {
	stages := r.Ties().Stages
	for i := range stages {
		s := &stages[i]
		handled := !t.rules.AutoStages || s.Required && t.header.HandlesStages
		n += uncounted(&s.Try, handled && runsAt(r, s).Reached(by))
	}
	return n
}

// goesOnlyWith reports whether d is not due itself, and would go with the given owner.
// Of several owners that are all due, it goes with the last by key.
func (t *Tx) goesOnlyWith(d, owner *record.Record, by record.Instant) bool {
	if guarded(d) || d.DueAt.Reached(by) || !notBefore(d, new(record.Instant)).Reached(by) {
		return false
	}
	return !slices.ContainsFunc(d.Ties().Edges[record.Owns], func(key string) bool {
		if key == owner.Key {
			return false
		}
		other := t.AsSeen(t.store.Get(key))
		return !draining(other) && (key > owner.Key || !expiresAt(other).Reached(by))
	})
}

// addUp counts n events of r, as Admit would.
func (t *Tx) addUp(a *LookAhead, r *record.Record, n int) {
	class, brake := t.brakeOf(r)
	if brake.Max > 0 {
		a.Cleared += n
	}
	for ; n > 0; n-- {
		i := findAllowance(a.allowances, r, false)
		if i < 0 {
			break
		}
		a.allowances[i].N--
	}
	if n == 0 || brake.Max == 0 {
		return
	}
	sum := t.sumOf(a, class, brake)
	if sum.Due <= sum.Left && sum.Due+n > sum.Left {
		a.Trips = append(a.Trips, Trip{Class: class, Brake: brake, Due: sum.Left + 1, Left: sum.Left})
		a.Done = a.Done || class == "" // that pauses all
	}
	sum.Due += n
}

// sumOf returns what a has added up for a brake.
func (t *Tx) sumOf(a *LookAhead, class string, brake record.Brake) *Trip {
	if a.lastBrake != nil && a.lastBrake.Class == class {
		return a.lastBrake
	}
	if a.brakes[class] == nil {
		var tally record.Tally
		t.readTally(class, brake, &tally)
		a.brakes[class] = &Trip{Class: class, Brake: brake, Left: max(brake.Max-tally.Events, 0)}
	}
	a.lastBrake = a.brakes[class]
	return a.lastBrake
}
