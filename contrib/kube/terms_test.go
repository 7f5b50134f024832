package kube_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/lapse/lapse/contrib/kube"
	"github.com/lapse/lapse/retention"
)

// startReading runs a manager that reads sandboxes with read, but for settle's.
func (r *rig) startReading(read func(*Sandbox) (kube.Terms, error)) {
	r.Helper()
	launch(r, kube.Config[*Sandbox]{Object: &Sandbox{}, Read: func(_ context.Context, s *Sandbox) (kube.Terms, error) {
		if s.GenerateName != "" {
			return kube.ReadAnnotations(s, prefix)
		}
		return read(s)
	}})
}

func TestAMarkInWholeSecondsCountsFromTheEndOfItsSecond(t *testing.T) {
	r := newRig(t)
	r.startReading(func(s *Sandbox) (kube.Terms, error) {
		return kube.Terms{Policy: retention.Idle(time.Hour), Marks: retention.Marks{retention.Touched: s.Status.LastUsed.Time}}, nil
	})
	s := r.create("a")
	used := born(s).Add(day)
	r.staysAt(s, used)
	r.setStatus(s, fmt.Sprintf(`{"lastUsed":%q}`, used.Format(time.RFC3339)))
	r.goesAt(s, used.Add(time.Hour+time.Second))
}

func TestBadTermsBecomeEvents(t *testing.T) {
	r := newRig(t)
	due := retention.Absolute(time.Unix(1, 0))
	cases := map[string]struct {
		terms kube.Terms
		note  string
	}{
		"unset":    {kube.Terms{}, "Terms.Policy"},
		"negative": {kube.Terms{Policy: retention.Relative(-time.Hour)}, "Terms.Policy"},
		"built-in": {kube.Terms{Policy: due, Reached: []retention.Mark{retention.Enabled}}, `names "enabled"`},
		"bad-name": {kube.Terms{Policy: due, Reached: []retention.Mark{"Not a mark"}}, "Not a mark"},
		"panics":   {note: "panicked: oops"},
	}
	r.startReading(func(s *Sandbox) (kube.Terms, error) {
		if s.Name == "panics" {
			panic("oops")
		}
		return cases[s.Name].terms, nil
	})
	for name, c := range cases {
		s := r.create(name)
		r.awaitEvent(s, "Warning", "UnreadableTerms", c.note)
		r.current(s)
	}
}

func TestReadHasTheLastWordAndIsRetried(t *testing.T) {
	r := newRig(t)
	var down atomic.Bool
	r.startReading(func(s *Sandbox) (terms kube.Terms, err error) {
		s.Name = "only a copy"
		if down.Load() {
			err = reconcile.TerminalError(errors.New("the quota service is down"))
		}
		return kube.Terms{Policy: retention.Relative(time.Hour)}, err
	})
	s := r.create("a")
	r.settle()
	down.Store(true)
	r.staysAt(s, born(s).Add(day))
	r.awaitEvent(s, "Warning", "UnreadableTerms", "the quota service is down")
	down.Store(false)
	r.awaitGone(s)
}
