package fuzz

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// modelLull is the least wait before an event is tried again.
const modelLull = 10 * time.Millisecond

// A modelEvent is the next thing that is to happen to an object.
type modelEvent struct {
	key        string
	generation uint64
	rank       int            // among the events of its object
	stage      retention.Mark // "" for the expiry and its cascade
	at         time.Time      // when it fell due
	via        string         // of a claimed expiry
	cause      expiry.Cause   // of a claimed expiry
	wake       time.Time      // when it may start: later than at for a retry
	latest     time.Time      // when it must: later than wake if the Engine may take a lull
	silent     bool           // it needs no handler
	dropped    bool           // its stage moved while the handler ran
	spared     bool           // its object outlives the handler
}

// leansOn reports whether p counts from the stage of that name, or from a stage that does.
func (o *modelObject) leansOn(p retention.Policy, name retention.Mark) bool {
	return p.CountsFrom(name) || slices.ContainsFunc(o.Stages, func(s expiry.Stage) bool {
		return p.CountsFrom(s.Name) && o.leansOn(s.Policy, name)
	})
}

// failed counts a stage that gave up only while the expiry has need of it.
func (o *modelObject) failed() bool {
	pushed := modelEarlier(o.forced, o.doomed)
	return o.tries[""].gaveUp || slices.ContainsFunc(o.Stages, func(s expiry.Stage) bool {
		return o.tries[s.Name].gaveUp && ((pushed.IsZero() && (s.Required || o.leansOn(o.Policy, s.Name))) ||
			(o.floor(pushed).IsZero() && o.leansOn(o.NotBefore, s.Name)))
	})
}

func (m *model) retrying(o *modelObject) bool {
	return (!o.tries[""].retry.IsZero() && !m.inUse(o)) || slices.ContainsFunc(o.Stages, func(s expiry.Stage) bool {
		return !o.tries[s.Name].retry.IsZero() && !m.stageWake(o, s).IsZero()
	})
}

// stageWake returns when the handler of s is to start, if ever.
func (m *model) stageWake(o *modelObject, s expiry.Stage) time.Time {
	wake, try := o.stageAt(s), o.tries[s.Name]
	if !try.retry.IsZero() {
		wake = modelLater(wake, try.retry)
	}
	due, _ := o.dueAt()
	_, done := o.Marks[s.Name]
	inUse := m.inUse(o)
	if done || try.gaveUp || (inUse && s.Policy.IsZero()) || ((!inUse || o.draining) && modelBefore(due, wake)) {
		return time.Time{}
	}
	return wake
}

// status takes from shown only which event to count the attempts of, which is open
// when several have been tried.
func (m *model) status(o *modelObject, shown expiry.Status[int]) expiry.Status[int] {
	var try modelTry
	for _, name := range slices.Sorted(maps.Keys(o.tries)) {
		if try = o.tries[name]; o.expiring() || (try.attempts == shown.Attempts && try.err == modelFailure(shown.LastError)) {
			break
		}
	}
	if _, tried := o.tries[""]; !tried && !o.lulls[""].IsZero() && shown.Attempts == 0 && shown.LastError == "" {
		try = modelTry{} // the expiry, which starts afresh after a lull
	}
	s := expiry.Status[int]{
		Object: o.clone().declaration(), Generation: o.generation, Phase: expiry.Live, Attempts: try.attempts, LastError: try.err,
		Dependents: len(m.dependents(o.Key)), Users: len(m.users(o.Key)),
	}
	s.Deadline, _ = o.deadline()
	switch {
	case o.expiring():
		s.Phase = expiry.Expiring
	case o.draining:
		s.Phase = expiry.Draining
	case o.failed():
		s.Phase = expiry.Failed
	case m.due(o) && m.inUse(o):
		s.Phase = expiry.Blocked
	case m.retrying(o) || (len(o.lulls) > 0 && shown.Phase == expiry.Retrying):
		s.Phase = expiry.Retrying
	case m.due(o):
		s.Phase = expiry.Due
	}
	return s
}

// uncascaded returns the dependents that the expiry of o has yet to reach.
func (m *model) uncascaded(o *modelObject) []*modelObject {
	return slices.DeleteFunc(m.dependents(o.Key), func(d *modelObject) bool { return !d.doomed.IsZero() })
}

// next returns what may be the next thing to happen to o, if no call comes.
func (m *model) next(o *modelObject) (events []modelEvent) {
	if !o.ended.IsZero() {
		return []modelEvent{{key: o.Key, generation: o.generation, wake: o.ended, latest: o.ended, silent: true}}
	}
	if o.running != nil || o.failed() {
		return nil
	}
	add := func(stage retention.Mark, at, wake time.Time, silent bool) {
		if !wake.IsZero() {
			events = append(events, modelEvent{key: o.Key, generation: o.generation, rank: len(events), stage: stage, at: at, wake: wake, latest: wake, silent: silent})
		}
	}
	for _, s := range o.Stages {
		add(s.Name, o.stageAt(s), m.stageWake(o, s), !m.onStage)
	}
	due, _ := o.dueAt()
	drains := o.Cascade == expiry.DependentsFirst && len(m.dependents(o.Key)) > 0
	waits := drains && o.draining && len(m.uncascaded(o)) == 0
	if len(events) == 0 && !m.inUse(o) && !waits {
		add("", due, modelLater(due, cmp.Or(o.tries[""].retry, due)), drains)
	}
	// A prefix hold lets the stages after the expiry run, but does not wake what waits for a retry.
	if retry := o.tries[""].retry; !retry.IsZero() && m.inUse(o) && !m.tied(o) {
		for i, e := range events {
			events[i].latest = modelLater(e.latest, retry)
		}
	}
	// An event in a lull holds up the others of its object.
	for _, e := range events {
		for i, f := range events {
			events[i].latest = modelLater(f.latest, cmp.Or(o.lulls[e.stage], f.latest))
		}
	}
	return events
}

// foreign reports whether e is left to a replica that has an OnStage.
func (m *model) foreign(o *modelObject, e modelEvent) bool {
	s, _ := o.stage(e.stage)
	return s.Required && m.warns && !m.onStage
}

// agenda returns what may start now. Nothing of an object overtakes a foreign event.
func (m *model) agenda() (events []modelEvent) {
	for _, o := range m.all() {
		next := m.next(o)
		for _, e := range next {
			if !slices.ContainsFunc(next, func(f modelEvent) bool {
				return m.foreign(o, f) && cmp.Or(f.wake.Compare(e.wake), f.rank-e.rank) <= 0
			}) {
				events = append(events, e)
			}
		}
	}
	return slices.DeleteFunc(events, func(e modelEvent) bool { return !m.reached(e.wake) || m.inGrace() || m.pausedFor(m.objects[e.key]) })
}

// precedes reports whether e must start before f.
func (e modelEvent) precedes(f modelEvent) bool {
	return cmp.Or(e.latest.Compare(f.wake), cmp.Compare(e.generation, f.generation), cmp.Compare(e.rank, f.rank)) < 0
}

// cascade passes the expiry of o on to its dependents.
func (m *model) cascade(o *modelObject) {
	due, _ := o.dueAt()
	if due = modelLater(due, o.Marks[retention.Released]); !o.ended.IsZero() || !m.reached(due) {
		due = cmp.Or(o.ended, m.now)
	}
	o.since = due
	for _, d := range m.dependents(o.Key) {
		// It takes the edges of owners that ended before it, if a pause holds their cascades up.
		earlier := func(key string) bool {
			p := m.objects[key]
			return !p.ended.IsZero() && (o.ended.IsZero() || p.ending < o.ending)
		}
		if left := slices.DeleteFunc(slices.Clone(d.Owners), earlier); len(left) == 1 {
			d.Owners = left
		}
		last := len(d.Owners) == 1 && o.Cascade != expiry.Orphan
		m.change(d, func() {
			if last && d.doomed.IsZero() {
				d.doomed, d.via = due, o.Key
			}
			if last && !o.ended.IsZero() && !m.controlled { // the released format has no room for it
				d.via = ""
			}
			if !last {
				d.lost = modelSet(d.lost, []string{o.Key})
			}
			if !last || !o.ended.IsZero() {
				d.Owners = modelWithout(d.Owners, o.Key)
			}
		})
	}
}

// finishStage is progress, and so no reason for a lull, but for the stages that it moves.
func (m *model) finishStage(o *modelObject, name retention.Mark) {
	old := o.clone()
	m.change(o, func() { o.Marks[name] = cmp.Or(o.Marks[name], m.now) })
	maps.DeleteFunc(o.lulls, func(name retention.Mark, _ time.Time) bool {
		s, ok := o.stage(name)
		return !ok || old.stageAt(s).IsZero() || old.stageAt(s).Equal(o.stageAt(s))
	})
	maps.Copy(old.lulls, o.lulls)
	o.lulls = old.lulls
}

// pass does an event that needs no handler.
func (m *model) pass(e modelEvent) {
	m.beat()
	if o := m.objects[e.key]; e.stage != "" {
		m.finishStage(o, e.stage)
	} else if o.ended.IsZero() {
		o.draining, o.drained = true, true
		m.cascade(o)
	} else {
		m.bury(o)
	}
}

// sweep forgets the objects whose OnExpire has succeeded. It follows all the results
// of a batch, so that none of them depends on another. A pause holds up their cascades.
func (m *model) sweep(keys []string) {
	for _, key := range keys {
		if o := m.objects[key]; o != nil && !o.ended.IsZero() {
			if o.draining = true; !m.pausedFor(o) || len(m.dependents(key)) == 0 {
				m.bury(o)
			}
		}
	}
	m.judge()
}

func (m *model) bury(o *modelObject) {
	m.cascade(o)
	m.forget(o)
}

// claim starts a handler, and returns what it is to be told.
func (m *model) claim(e modelEvent) expiry.Event[int] {
	o := m.objects[e.key]
	m.startAfresh(o)
	o.claimed, o.attempted = true, o.attempted || (e.stage == "" && o.Group != "")
	try := o.tries[e.stage]
	try.attempts++
	m.beat()
	m.served[o.Key] = true
	if e.stage == "" { // a stage's lull is back if the clock steps behind it
		delete(o.lulls, e.stage)
	}
	try.retry = time.Time{}
	o.tries[e.stage], o.running, o.draining = try, &e, o.draining && e.stage != ""
	deadline, _ := o.deadline()
	return expiry.Event[int]{
		Key: o.Key, Value: o.Value, Class: o.Class, Generation: o.generation, Deadline: deadline, At: e.at, Cause: e.cause, Stage: e.stage, Attempt: try.attempts,
	}
}

// settle takes the result of a handler.
func (m *model) settle(key string, result modelOutcome) {
	o := m.objects[key]
	if o == nil || o.running == nil {
		return
	}
	e := *o.running
	o.running = nil
	try := o.tries[e.stage]
	switch {
	case e.dropped:
	case e.stage == "" && e.spared:
		delete(o.tries, "")
	case e.stage != "" && (result.kind == "succeed" || !o.Marks[e.stage].IsZero()):
		m.finishStage(o, e.stage)
		if result.kind == "succeed" {
			m.recordResult(expiry.ActionStaged, o, e)
		} else if result.kind != "snooze" && m.givesUp(result, try) {
			m.recordResult(expiry.ActionGaveUp, o, e)
		}
	case result.kind == "succeed":
		o.ended, o.ending = m.now, m.endings
		m.endings++
		m.recordResult(expiry.ActionExpired, o, e)
	case result.kind == "snooze":
		try.attempts--
		try.retry = m.now.Add(max(result.snooze, modelLull))
		o.tries[e.stage] = try
	default:
		try.err = result.kind
		try.gaveUp = m.givesUp(result, try)
		if try.gaveUp {
			m.recordResult(expiry.ActionGaveUp, o, e)
		} else {
			try.retry = m.now.Add(max(m.backoff(try.attempts), modelLull))
		}
		o.tries[e.stage] = try
	}
	if o.ended.IsZero() {
		m.startAfresh(o) // a Rescue of its owner, or a revision, may have come too late to stop the handler
	} else if !m.due(o) {
		delete(o.tries, "")
	}
}

func (m *model) givesUp(result modelOutcome, try modelTry) bool {
	return result.kind == "permanent" || (m.maxAttempts > 0 && try.attempts >= m.maxAttempts)
}

// moments returns the times at which something is to change, in order.
func (m *model) moments() []time.Time {
	times := append(m.arrivals(), m.graceEnd())
	for _, p := range m.classPauses {
		times = append(times, p.Until)
	}
	for _, o := range m.objects {
		deadline, _ := o.deadline()
		floor, _ := o.NotBefore.Deadline(o.Marks)
		times = append(times, deadline, floor)
		for _, e := range m.next(o) {
			times = append(times, e.wake, e.latest)
		}
		for _, s := range o.Stages {
			times = append(times, o.stageAt(s))
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return slices.DeleteFunc(slices.CompactFunc(times, time.Time.Equal), time.Time.IsZero)
}
