// Package bolt keeps the state of Engines and Rotators in one file, for one process.
//
// A call that returned nil has been synced to disk. Calls that arrive together
// share one sync, and a lone call waits for no other. Reads do not wait for a sync,
// and see only what has been synced.
//
// The file holds the order of deadlines, so opening it takes no longer with
// millions of objects than with none. docs/bolt.md, in this module's repository,
// covers limits, backups, compaction and the format.
package bolt

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bberrors "go.etcd.io/bbolt/errors"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// Config holds the settings of a Store. The zero Config is ready to use.
type Config struct {
	// LockTimeout is how long Open waits for another Store, in this process or
	// another, to close the file. Zero means one second.
	LockTimeout time.Duration
}

// A Store is an open file, to be given to any number of Engines as their
// Config.Store. Make one with [Open]. Its methods may be called concurrently.
type Store struct {
	seal

	path     string
	db       *bbolt.DB
	close    func() error
	refusal  atomic.Pointer[error] // once set, every call fails with it
	wedged   atomic.Bool           // bbolt has panicked with its locks held
	unsynced atomic.Pointer[group] // the group that is being committed

	turns turns

	// These belong to the caller whose turn it is.
	group     *group // the one that is open, if any
	lastSize  int    // how many members the last commit had
	tx        driver.Tx
	decoder   record.Decoder
	spareUndo []entry
	writes    writeSet
	engines   map[string]*engine
	commitTx  func(*bbolt.Tx) error // Commit; tests hold it up, or make it fail
}

type seal = driver.Seal

var errClosed = errors.New("bolt: the store is closed")

// Open opens the file at path, and locks it until [Store.Close]. If there is none,
// it creates one with mode 0600; the folder must exist.
//
// Open refuses a file that is locked, empty, truncated, another program's or of a
// newer format, and leaves it as it is.
func Open(path string, cfg Config) (*Store, error) {
	db, err := openFile(path, cmp.Or(cfg.LockTimeout, time.Second))
	if err != nil {
		return nil, fmt.Errorf("bolt: open %q: %w", path, err)
	}
	s := &Store{path: path, db: db, engines: make(map[string]*engine), commitTx: (*bbolt.Tx).Commit}
	s.seal = driver.WithLister(driver.NewSeal(s.openBackend), s.engineNames)
	s.close = sync.OnceValue(func() error {
		s.refusal.Store(&errClosed)
		if s.wedged.Load() {
			return s.fileError(fmt.Errorf("%w, and stays open until the process ends", errDamaged))
		}
		return s.fileError(db.Close())
	})
	return s, nil
}

// Close waits for the transactions that have begun, and releases the file. From
// then on the calls of its Engines fail, so let their Run return first: a handler
// whose result cannot be stored counts as a failed attempt. Closing again does nothing.
func (s *Store) Close() error {
	if s.close == nil {
		return nil
	}
	return s.close()
}

// refused returns the reason why s takes no more calls, or nil.
func (s *Store) refused() error {
	if err := s.refusal.Load(); err != nil {
		return *err
	}
	return nil
}

// stop makes every later call fail, and returns their error.
func (s *Store) stop(cause error) error {
	err := fmt.Errorf("%w; the store takes no more calls until it is opened again", cause)
	s.refusal.CompareAndSwap(nil, &err)
	return err
}

// begin begins a transaction.
func (s *Store) begin(writable bool) (tx *bbolt.Tx, err error) {
	err = s.guard(func() (err error) {
		tx, err = s.db.Begin(writable)
		return err
	})
	if errors.Is(err, errDamaged) { // both meta pages are, and the next Begin would hang
		s.wedged.Store(true)
		return nil, s.stop(err)
	}
	return tx, err
}

// fileError names the file in an error from bbolt or the system, if there is one.
func (s *Store) fileError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, bberrors.ErrDatabaseNotOpen):
		return errClosed
	}
	return fmt.Errorf("bolt: %q: %w", s.path, err)
}

// guard runs fn, which uses the file's pages, and names the file in its error.
func (s *Store) guard(fn func() error) error { return s.fileError(catchDamage(fn)) }
