package fuzz

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

func modelValidMark(mark retention.Mark) bool {
	return retention.Since(mark, time.Second).Validate() == nil
}

func modelValid(o expiry.Object[int]) bool {
	ok := o.Key != "" && o.Policy.Validate() == nil && !slices.Contains(slices.Concat(o.Holds, o.Owners, o.Uses), "")
	for mark, at := range o.Marks {
		ok = ok && modelValidMark(mark) && !at.IsZero()
	}
	taken := slices.Clone(modelBuiltIn)
	for i, s := range o.Stages {
		before := s.Before != retention.Period{}
		ok = ok && modelValidMark(s.Name) && !slices.Contains(taken, s.Name) &&
			before == s.Policy.IsZero() && (before || !s.Required) &&
			!modelCounts(expiry.Object[int]{}, o.Stages[:i+1], s.Name) &&
			(!before || !modelCounts(o, o.Stages, s.Name))
		taken = append(taken, s.Name)
	}
	return ok
}

// change applies edit to an object, and then all that follows from any change.
func (m *model) change(o *modelObject, edit func()) { m.changeNaming(o, nil, edit) }

// changeNaming is change for a Put, which names some marks.
func (m *model) changeNaming(o *modelObject, named retention.Marks, edit func()) {
	old, wasGoing := o.clone(), m.goes(o)
	edit()
	m.lull(o)
	if !o.Policy.Equal(old.Policy) {
		o.forced = time.Time{}
	}
	uses, used := modelCounts(o.Object, o.Stages, retention.Enabled), modelCounts(old.Object, old.Stages, retention.Enabled)
	// The object's own policy also restarts Enabled when it starts or stops counting from it.
	starts := uses && (!used || o.Policy.CountsFrom(retention.Enabled) != old.Policy.CountsFrom(retention.Enabled))
	if starts && named[retention.Enabled].IsZero() {
		o.Marks[retention.Enabled] = m.now
	} else if used && !uses {
		delete(o.Marks, retention.Enabled)
	}
	o.restage(old, func(retention.Mark, time.Time) bool { return false })
	if slices.Contains(m.own, o.Key) && o.expiring() {
		was, _ := old.dueAt()
		is, _ := o.dueAt()
		m.spare(o, !m.goes(o) || modelBefore(was, is) || (o.running.spared && wasGoing))
	}
	m.startAfresh(o)
	m.noteLastSet(o)
}

// lull lets the events of an object wait if it changes in the RunDue that has served it.
func (m *model) lull(o *modelObject) {
	if m.served[o.Key] {
		o.lulls[""] = m.now.Add(modelLull)
		for _, s := range o.Stages {
			o.lulls[s.Name] = o.lulls[""]
		}
	}
}

// startAfresh forgets the attempts at an expiry that is no longer due.
func (m *model) startAfresh(o *modelObject) {
	if !m.due(o) && !o.expiring() {
		delete(o.tries, "")
		o.attempted = false
	}
}

// restage undoes the stages that have moved or gone since old, and drops marks that are too early.
// A stage that has moved stays as it is if its notice stands for the new time.
func (o *modelObject) restage(old *modelObject, stands func(retention.Mark, time.Time) bool) {
	undo := func(name retention.Mark) {
		if o.Marks[name].Equal(old.Marks[name]) {
			delete(o.Marks, name)
		}
		delete(o.tries, name)
		if o.running != nil && o.running.stage == name {
			stale := *o.running
			stale.dropped = true
			o.running = &stale
		}
	}
	for _, s := range old.Stages {
		if _, ok := o.stage(s.Name); !ok {
			undo(s.Name)
			delete(o.Marks, s.Name)
		}
	}
	// Before stages come last, since the deadline may count from the others.
	for _, before := range []bool{false, true} {
		for _, s := range o.Stages {
			if s.Policy.IsZero() != before {
				continue
			}
			at := o.stageAt(s)
			if modelBefore(o.Marks[s.Name], at) && !old.Marks[s.Name].IsZero() {
				o.Marks[s.Name] = old.Marks[s.Name]
			}
			if was, ok := old.stage(s.Name); ok && !old.stageAt(was).Equal(at) && !stands(s.Name, at) {
				undo(s.Name)
			}
			if modelBefore(o.Marks[s.Name], at) {
				delete(o.Marks, s.Name)
			}
			if _, done := o.Marks[s.Name]; done && (o.running == nil || o.running.stage != s.Name) {
				delete(o.tries, s.Name)
			}
		}
	}
}

func (o *modelObject) expiring() bool { return o.running != nil && o.running.stage == "" }

// closed reports whether o refuses changes and new edges.
func (m *model) closed(o *modelObject) bool {
	return o.draining || (o.expiring() && !slices.Contains(m.own, o.Key))
}

// released notes that a hold or a user of key has gone.
func (m *model) released(key string) {
	if o := m.objects[key]; o != nil && !m.tied(o) {
		m.change(o, func() { o.Marks[retention.Released] = modelLater(o.Marks[retention.Released], m.now) })
		m.spare(o, !m.goes(o) || !slices.Contains(m.own, key))
	}
}

// spare says whether the result of a running OnExpire is void. It is if its handler
// moved the deadline later or left the object in use, for it may then have skipped
// its work. Only a change that itself makes the object go takes that back.
func (m *model) spare(o *modelObject, spared bool) {
	if o.expiring() {
		e := *o.running
		e.spared = spared
		o.running = &e
	}
}

// notice moves Released for the users that keys have lost. It waits for the commit,
// or a call other than Put on that key, so the order of Puts in a transaction changes nothing.
func (m *model) notice(keys ...string) {
	for _, key := range keys {
		if slices.Contains(m.unused, key) && m.objects[key] != nil {
			m.unused = modelWithout(m.unused, key)
			m.released(key)
		}
	}
}

// stir notes that edges to keys have come or gone, which is a change of them too.
func (m *model) stir(keys []string) {
	for _, key := range keys {
		if o := m.objects[key]; o != nil {
			m.change(o, func() {})
		}
	}
}

func (m *model) forget(o *modelObject) {
	delete(m.objects, o.Key)
	for _, d := range m.objects {
		d.lost = modelWithout(d.lost, o.Key)
	}
	m.stir(slices.Concat(o.Owners, o.Uses))
	for _, key := range o.Uses {
		m.released(key)
	}
}

// modelIf returns err if it applies. A call joins all the errors that apply, and
// the Engine may report any one of them.
func modelIf(applies bool, err error) error {
	if applies {
		return err
	}
	return nil
}

func (m *model) put(d expiry.Object[int]) error {
	o, exists := m.objects[d.Key]
	if !exists {
		o = &modelObject{tries: map[retention.Mark]modelTry{}, lulls: map[retention.Mark]time.Time{}}
		o.Marks, o.claimed = retention.Marks{}, slices.Contains(m.handled, d.Key)
	}
	if d.NotBefore.IsZero() {
		d.NotBefore = o.ownNotBefore
	}
	d.Class, d.Group = cmp.Or(d.Class, o.Class), cmp.Or(d.Group, o.Group)
	own := d
	d = m.resolve(d)
	d.Holds, d.Owners, d.Uses = modelSet(o.Holds, d.Holds), modelSet(d.Owners), modelSet(d.Uses)
	err := errors.Join(modelIf(!modelValid(d), expiry.ErrInvalid), modelIf(m.closed(o), expiry.ErrExpiring), m.admit(o, own))
	for _, at := range d.Marks {
		err = errors.Join(err, modelIf(at.Before(m.oldestMark), expiry.ErrInvalid))
	}
	for _, target := range m.where(m.closed) {
		isNew := func(now, was []string) bool {
			return slices.Contains(now, target.Key) && !slices.Contains(was, target.Key)
		}
		err = errors.Join(err, modelIf(isNew(d.Owners, o.Owners) || isNew(d.Uses, o.Uses), expiry.ErrExpiring))
	}
	if err != nil {
		return err
	}

	if len(d.Owners) > 1 { // with another owner left, it loses one that is draining
		d.Owners = slices.DeleteFunc(d.Owners, func(key string) bool {
			p := m.objects[key]
			return p != nil && p.draining && p.ended.IsZero()
		})
	}
	dropped := slices.DeleteFunc(slices.Clone(o.Uses), func(key string) bool { return slices.Contains(d.Uses, key) })
	moved := slices.DeleteFunc(slices.Concat(o.Owners, o.Uses, d.Owners, d.Uses), func(key string) bool {
		return slices.Contains(o.Owners, key) == slices.Contains(d.Owners, key) && slices.Contains(o.Uses, key) == slices.Contains(d.Uses, key)
	})
	m.objects[d.Key] = o
	old := o.declaration()
	d.Marks = m.heeded(o, d)
	if o.Group == "" && d.Group != "" {
		o.attempted = o.expiring() || (exists && o.claimed && m.due(o))
	}
	if d.Class != o.Class {
		o.lastSet = nil
	}
	m.changeNaming(o, d.Marks, func() {
		if (d.Class != o.Class || d.Group != o.Group) && (m.hasKeep(o.Class) || m.hasKeep(d.Class)) {
			delete(o.Marks, retention.Superseded)
		}
		if !slices.Equal(d.Owners, o.Owners) {
			o.doomed = time.Time{}
		}
		for mark, at := range d.Marks {
			switch {
			case exists && (mark == retention.Touched || mark == retention.Released):
				o.Marks[mark] = modelLater(at, o.Marks[mark])
			case !exists || mark != retention.Enabled || modelCounts(d, d.Stages, mark):
				o.Marks[mark] = at
			}
		}
		for _, mark := range modelLasting {
			if o.Marks[mark].IsZero() {
				o.Marks[mark] = m.now
			}
		}
		declared := d
		declared.Marks = o.Marks
		o.Object, o.ownPolicy, o.ownNotBefore = declared, own.Policy, own.NotBefore
	})
	if exists && (!old.Policy.Equal(own.Policy) || !old.NotBefore.Equal(own.NotBefore) || old.Class != d.Class) {
		m.record(expiry.ActionPolicyChanged, o, "")
	}
	for _, hold := range d.Holds {
		if !slices.Contains(old.Holds, hold) {
			m.record(expiry.ActionHeld, o, hold)
		}
	}
	m.unused = slices.Concat(m.unused, dropped)
	m.stir(moved)
	m.linking = append(m.linking, d.Key)
	return nil
}

// commit checks the edges that the transaction has declared.
func (m *model) commit() (err error) {
	for _, o := range m.where(func(o *modelObject) bool { return slices.Contains(m.linking, o.Key) }) {
		edges := slices.Concat(o.Owners, o.Uses)
		switch {
		case slices.ContainsFunc(edges, func(k string) bool { return modelScope(k) != "" && modelScope(k) != modelScope(o.Key) }):
			err = errors.Join(err, expiry.ErrScope)
		case slices.ContainsFunc(edges, func(k string) bool { return m.objects[k] == nil }):
			err = errors.Join(err, expiry.ErrNotFound)
		case len(modelSet(edges)) < len(edges) || m.leads(o, o.Key, len(m.objects)):
			err = errors.Join(err, expiry.ErrCycle)
		}
	}
	m.notice(m.unused...)
	m.judge()
	m.linking, m.unused = nil, nil
	return err
}

// leads reports whether at most n edges lead from o to key.
func (m *model) leads(o *modelObject, key string, n int) bool {
	return o != nil && n > 0 && slices.ContainsFunc(slices.Concat(o.Owners, o.Uses), func(next string) bool {
		return next == key || m.leads(m.objects[next], key, n-1)
	})
}

// call makes a call on a key. Only Get and Touch have a result.
func (m *model) call(c modelCall, shown expiry.Status[int]) modelResult {
	key := c.object.Key
	if c.verb != "Put" {
		key = c.key
		m.notice(key)
	}
	before := m.clone()
	r := m.apply(c, shown)
	if m.evades(before.objects[key], m.objects[key]) {
		*m = *before
		return modelResult{err: errors.Join(r.err, expiry.ErrHeld)}
	}
	return r
}

// apply is call, whatever the minimum retention of a class says to it.
func (m *model) apply(c modelCall, shown expiry.Status[int]) (r modelResult) {
	if c.verb == "Put" {
		return modelResult{err: m.put(c.object)}
	}
	o := m.objects[c.key]
	inherits := c.verb == "SetPolicy" && c.policy.IsZero() && o != nil && o.Class != ""
	r.err = errors.Join(modelIf(o == nil && c.key != "" && c.verb != "Untrack", expiry.ErrNotFound), modelIf(!c.valid() && !inherits, expiry.ErrInvalid))
	if o == nil {
		return r
	}
	switch c.verb {
	case "Get":
		m.judge()
		return modelResult{status: m.status(o, shown)}
	case "Retry":
		m.retry(o)
		return r
	case "Rescue":
		return modelResult{err: m.rescue(o, c.policy)}
	case "Untrack":
		m.untrack(o)
		return r
	}
	holding := c.verb == "Hold" || c.verb == "Release"
	taken := o.draining && o.ended.IsZero() && (holding || (c.verb == "Expire" && !m.due(o)))
	r.err = errors.Join(r.err, modelIf(m.closed(o) && !taken, expiry.ErrExpiring), m.refusal(o, c))
	_, marked := o.Marks[c.mark]
	held := slices.Contains(o.Holds, c.hold)
	if r.err != nil || map[string]bool{"Mark": marked, "Unmark": !marked, "Hold": held, "Release": !held}[c.verb] {
		return r
	}

	old := o.clone()
	m.change(o, func() {
		switch c.verb {
		case "SetPolicy":
			o.Object, o.ownPolicy = m.withPolicy(o, c.policy), c.policy
		case "Mark":
			o.Marks[c.mark] = m.now
		case "Unmark":
			delete(o.Marks, c.mark)
		case "Touch":
			o.Marks[retention.Touched] = modelLater(o.Marks[retention.Touched], m.now)
		case "Hold":
			o.Holds = modelSet(o.Holds, []string{c.hold})
		case "Expire":
			m.expire(o)
		}
	})
	switch c.verb {
	case "Touch":
		r.deadline, _ = o.deadline()
	case "SetPolicy":
		if !old.ownPolicy.Equal(o.ownPolicy) {
			m.record(expiry.ActionPolicyChanged, o, "")
		}
	case "Expire":
		m.recordHaste(expiry.ActionForced, o, old)
	case "Hold":
		m.record(expiry.ActionHeld, o, c.hold)
	case "Release":
		o.Holds = modelWithout(o.Holds, c.hold)
		m.released(o.Key)
		m.record(expiry.ActionReleased, o, c.hold)
	case "Remove":
		m.record(expiry.ActionRemoved, o, "")
		m.orphan(o)
	}
	return r
}

func (m *model) expire(o *modelObject) {
	o.forced = modelEarlier(o.forced, m.now)
	m.spare(o, false)
	if try := o.tries[""]; try.gaveUp {
		o.tries[""] = modelTry{counted: try.counted}
	} else if !try.retry.IsZero() {
		try.retry = time.Time{}
		o.tries[""] = try
	}
}

// refusal returns the errors that are peculiar to the verb of c.
func (m *model) refusal(o *modelObject, c modelCall) error {
	switch c.verb {
	case "SetPolicy":
		return modelIf(!m.validPolicy(o, c.policy), expiry.ErrInvalid)
	case "Mark", "Unmark":
		return modelIf(c.mark == retention.Superseded && m.hasKeep(o.Class), expiry.ErrInvalid)
	case "Touch":
		touched := o.clone()
		m.change(touched, func() { touched.Marks[retention.Touched] = modelLater(o.Marks[retention.Touched], m.now) })
		saved := (m.inGrace() || m.pausedFor(o)) && !m.due(touched)
		return modelIf(m.due(o) && !m.inUse(o) && !o.expiring() && !m.closed(o) && !saved, expiry.ErrExpired)
	case "Expire":
		return modelIf(m.kept(o), expiry.ErrHeld)
	case "Remove":
		owns := o.Cascade != expiry.Orphan && len(m.dependents(o.Key)) > 0
		return errors.Join(modelIf(m.kept(o), expiry.ErrHeld), modelIf(owns, expiry.ErrHasDependents))
	}
	return nil
}
