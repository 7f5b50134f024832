package fuzz

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// A model is a naive Engine, made from the documented guarantees and sharing no
// code with the real one. It has no index and no counts: every answer comes from a
// walk over all objects. The zero time stands for "never" throughout.
type model struct {
	modelControls
	journal     []modelEntry // those that have yet to be compared
	oldestMark  time.Time
	objects     map[string]*modelObject
	now         time.Time
	grace       time.Duration
	graceBegan  time.Time
	resumed     time.Time   // when the last pause ended
	pulse       time.Time   // the last sign of life of delivery
	steps       []modelStep // of the clock, whose waits have yet to be corrected
	backoff     func(attempt int) time.Duration
	maxAttempts int
	endings     int  // how many objects have ended
	batches     bool // an OnExpireBatch takes several events
	onStage     bool // stages have a handler
	warns       bool // a replica in which they have one has delivered
	controlled  bool // it has ever had a control
	stored      bool // it has a store
	introduced  bool // the store knows whose the name is

	handled []string        // keys whose handler is running
	served  map[string]bool // keys that have had an event in this RunDue
	actor   string          // of the current call
	own     []string        // keys whose handler's ctx makes the current call
	unused  []string        // keys that have lost a user in the current transaction
	linking []string        // keys whose edges the current transaction has to check
}

type modelObject struct {
	expiry.Object[int]        // as it is in force, with what it takes from its class
	generation         uint64 // zero until the Engine has shown which it chose

	ownPolicy, ownNotBefore retention.Policy // as it has declared them
	attempted               bool             // it has a group, its expiry has been attempted, and it has been due ever since
	claimed                 bool             // a handler has been called for it, or was running for its key when it began
	lastSet                 retention.Marks  // that its class's NotBefore counts from, even if they have been cleared

	forced   time.Time // when Expire was called
	doomed   time.Time // when its last owner expired
	via      string    // that owner
	lost     []string  // the owners whose cascades took only their edge
	draining bool      // its cascade has begun, and it has not been claimed since
	drained  bool      // a cascade has begun, and has not been unwound
	since    time.Time // as of when its cascade makes dependents due
	ended    time.Time // when its OnExpire succeeded
	ending   int       // how many had ended before it

	tries   map[retention.Mark]modelTry // by stage; "" is the expiry
	running *modelEvent
	lulls   map[retention.Mark]time.Time // these events may wait until then, so that no handler can spin
}

// A modelTry is the history of one event.
type modelTry struct {
	attempts int
	retry    time.Time
	gaveUp   bool
	counted  bool // against the brake
	err      string
}

var modelBuiltIn = []retention.Mark{retention.Created, retention.Touched, retention.Released, retention.Ready, retention.Enabled}

// modelLasting are the marks that are always set.
var modelLasting = modelBuiltIn[:3]

func modelScope(key string) string {
	if scope, _, ok := strings.Cut(key, "/"); ok {
		return scope
	}
	return ""
}

// modelLater is the later of two times, either of which may be never.
func modelLater(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && a.After(b)) {
		return a
	}
	return b
}

// modelBefore orders times, with never as the last.
func modelBefore(a, b time.Time) bool { return !a.IsZero() && (b.IsZero() || a.Before(b)) }

func modelEarlier(a, b time.Time) time.Time {
	if modelBefore(a, b) {
		return a
	}
	return b
}

func modelSet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

func modelWithout(list []string, s string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(x string) bool { return x == s })
}

func (o *modelObject) clone() *modelObject {
	c := *o
	c.Marks, c.tries, c.lulls = maps.Clone(o.Marks), maps.Clone(o.tries), maps.Clone(o.lulls)
	return &c
}

func (m *model) clone() *model {
	c := *m
	c.modelControls, c.journal = m.modelControls.clone(), slices.Clip(m.journal)
	c.steps = slices.Clip(m.steps)
	c.objects, c.served = map[string]*modelObject{}, maps.Clone(m.served)
	for key, o := range m.objects {
		c.objects[key] = o.clone()
	}
	return &c
}

func (m *model) where(match func(*modelObject) bool) (found []*modelObject) {
	for _, o := range m.objects {
		if match(o) {
			found = append(found, o)
		}
	}
	slices.SortFunc(found, func(a, b *modelObject) int { return strings.Compare(a.Key, b.Key) })
	return found
}

func (m *model) all() []*modelObject { return m.where(func(*modelObject) bool { return true }) }

func (m *model) dependents(key string) []*modelObject {
	return m.where(func(o *modelObject) bool { return slices.Contains(o.Owners, key) })
}

func (m *model) users(key string) []*modelObject {
	return m.where(func(o *modelObject) bool { return slices.Contains(o.Uses, key) })
}

func (m *model) reached(t time.Time) bool { return !t.IsZero() && !m.now.Before(t) }

// goes reports whether the handler of o is to end its life.
func (m *model) goes(o *modelObject) bool { return m.due(o) && !m.inUse(o) }

// tied reports whether o has holds of its own, or users.
func (m *model) tied(o *modelObject) bool { return len(o.Holds)+len(m.users(o.Key)) > 0 }

func (m *model) inUse(o *modelObject) bool { return m.tied(o) || len(m.covering(o.Key)) > 0 }

func (m *model) kept(o *modelObject) bool { return m.inUse(o) || !m.reached(o.floor(m.now)) }

// floor puts t off until the minimum retention has passed.
func (o *modelObject) floor(t time.Time) time.Time {
	if o.NotBefore.IsZero() {
		return t
	}
	at, _ := o.NotBefore.Deadline(o.Marks)
	return modelLater(t, at)
}

// plainDeadline is the deadline without the delay of Required stages.
func (o *modelObject) plainDeadline() time.Time {
	at, _ := o.Policy.Deadline(o.Marks)
	return o.floor(at)
}

// deadline also reports whether every Required stage has succeeded.
func (o *modelObject) deadline() (at time.Time, warned bool) {
	at, warned = o.plainDeadline(), true
	for _, s := range o.Stages {
		if done, ok := o.Marks[s.Name]; s.Required && ok {
			at = modelLater(at, s.Before.AddTo(done))
		} else if s.Required {
			warned = false
		}
	}
	return at, warned
}

// dueAt returns when the object falls due, and all the causes that tie for it.
func (o *modelObject) dueAt() (at time.Time, causes []expiry.Cause) {
	times := map[expiry.Cause]time.Time{expiry.Forced: o.floor(o.forced), expiry.OwnerExpired: o.floor(o.doomed)}
	if own, warned := o.deadline(); warned {
		times[expiry.DeadlinePassed] = own
	}
	for cause, t := range times {
		if modelBefore(t, at) {
			at, causes = t, nil
		}
		if t.Equal(at) && !t.IsZero() {
			causes = append(causes, cause)
		}
	}
	slices.Sort(causes)
	return at, causes
}

func (m *model) due(o *modelObject) bool {
	at, _ := o.dueAt()
	return m.reached(at)
}

func (o *modelObject) stage(name retention.Mark) (expiry.Stage, bool) {
	i := slices.IndexFunc(o.Stages, func(s expiry.Stage) bool { return s.Name == name })
	if i < 0 {
		return expiry.Stage{}, false
	}
	return o.Stages[i], true
}

func (o *modelObject) stageAt(s expiry.Stage) time.Time {
	at, _ := s.Policy.Deadline(o.Marks)
	if deadline := o.plainDeadline(); s.Policy.IsZero() && !deadline.IsZero() {
		at = s.Before.SubtractFrom(deadline)
	}
	return at
}

// modelCounts reports whether the policy, NotBefore or one of stages counts from mark.
func modelCounts(o expiry.Object[int], stages []expiry.Stage, mark retention.Mark) bool {
	return o.Policy.CountsFrom(mark) || o.NotBefore.CountsFrom(mark) ||
		slices.ContainsFunc(stages, func(s expiry.Stage) bool { return s.Policy.CountsFrom(mark) })
}
