// Signingkeys rotates the Ed25519 keys of a token issuer, so that a verifier which
// fetches them once a day never meets a live token that it cannot check.
//
// The issuer is in issuer.go. This file plays two years on a manual clock, with the
// key set served on loopback, and rotation stopped from day 10 to day 40.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/lapse/lapse/clock"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	const days, lifetime = 730, 10
	manual := clock.NewManual(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	is, err := newIssuer(ctx, manual)
	if err != nil {
		return err
	}
	server := httptest.NewServer(is)
	defer server.Close()
	v := &verifier{clock: manual, client: server.Client(), url: server.URL}

	var live []string
	var was string
	checks := 0
	for d := range days {
		// The verifier fetches at the worst moment: just before the keys move.
		if err := v.refresh(ctx); err != nil {
			return err
		}
		if d < 10 || d >= 40 {
			if _, err := is.keys.RunDue(ctx); err != nil {
				return err
			}
		}
		state, err := describe(ctx, is)
		if err != nil {
			return err
		}
		if state != was && (d < 100 || d >= days-30) {
			fmt.Fprintf(out, "day %3d  %s\n", d, state)
		} else if d == 100 {
			fmt.Fprintln(out, "...")
		}
		was = state

		token, err := is.sign(ctx, "user", lifetime*day)
		if err != nil {
			return err
		}
		live = append(live[max(0, len(live)+1-lifetime):], token)
		for _, token := range live {
			if _, err := v.verify(ctx, token); err != nil {
				return fmt.Errorf("day %d: %w", d, err)
			}
			checks++
		}
		manual.Advance(day)
	}
	fmt.Fprintf(out, "%d tokens were each accepted on every day of their life: %d checks\n", days, checks)
	return nil
}

func describe(ctx context.Context, is *issuer) (string, error) {
	versions, err := is.keys.Published(ctx, series)
	var states []string
	for _, v := range versions {
		states = append(states, fmt.Sprintf("key %d %s", v.Number, v.State))
	}
	return strings.Join(states, ", "), err
}
