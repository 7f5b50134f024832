package bolt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
)

func succeed(context.Context, event) error { return nil }

// useEveryPage makes calls that between them read all of a store of n objects.
func useEveryPage(t *testing.T, path string, n int) error {
	s, err := Open(path, Config{LockTimeout: 1})
	if err != nil {
		return err
	}
	defer func() { must(t, s.Close()) }()
	s.db.NoSync = true
	ctx := t.Context()
	e, err := expiry.New(ctx, config{
		Store: s, Name: "test", Clock: clock.NewManual(t0.Add(time.Hour)),
		OnExpire: succeed, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	_, errStats := e.Stats(ctx)
	keys, errList := list(ctx, e, expiry.Query{})
	_, errRun := e.RunDue(ctx)
	if err = errors.Join(errStats, errList, errRun, e.Put(ctx, plain("new"))); err == nil && len(keys) != n {
		t.Errorf("%d objects of %d, and no error", len(keys), n)
	}
	return err
}

func TestADamagedPageGivesAnErrorAndNoCrash(t *testing.T) {
	const n = 60
	good, size := filled(t, n), os.Getpagesize()
	random := rand.NewChaCha8([32]byte{})
	for name, damage := range map[string]func(page []byte){
		"zeros":                  func(page []byte) { clear(page) },
		"noise":                  func(page []byte) { _, _ = random.Read(page) },
		"noise after its header": func(page []byte) { _, _ = random.Read(page[pageHeader:]) },
	} {
		t.Run(name, func(t *testing.T) {
			found := 0
			for at := 2 * size; at < len(good); at += size {
				data := bytes.Clone(good)
				damage(data[at : at+size])
				path := fileOf(t, data)
				if err := useEveryPage(t, path, n); err != nil { // else the page was free
					found++
					wantError(t, err, "damaged")
					wantError(t, useEveryPage(t, path, n), "damaged") // and not "locked"
				}
			}
			if found < 3 {
				t.Errorf("only %d pages gave an error", found)
			}
		})
	}
}

func TestAFileThatIsCutWhileOpenGivesErrors(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cuts no file that is mapped")
	}
	path, ctx := fileOf(t, filled(t, 100)), t.Context()
	e := newEngine(t, open(t, path), config{})
	must(t, os.Truncate(path, int64(2*os.Getpagesize())))
	_, err := e.Get(ctx, "k0000")
	wantError(t, err, "the file is damaged")
	wantError(t, e.Put(ctx, plain("a")), "the file is damaged")
}

func TestAFileThatIsEmptiedWhileOpenHangsNoCall(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cuts no file that is mapped")
	}
	path := newPath(t)
	s, err := Open(path, Config{})
	must(t, err)
	e := newEngine(t, s, config{})
	must(t, os.Truncate(path, 0))
	for range 2 {
		wantError(t, e.Put(t.Context(), plain("a")), "the file is damaged")
	}
	wantError(t, s.Close(), "the file is damaged")
}

func TestAnUnreadableRecordIsKeptAndStopsNoOther(t *testing.T) {
	const bad = "k0007"
	garbage, ctx := []byte("garbage"), t.Context()
	recordsOf := func(tx *bbolt.Tx) *bbolt.Bucket { return tx.Bucket([]byte("engine/test")).Bucket([]byte("records")) }
	s := open(t, fileOf(t, edited(t, filled(t, 20), nil, func(tx *bbolt.Tx) error {
		return recordsOf(tx).Put([]byte(bad), garbage)
	})))
	e := newEngine(t, s, config{Clock: clock.NewManual(t0.Add(time.Hour)), OnExpire: succeed})
	if n, err := e.RunDue(ctx); n != 19 || err != nil {
		t.Errorf("RunDue = %d, %v; want 19", n, err)
	}
	_, errList := list(ctx, e, expiry.Query{})
	_, errDue := list(ctx, e, expiry.Query{DueBy: t0.Add(time.Hour)})
	for _, err := range []error{errList, errDue, e.Put(ctx, plain(bad)), e.Remove(ctx, bad)} {
		wantError(t, err, fmt.Sprintf("%q: the stored record cannot be read", bad))
	}
	must(t, s.db.View(func(tx *bbolt.Tx) error {
		if got := recordsOf(tx).Get([]byte(bad)); !bytes.Equal(got, garbage) {
			t.Errorf("the record is now %q", got)
		}
		return nil
	}))
}
