package expiry_test

import (
	"testing"

	"github.com/lapse/lapse/internal/conformance"
)

func TestConformance(t *testing.T) { conformance.Run(t, nil) }
