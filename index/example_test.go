package index_test

import (
	"fmt"
	"slices"
	"time"

	"github.com/lapse/lapse/index"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// A program with its own loop takes the keys that are due, and then sleeps until
// the next.
func Example() {
	var leases index.Index[string, int] // the value is a port
	*leases.Set("a", noon.Add(-time.Minute), 1) = 8001
	*leases.Set("b", noon, 2) = 8002
	*leases.Set("c", noon, 3) = 8003
	leases.Set("a", noon.Add(time.Hour), 4) // a move keeps the value

	for {
		key, deadline, _, ok := leases.Min()
		if !ok {
			break
		}
		port, _, _ := leases.Get(key)
		if deadline.After(noon) {
			fmt.Println("port", *port, "is leased until", deadline.Format("15:04"))
			break
		}
		fmt.Println("freeing port", *port)
		leases.Delete(key)
	}
	// Output:
	// freeing port 8002
	// freeing port 8003
	// port 8001 is leased until 13:00
}

// Read the order in pages. Each starts after the last key of the one before, so no
// two keys may have the same deadline and rank.
func ExampleIndex_Ascend() {
	var x index.Index[string, struct{}]
	for i, key := range []string{"c", "b", "a"} {
		x.Set(key, noon.Add(-time.Duration(i)*time.Hour), uint64(i))
	}

	var lastDeadline time.Time
	var lastRank uint64
	for range 2 {
		var page []string
		x.Ascend(lastDeadline, lastRank, func(key string, _ *struct{}, deadline time.Time, rank uint64) bool {
			page, lastDeadline, lastRank = append(page, key), deadline, rank
			return len(page) < 2
		})
		fmt.Println(page)
	}
	// Output:
	// [a b]
	// [c]
}

// Scan also reaches the keys that have no deadline.
func ExampleIndex_Scan() {
	var x index.Index[string, struct{}]
	x.Set("session", noon, 1)
	x.Set("forever", time.Time{}, 2)

	var keys []string
	collect := func(key string, _ *struct{}, _ time.Time, _ uint64) { keys = append(keys, key) }
	for cursor := x.Scan(0, collect); cursor != 0; {
		cursor = x.Scan(cursor, collect) // a lock may be released between pages
	}
	slices.Sort(keys)
	fmt.Println(keys)
	// Output: [forever session]
}
