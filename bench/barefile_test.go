package bench

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/lapse/lapse/store/bolt"
)

// A bareFile is what a service would keep in bbolt for itself: a bucket of keys with 100 bytes
// each, one that orders them by deadline, and one of those that are being handled.
type bareFile struct {
	b  *testing.B
	db *bbolt.DB
}

var bareObjects, bareDeadlines, bareClaims = []byte("objects"), []byte("deadlines"), []byte("claims")

func newBareFile(b *testing.B) bareFile {
	db, err := bbolt.Open(filepath.Join(b.TempDir(), "bare.db"), 0o600, &bbolt.Options{InitialMmapSize: 1 << 30}) // as the store does
	must(b, err)
	b.Cleanup(func() { must(b, db.Close()) })
	must(b, db.Update(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{bareObjects, bareDeadlines, bareClaims} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return nil
	}))
	return bareFile{b, db}
}

// load puts keys in one transaction. It sorts them, or bbolt would take quadratic time.
func (f bareFile) load(keys []string) {
	must(f.b, f.db.Update(func(tx *bbolt.Tx) error {
		objects, deadlines, value := tx.Bucket(bareObjects), tx.Bucket(bareDeadlines), make([]byte, 100)
		for _, key := range slices.Sorted(slices.Values(keys)) {
			if err := objects.Put([]byte(key), value); err != nil {
				return err
			}
		}
		for i, key := range keys {
			if err := deadlines.Put(binary.BigEndian.AppendUint64(nil, uint64(i)), []byte(key)); err != nil {
				return err
			}
		}
		return nil
	}))
}

// deliver deletes n keys in order of deadline, as many to a commit as an Engine has workers.
// If it claims, it does as an Engine must to count a crash as an attempt: one commit notes
// that the keys are being handled, and the next deletes them.
func (f bareFile) deliver(n int, claims bool) {
	const workers = 16
	var claimed [][]byte
	for ; n > 0 || len(claimed) > 0; n -= workers {
		must(f.b, f.db.Update(func(tx *bbolt.Tx) (err error) {
			objects, running, first := tx.Bucket(bareObjects), tx.Bucket(bareClaims), tx.Bucket(bareDeadlines).Cursor()
			for _, key := range claimed {
				err = errors.Join(err, objects.Delete(key), running.Delete(key))
			}
			claimed = claimed[:0]
			for range min(n, workers) {
				_, key := first.First()
				key, value := bytes.Clone(key), bytes.Clone(objects.Get(key))
				value[0]++ // its attempts
				if claims {
					claimed = append(claimed, key)
					err = errors.Join(err, objects.Put(key, value), running.Put(key, value[:1]), first.Delete())
				} else {
					err = errors.Join(err, objects.Delete(key), first.Delete())
				}
			}
			return err
		}))
	}
}

// onNewFile returns an engine on a file of its own.
func onNewFile(b *testing.B) *subject {
	store, err := bolt.Open(filepath.Join(b.TempDir(), "lapse.db"), bolt.Config{})
	must(b, err)
	b.Cleanup(func() { must(b, store.Close()) })
	return site{B: b, store: store}.open()
}

// besideBareFile runs the two in turns, each time on new files, and reports the medians of
// their rates and of the ratio. Each deals with n keys, and returns how long that took.
func besideBareFile(b *testing.B, n int, ours func(*subject) time.Duration, bare func(bareFile) time.Duration) {
	const turns = 5
	var rates, bareRates, ratios []float64
	for range turns {
		rate, bareRate := float64(n)/ours(onNewFile(b)).Seconds(), float64(n)/bare(newBareFile(b)).Seconds()
		rates, bareRates, ratios = append(rates, rate), append(bareRates, bareRate), append(ratios, rate/bareRate)
	}
	for unit, all := range map[string][]float64{"keys/s": rates, "bare-keys/s": bareRates, "x-bare": ratios} {
		b.ReportMetric(slices.Sorted(slices.Values(all))[turns/2], unit)
	}
	b.ReportMetric(0, "ns/op")
}

// inEachOrder runs f on n keys that come in order, and on as many that do not.
func inEachOrder(b *testing.B, n int, f func(b *testing.B, keys []string)) {
	keys := objectKeys(n)
	b.Run(fmt.Sprintf("n=%d/keys=ascending", n), func(b *testing.B) { f(b, slices.Sorted(slices.Values(keys))) })
	b.Run(fmt.Sprintf("n=%d/keys=scattered", n), func(b *testing.B) { f(b, keys) })
}

// BenchmarkBoltDelivery measures how fast Run works off a backlog with the default Config.
func BenchmarkBoltDelivery(b *testing.B) {
	inEachOrder(b, 4000, func(b *testing.B, keys []string) {
		for _, claims := range []bool{true, false} {
			b.Run(fmt.Sprint("bare-claims=", claims), func(b *testing.B) {
				besideBareFile(b, len(keys), func(x *subject) time.Duration {
					x.load(inAnHour, keys)
					x.clock.Advance(time.Hour)
					return x.deliver(len(keys))
				}, func(f bareFile) time.Duration {
					f.load(keys)
					return timeOf(func() { f.deliver(len(keys), claims) })
				})
			})
		}
	})
}

// BenchmarkBoltLoad measures one Update of many Puts.
func BenchmarkBoltLoad(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		inEachOrder(b, n, func(b *testing.B, keys []string) {
			besideBareFile(b, n, func(x *subject) time.Duration {
				return timeOf(func() { x.update(inAnHour, keys) })
			}, func(f bareFile) time.Duration {
				return timeOf(func() { f.load(keys) })
			})
		})
	}
}
