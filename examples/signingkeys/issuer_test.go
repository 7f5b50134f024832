package main

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/lapse/lapse/clock"
)

// A site is an issuer, its endpoint and a verifier, on one clock.
type site struct {
	*testing.T
	clock    *clock.Manual
	issuer   *issuer
	verifier *verifier
}

func newSite(t *testing.T) *site {
	manual := clock.NewManual(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	is, err := newIssuer(t.Context(), manual)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(is)
	t.Cleanup(server.Close)
	return &site{t, manual, is, &verifier{clock: manual, client: server.Client(), url: server.URL}}
}

func (s *site) sign(lifetime time.Duration) string {
	s.Helper()
	token, err := s.issuer.sign(s.Context(), "user", lifetime)
	if err != nil {
		s.Fatal(err)
	}
	return token
}

func (s *site) pass(days int) {
	s.Helper()
	for range days {
		s.clock.Advance(day)
		if _, err := s.issuer.keys.RunDue(s.Context()); err != nil {
			s.Fatal(err)
		}
	}
}

func TestAKeyStaysUntilLingerAfterItsLongestToken(t *testing.T) {
	s := newSite(t)
	token := s.sign(200 * day)
	s.sign(time.Hour)
	s.pass(199)
	s.want(token, nil)
	s.pass(1)
	s.want(token, errExpired)
	s.pass(1)
	s.want(token, errUnknownKey)
}
