package postgres

import (
	"sync"
	"time"

	"github.com/lapse/lapse/internal/record"
)

// An outlook is what the last transactions of an engine have seen. It decides whether a
// call runs on a [guess], and makes that. It also knows whether the server is far.
type outlook struct {
	mu     sync.Mutex
	header []byte
	lastID int64
	clock  clockBound
	heard  time.Time     // when the clock was last read
	trip   time.Duration // about the quickest of the last few hundred round trips

	puts, touches credit
}

// A credit grows while the premises of one kind of call are right. A right guess saves a round
// trip and a wrong one costs one, so calls run on guesses only while more than three in four are.
type credit int

const (
	creditToGuess credit = 8
	maxCredit     credit = 32
	wrongCost     credit = 3
)

// outlookLife is how long a reading of the clock is good for. After that the margin for drift
// would put the guess in the future.
const outlookLife = time.Second

// promising reports whether a guess would probably be right.
func (o *outlook) promising(c *credit) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return *c >= creditToGuess && time.Since(o.heard) < outlookLife
}

// far reports whether even a quick round trip takes much longer than the work in it.
func (o *outlook) far() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.trip > time.Millisecond
}

// count notes whether the premise of a call was right, and whether a guess on it had missed.
func (o *outlook) count(c *credit, right, missed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case !right:
		*c = max(*c-wrongCost, 0)
	case missed: // for another reason, which may last
		*c = 0
	default:
		*c = min(*c+1, maxCredit)
	}
}

// saw notes when a transaction began by the database's clock, when it had been sent by this
// process's, and an ID that it drew, or 0.
func (o *outlook) saw(sent, began time.Time, id int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.heard = time.Now()
	if took := o.heard.Sub(sent); o.trip == 0 || took < o.trip {
		o.trip = took
	} else {
		o.trip += o.trip / 256
	}
	o.clock.add(clockBound{sent, began}, o.heard)
	if id != 0 {
		o.lastID = id
	}
}

func (o *outlook) sawHeader(header []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.header = header
}

// guess returns one for a transaction that is about to be sent.
func (b *backend) guess() guess {
	o := &b.outlook
	o.mu.Lock()
	g := guess{header: o.header, now: record.At(o.clock.at(time.Now()))}
	g.firstID, g.lastID = record.GenerationRange(uint64(o.lastID) + 1)
	o.mu.Unlock()
	if b.engineClock {
		g.now = record.At(b.clock.Now())
	}
	return g
}

// A clockBound is a reading of the database's clock, and a moment of this process's before that
// was taken. Counting on from the two gives a time that the database's clock has not passed.
// So a guess is no earlier than its call, and its object gets all its life.
type clockBound struct{ sent, read time.Time }

// at returns the bound at a later moment, in whole microseconds as the database counts. It
// allows for the database's clock to be faster by one part in 10,000.
func (c clockBound) at(now time.Time) time.Time {
	since := now.Sub(c.sent)
	return c.read.Add(since + since/10_000 + time.Microsecond).Truncate(time.Microsecond)
}

// add takes a reading that has arrived by now, if it gives a closer bound, or shows that the
// database's clock has jumped past this one.
func (c *clockBound) add(next clockBound, now time.Time) {
	if bound := c.at(now); c.sent.IsZero() || next.at(now).Before(bound) || next.read.After(bound) {
		*c = next
	}
}
