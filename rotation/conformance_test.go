package rotation_test

import (
	"testing"

	"github.com/lapse/lapse/internal/rotationtest"
)

func TestConformance(t *testing.T) { rotationtest.Run(t, nil) }
