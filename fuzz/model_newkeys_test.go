package fuzz

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/retention"
)

// The model's few keys are mostly taken, but a store has ways of its own for keys that are
// new. So the machine sometimes puts many others. They go before the next delivery, since
// the model's search for an order of events is too slow for them.

// newKeysToGuess is how many Puts of new keys in a row make PostgreSQL guess at the next
// few, with some to spare.
const newKeysToGuess = 12

// newKeys returns Puts of n keys that are not among modelKeys. They share a policy, and
// lie between those in order.
func (d modelDraw) newKeys(n int) (puts []modelCall) {
	policy := d.policy()
	for i := range n {
		o := expiry.Object[int]{Key: fmt.Sprintf("f%03d", i), Value: i, Policy: policy, Marks: retention.Marks{}}
		puts = append(puts, modelCall{verb: "Put", object: o})
	}
	return puts
}

// checkAndUntrack compares what puts have made, and then takes their keys away.
func (x *modelMachine) checkAndUntrack(puts []modelCall) {
	x.check()
	w := modelWrite{end: "commit"}
	for _, put := range puts {
		w.calls = append(w.calls, modelCall{verb: "Untrack", key: put.object.Key})
	}
	x.write(x.ctx, w)
}

// putAfterNewKeys has PostgreSQL guess that a key is absent, and that the header is as it last
// saw it. Either may be wrong.
func (x *modelMachine) putAfterNewKeys() {
	puts := x.newKeys(newKeysToGuess)
	for _, put := range puts {
		x.write(x.ctx, modelWrite{calls: []modelCall{put}})
	}
	x.checkAndUntrack(puts)
	o := expiry.Object[int]{Key: modelPick(x.modelDraw, modelKeys...), Policy: x.policy(), Holds: modelHolds[:1], Marks: retention.Marks{}}
	if x.controls && x.oneIn(2) { // the header decides whether the hold goes into the journal
		x.control(modelControl{verb: "SetJournal", keep: modelPick(x.modelDraw, retention.Never(), retention.Policy{})})
	} else {
		x.step()
		o = x.object()
	}
	x.write(x.ctx, modelWrite{calls: []modelCall{{verb: "Put", object: o}}})
}

// load puts new keys in one Update. Half the time it ends with one of modelKeys, which may be
// taken, or be refused.
func (x *modelMachine) load() {
	puts := x.newKeys(postgresLoad)
	w := modelWrite{calls: puts, end: modelPick(x.modelDraw, "commit", "commit", "commit", "strict", "fail")}
	if x.oneIn(2) {
		w.calls = append(w.calls, modelCall{verb: "Put", object: x.object()})
	}
	x.write(x.ctx, w)
	x.checkAndUntrack(puts)
}

// runWithLoad is a short run, since the model takes a second over a load.
func (x *modelMachine) runWithLoad() {
	for range 10 {
		x.step()
	}
	x.load()
	x.finish()
}

func TestModelAgreesWithPostgresOnLoads(t *testing.T) {
	check := func(t *testing.T, s *site, runs int) {
		modelCheckRuns(t, runs, 10_000, func(rt *rapid.T, tally *modelTally) {
			newModelMachine(t.Context(), rt, s, false, tally).runWithLoad()
		})
	}
	t.Run("near", func(t *testing.T) { check(t, postgresSite(t), effort.Pick(1, 1, 6)) })
	t.Run("far", func(t *testing.T) { // to such a server, a load is sent in another form
		effort.OnlyLong(t)
		s := postgresSite(t)
		proxy := pgtest.NewProxy(t, s.URL)
		proxy.Delay(time.Millisecond)
		s.pool = pgtest.Connect(t, s.URL, proxy.Route)
		check(t, s, 2)
	})
}
