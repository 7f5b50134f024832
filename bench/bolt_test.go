package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/lapse/lapse/retention"
	"github.com/lapse/lapse/store/bolt"
)

// putsASecond shares keys out among some goroutines.
func putsASecond(b *testing.B, goroutines int, keys []string, put func(key string) error) float64 {
	var (
		wg   sync.WaitGroup
		next atomic.Int64
	)
	start := time.Now()
	for range goroutines {
		wg.Go(func() {
			for i := next.Add(1); i <= int64(len(keys)); i = next.Add(1) {
				if err := put(keys[i-1]); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	return float64(len(keys)) / time.Since(start).Seconds()
}

// BenchmarkBoltPut measures synced Puts of new keys, beside bare bbolt with one
// transaction for each put of a key and 100 bytes. An iteration starts both on a
// new file, and alternates between them, so that both meet the disk in one mood.
func BenchmarkBoltPut(b *testing.B) {
	const rounds, barePuts = 10, 200
	for _, c := range []struct{ goroutines, puts int }{{1, 200}, {64, 2000}} {
		for _, order := range []string{"ascending", "scattered"} {
			b.Run(fmt.Sprintf("goroutines=%d/keys=%s", c.goroutines, order), func(b *testing.B) {
				keys := objectKeys(rounds * c.puts)
				if order == "ascending" {
					slices.Sort(keys)
				}
				var ours, bare, runs float64
				for b.Loop() {
					put, barePut := boltPut(b), bareBoltPut(b)
					for keys := range slices.Chunk(keys, c.puts) {
						ours += putsASecond(b, c.goroutines, keys, put)
						bare += putsASecond(b, c.goroutines, keys[:barePuts], barePut)
						runs++
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(ours/runs, "puts/s")
				b.ReportMetric(bare/runs, "bare-puts/s")
				b.ReportMetric(ours/bare, "x-bare")
			})
		}
	}
}

func boltPut(b *testing.B) func(key string) error {
	s, err := bolt.Open(filepath.Join(b.TempDir(), "lapse.db"), bolt.Config{})
	must(b, err)
	b.Cleanup(func() { must(b, s.Close()) })
	e, ctx := newEngine(b, engineConfig{Store: s, Name: "bench"}), b.Context()
	return func(key string) error { return e.Put(ctx, object{Key: key, Policy: retention.Idle(time.Hour)}) }
}

func bareBoltPut(b *testing.B) func(key string) error {
	db, err := bbolt.Open(filepath.Join(b.TempDir(), "bare.db"), 0o600, nil)
	must(b, err)
	b.Cleanup(func() { must(b, db.Close()) })
	name, value := []byte("bench"), make([]byte, 100)
	return func(key string) error {
		return db.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists(name)
			if err != nil {
				return err
			}
			return bucket.Put([]byte(key), value)
		})
	}
}
