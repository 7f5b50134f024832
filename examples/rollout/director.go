package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/rotation"
)

// The triggers. Every deploy is the first; one that replaces every machine anyway
// is also the second.
const (
	onDeploy   = "deploy"
	onStemcell = "stemcell-change"
)

// margin is how long before a certificate runs out its successor takes over,
// whether or not its trigger has come.
const margin = 14 * 24 * time.Hour

// A credential is the newest value of a variable in the credential store.
type credential struct {
	ID       string
	NotAfter time.Time // zero: it does not run out
}

// A variable is an entry of a deployment's manifest.
type variable struct {
	Name    string
	Trigger string
	Latest  credential
}

// A director deploys, and decides which value of each variable is in use.
type director struct {
	out       io.Writer
	variables *rotation.Rotator[credential]
	deployed  map[string]string // by series, the ID that the machines have
}

func newDirector(ctx context.Context, c clock.Clock, out io.Writer) (*director, error) {
	variables, err := rotation.New(ctx, rotation.Config[credential]{Clock: c})
	return &director{out: out, variables: variables, deployed: make(map[string]string)}, err
}

// deploy offers each variable's latest value, and prints what moves and what waits.
func (d *director) deploy(ctx context.Context, deployment string, manifest []variable, triggers ...string) error {
	for _, v := range manifest {
		if err := d.offer(ctx, deployment+"/"+v.Name, v); err != nil {
			return err
		}
	}
	report, err := d.variables.Signal(ctx, deployment, triggers...)
	if err != nil {
		return err
	}
	for _, v := range manifest {
		active, err := d.variables.Active(ctx, deployment+"/"+v.Name)
		if err != nil {
			return err
		}
		signalled := slices.ContainsFunc(report.Promoted, func(p rotation.Version[credential]) bool { return p.Series == active.Series })
		switch was := d.deployed[active.Series]; {
		case was == "" || was == active.ID:
			fmt.Fprintf(d.out, "  %s is %s\n", active.Series, active.ID)
		case signalled:
			fmt.Fprintf(d.out, "  %s moves to %s, on %q\n", active.Series, active.ID, v.Trigger)
		default:
			fmt.Fprintf(d.out, "  %s moves to %s, because %s is about to run out\n", active.Series, active.ID, was)
		}
		d.deployed[active.Series] = active.ID
	}
	for _, w := range report.Waiting {
		fmt.Fprintf(d.out, "  %v\n", w)
	}
	return nil
}

// offer changes nothing if the variable is as it was at the last deploy.
func (d *director) offer(ctx context.Context, series string, v variable) error {
	err := d.variables.Define(ctx, series, rotation.Plan{Triggers: []string{v.Trigger}, Linger: retention.Days(7)})
	if err != nil {
		return err
	}
	versions, err := d.variables.Published(ctx, series)
	if err != nil {
		return err
	}
	c := rotation.Candidate[credential]{ID: v.Latest.ID, Value: v.Latest}
	for _, old := range versions {
		if old.State == rotation.Active && !old.Value.NotAfter.IsZero() {
			c.ActivateBy = old.Value.NotAfter.Add(-margin)
		}
	}
	_, err = d.variables.Offer(ctx, series, c)
	return err
}
