package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// The first round trip of a call reads its record, the header and the time, and often learns
// nothing that could not have been told: a Put finds its key absent (create.go), and a Touch finds
// what the last one wrote (touch.go). While that is mostly so, the rules run on a guess instead,
// and one trip checks it and commits. The record and the header must be those guessed. The time
// must have come, and be less than maxGuessAge ago.
//
// A call whose guess is wrong has changed nothing, and starts again in the usual way. So does
// one that is refused, or does more than write its record: nothing has confirmed what it saw.

// errMissed says that a call has changed nothing, and must run without a guess.
var errMissed = errors.New("postgres: the call cannot run on a guess")

// maxGuessAge is how far before its call the time of a guess can be, if the database's clock has
// just jumped ahead. It leaves room for a busy machine to send the statement.
const maxGuessAge = 20 * time.Millisecond

// A guess stands in for the first round trip, with a premise for each call. The [outlook] makes it.
type guess struct {
	now             record.Instant
	header          []byte
	firstID, lastID uint64
	decoder         record.Decoder
}

// A premise is what a call takes its key to hold. The zero premise is that it holds nothing.
type premise struct {
	stored    []byte
	changesAt record.Instant
}

// holdsAt reports whether time leaves the record as it is for as long as the server would accept
// a guess of now.
func (p *premise) holdsAt(now record.Instant) bool { return !p.changesAt.Reached(now.Add(maxGuessAge)) }

// updateOn is updateShared, on the premise p if there is one and such guesses have credit. Whether
// it guesses or not, it shows check the change that fn makes, to learn whether p was right.
func (b *backend) updateOn(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error, p *premise, credit *credit,
	check func(*driver.Change) (right bool),
) error {
	var right bool // by the last run of fn
	watched := func(tx *driver.Tx) error {
		err := fn(tx)
		for c := range tx.Changes() {
			if c.Key == h.Keys[0] {
				right = check(c)
			}
		}
		return err
	}
	first := p
	if !b.outlook.promising(credit) {
		first = nil
	}
	err := b.updateShared(ctx, h, watched, first)
	missed := err == errMissed //nolint:errorlint // it is never wrapped
	if missed {
		err = b.updateShared(ctx, h, watched, nil)
	}
	if err == nil && p != nil {
		b.outlook.count(credit, right, missed)
	}
	return err
}

// runOnGuess answers calls that each have a premise, in one round trip.
func (t *sharedTx) runOnGuess() {
	answer(t.calls, errMissed) // until there is a better one
	s, err := t.begin(t.ctx, locking, driver.Hint{Own: true})
	if err != nil {
		answer(t.calls, err)
		return
	}
	defer s.close()
	g := t.guess()
	var writers []*call
	for _, c := range t.calls {
		if c.writesOn(&g) && c.beginCommit() {
			writers = append(writers, c)
		}
	}
	if len(writers) == 0 {
		s.ended = true // nothing has been sent
		return
	}
	done, err := s.commitOn(&g, writers)
	for _, c := range writers {
		switch {
		case err == nil && done[c.key]:
			c.answer = nil
		case err != nil && !rolledBack(err):
			c.answer = err
		}
	}
}

// writesOn runs the function of c on g, and reports whether that has only written its record.
// A new one may come with notes.
func (c *call) writesOn(g *guess) bool {
	if !c.premise.holdsAt(g.now) {
		return false
	}
	if ran, err := c.run(&guessSource{call: c, guess: g}, g.now); !ran || err != nil {
		return false
	}
	for change := range c.tx.Changes() { // it can have read no other
		c.change = change
	}
	switch {
	case c.change == nil:
		return false
	case c.change.Was.Stored: // rewrite stores neither edges nor notes, and draws no generation
		for range c.change.Edges() {
			return false
		}
		return c.change.Generation == c.change.Was.Rank && len(c.tx.NoteChanges()) == 0
	}
	return c.change.Generation == g.lastID
}

// commitOn commits those of the calls for which g is right, and returns their keys.
func (s *session) commitOn(g *guess, calls []*call) (done map[string]bool, err error) {
	var creators, rewriters []*call
	var sooner record.Instant
	for _, c := range calls {
		if c.change.Was.Stored {
			rewriters = append(rewriters, c)
		} else {
			creators = append(creators, c)
		}
		sooner = record.Sooner(sooner, soonerWake(c.change))
	}
	s.now = g.now
	s.tuneToGuess()
	s.announce(sooner)
	done = make(map[string]bool, len(calls))
	var id int64
	if len(creators) > 0 {
		s.create(creators, g, done, &id)
	}
	if len(rewriters) > 0 {
		s.rewrite(rewriters, g, done)
	}
	sent := time.Now()
	if len(rewriters) > 0 && s.engineClock {
		if err := s.confirmOnEngineClock(g); err != nil {
			return nil, err
		}
	}
	if err := s.commit(); err != nil || len(done) == 0 {
		return nil, err
	}
	s.outlook.saw(sent, s.began, id)
	return done, nil
}

// guessIsRight returns the condition that the header and the time are as guessed in the given parameters.
func guessIsRight(header, at string) string {
	at += `::timestamptz`
	return headerValue + ` IS NOT DISTINCT FROM ` + header + `::bytea
		AND (SELECT ` + at + ` IS NULL OR clock_timestamp() - ` + at + ` BETWEEN '0' AND '` + milliseconds(maxGuessAge) + ` ms')`
}

// timeToCheck returns the time of g for that condition, or NULL if it is not the database's.
func (s *session) timeToCheck(g *guess) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: g.now.Time(), Valid: !s.engineClock}
}

// A guessSource is a [driver.Source] with only what one call has guessed.
type guessSource struct {
	narrowSource
	call  *call
	guess *guess
	drawn bool
}

func (s *guessSource) Load(r *record.Record) error {
	if r.Key != s.call.key {
		return errAlone
	}
	if stored := s.call.premise.stored; stored != nil {
		s.guess.decoder.Decode(r, stored)
	}
	return nil
}

func (s *guessSource) Note(name string) ([]byte, error) {
	if name != record.HeaderNote {
		return nil, errAlone
	}
	return s.guess.header, nil
}

func (s *guessSource) NextID() (uint64, error) {
	if s.drawn {
		return 0, errAlone
	}
	s.drawn = true
	return s.guess.lastID, nil
}
