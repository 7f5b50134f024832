package bolt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// Backup copies the store, as of one moment, to a new file of mode 0600, which
// [Open] takes as it is. Other calls go on meanwhile. The copy has every call that
// returned before Backup began, and appears whole and synced, or not at all.
//
// If path exists, Backup fails with an error that matches [fs.ErrExist].
func (s *Store) Backup(ctx context.Context, path string) error {
	if err := s.backup(ctx, path); err != nil {
		return fmt.Errorf("bolt: back up to %q: %w", path, err)
	}
	return nil
}

func (s *Store) backup(ctx context.Context, path string) error {
	switch _, err := os.Lstat(path); {
	case s.db == nil:
		return errors.New("the Store did not come from Open")
	case path == "":
		return errors.New("the path is empty")
	case err == nil:
		return fs.ErrExist
	}
	return publish(path, func(file *os.File) error {
		tx, unsynced, err := s.beginRead(ctx)
		if err != nil {
			return err
		}
		defer endRead(tx)
		if unsynced != nil {
			if <-unsynced.done; unsynced.err != nil {
				return unsynced.err
			}
		}
		_, err = tx.WriteTo(writerFunc(func(p []byte) (int, error) {
			if err := cmp.Or(ctx.Err(), s.refused()); err != nil {
				return 0, err
			}
			return file.Write(p)
		}))
		return cmp.Or(ctx.Err(), err)
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
