package fuzz

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/internal/seeded"
	"github.com/lapse/lapse/retention"
)

var (
	errModelAbort = errors.New("the update gave up")

	modelClassTrip = expiry.Pause{Class: "c", Name: expiry.BrakePause}

	modelPhases = []expiry.Phase{expiry.Live, expiry.Due, expiry.Retrying, expiry.Blocked, expiry.Failed, expiry.Draining, expiry.Expiring}
	modelErrors = []error{expiry.ErrInvalid, expiry.ErrNotFound, expiry.ErrExpired, expiry.ErrExpiring, expiry.ErrHeld,
		expiry.ErrHasDependents, expiry.ErrCycle, expiry.ErrScope, errModelAbort}
)

// A modelTally counts what the runs on one store have met.
type modelTally struct {
	runs, operations, deliveries int
	seen                         map[any]int // by Phase, Cause, Action, pause and error
}

func TestModelAgreesWithMemory(t *testing.T) {
	tally := modelCheck(t, nil, false, effort.Pick(150, 150, 400), 1_000_000)
	want := []any{expiry.DeadlinePassed, expiry.OwnerExpired, expiry.Forced, expiry.BrakePause, expiry.GapPause}
	for _, action := range modelActions {
		want = append(want, action)
	}
	for _, phase := range modelPhases {
		want = append(want, phase)
	}
	for _, err := range modelErrors {
		want = append(want, err)
	}
	for _, x := range want {
		if tally.seen[x] == 0 {
			t.Errorf("no run met %q", x)
		}
	}
	t.Logf("met: %v", tally.seen)
}

func TestModelAgreesWithBolt(t *testing.T) {
	modelCheck(t, boltSite(t), false, effort.Pick(5, 5, 40), 100_000)
}

func TestModelAgreesWithPostgres(t *testing.T) {
	modelCheck(t, postgresSite(t), false, effort.Pick(3, 3, 25), 100_000)
}

func TestModelOfClassesAgreesWithMemory(t *testing.T) {
	tally := modelCheck(t, nil, true, effort.Pick(60, 60, 120), 1_000_000)
	for _, x := range []any{expiry.RevisionPause, modelClassTrip, retention.Superseded, expiry.ActionExpired, expiry.ActionStaged, expiry.Draining} {
		if tally.seen[x] == 0 {
			t.Errorf("no run met %q", x)
		}
	}
}

func TestModelOfClassesAgreesWithBolt(t *testing.T) {
	modelCheck(t, boltSite(t), true, effort.Pick(3, 3, 8), 100_000)
}

func TestModelOfClassesAgreesWithPostgres(t *testing.T) {
	tally := modelCheck(t, postgresSite(t), true, effort.Pick(2, 2, 4), 100_000)
	t.Logf("%d revisions beside an open transaction, %d beside a racing Put", tally.seen[modelOpenTransaction], tally.seen[modelRace])
}

// modelCheck is modelCheckRuns for runs of random steps. A nil site is memory.
func modelCheck(t *testing.T, s *site, classes bool, runs, operations int) *modelTally {
	return modelCheckRuns(t, runs, operations, func(rt *rapid.T, tally *modelTally) {
		newModelMachine(t.Context(), rt, s, classes, tally).run()
	})
}

// modelCheckRuns makes so many seeded runs; or with -soak, runs with fresh seeds
// until there have been so many operations. It sets rapid's flags, so its callers
// are not parallel.
func modelCheckRuns(t *testing.T, runs, operations int, run func(*rapid.T, *modelTally)) *modelTally {
	tally := &modelTally{seen: map[any]int{}}
	property := func(rt *rapid.T) { run(rt, tally) }
	if checks := flag.Lookup("rapid.checks"); checks.Value.String() == checks.DefValue {
		if testing.Short() {
			runs *= 5 // of which rapid then makes a fifth
		}
		modelSetFlag(t, checks, uint64(runs))
	}
	if !*soaking {
		seeded.Check(t, property)
	} else {
		for tally.operations < operations {
			modelSetFlag(t, flag.Lookup("rapid.seed"), rand.Uint64())
			rapid.Check(t, property)
		}
	}
	t.Logf("%d runs, %d operations, %d deliveries", tally.runs, tally.operations, tally.deliveries)
	return tally
}

func modelSetFlag(t *testing.T, f *flag.Flag, n uint64) {
	old := f.Value.String()
	must(t, f.Value.Set(strconv.FormatUint(n, 10)))
	t.Cleanup(func() { must(t, f.Value.Set(old)) })
}

// A modelMachine drives an Engine and a model side by side.
type modelMachine struct {
	modelDraw
	ctx    context.Context
	site   *site
	tally  *modelTally
	clock  *clock.Manual
	config expiry.Config[int]
	engine *expiry.Engine[int]

	modelDeferral

	claims    map[uint64]uint64 // the last Claim of every Generation seen
	outcomes  map[string]uint64 // of this Engine's deliveries, by kind
	reactions []modelReaction   // left for this RunDue
	delivered int               // in this RunDue
	read      []modelEntry      // from the journal so far
	trace     []string
	fault     string // the first disagreement; a handler cannot fail the test, for the Engine recovers panics
}

func newModelMachine(ctx context.Context, t *rapid.T, s *site, classes bool, tally *modelTally) *modelMachine {
	tally.runs++
	m := &model{objects: map[string]*modelObject{}, now: modelStart, served: map[string]bool{}}
	m.classes, m.pers = map[string]modelClass{}, map[string]modelPer{}
	x := &modelMachine{modelDraw: modelDraw{t: t, m: m}, ctx: ctx, site: s, tally: tally, clock: clock.NewManual(m.now), claims: map[uint64]uint64{}}
	x.controls, m.oldestMark = !x.oneIn(3), modelPick(x.modelDraw, time.Time{}, modelStart.Add(-2*time.Minute))
	x.classes, x.controls = classes, x.controls || classes
	x.prefixes, x.families = x.controls && x.oneIn(2), x.oneIn(3)
	x.backups = classes && x.oneIn(2)
	if classes && x.oneIn(4) {
		x.deferVerdicts()
	}
	step := x.length()
	m.backoff = func(attempt int) time.Duration { return time.Duration(attempt) * step }
	m.maxAttempts, m.grace, m.stored = x.intn(4), modelPick(x.modelDraw, 0, 0, 3*time.Minute), s != nil
	x.config = expiry.Config[int]{
		Clock: x.clock, Scope: modelScope, Backoff: m.backoff, MaxAttempts: m.maxAttempts,
		Grace: m.grace, OldestMark: m.oldestMark, Logger: slog.New(slog.DiscardHandler),
	}
	if x.oneIn(3) {
		x.config.BatchSize = modelPick(x.modelDraw, 1, 2, 1000)
		m.batches = x.config.BatchSize > 1
		x.config.OnExpireBatch = func(ctx context.Context, es []expiry.Event[int]) error { return x.handle(ctx, es...) }
	} else {
		x.config.OnExpire = x.handleOne
	}
	x.logf("backoff %v, max attempts %d, grace %v, batch %d", step, m.maxAttempts, m.grace, x.config.BatchSize)
	x.start(!x.oneIn(5))
	if x.controls && !x.oneIn(3) {
		x.control(modelControl{verb: "SetJournal", keep: retention.Never()})
	}
	if classes {
		for _, name := range modelClasses {
			x.control(modelControl{verb: "Define", class: x.class(name)})
		}
	}
	return x
}

func (x *modelMachine) logf(format string, args ...any) {
	if x.fault == "" {
		x.trace = append(x.trace, fmt.Sprintf(format, args...))
	}
}

func (x *modelMachine) failf(format string, args ...any) {
	if x.fault == "" {
		x.fault = fmt.Sprintf(format, args...)
	}
}

// check compares every status, and ends the run if anything has disagreed.
func (x *modelMachine) check() {
	x.compare()
	x.readJournal()
	if x.fault != "" {
		x.t.Logf("the run:\n%s\n%s", strings.Join(x.trace, "\n"), x.fault)
		x.t.Fatal("the Engine and the model disagree")
	}
}

// start opens the Engine, on a store in place of the last one.
func (x *modelMachine) start(onStage bool) {
	x.logf("start, OnStage %t", onStage)
	x.m.onStage, x.config.OnStage = onStage, nil
	if onStage {
		x.config.OnStage = x.handleOne
	}
	if x.site != nil {
		x.config.Store = x.site.reopen()
		if x.config.Name == "" {
			x.config.Name = "model" + strconv.Itoa(x.tally.runs)
		}
	}
	var err error
	if x.engine, err = expiry.New(x.ctx, x.config); err != nil {
		x.t.Fatal(err)
	}
	x.outcomes = map[string]uint64{}
	x.m.graceBegan = x.m.now
	x.noticeGrace()
}

func (x *modelMachine) run() {
	for range 3 {
		x.t.Repeat(map[string]func(*rapid.T){"step": func(*rapid.T) { x.step() }})
	}
	x.finish()
}

// touchAroundAStep has PostgreSQL guess, at the second Touch, that nothing has happened since the first.
func (x *modelMachine) touchAroundAStep() {
	touch := modelWrite{calls: []modelCall{{verb: "Touch", key: x.key()}}}
	x.write(x.ctx, touch)
	x.step()
	x.write(x.ctx, touch)
}

func (x *modelMachine) step() {
	switch n := x.intn(40); {
	case x.classes && x.site != nil && x.m.lagging && x.oneIn(10):
		x.start(x.m.onStage)
	case x.classes && x.site != nil && x.site.URL != "" && x.oneIn(6):
		x.reviseBesideAPut()
	case x.site != nil && x.site.URL != "" && len(x.m.objects) > 0 && x.oneIn(5):
		x.touchAroundAStep()
	case x.site != nil && x.site.URL != "" && x.oneIn(20):
		x.putAfterNewKeys()
	case x.controls && x.oneIn(7):
		x.control(x.modelDraw.control())
	case x.controls && x.oneIn(20):
		x.explain(x.key())
		x.compareJournal(x.journalQuery())
	case n < 22:
		x.write(x.ctx, x.modelDraw.write())
	case n < 29:
		x.runDue(x.modelDraw.reactions())
	case n < 33:
		x.setClock(x.moment())
	case n < 36:
		x.setClock(x.moment())
		x.runDue(x.modelDraw.reactions())
	case n < 38:
		x.list(x.query())
	case n < 39 || x.site == nil:
		x.stats()
	default:
		x.start(!x.oneIn(2))
	}
	// Get brings a member up to date, so some must be left to fall further behind.
	if x.classes && x.m.lagging && x.fault == "" && !x.oneIn(3) {
		x.learnGenerations(x.listed(expiry.Query{}))
		x.readJournal()
		return
	}
	x.check()
}

// finish lifts every control and hold, and lets time run on, with handlers that succeed.
func (x *modelMachine) finish() {
	if x.m.warns && !x.m.onStage {
		x.start(true)
	}
	if x.controls {
		x.control(modelControl{verb: "SetBrake"})
	}
	for _, p := range slices.Clone(x.m.pauses) {
		x.control(modelControl{verb: "Resume", name: p.Name})
	}
	for _, name := range modelSet(modelClasses) {
		if c := x.m.classes[name].Class; c.Brake.Max > 0 {
			c.Revision, c.Brake, c.Wait = c.Revision+1, expiry.Brake{}, time.Minute
			x.control(modelControl{verb: "Define", class: c})
		}
	}
	for _, p := range slices.Clone(x.m.classPauses) {
		x.control(modelControl{verb: "ResumeClass", class: expiry.Class{Name: p.Class}, name: p.Name})
	}
	for _, h := range slices.Clone(x.m.prefixHolds) {
		x.control(modelControl{verb: "ReleasePrefix", prefix: h.Prefix, name: h.Name})
	}
	for _, o := range x.m.all() {
		for _, hold := range o.Holds {
			x.write(x.ctx, modelWrite{calls: []modelCall{{verb: "Release", key: o.Key, hold: hold}}})
		}
	}
	for range 100 {
		x.runDue(nil)
		x.check()
		moments := x.m.moments()
		if len(moments) == 0 || x.m.reached(moments[len(moments)-1]) {
			break
		}
		x.setClock(moments[len(moments)-1])
	}
	// This asks the Engine alone, so it also finds a leak that the model shares.
	for s, err := range x.engine.List(x.ctx, expiry.Query{}) {
		waits := s.Phase == expiry.Failed || s.Users > 0 || (s.Phase == expiry.Draining && s.Dependents > 0)
		if err != nil || (!waits && (s.Phase != expiry.Live || !s.Deadline.IsZero())) {
			x.failf("left over: %s, %v", modelDescribeStatus(s), err)
		}
	}
	x.check()
}

func (x *modelMachine) setClock(t time.Time) {
	if x.prefixes || x.classes {
		t = modelLater(t, x.m.now)
	}
	x.logf("clock %s", modelTime(t))
	x.clock.Set(t)
	if x.m.passTime(t); t.Before(x.m.graceBegan) {
		x.m.graceBegan = t // the time that has passed is never less than none
		x.noticeGrace()
	}
}

// noticeGrace has the Engine look at the clock, or it would begin Grace anew only later.
func (x *modelMachine) noticeGrace() {
	_, err := x.engine.Stats(x.ctx)
	x.noError("Stats", err)
}
