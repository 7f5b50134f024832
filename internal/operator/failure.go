package operator

import (
	"errors"
	"net/http"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
)

// A failure is an error as it crosses the wire. It quotes no value, and keeps its kind.
type failure struct {
	Kind    string `json:"kind,omitzero"` // empty if the cause has no name
	Message string `json:"message"`
}

type kind struct {
	name   string
	err    error
	status int
}

var kinds = []kind{
	{"invalid", refusal.ErrInvalid, http.StatusBadRequest},
	{"not-found", refusal.ErrNotFound, http.StatusNotFound},
	{"expired", refusal.ErrExpired, http.StatusConflict},
	{"expiring", refusal.ErrExpiring, http.StatusConflict},
	{"held", refusal.ErrHeld, http.StatusConflict},
	{"has-dependents", refusal.ErrHasDependents, http.StatusConflict},
	{"cycle", refusal.ErrCycle, http.StatusConflict},
	{"scope", refusal.ErrScope, http.StatusConflict},
	{"unreadable", record.ErrUnreadable, http.StatusInternalServerError},
}

func kindOf(err error) kind {
	for _, k := range kinds {
		if errors.Is(err, k.err) {
			return k
		}
	}
	return kind{status: http.StatusInternalServerError}
}

func failureOf(err error) *failure {
	return &failure{Kind: kindOf(err).name, Message: refusal.Discreet(err)}
}

// discreet returns err without what may quote a value.
func discreet(err error) error {
	if err == nil {
		return nil
	}
	return failureOf(err)
}

func (f *failure) Error() string { return f.Message }

func (f *failure) Unwrap() error {
	for _, k := range kinds {
		if k.name == f.Kind {
			return k.err
		}
	}
	return nil
}

// Refused reports whether err is one of the reasons for which a call changes nothing.
func Refused(err error) bool { return kindOf(err).status != http.StatusInternalServerError }
