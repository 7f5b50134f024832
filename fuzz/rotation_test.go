package fuzz

import (
	"testing"

	"github.com/lapse/lapse/internal/rotationtest"
)

func TestRotationConformance(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *site) { rotationtest.Run(t, s.reopen()) })
}
