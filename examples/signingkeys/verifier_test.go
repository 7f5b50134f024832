package main

import (
	"errors"
	"strings"
	"testing"
)

func (s *site) want(token string, want error) {
	s.Helper()
	if subject, err := s.verifier.verify(s.Context(), token); !errors.Is(err, want) || (subject == "user") != (want == nil) {
		s.Fatalf("on %v: got %q and error %v, want error %v", s.clock.Now(), subject, err, want)
	}
}

func TestBadTokensAreRefused(t *testing.T) {
	s := newSite(t)
	token, longer := s.sign(day), s.sign(2*day)
	s.want(token, nil)
	s.want("", errMalformed)
	s.want("a.b.c", errMalformed)
	s.want(longer[:strings.LastIndex(longer, ".")]+token[strings.LastIndex(token, "."):], errSignature)
	s.want(newSite(t).sign(day), errUnknownKey)
	s.pass(1)
	s.want(token, errExpired)
}

func TestAKeyPromotedWithoutLeadIsUnknownUntilTheCacheIsStale(t *testing.T) {
	s := newSite(t)
	s.want(s.sign(day), nil)
	if _, err := s.issuer.keys.Promote(t.Context(), series, 0); err != nil {
		t.Fatal(err)
	}
	token := s.sign(2 * day)
	s.want(token, errUnknownKey)
	s.pass(1)
	s.want(token, nil)
}
