// Rollout lets each variable of a deployment choose the kind of deploy at which a
// new value takes effect. A new certificate authority, which restarts every
// machine, then waits for a deploy that does so anyway, and each deploy says why.
//
// The director is in director.go. This file plays a year on a manual clock.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/lapse/lapse/clock"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func date(month time.Month, day int) time.Time {
	return time.Date(2026, month, day, 0, 0, 0, 0, time.UTC)
}

func run(ctx context.Context, out io.Writer) error {
	manual := clock.NewManual(date(time.January, 1))
	d, err := newDirector(ctx, manual, out)
	if err != nil {
		return err
	}
	ca1 := credential{ID: "ca-1", NotAfter: date(time.June, 30)}
	ca2 := credential{ID: "ca-2", NotAfter: date(time.December, 31)}
	ca3 := credential{ID: "ca-3", NotAfter: ca2.NotAfter.AddDate(1, 0, 0)}
	plain, stemcell := []string{onDeploy}, []string{onDeploy, onStemcell}

	for _, step := range []struct {
		at       time.Time
		what     string
		password string
		ca       credential
		triggers []string
	}{
		{date(time.January, 1), "the first deploy", "password-1", ca1, plain},
		{date(time.March, 1), "both variables have new values", "password-2", ca2, plain},
		{date(time.March, 2), "the same deploy again", "password-2", ca2, plain},
		{date(time.April, 1), "a new stemcell", "password-2", ca2, stemcell},
		{date(time.October, 1), "another new authority", "password-2", ca3, plain},
		{date(time.December, 20), "no stemcell has come", "password-2", ca3, plain},
	} {
		manual.Set(step.at)
		fmt.Fprintf(out, "%s  %s\n", step.at.Format("Jan 02"), step.what)
		manifest := []variable{
			{Name: "password", Trigger: onDeploy, Latest: credential{ID: step.password}},
			{Name: "ca", Trigger: onStemcell, Latest: step.ca},
		}
		if err := d.deploy(ctx, "shop", manifest, step.triggers...); err != nil {
			return err
		}
		if _, err := d.variables.RunDue(ctx); err != nil {
			return err
		}
	}
	return nil
}
