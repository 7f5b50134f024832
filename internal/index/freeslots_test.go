package index

import (
	"slices"
	"testing"
)

func TestFreeSlotsGiveTheLowestSlotAcrossEveryLevel(t *testing.T) {
	slots := []uint32{1, 63, 64, 4095, 4096, 4097, 262_143, 262_144, 999_999}
	var v freeSlots
	v.fit(1_000_000)
	for _, slot := range slices.Backward(slots) {
		if v.add(slot); v.lowest() != slot {
			t.Fatalf("lowest = %d after adding %d", v.lowest(), slot)
		}
	}
	for _, slot := range slots {
		if got := v.lowest(); got != slot {
			t.Fatalf("lowest = %d, want %d", got, slot)
		}
		v.remove(slot)
	}
	if v.fit(chunkSize); cap(v[0]) > 200 {
		t.Errorf("%d words are kept for %d slots", cap(v[0]), chunkSize)
	}
}
