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
// transaction for each put of a key and 100 bytes. "batched" is bare bbolt with
// one transaction for as many puts as there are goroutines, which bounds what a group
// commit can reach. An iteration starts each on a new file and takes them in turn,
// since the speed of a disk drifts.
func BenchmarkBoltPut(b *testing.B) {
	const rounds, barePuts = 10, 200
	for _, c := range []struct{ goroutines, puts int }{{1, 200}, {64, 2000}} {
		for _, order := range []string{"ascending", "scattered"} {
			b.Run(fmt.Sprintf("goroutines=%d/keys=%s", c.goroutines, order), func(b *testing.B) {
				keys := objectKeys(rounds * c.puts)
				if order == "ascending" {
					slices.Sort(keys)
				}
				var ours, bare, batched, runs float64
				for b.Loop() {
					put, barePut, batchPut := boltPut(b), bareBoltPut(b), bareBoltPut(b)
					for keys := range slices.Chunk(keys, c.puts) {
						ours += putsASecond(b, c.goroutines, keys, put)
						bare += putsASecond(b, c.goroutines, keys[:barePuts], func(key string) error { return barePut(key) })
						start := time.Now()
						for batch := range slices.Chunk(keys, c.goroutines) {
							must(b, batchPut(batch...))
						}
						batched += float64(len(keys)) / time.Since(start).Seconds()
						runs++
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(ours/runs, "puts/s")
				b.ReportMetric(bare/runs, "bare-puts/s")
				b.ReportMetric(batched/runs, "batched-puts/s")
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

func bareBoltPut(b *testing.B) func(keys ...string) error {
	db, err := bbolt.Open(filepath.Join(b.TempDir(), "bare.db"), 0o600, nil)
	must(b, err)
	b.Cleanup(func() { must(b, db.Close()) })
	name, value := []byte("bench"), make([]byte, 100)
	return func(keys ...string) error {
		return db.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucketIfNotExists(name)
			for i := 0; i < len(keys) && err == nil; i++ {
				err = bucket.Put([]byte(keys[i]), value)
			}
			return err
		})
	}
}
