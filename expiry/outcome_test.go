package expiry_test

import (
	"errors"
	"testing"

	"github.com/lapse/lapse/expiry"
)

func TestPermanentKeepsItsErrorAndNil(t *testing.T) {
	if err := expiry.Permanent(errBoom); !errors.Is(err, errBoom) || err.Error() != "boom" {
		t.Errorf("Permanent(boom) = %v", err)
	}
	if err := expiry.Permanent(nil); err != nil {
		t.Errorf("Permanent(nil) = %v", err)
	}
}

func TestBatchErrorSumsUpItsFailures(t *testing.T) {
	other := errors.New("other")
	err := expiry.BatchError{nil, errBoom, other}
	if !errors.Is(err, other) || err[0] != nil {
		t.Errorf("errors.Is did not find a failure, or changed the results: %#v", err)
	}
	for want, err := range map[string]expiry.BatchError{
		"2 of 3 events failed, the first with: boom": err,
		"0 of 1 events failed":                       {nil},
	} {
		if err.Error() != want {
			t.Errorf("Error = %q, want %q", err, want)
		}
	}
}
