package bolt

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"go.etcd.io/bbolt"
)

// A group is closed at either of these, which bound its first member's wait.
const (
	maxMembers = 1024
	maxWrites  = 16384
)

// A group is the calls that share one bbolt transaction, and so one sync.
//
// Its members take turns, and the one that finds nobody waiting commits. Each runs
// on its own goroutine, so a panic or runtime.Goexit needs no carrying back.
type group struct {
	tx      *bbolt.Tx
	id      int  // that of tx
	dirty   bool // tx has changes
	members int  // how many wait for the commit

	drained *bbolt.Bucket // a queue that a member, a step of delivery, has only taken from, or nil

	undo     []entry   // what each write replaced
	takeUndo sync.Once // for readers, or else for the next group

	err  error // why the group failed
	done chan struct{}
}

// write runs fn as a member of a group, and returns when all that fn wrote or read
// is synced. If fn fails after it has changed the group's transaction, it must set
// the group's error.
func (s *Store) write(ctx context.Context, fn func(*group) error) (err error) {
	if !s.turns.take(ctx) {
		return ctx.Err()
	}
	if err := s.join(ctx); err != nil {
		s.endTurn()
		return err
	}
	g := s.group
	defer func() {
		waits := g.dirty
		if waits {
			g.members++
		}
		s.endTurn()
		if waits {
			<-g.done
			err = cmp.Or(g.err, err)
		}
	}()
	return fn(g)
}

// join opens a group unless there is one.
func (s *Store) join(ctx context.Context) error {
	if err := cmp.Or(ctx.Err(), s.refused()); err != nil || s.group != nil {
		return err
	}
	tx, err := s.begin(true)
	if err == nil {
		s.group = &group{tx: tx, id: tx.ID(), done: make(chan struct{}), undo: s.spareUndo}
		s.spareUndo = nil
	}
	return err
}

// endTurn hands the open group to the next caller, or else ends it.
func (s *Store) endTurn() {
	if g := s.group; g != nil {
		if s.tryHandOn(g) {
			return
		}
		if g.dirty && g.err == nil {
			g.err, s.lastSize = s.commit(g), g.members
		}
		_ = g.tx.Rollback() // fails only if the transaction has ended
		s.group = nil
		s.reuseMemoryOf(g)
		close(g.done)
	}
	s.turns.release()
}

// tryHandOn passes the turn on if g has room and a caller waits.
func (s *Store) tryHandOn(g *group) (passed bool) {
	if g.err != nil || g.members >= maxMembers || len(g.undo) >= maxWrites {
		return false
	}
	if s.turns.tryPass() {
		return true
	}
	if !g.dirty || g.members >= s.lastSize {
		return false
	}
	// The last group's members are runnable, and likely to call again. Without
	// this, the first of them to do so pays for a sync of its own.
	runtime.Gosched()
	return s.turns.tryPass()
}

func (s *Store) commit(g *group) error {
	// bbolt's own step would make the smallest file 16 MiB long.
	s.db.AllocSize = int(min(g.tx.Size()/4, 16<<20))

	// bbolt merges a page with the next once it is below half of FillPercent. At the front of a queue,
	// which is about to go anyway, that is wasted, and a low FillPercent spares it. But bbolt also splits
	// pages at FillPercent, so the commit must insert nothing: the step must be its only member.
	if g.drained != nil && g.members == 1 {
		g.drained.FillPercent = 0.1
	}

	s.unsynced.Store(g)
	err := s.guard(func() error { return s.commitTx(g.tx) })
	if err != nil {
		_ = g.tx.Rollback() // a panic leaves it open
		if s.shows(g) {
			// The last sync failed. What is on disk is unknown, and another commit might
			// overwrite pages that the previous one still needs.
			return s.stop(err)
		}
	}
	s.unsynced.Store(nil)
	return err
}

// reuseMemoryOf keeps for the next group the undo list of g, which has ended, and the bytes that
// it points to, unless a reader has taken them. One that comes later needs none: g is synced.
func (s *Store) reuseMemoryOf(g *group) {
	var free bool
	if g.err == nil {
		g.takeUndo.Do(func() {
			if cap(g.undo) <= keptWrites {
				clear(g.undo)
				s.spareUndo = g.undo[:0]
			}
			g.undo, free = nil, true
		})
	}
	s.writes.endGroup(free)
}

// shows reports whether bbolt may take g to be committed.
func (s *Store) shows(g *group) bool {
	tx, err := s.begin(false)
	if err != nil {
		return true
	}
	defer endRead(tx)
	return tx.ID() == g.id
}
