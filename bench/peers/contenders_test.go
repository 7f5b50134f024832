package main

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestEveryContenderDoesTheSameKeyedJob(t *testing.T) {
	type builder = func(string, func(string)) timers[string]
	check := func(name, contender string, build builder) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var mu sync.Mutex
				var delivered []string
				ts := build(contender, func(key string) {
					mu.Lock()
					defer mu.Unlock()
					delivered = append(delivered, key)
				})
				defer start(ts)()
				after := func(d time.Duration, live int, want ...string) {
					t.Helper()
					time.Sleep(d)
					synctest.Wait()
					ts.Settle()
					mu.Lock()
					defer mu.Unlock()
					if contender == floor { // it keeps all but the cancelled key
						live, want = 3, nil
					}
					if !slices.Equal(delivered, want) || ts.Len() != live {
						t.Fatalf("delivered %q with %d live, want %q with %d", delivered, ts.Len(), want, live)
					}
				}

				for _, key := range []string{"plain", "moved", "cancelled"} {
					ts.Add(key, time.Now(), time.Minute)
				}
				ts.At("absolute", time.Now().Add(2*time.Minute))
				ts.Cancel("cancelled")
				after(30*time.Second, 3)
				ts.Move("moved", time.Now(), time.Minute)
				after(29*time.Second, 3)
				after(5*time.Second, 2, "plain")
				after(30*time.Second, 1, "plain", "moved")
				after(30*time.Second, 0, "plain", "moved", "absolute")
			})
		})
	}
	for _, c := range contenders {
		if c != engine {
			check(c, c, newTimers[string])
		}
	}
	check("engine objects", engine, newObjects)
	check("ttlcache objects", ttlCache, newObjects)
}
