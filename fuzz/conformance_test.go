package fuzz

import (
	"testing"

	"github.com/lapse/lapse/internal/conformance"
)

func TestConformance(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *site) { conformance.Run(t, s.reopen()) })
}
