package bolt_test

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/rotation"
	"github.com/lapse/lapse/store/bolt"
)

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A deadline outlives the process that set it.
func Example() {
	dir, err := os.MkdirTemp("", "lapse")
	exitOn(err)
	defer os.RemoveAll(dir)

	// run is one life of a service, in the given year.
	run := func(ctx context.Context, year int) error {
		store, err := bolt.Open(filepath.Join(dir, "lapse.db"), bolt.Config{})
		if err != nil {
			return err
		}
		defer store.Close()

		invoices, err := expiry.New(ctx, expiry.Config[string]{
			Store: store,
			Name:  "invoices",
			Clock: clock.NewManual(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC)),
			OnExpire: func(_ context.Context, ev expiry.Event[string]) error {
				fmt.Println("deleting", ev.Value, "in", year)
				return nil
			},
		})
		if err != nil {
			return err
		}
		if year == 2026 {
			return invoices.Put(ctx, expiry.Object[string]{Key: "1", Value: "1.pdf", Policy: retention.Relative(retention.Years(7))})
		}
		_, err = invoices.RunDue(ctx)
		return err
	}
	for year := 2026; year < 2036; year++ {
		if err := run(context.Background(), year); err != nil {
			fmt.Println(err)
		}
	}
	// Output: deleting 1.pdf in 2033
}

// A backup is a store of its own. It lacks what came later, holds included.
func ExampleStore_Backup() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "lapse")
	exitOn(err)
	defer os.RemoveAll(dir)
	open := func(file string) (*bolt.Store, *expiry.Engine[string]) {
		store, err := bolt.Open(filepath.Join(dir, file), bolt.Config{})
		exitOn(err)
		engine, err := expiry.New(ctx, expiry.Config[string]{Store: store, Name: "mailboxes"})
		exitOn(err)
		return store, engine
	}

	store, engine := open("lapse.db")
	defer store.Close()
	exitOn(engine.Put(ctx, expiry.Object[string]{Key: "1", Policy: retention.Never(), Holds: []string{"earlier"}}))
	exitOn(store.Backup(ctx, filepath.Join(dir, "copy.db")))
	exitOn(engine.Hold(ctx, "1", "later"))

	backup, restored := open("copy.db")
	defer backup.Close()
	status, err := restored.Get(ctx, "1")
	exitOn(err)
	fmt.Println(status.Holds)
	// Output: [earlier]
}

// encrypting is an [expiry.Codec] for secrets.
type encrypting struct{ aead cipher.AEAD }

func (c encrypting) Encode(secret []byte) ([]byte, error) {
	return c.aead.Seal(nil, nil, secret, nil), nil
}

func (c encrypting) Decode(data []byte) ([]byte, error) { return c.aead.Open(nil, nil, data, nil) }

// A Rotator finds its key again after a restart, and its Codec keeps that key
// encrypted in the file.
func Example_codec() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "lapse")
	exitOn(err)
	defer os.RemoveAll(dir)

	masterKey := make([]byte, 32) // a service gets this from its store of secrets
	rand.Read(masterKey)
	block, err := aes.NewCipher(masterKey)
	exitOn(err)
	aead, err := cipher.NewGCMWithRandomNonce(block)
	exitOn(err)

	// start is one life of a service.
	start := func() string {
		store, err := bolt.Open(filepath.Join(dir, "lapse.db"), bolt.Config{})
		exitOn(err)
		defer store.Close()
		keys, err := rotation.New(ctx, rotation.Config[[]byte]{
			Store:    store,
			Name:     "keys",
			Codec:    encrypting{aead},
			Generate: func(context.Context, rotation.Request) ([]byte, error) { return []byte(rand.Text()), nil },
		})
		exitOn(err)
		exitOn(keys.Define(ctx, "cookies", rotation.Plan{Every: retention.Days(30), Linger: retention.Days(7)}))
		active, err := keys.Active(ctx, "cookies")
		exitOn(err)
		return string(active.Value)
	}
	before, after := start(), start()
	fmt.Println("the same key:", before == after)
	// Output: the same key: true
}
