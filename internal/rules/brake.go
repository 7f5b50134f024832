package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/retention"
)

// A brake counts events as they are claimed, in a tally that all replicas share. So
// that Max is exact, only one step at a time may count: the one that has seized the
// allowances. No call reads a tally, so none waits for that.

const (
	leastGap      = 10 * time.Millisecond
	maxAllowances = 1024
)

func checkBrake(b record.Brake) error {
	switch {
	case b.Max < 0 || b.Per < 0 || b.MaxGap < 0:
		return refusal.Invalidf("a field of the Brake is negative; zero means no limit")
	case b.Max > 0 && b.Per == 0:
		return refusal.Invalidf("Brake.Max needs a Per, the time in which that many events may start")
	case b.MaxGap > 0 && b.MaxGap < leastGap:
		return refusal.Invalidf("Brake.MaxGap is %v; it must be at least %v, or zero for no limit", b.MaxGap, leastGap)
	}
	return nil
}

func describeBrake(b record.Brake) string {
	var parts []string
	if b.Max > 0 {
		parts = append(parts, fmt.Sprintf("at most %d events in %v", b.Max, retention.Exactly(b.Per)))
	}
	if b.MaxGap > 0 {
		parts = append(parts, fmt.Sprintf("a gap of at most %v", retention.Exactly(b.MaxGap)))
	}
	return cmp.Or(strings.Join(parts, ", and "), "none")
}

// SetBrake replaces the engine's brake.
func (t *Tx) SetBrake(b record.Brake) error {
	if err := checkBrake(b); err != nil || b == t.header.Brake {
		return err
	}
	if t.HasNewGap() { // a new brake must not hide what the old one would have noticed
		t.PauseForGap()
	}
	t.editControls(func(h *record.Header) { h.Brake = b })
	t.writePulse()
	t.enter(record.JournalEntry{Action: record.ActionConfigured, Detail: "brake: " + describeBrake(b)})
	return nil
}

// brakeOf returns the brake that r's events count against, and its class: "" if it is
// the engine's.
func (t *Tx) brakeOf(r *record.Record) (class string, b record.Brake) {
	if m := memberOf(r); m != nil && t.header.BrakedClasses > 0 {
		if c := t.class(m.Class); c != nil && c.Brake.Max > 0 {
			return m.Class, c.Brake
		}
	}
	return "", t.header.Brake
}

// Allow adds, replaces or withdraws an allowance.
func (t *Tx) Allow(a record.Allowance) error {
	switch {
	case a.N < 0:
		return refusal.Invalidf("Allowance.N is negative; zero withdraws the allowance")
	case len(a.Prefix) > MaxKey:
		return checkName("Allowance.Prefix", a.Prefix)
	case a.N > 0 && a.Until.IsZero():
		return refusal.Invalidf("Allowance.Until is required, so that no allowance is forgotten")
	case a.N > 0 && !t.now.Before(a.Until):
		return refusal.Invalidf("Allowance.Until, %v, has passed", a.Until)
	case a.N > 0 && !a.Until.InRange():
		return refusal.Invalidf("Allowance.Until is after year 9999")
	}
	if _, err := t.pausesOf(a.Class); err != nil { // there is no such class
		return err
	}
	old := t.readAllowances()
	all := slices.DeleteFunc(slices.Clone(old), func(b record.Allowance) bool { return b.Class == a.Class && b.Prefix == a.Prefix })
	detail := "allowance: withdrawn"
	if a.N > 0 {
		all, detail = append(all, a), fmt.Sprintf("allowance: %d events until %v", a.N, a.Until)
	}
	switch {
	case a.N == 0 && len(all) == len(old), slices.Contains(old, a):
		return nil
	case len(all) > maxAllowances:
		return tooMany(len(all), "allowances", maxAllowances)
	}
	t.editControls(func(h *record.Header) {
		h.AllowedUntil = record.Instant{}
		for _, a := range all {
			h.AllowedUntil = record.Max(h.AllowedUntil, a.Until)
		}
	})
	t.writeNote(record.AllowancesNote, &record.Allowances{All: all})
	if a.N > 0 && a.Prefix == "" && t.header.PausedClasses > 0 { // it may let members past a brake that has tripped
		t.addTask(record.Task{Kind: record.BringBack, Aside: record.Aside{Kind: record.ClassPaused, Name: a.Class}})
	}
	t.enter(record.JournalEntry{Action: record.ActionConfigured, Class: a.Class, Prefix: a.Prefix, Detail: detail})
	return nil
}

// readAllowances returns the stored allowances that are still good.
func (t *Tx) readAllowances() []record.Allowance {
	if !t.now.Before(t.header.AllowedUntil) {
		return nil
	}
	var stored record.Allowances
	t.readNote(record.AllowancesNote, &stored)
	return slices.DeleteFunc(stored.All, func(a record.Allowance) bool { return a.N == 0 || a.Until.Reached(t.now) })
}

// findAllowance returns the index of the narrowest allowance that has some left for
// r, or -1. If wholeOnly is set, those with a prefix do not count.
func findAllowance(all []record.Allowance, r *record.Record, wholeOnly bool) int {
	best := -1
	for i, a := range all {
		if a.N == 0 || !strings.HasPrefix(r.Key, a.Prefix) || wholeOnly && a.Prefix != "" || a.Class != "" && a.Class != classOf(r) {
			continue
		}
		if best < 0 || cmp.Or(cmp.Compare(len(a.Prefix), len(all[best].Prefix)), cmp.Compare(a.Class, all[best].Class)) > 0 {
			best = i
		}
	}
	return best
}

// counts is what a transaction knows of the tallies and the allowances.
type counts struct {
	seized     bool
	allowances []record.Allowance
	drawn      bool          // on the allowances
	tallies    []classTally  // those that have been read
	room       [1]classTally // for the first of those
	last       func()        // takes back the count of an event whose claim may meet a lock
}

type classTally struct {
	record.Tally
	class string
}

// allowances returns what is left of them, as the transaction has drawn on them.
func (t *Tx) allowances() []record.Allowance {
	if t.counts == nil {
		t.counts = &counts{allowances: t.readAllowances()}
	}
	return t.counts.allowances
}

// readTally fills in that of a brake, in the period that is running. If none is, the next
// event starts one.
func (t *Tx) readTally(class string, b record.Brake, tally *record.Tally) {
	t.readNote(record.Tallies+class, tally)
	if tally.Since.IsZero() || tally.Since.Add(b.Per).Reached(t.now) {
		*tally = record.Tally{Since: t.now}
	}
	tally.Since = record.Sooner(tally.Since, t.now) // in case the clock has stepped back
}

// Braked reports whether any event may have to be counted.
func (t *Tx) Braked() bool { return t.header.braked(t.now) }

func (h *header) braked(now record.Instant) bool {
	return h.Brake.Max > 0 || h.BrakedClasses > 0 || now.Before(h.AllowedUntil)
}

// An Admission is the answer to whether work may start.
type Admission uint8

// The answers.
const (
	Admitted      Admission = iota
	MustLookAhead           // first
	MustTrip                // the brake has nothing left
	CountsBusy              // another replica is counting
	StillPaused             // its allowance has run out
)

// Admit counts the event for which r has woken, which must then be claimed. The
// start of a cascade is no event, but it too needs a look-ahead. cleared is what is
// left of the events that ahead has judged.
func (t *Tx) Admit(r *record.Record, work Work, stage retention.Mark, ahead *LookAhead, cleared *int) Admission {
	isEvent := work == Expiry || work == HandledStage
	if !t.Braked() || isEvent && tryOf(r, stage).Counted || !isEvent && (work != Cascade || sweeping(r)) {
		return Admitted
	}
	class, brake := t.brakeOf(r)
	tripped := t.tripped(class)
	if !tripped && (brake.Max > 0 || stage == "" && takesDependents(r)) && !ahead.clears(t, r, stage, *cleared) {
		return MustLookAhead
	}
	if !isEvent || brake.Max == 0 && findAllowance(t.allowances(), r, false) < 0 {
		return Admitted
	}
	if !t.seizeCounts() {
		return CountsBusy
	}
	if answer := t.count(r, class, brake, tripped); answer != Admitted {
		return answer
	}
	editTry(r, stage).Counted = true
	if brake.Max > 0 {
		*cleared--
	}
	return Admitted
}

func (t *Tx) tripped(class string) bool {
	if class == "" {
		return findPause(t.header.Pauses, BrakePause) >= 0
	}
	return findPause(t.classPauses(class), BrakePause) >= 0
}

// seizeCounts reports whether the transaction is the one that may count.
func (t *Tx) seizeCounts() bool {
	if t.counts != nil && t.counts.seized {
		return true
	}
	if !t.store.Seize(record.AllowancesNote) {
		return false
	}
	t.counts = &counts{seized: true, allowances: t.readAllowances()}
	t.counts.tallies = t.counts.room[:0]
	return true
}

// count takes one event of r from an allowance, or else from its brake.
func (t *Tx) count(r *record.Record, class string, brake record.Brake, tripped bool) Admission {
	c := t.counts
	if i := findAllowance(c.allowances, r, tripped); i >= 0 {
		c.allowances[i].N--
		c.drawn = true
		if IsGrouped(r) {
			c.last = func() { c.allowances[i].N++ }
		}
		return Admitted
	}
	if tripped {
		return StillPaused
	}
	if brake.Max == 0 {
		return Admitted
	}
	return t.addToTally(r, class, brake)
}

func (t *Tx) addToTally(r *record.Record, class string, brake record.Brake) Admission {
	c := t.counts
	i := 0
	for i < len(c.tallies) && c.tallies[i].class != class {
		i++
	}
	if i == len(c.tallies) {
		c.tallies = append(c.tallies, classTally{class: class})
		t.readTally(class, brake, &c.tallies[i].Tally)
	}
	if c.tallies[i].Events >= brake.Max {
		return MustTrip
	}
	c.tallies[i].Events++
	if IsGrouped(r) {
		place := i
		c.last = func() { c.tallies[place].Events-- }
	}
	return Admitted
}

// writeCounts stores what the transaction has counted.
func (t *Tx) writeCounts() {
	if t.counts.drawn {
		t.writeNote(record.AllowancesNote, &record.Allowances{All: t.counts.allowances})
	}
	for i := range t.counts.tallies {
		tally := &t.counts.tallies[i]
		t.writeNote(record.Tallies+tally.class, &tally.Tally)
	}
}

// A Trip is a brake that has less left than is due.
type Trip struct {
	Class     string // "": the engine's
	Brake     record.Brake
	Due, Left int // at least that many events are due
}

// Detail gives the figures, for people.
func (trip *Trip) Detail() string {
	return fmt.Sprintf("at least %d events are due, and the brake has %d left of its %d in %v",
		trip.Due, trip.Left, trip.Brake.Max, retention.Exactly(trip.Brake.Per))
}

// Exhausted returns the trip for an event of r that was answered with MustTrip.
func (t *Tx) Exhausted(r *record.Record) Trip {
	class, brake := t.brakeOf(r)
	return Trip{Class: class, Brake: brake, Due: 1}
}

// Trip pauses what a brake covers, and returns why. The transaction must be exclusive.
func (t *Tx) Trip(trip Trip) string {
	t.addPause(trip.Class, record.Pause{Name: BrakePause, Detail: trip.Detail()})
	if trip.Class != "" {
		return fmt.Sprintf("in class %q, %s", trip.Class, trip.Detail())
	}
	return trip.Detail()
}
