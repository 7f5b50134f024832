package fuzz

import (
	"slices"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/rules"
)

// A group that keeps many members puts off the verdicts that new ones bring about. In some
// runs every group counts as one of those. The model puts nothing off, so Get, Explain,
// revisions, restarts and delivery must all act as if the Engine did not either.

type modelDeferral struct {
	defers    bool
	lastWrite time.Time
}

func (x *modelMachine) deferVerdicts() {
	x.logf("every group is large")
	old := rules.JudgedAtOnce
	rules.JudgedAtOnce, x.defers = 0, true
	x.t.Cleanup(func() { rules.JudgedAtOnce = old })
}

// storeVerdictsBefore has the Engine store what it has put off, where w could tell: a later
// Put gives the verdicts its own time, and other writes do not wait for them.
func (x *modelMachine) storeVerdictsBefore(w modelWrite) {
	joins := len(w.calls) > 0 && x.lastWrite.Equal(x.m.now) && !slices.ContainsFunc(w.calls, func(c modelCall) bool {
		return c.verb != "Put" || x.m.objects[c.object.Key] != nil || len(c.object.Owners)+len(c.object.Uses) > 0
	})
	x.lastWrite = x.m.now
	if !x.defers || joins {
		return
	}
	x.noError("Update", x.engine.Update(x.ctx, func(tx *expiry.Tx[int]) error {
		for _, o := range x.m.where(x.m.placed) {
			if _, err := tx.Get(o.Key); err != nil {
				return err
			}
		}
		return nil
	}))
}
