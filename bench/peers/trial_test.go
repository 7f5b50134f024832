package main

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEveryJobGivesItsReadingsAndPassesItsChecks(t *testing.T) {
	s := selection{rows: rowNames(), contenders: contenders, keys: []string{stringKeys}, sizes: []int{100}, ops: 100}
	for _, j := range slices.Concat(s.heats()...) {
		t.Run(j.String(), func(t *testing.T) {
			t.Parallel()
			got, err := spawn(t.Context(), &j)
			if err != nil {
				t.Fatal(err)
			}
			for _, m := range j.Metrics {
				if _, ok := got.Readings[m]; !ok {
					t.Errorf("no reading of %s", m)
				}
			}
		})
	}
}

type deafToCancel struct{ timers[uint64] }

func (deafToCancel) Cancel(uint64) {}

type deliversOnMove struct {
	timers[uint64]
	deliver func(uint64)
}

func (d deliversOnMove) Move(key uint64, _ time.Time, _ time.Duration) { d.deliver(key) }

func TestAContenderThatSkipsWorkFailsItsRun(t *testing.T) {
	j := job{Suite: randomSuite, Contender: floor, Size: 100, Ops: 100, Metrics: []string{"move", "cancel"}}
	for want, build := range map[string]func(string, func(uint64)) timers[uint64]{
		"after cancel: 100 keys are live, want 90": func(name string, f func(uint64)) timers[uint64] {
			return deafToCancel{newTimers(name, f)}
		},
		"after move: 100 keys were delivered": func(name string, f func(uint64)) timers[uint64] {
			return deliversOnMove{newTimers(name, f), f}
		},
	} {
		if _, err := runTrial(j, uint64Space(), build); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
