package index_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/lapse/lapse/index"
)

func TestEveryMethodActsOnTheSameKeys(t *testing.T) {
	t0 := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	var x index.Index[string, int]
	*x.Set("b", t0, 2) = 5
	*x.Set("undated", time.Time{}, 0) = 6
	x.Queue("a", t0, 1)
	x.Queue("c", t0.Add(1), 0)
	x.Queue("gone", t0, 0)
	if !x.Delete("gone") || x.Len() != 4 {
		t.Errorf("Delete found nothing, or Len = %d", x.Len())
	}
	if v, deadline, rank := x.Get("b"); v == nil || *v != 5 || !deadline.Equal(t0) || rank != 2 {
		t.Errorf("Get = %v, %v, %d", v, deadline, rank)
	}
	if key, deadline, rank, ok := x.Min(); key != "a" || !deadline.Equal(t0) || rank != 1 || !ok {
		t.Errorf("Min = %q, %v, %d, %v", key, deadline, rank, ok)
	}
	var after []string
	x.Ascend(t0, 1, func(key string, _ *int, _ time.Time, _ uint64) bool {
		after = append(after, key)
		return true
	})
	if !slices.Equal(after, []string{"b", "c"}) {
		t.Errorf("Ascend gave %q", after)
	}
	all := map[string]int{}
	next := x.Scan(0, func(key string, v *int, _ time.Time, _ uint64) { all[key] = *v })
	if next != 0 || !maps.Equal(all, map[string]int{"a": 0, "b": 5, "c": 0, "undated": 6}) {
		t.Errorf("Scan gave %v and the cursor %d", all, next)
	}
}
