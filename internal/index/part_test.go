package index

import "testing"

// Hashes that are all the same, or that crowd the last groups, make entries pass
// more groups than can be counted, and wrap around.
func TestPartKeepsEntriesWhoseHashesCollide(t *testing.T) {
	const n = 3 * maxPassed
	for _, hashes := range []uint32{1, 100} {
		var x Index[int, int]
		x.init()
		hash := func(key int) uint32 { return ^(uint32(key) % hashes) }
		expect := func(from, to int) {
			t.Helper()
			for key := range n + 1 {
				if _, r := x.find(key, hash(key)); (r != nil) != (from <= key && key < to) {
					t.Fatalf("with the keys from %d to %d, key %d has the record %v", from, to, key, r)
				}
			}
			if err := x.checkTable(); err != nil {
				t.Fatal(err)
			}
		}
		for key := range n {
			x.put(0, nil, key, hash(key), Priority{})
		}
		expect(0, n)
		for key := range n {
			if x.remove(x.find(key, hash(key))); key%100 == 0 {
				expect(key+1, n)
			}
		}
		expect(n, n)
	}
}

func TestSearchEndsThoughEveryGroupWasPassed(t *testing.T) {
	var x Index[int, int]
	x.Set(0, t0, 0)
	for i := range x.table.parts[0].groups {
		x.table.parts[0].groups[i].tags |= maxPassed << passedShift
	}
	if x.Find(1).Found() || !x.Find(0).Found() {
		t.Error("the wrong key was found")
	}
}
