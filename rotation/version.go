package rotation

import (
	"fmt"
	"strings"
	"time"
)

// A Version is one value of a series.
type Version[V any] struct {
	Series string
	Number int    // from 1
	ID     string // that of its Candidate, or the Token of its Request
	Value  V
	State  State

	// Each time is zero until it has happened. A rollback sets ActivatedAt anew,
	// and clears RetiredAt.
	PublishedAt, ActivatedAt, RetiredAt time.Time
}

// A State is where a version is in its life.
type State string

// The states. A version is published in all three.
const (
	Pending State = "pending" // not yet in use; a series has at most one
	Active  State = "active"  // in use; a series has exactly one
	Retired State = "retired" // no longer in use, or never was
)

// A Request asks [Config].Generate for a value. It is stored before the call, and
// repeated after a failure or a crash until a value has been stored.
type Request struct {
	Series string
	Number int

	// Token is random, and is never used for another Request. Give it to a key
	// service as an idempotency key, and a crash cannot leave a key behind there.
	Token string
}

// A Candidate is a value for [Rotator.Offer].
type Candidate[V any] struct {
	// ID tells a new candidate from a repeated one: a serial number, say, or a
	// digest. It is 1 to 1024 bytes of UTF-8, and is not kept secret.
	ID    string
	Value V

	// ActivateBy, if set, is when the version is promoted at the latest. It
	// overrides every wait: Every, Lead, Triggers and Window.
	ActivateBy time.Time
}

// A Report tells what a [Rotator.Signal] did, in order of series.
type Report[V any] struct {
	Promoted []Version[V]
	Waiting  []Wait[V]
}

// A Wait is a pending version, and what it waits for.
type Wait[V any] struct {
	Version[V]

	// Until is when Lead and Every will have been served, or zero if they have.
	Until time.Time

	// Triggers, if there are any, are those of which a Signal must name one.
	Triggers []string

	// By is when it is promoted without a Signal, or zero if it never is.
	By time.Time
}

// String says for what the version waits. It leaves out the value.
func (w Wait[V]) String() string {
	text := fmt.Sprintf("version %d of %q waits", w.Number, w.Series)
	if len(w.Triggers) == 0 {
		if w.By.IsZero() {
			return text + " for Promote"
		}
		return text + " until " + w.By.Format(time.RFC3339)
	}
	if !w.Until.IsZero() {
		text += " until " + w.Until.Format(time.RFC3339) + ", and then"
	}
	quoted := make([]string, len(w.Triggers))
	for i, t := range w.Triggers {
		quoted[i] = fmt.Sprintf("%q", t)
	}
	text += " for a signal of " + strings.Join(quoted, " or ")
	if !w.By.IsZero() {
		text += ", but no later than " + w.By.Format(time.RFC3339)
	}
	return text
}
