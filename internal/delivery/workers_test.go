package delivery

import (
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

// Every order of up to five handlers that return, block or end their goroutine.
func TestAHandlerThatBlocksDelaysNoOtherJobAndNoResult(t *testing.T) {
	const returns, blocks, exits, kinds = 0, 1, 2, 3
	synctest.Test(t, func(t *testing.T) {
		for plan := range kinds * kinds * kinds * kinds * kinds {
			does, quick := make(map[*job]int), 0
			var jobs []*job
			for rest := plan; len(jobs) < 5; rest /= kinds {
				j := new(job)
				jobs, does[j] = append(jobs, j), rest%kinds
				if does[j] != blocks {
					quick++
				}
			}
			var started, collected atomic.Int32
			woken, release := make(chan struct{}, 1), make(chan struct{})
			w := new(workers)
			w.wake = func() {
				select {
				case woken <- struct{}{}:
				default:
				}
			}
			w.work = func(j *job) {
				defer w.handBack(j)
				started.Add(1)
				switch does[j] {
				case blocks:
					<-release
				case exits:
					runtime.Goexit()
				}
			}
			go func() {
				for range woken {
					w.collect(func(*job) { collected.Add(1) })
				}
			}()
			w.add(jobs[:2])
			w.add(jobs[2:])
			synctest.Wait()
			if started.Load() != 5 || int(collected.Load()) != quick {
				t.Errorf("plan %d: %d started and %d were collected, want 5 and %d", plan, started.Load(), collected.Load(), quick)
			}
			close(release)
			w.stop()
			close(woken)
			synctest.Wait()
			if collected.Load() != 5 {
				t.Errorf("plan %d: %d were collected in the end, want 5", plan, collected.Load())
			}
		}
	})
}
