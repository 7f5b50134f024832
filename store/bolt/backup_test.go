package bolt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.etcd.io/bbolt"

	"github.com/lapse/lapse/expiry"
)

func TestABackupUnderLoadIsConsistentAndHasWhatWasAcknowledged(t *testing.T) {
	s := open(t, newPath(t))
	e := newEngine(t, s, config{})
	var (
		wg    sync.WaitGroup
		pairs atomic.Int64
		stop  atomic.Bool
	)
	defer wg.Wait()
	defer stop.Store(true)
	for w := range 8 {
		wg.Go(func() {
			for i := 0; !stop.Load(); i++ {
				if err := e.Update(t.Context(), func(tx *txn) error {
					return errors.Join(tx.Put(plain(fmt.Sprint("a", w, i))), tx.Put(plain(fmt.Sprint("z", w, i))))
				}); err != nil {
					t.Error(err)
					return
				}
				pairs.Add(1)
			}
		})
	}
	for range 5 {
		path, atLeast := newPath(t), 2*int(pairs.Load())
		must(t, s.Backup(t.Context(), path))
		wantPrivateAndAlone(t, path)
		restored := open(t, path)
		wantSound(t, restored)
		keys, err := list(t.Context(), newEngine(t, restored, config{}), expiry.Query{})
		if err != nil || len(keys) < atLeast || len(keys)%2 != 0 {
			t.Errorf("%d objects (error: %v), want an even number from %d on", len(keys), err, atLeast)
		}
	}
}

func TestABackupHoldsNoCommitWhoseSyncFailed(t *testing.T) {
	inLineup(t, func(l *lineup) {
		failed := make(chan struct{})
		l.s.commitTx = func(tx *bbolt.Tx) error {
			err := tx.Commit()
			<-failed
			return errors.Join(err, errBoom)
		}
		put := l.put("a")
		l.run()
		backup := start(func() error { return l.s.Backup(l.Context(), newPath(l)) })
		close(failed)
		synctest.Wait()
		l.wantReturned(errBoom, put, backup)
	})
}

func TestABackupThatFailsReplacesAndLeavesNothing(t *testing.T) {
	own := newPath(t)
	s := open(t, own)
	for _, path := range []string{own, fileOf(t, []byte("mine"))} {
		if err := s.Backup(t.Context(), path); !errors.Is(err, fs.ErrExist) {
			t.Errorf("over a file: %v, want fs.ErrExist", err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := t.TempDir()
	if err := s.Backup(ctx, filepath.Join(dir, "copy")); !errors.Is(err, context.Canceled) {
		t.Errorf("with a context that has ended: %v", err)
	}
	if all, err := os.ReadDir(dir); err != nil || len(all) > 0 {
		t.Errorf("the folder holds %v (error: %v)", all, err)
	}
}
