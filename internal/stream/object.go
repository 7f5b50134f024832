package stream

import (
	"errors"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/retention"
)

type object struct {
	Key        text                      `json:"key"`
	Generation uint64                    `json:"generation"`
	Policy     string                    `json:"policy"`
	Deadline   string                    `json:"deadline,omitzero"`
	Marks      map[retention.Mark]string `json:"marks"`
	Schedule   *schedule                 `json:"schedule,omitzero"` // unless it follows from the deadline
	Forced     string                    `json:"forced,omitzero"`
	Claims     uint64                    `json:"claims,omitzero"`
	Claim      claim                     `json:"claim,omitzero"`
	Try        try                       `json:"try,omitzero"`
	ties
	Value text `json:"value"`
}

// copy takes a record whose value is a []byte.
func (o *object) copy(c *copier, r *record.Record) {
	c.text(&o.Key, &r.Key)
	c.id(&o.Generation, &r.Generation)
	c.printed(&o.Policy, &r.Policy)
	c.time(&o.Deadline, &r.Deadline)
	c.time(&o.Forced, &r.Forced)
	same(c, &o.Claims, &r.Claims)
	o.Claim.copy(c, &r.Claim)
	o.Try.copy(c, &r.Try)
	if c.reading {
		o.readRest(c, r)
	} else {
		o.writeRest(c, r)
	}
}

func (o *object) writeRest(c *copier, r *record.Record) {
	value, _ := r.Value.([]byte)
	o.Value = text(value)
	o.Marks = make(map[retention.Mark]string)
	for name, at := range r.Marks.Map() {
		o.Marks[name] = record.At(at).String()
	}
	if !r.Regular() {
		o.Schedule = new(schedule)
		o.Schedule.copy(c, &r.Schedule)
	}
	o.ties.copy(c, r.Ties())
}

// maxMarks is far above what an object can have, and keeps the work on a line small.
const maxMarks = 1024

func (o *object) readRest(c *copier, r *record.Record) {
	r.Value = []byte(o.Value)
	if len(o.Marks) > maxMarks {
		c.fail(errors.New("it has too many marks"))
		return
	}
	for name, when := range o.Marks {
		at, err := parseInstant(when)
		c.fail(err)
		r.Marks.Set(name, at)
	}
	if o.Schedule == nil {
		r.SetRegular(r.Deadline)
	} else {
		o.Schedule.copy(c, &r.Schedule)
	}
	var t record.Ties
	o.ties.copy(c, &t)
	if !t.IsZero() {
		*r.EditTies() = t
	}
}

type schedule struct {
	Wake   string `json:"wake,omitzero"`
	Due    string `json:"due,omitzero"`
	Trying string `json:"trying,omitzero"`
	Early  string `json:"early"`
	Late   string `json:"late"`
}

func (s *schedule) copy(c *copier, stored *record.Schedule) {
	c.time(&s.Wake, &stored.Wake)
	c.time(&s.Due, &stored.DueAt)
	c.time(&s.Trying, &stored.Trying)
	parsed(c, &s.Early, &stored.Early, record.Phase.String, parsePhase)
	parsed(c, &s.Late, &stored.Late, record.Phase.String, parsePhase)
}

func parsePhase(name string) (record.Phase, error) {
	p, ok := record.PhaseNamed(name)
	if !ok {
		return p, errors.New("it has a phase that is unknown")
	}
	return p, nil
}

// A claim leaves out its holder and its lease, which stay behind.
type claim struct {
	Generation uint64 `json:"generation"`
	Stage      text   `json:"stage,omitzero"`
	Void       bool   `json:"void,omitzero"`
}

func (cl *claim) copy(c *copier, stored *record.Claim) {
	c.id(&cl.Generation, &stored.Life)
	c.text(&cl.Stage, (*string)(&stored.Stage))
	same(c, &cl.Void, &stored.Void)
}

type try struct {
	Attempts  int    `json:"attempts,omitzero"`
	RetryAt   string `json:"retryAt,omitzero"`
	GaveUp    bool   `json:"gaveUp,omitzero"`
	LastError text   `json:"lastError,omitzero"`
	Counted   bool   `json:"counted,omitzero"`
}

func (t *try) copy(c *copier, stored *record.Try) {
	c.count(&t.Attempts, &stored.Attempts)
	c.time(&t.RetryAt, &stored.RetryAt)
	same(c, &t.GaveUp, &stored.GaveUp)
	c.text(&t.LastError, &stored.LastError)
	same(c, &t.Counted, &stored.Counted)
}

type ties struct {
	NotBefore    string  `json:"notBefore,omitzero"`
	Holds        []text  `json:"holds,omitzero"`
	Stages       []stage `json:"stages,omitzero"`
	Cascade      string  `json:"cascade,omitzero"`
	Owners       []text  `json:"owners,omitzero"`
	Uses         []text  `json:"uses,omitzero"`
	Dependents   int     `json:"dependents,omitzero"`
	Users        int     `json:"users,omitzero"`
	OwnerExpired string  `json:"ownerExpired,omitzero"`
	Via          text    `json:"via,omitzero"`
	Drain        drain   `json:"drain,omitzero"`
	Aside        aside   `json:"aside,omitzero"`
	Member       *member `json:"member,omitzero"`
}

var cascadeNames = map[record.Cascade]string{record.DependentsFirst: "", record.OwnerFirst: "owner-first", record.Orphan: "orphan"}

func (t *ties) copy(c *copier, stored *record.Ties) {
	c.printed(&t.NotBefore, &stored.NotBefore)
	c.texts(&t.Holds, &stored.Holds)
	list(c, &t.Stages, &stored.Stages, (*stage).copy)
	named(c, &t.Cascade, &stored.Cascade, cascadeNames)
	c.texts(&t.Owners, &stored.Edges[record.Owns])
	c.texts(&t.Uses, &stored.Edges[record.Uses])
	c.count(&t.Dependents, &stored.Referrers[record.Owns])
	c.count(&t.Users, &stored.Referrers[record.Uses])
	c.time(&t.OwnerExpired, &stored.OwnerExpired)
	c.text(&t.Via, &stored.Via)
	t.Drain.copy(c, &stored.Drain)
	t.Aside.copy(c, &stored.Aside)
	switch {
	case c.reading && t.Member != nil:
		stored.Member = new(record.Member)
	case !c.reading && stored.Member != nil:
		t.Member = new(member)
	default:
		return
	}
	t.Member.copy(c, stored.Member)
}

type stage struct {
	Name     text   `json:"name"`
	Policy   string `json:"policy,omitzero"`
	Before   string `json:"before,omitzero"`
	Required bool   `json:"required,omitzero"`
	At       string `json:"at,omitzero"`
	Paused   string `json:"paused,omitzero"`
	Try      try    `json:"try,omitzero"`
}

func (s *stage) copy(c *copier, stored *record.Stage) {
	c.text(&s.Name, (*string)(&stored.Name))
	c.printed(&s.Policy, &stored.Policy)
	c.printed(&s.Before, &stored.Before)
	same(c, &s.Required, &stored.Required)
	c.time(&s.At, &stored.At)
	c.time(&s.Paused, &stored.Paused)
	s.Try.copy(c, &stored.Try)
}

type drain struct {
	Since string `json:"since,omitzero"`
	Order uint64 `json:"order,omitzero"`
	After uint64 `json:"after,omitzero"`
	Swept bool   `json:"swept,omitzero"`
	Ended bool   `json:"ended,omitzero"`
}

func (d *drain) copy(c *copier, stored *record.Drain) {
	c.time(&d.Since, &stored.Since)
	c.id(&d.Order, &stored.Order)
	same(c, &d.After, &stored.After)
	same(c, &d.Swept, &stored.Swept)
	same(c, &d.Ended, &stored.Ended)
}

type aside struct {
	By   string `json:"by"`
	Name text   `json:"name,omitzero"`
}

var asideNames = map[record.AsideKind]string{0: "", record.HeldByPrefix: "prefix", record.ClassPaused: "class"}

func (a *aside) copy(c *copier, stored *record.Aside) {
	named(c, &a.By, &stored.Kind, asideNames)
	c.text(&a.Name, &stored.Name)
}

type member struct {
	Class      text   `json:"class"`
	Edition    uint64 `json:"edition"`
	Group      text   `json:"group,omitzero"`
	Inherits   bool   `json:"inherits,omitzero"`
	NotBefore  string `json:"notBefore,omitzero"`
	Attempted  bool   `json:"attempted,omitzero"`
	Listed     string `json:"listed,omitzero"`
	Superseded bool   `json:"superseded,omitzero"`

	LastSet []namedMark `json:"lastSet,omitempty"`
}

type namedMark struct {
	Name retention.Mark `json:"name"`
	At   string         `json:"at"`
}

func (m *namedMark) copy(c *copier, stored *record.NamedMark) {
	same(c, &m.Name, &stored.Name)
	c.time(&m.At, &stored.At)
}

func (m *member) copy(c *copier, stored *record.Member) {
	c.text(&m.Class, &stored.Class)
	same(c, &m.Edition, &stored.Edition)
	c.text(&m.Group, &stored.Group)
	same(c, &m.Inherits, &stored.Inherits)
	c.printed(&m.NotBefore, &stored.NotBefore)
	same(c, &m.Attempted, &stored.Attempted)
	c.time(&m.Listed, &stored.Listed.Created)
	same(c, &m.Superseded, &stored.Listed.Superseded)
	list(c, &m.LastSet, &stored.LastSet, (*namedMark).copy)
}
