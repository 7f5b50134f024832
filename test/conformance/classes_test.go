package conformance

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

type class = expiry.Class

// logs returns the class "logs". A revision that replaces another waits an hour.
func logs(revision int, p retention.Policy, stages ...expiry.Stage) class {
	return class{Name: "logs", Revision: revision, Policy: p, Stages: stages, Wait: time.Hour}
}

func days(n int) retention.Policy { return retention.Relative(time.Duration(n) * day) }

func (r *rig) define(c class) {
	r.Helper()
	_, err := r.e.Define(r.ctx, c)
	r.must(err)
}

func (r *rig) tryDefine(c class) error {
	_, err := r.e.Define(r.ctx, c)
	return err
}

// join puts the keys in a class, in one Update.
func (r *rig) join(class string, keys ...string) {
	r.Helper()
	r.update(func(tx *txn) {
		for _, key := range keys {
			r.must(tx.Put(object{Key: key, Class: class}))
		}
	})
}

// wantClass checks what is in force for the class "logs".
func (r *rig) wantClass(revision int, p retention.Policy) {
	r.Helper()
	c, err := r.e.Class(r.ctx, "logs")
	r.must(err)
	equal(r, "the revision", c.Revision, revision)
	equal(r, "the class's policy", c.Policy.String(), p.String())
}

// restartable opens an empty Engine, and returns a function that replaces it by a new one
// with the same data. In memory, where there is no such thing, that does nothing.
func (r *rig) restartable() (restart func()) {
	r.Helper()
	if r.store == nil {
		return func() {}
	}
	cfg := config{Name: rand.Text()}
	r.open(cfg)
	return func() { r.open(cfg) }
}

var classCases = []testCase{
	{"AMemberTakesItsPolicyMinimumAndStages", func(r *rig) {
		restart := r.restartable()
		c := logs(1, days(10), expiry.Stage{Name: "warned", Before: retention.Days(1)})
		c.NotBefore = days(5)
		r.define(c)
		r.join("logs", "a")
		restart()
		r.wantDeadline("a", at(10*day))
		r.wantErr(r.e.Expire(r.ctx, "a"), expiry.ErrHeld)
		r.wantErr(r.e.Remove(r.ctx, "a"), expiry.ErrHeld)
		equal(r, "the class of the stage", r.wantEventsAt(9*day, "a:warned")[0].Class, "logs")
		equal(r, "the class of the expiry", r.wantEventsAt(10*day, "a")[0].Class, "logs")
	}},
	{"APutThatCannotJoinIsRefused", func(r *rig) {
		put := func(o object) func() error { return func() error { return r.e.Put(r.ctx, o) } }
		r.wantRefused(put(object{Key: "a", Class: "logs"}), expiry.ErrNotFound, `"logs"`)
		r.define(logs(1, days(1)))
		r.wantRefused(put(object{Key: "a", Class: "lgos"}), expiry.ErrNotFound, `"lgos"`, "logs")
		r.wantRefused(put(object{Key: "a", Group: "db", Policy: days(1)}), expiry.ErrInvalid, "Class")
		r.wantRefused(put(object{Key: "a"}), expiry.ErrInvalid, "Policy")
		r.join("logs", "a")
		r.wantRefused(put(object{Key: "a", Stages: []expiry.Stage{stageAt("s", 0)}}), expiry.ErrInvalid, "stages")
	}},
	{"APutThatOmitsClassOrGroupKeepsIt", func(r *rig) {
		r.define(logs(1, days(1)))
		r.declare(object{Key: "a", Class: "logs", Group: "db"})
		for _, o := range []object{{Key: "a"}, {Key: "a", Class: "logs"}, {Key: "a", Group: "db"}} {
			r.declare(o)
			s := r.get("a")
			equal(r, "class and group", s.Class+" "+s.Group, "logs db")
		}
		r.wantFiresAt(at(day), "a")
	}},
	{"ItsOwnPolicyOverridesUntilSetToZero", func(r *rig) {
		r.define(logs(1, days(10)))
		r.declare(object{Key: "a", Class: "logs", Policy: days(3)})
		r.define(logs(2, days(20)))
		r.wantDeadline("a", at(3*day))
		r.setPolicy("a", retention.Policy{})
		r.wantDeadline("a", at(20*day))
		r.setPolicy("a", days(20)) // the class's, but its own
		r.define(logs(3, days(30)))
		r.wantFiresAt(at(20*day), "a")

		r.put("plain", days(1))
		r.wantRefused(func() error { return r.e.SetPolicy(r.ctx, "plain", retention.Policy{}) }, expiry.ErrInvalid)
	}},
	{"BothMinimumsApplyAlsoToAnOverrideAndACascade", func(r *rig) {
		c := logs(1, days(1))
		c.NotBefore = days(5)
		r.define(c)
		r.declareAll(owner("o", 0, expiry.OwnerFirst),
			object{Key: "shorter", Class: "logs", NotBefore: days(2), Policy: days(0), Owners: []string{"o"}},
			object{Key: "longer", Class: "logs", NotBefore: days(7)})
		r.wantFires("o")
		r.wantFiresAt(at(5*day), "shorter")
		r.wantFiresAt(at(7*day), "longer")
	}},
	{"GetAndThenPutDetachesNothing", func(r *rig) {
		c := logs(1, days(10), stageAt("s", 0))
		c.NotBefore = days(5)
		r.define(c)
		r.join("logs", "a")
		r.wantEvents("a:s")
		s := r.get("a")
		equal(r, "it shows only its own", s.Policy.IsZero() && s.NotBefore.IsZero() && s.Stages == nil, true)
		r.declare(s.Object)
		r.define(logs(2, days(2), stageAt("s", 0)))
		x := r.explain("a", "logs")
		equal(r, "what Explain shows", x.Class+" "+x.Policy.String(), "logs "+days(2).String())
		r.wantEventsAt(2*day, "a")
	}},
	{"NoPutGetsRoundTheMinimum", func(r *rig) {
		c := logs(1, days(10))
		c.NotBefore = days(5)
		r.define(c)
		r.define(class{Name: "scratch", Revision: 1, Policy: days(6)})
		r.join("logs", "a", "b")
		move := func() error { return r.e.Put(r.ctx, object{Key: "a", Class: "scratch"}) }
		backdate := func() error {
			return r.e.Put(r.ctx, object{Key: "b", Marks: retention.Marks{retention.Created: at(-day)}})
		}
		r.goTo(5*day - 1)
		r.wantRefused(move, expiry.ErrHeld, "NotBefore")
		r.wantRefused(backdate, expiry.ErrHeld, "NotBefore", "created")
		r.mark("b", retention.Ready)
		r.declare(object{Key: "b", Marks: retention.Marks{retention.Ready: t0}}) // the minimum does not count from it
		r.goTo(5 * day)
		r.must(move())
		r.must(backdate())
		r.wantFiresAt(at(6*day), "a")
		r.wantFiresAt(at(9*day), "b")
	}},
	{"ClearingAMarkFirstIsNoWayRoundTheMinimum", func(r *rig) {
		closed := expiry.Stage{Name: "closed", Policy: retention.Since(retention.Ready, day)}
		for name, c := range map[string]struct {
			mark   retention.Mark
			stages []expiry.Stage
			clear  func(*rig)
		}{
			"Named":   {"closed", nil, func(r *rig) { r.unmark("a", "closed") }},
			"Ready":   {retention.Ready, nil, func(r *rig) { r.unmark("a", retention.Ready) }},
			"Enabled": {retention.Enabled, nil, func(r *rig) { r.unmark("a", retention.Enabled) }},
			"AStageThatMoves": {"closed", []expiry.Stage{closed}, func(r *rig) {
				r.declare(object{Key: "a", Marks: retention.Marks{retention.Ready: at(-99 * day)}})
			}},
		} {
			r.each(name, func(r *rig) {
				restart := r.restartable()
				logs := logs(1, days(0), c.stages...)
				logs.NotBefore = retention.Since(c.mark, 5*day)
				r.define(logs)
				set := func(d time.Duration) error {
					return r.e.Put(r.ctx, object{Key: "a", Marks: retention.Marks{c.mark: at(d)}})
				}
				r.declare(object{Key: "a", Class: "logs", Marks: retention.Marks{retention.Ready: at(-day)}})
				r.must(set(0))
				c.clear(r)
				restart()
				r.wantMark("a", c.mark, none)
				r.wantRefused(func() error { return set(-9 * day) }, expiry.ErrHeld, "NotBefore", string(c.mark))
				r.must(set(0))
				r.wantFiresAt(at(5*day), "a")
			})
		}
	}},
	{"AMarkThatWasClearedInOneClassIsNewToTheNext", func(r *rig) {
		closed := retention.Since("closed", 5*day)
		r.define(class{Name: "logs", Revision: 1, Policy: days(0), NotBefore: retention.Earliest(closed, days(0))})
		r.define(class{Name: "mail", Revision: 1, Policy: days(0), NotBefore: closed})
		r.join("logs", "a")
		r.mark("a", "closed")
		r.unmark("a", "closed")
		r.join("mail", "a")
		r.declare(object{Key: "a", Marks: retention.Marks{"closed": at(-day)}})
		r.wantFiresAt(at(4*day), "a")
	}},
	{"NoOtherCallMovesBackAMarkOfTheMinimumThatIsInTheFuture", func(r *rig) {
		c := logs(1, days(0))
		c.NotBefore = retention.OnEnable(5 * day)
		r.define(c)
		r.declare(object{Key: "a", Class: "logs", Marks: retention.Marks{retention.Enabled: at(day)}})
		r.wantRefused(func() error { return r.e.SetPolicy(r.ctx, "a", retention.OnEnable(day)) }, expiry.ErrHeld, "enabled")
		r.wantRefused(func() error { return r.e.Rescue(r.ctx, "a", retention.OnEnable(day)) }, expiry.ErrHeld, "enabled")
		r.unmark("a", retention.Enabled)
		r.wantRefused(func() error { return r.e.Mark(r.ctx, "a", retention.Enabled) }, expiry.ErrHeld, "enabled")
		r.goTo(day)
		r.mark("a", retention.Enabled)
		r.wantFiresAt(at(6*day), "a")
	}},
	{"DefineRefusesWhatNoClassCanBe", func(r *rig) {
		for cause, spoil := range map[string]func(*class){
			"name":     func(c *class) { c.Name = "" },
			"1024":     func(c *class) { c.Name = strings.Repeat("n", 1025) },
			"Revision": func(c *class) { c.Revision = 0 },
			"Policy":   func(c *class) { c.Policy = retention.Policy{} },
			"required": func(c *class) { c.Revision, c.Wait = 2, 0 },
			"negative": func(c *class) { c.Wait = -1 },
			"Zone":     func(c *class) { c.Zone = "Europe/Pariss" },
			"replicas": func(c *class) { c.Zone = "Local" },
			"MaxGap":   func(c *class) { c.Brake.MaxGap = time.Hour },
			"Per":      func(c *class) { c.Brake.Max = 1 },
			"stage":    func(c *class) { c.Stages = []expiry.Stage{{Name: "s"}} },
		} {
			c := logs(1, days(1))
			spoil(&c)
			r.wantErr(r.tryDefine(c), expiry.ErrInvalid, cause)
		}
		_, err := r.e.Class(r.ctx, "logs")
		r.wantErr(err, expiry.ErrNotFound)
	}},
	{"UndefineOnlyRefusesNewMembers", func(r *rig) {
		restart := r.restartable()
		r.wantErr(r.e.Undefine(r.ctx, "logs"), expiry.ErrNotFound)
		r.define(logs(1, days(10)))
		r.join("logs", "a")
		r.must(r.e.Undefine(r.ctx, "logs"))
		restart()
		r.define(logs(1, days(10)))
		r.wantClass(1, days(10))
		var listed []string
		for c, err := range r.e.Classes(r.ctx) {
			r.must(err)
			listed = append(listed, c.Name)
		}
		equalSlices(r, "the classes", listed, []string{"logs"})
		r.wantErr(r.e.Put(r.ctx, object{Key: "b", Class: "logs"}), expiry.ErrNotFound, "undefined")
		r.join("logs", "a")
		r.wantFiresAt(at(10*day), "a")
		r.define(logs(2, days(1)))
		r.join("logs", "b")
		r.wantFiresAt(at(11*day), "b")
	}},
	{"ClassesComeInOrderOfNameAndTheLoopMayCall", func(r *rig) {
		names := []string{"a", "a/b", "b", "\xff"}
		for _, name := range slices.Backward(names) {
			r.define(class{Name: name, Revision: 1, Policy: days(1)})
		}
		var got []string
		for c, err := range r.e.Classes(r.ctx) {
			r.must(err)
			r.define(c)
			got = append(got, c.Name)
		}
		equalSlices(r, "the classes", got, names)
	}},
	{"TheJournalNamesTheClassAndThePolicyInForce", func(r *rig) {
		r.define(logs(1, days(1)))
		r.put("a", days(9))
		r.setJournal(retention.Never())
		r.join("logs", "a")
		r.define(logs(2, days(2)))
		r.wantFiresAt(at(2*day), "a")
		var got []string
		for _, entry := range r.journal(expiry.JournalQuery{Key: "a"}) {
			got = append(got, strings.Join([]string{string(entry.Action), entry.Class, entry.Policy.String()}, " "))
		}
		equalSlices(r, "the entries", got, []string{"policy-changed logs 1d", "expired logs 2d"})
	}},
}
