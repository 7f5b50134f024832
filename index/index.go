// Package index keeps keys in order of deadline.
//
// It is built for millions of keys, where the cost of a call is its cache misses. Keys
// are filed, unsorted, in buckets of up to 512 from one range of deadlines, and a bucket
// is sorted only when it is read.
//
// An [Index] grows and shrinks in small steps, so memory follows the number of
// keys and no call pauses for long. In the costs given below, n is the number
// of keys and B the size of a bucket.
package index

import (
	"time"

	"github.com/lapse/lapse/internal/index"
)

// An Index maps keys to values, and orders the keys by deadline, then by rank.
// The zero Index is empty and ready to use. It must not be copied after use.
//
// An Index has no lock. Only Len, Get and Scan may run at the same time as each
// other: Min and Ascend sort on demand, and so count as writes. See also
// [Index.Queue].
//
// Deadlines come back in UTC with no monotonic reading, and are exact to the
// nanosecond from year 1 into year 17,422. One outside that span is moved to its
// nearer end, and a rank above 2⁵⁹-1 is lowered to that. Keys with the same
// deadline and rank are all kept, in no particular order.
//
// A key that is not equal to itself, such as a NaN, could never be found again,
// so it is never stored. A key that cannot be hashed panics as it does in a map,
// and changes nothing.
type Index[K comparable, V any] struct {
	keys index.Index[K, V]
}

// Generic code is compiled in the package that instantiates it, which can inline the small
// helpers of a package that it does not import only if this one has done so too.
var _ *Index[int, int]

// Len returns the number of keys, with or without a deadline. It takes O(1).
func (x *Index[K, V]) Len() int {
	return x.keys.Len()
}

// Set adds key, or moves it, to (deadline, rank). It returns the key's value,
// which is zero if the key is new, for the caller to fill in. The pointer is
// valid until the next Set or Delete. The zero deadline keeps the key and its
// rank, but out of the order.
//
// Set takes O(log n) amortized and O(B + log n) at worst, and O(1) if the key is
// already there.
func (x *Index[K, V]) Set(key K, deadline time.Time, rank uint64) *V {
	return x.keys.Set(key, deadline, rank)
}

// Queue is [Index.Set] for a caller that has no use for the value. In a large
// Index it is about twice as fast, because it saves up a few changes and makes
// them together.
//
// No result differs, since each method first makes the changes that it would
// see. So in an Index on which Queue is called every method counts as a write,
// and ends the life of a pointer to a value. A key that is deleted soon after
// Queue may stay reachable until a later call.
func (x *Index[K, V]) Queue(key K, deadline time.Time, rank uint64) {
	x.keys.Queue(key, index.NewPriority(deadline, rank))
}

// Get returns the value, deadline and rank of key. The value is nil if key is
// absent, and otherwise valid until the next Set or Delete. Get takes O(1).
func (x *Index[K, V]) Get(key K) (value *V, deadline time.Time, rank uint64) {
	return x.keys.Get(key)
}

// Delete removes key and reports whether it was there. It takes O(log n)
// amortized and O(B + log n) at worst.
func (x *Index[K, V]) Delete(key K) bool {
	return x.keys.Delete(key)
}

// Min returns the first key of the order, if any key has a deadline. It takes
// O(1), or O(B log B) when it comes to a new bucket.
func (x *Index[K, V]) Min() (key K, deadline time.Time, rank uint64, ok bool) {
	return x.keys.Min()
}

// Ascend visits in order the keys that come strictly after (deadline, rank),
// until yield returns false. With the zero deadline it starts from the first
// key. Of the Index's methods, yield may call only Len and Get.
//
// Ascend takes O(log B), plus O(1) a key, plus O(B log B + log n) for each bucket
// that it has to sort. The first bucket and the last one visited stay sorted, so
// it is cheap to start from the front or to carry on from the previous call.
func (x *Index[K, V]) Ascend(deadline time.Time, rank uint64, yield func(key K, value *V, deadline time.Time, rank uint64) bool) {
	x.keys.Ascend(deadline, rank, yield)
}

// Scan visits one page of all the keys, with or without a deadline, in no
// particular order. The first page has cursor 0. Scan returns the cursor of the
// next page, or 0 after the last. A page may be empty, and has a few thousand
// keys at most, so a call takes O(1).
//
// The Index may change between pages, though not during one. A key that is
// present throughout is visited exactly once, and no key is visited twice.
func (x *Index[K, V]) Scan(cursor uint64, yield func(key K, value *V, deadline time.Time, rank uint64)) (next uint64) {
	return x.keys.Scan(cursor, yield)
}
