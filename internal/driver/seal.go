package driver

import (
	"context"

	"github.com/lapse/lapse/clock"
)

// An Opener returns the Backend of the engine with the given name, whose clock is
// c. It may be called more than once for a name.
type Opener func(ctx context.Context, name string, c clock.Clock) (Backend, error)

// Sealed is implemented by embedding a Seal, which only this module can name.
type Sealed interface{ opener() Opener }

// A Seal makes a store of the type that embeds it.
type Seal struct{ open Opener }

// NewSeal returns a Seal that opens backends with open.
func NewSeal(open Opener) Seal { return Seal{open} }

func (s Seal) opener() Opener { return s.open }

// OpenerOf returns the Opener of s, which is nil if s was never opened.
func OpenerOf(s Sealed) Opener { return s.opener() }
