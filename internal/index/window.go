package index

import "slices"

// Min and Ascend need keys in order, and buckets are not sorted. So a bucket that is
// read is copied into a window and sorted there, and later changes within its range are
// made to the copy too. Reading on then needs no second sort.
//
// There are two windows, since a caller often looks ahead at what will be due while it
// goes on taking the first key. With one, each would throw away the other's sort.

// windowSize bounds a window, and so the cost of keeping it sorted.
const windowSize = 2 * bucketSize

// A window is a sorted copy of the positions in its span. The span starts as a
// bucket's, but does not follow splits and merges. The zero window spans nothing.
type window struct {
	span

	// The positions are buf[head:]. With room at both ends, a change shifts
	// only the shorter side, and so nothing when deadlines come in order.
	buf  []position
	head int

	unread int // how many changes it has taken since it was last read
}

// follow reports whether w must take a change at p. Keeping a window sorted is two fifths
// of the cost of a move in a small Index, and wasted if nobody reads it. So one that has
// taken about as much work as sorting it anew would be is given up.
func (w *window) follow(p position) bool {
	if !w.contains(p) {
		return false
	}
	w.unread++
	if w.unread > 32+len(w.sorted())/4 {
		*w = window{buf: w.buf[:0]}
		return false
	}
	return true
}

func (w *window) sorted() []position { return w.buf[w.head:] }

func (w *window) empty() bool { return w.head == len(w.buf) }

// search returns how many of the window's positions are less than p.
func (w *window) search(p position) int {
	ps := w.sorted()
	if len(ps) == 0 || !ps[0].less(p) {
		return 0
	}
	lo, hi := 1, len(ps)
	for lo < hi {
		if mid := (lo + hi) / 2; ps[mid].less(p) {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

// insert adds p, if w follows it. A window that gets too large gives up the later half
// of its span.
func (w *window) insert(p position) {
	if !w.follow(p) {
		return
	}
	i, n := w.search(p), len(w.sorted())
	if i < n/2 {
		if w.head == 0 {
			w.centre()
		}
		w.head--
		copy(w.buf[w.head:], w.buf[w.head+1:][:i])
	} else {
		if len(w.buf) == cap(w.buf) {
			w.centre()
		}
		w.buf = w.buf[:len(w.buf)+1]
		copy(w.buf[w.head+i+1:], w.buf[w.head+i:])
	}
	w.buf[w.head+i] = p
	if n == windowSize {
		keep := w.head + windowSize/2
		w.hi, w.buf = w.buf[keep], w.buf[:keep]
	}
}

// remove takes p out, if w follows it.
func (w *window) remove(p position) {
	if !w.follow(p) {
		return
	}
	ps := w.sorted()
	if ps[0].slot == p.slot {
		w.head++
	} else if i := w.search(p); i < len(ps)/2 {
		copy(ps[1:], ps[:i])
		w.head++
	} else {
		copy(ps[i:], ps[i+1:])
		w.buf = w.buf[:len(w.buf)-1]
	}
}

// centre makes room at both ends.
func (w *window) centre() {
	ps := w.sorted()
	if cap(w.buf) < len(ps)*3/2+2 {
		w.buf = make([]position, 2*len(ps)+8)
	}
	w.head = (cap(w.buf) - len(ps)) / 2
	w.buf = w.buf[:w.head+len(ps)]
	copy(w.sorted(), ps)
}

// load makes w a copy of b.
func (x *Index[K, V]) load(w *window, b *bucket) {
	w.span, w.head, w.unread = b.span, 0, 0
	if !x.fitsInCache() {
		x.prefetchKeys(b)
	}
	ps := slices.Grow(w.buf[:0], int(b.count))
	for _, slot := range b.keys {
		ps = append(ps, x.position(slot))
	}
	sortPositions(ps)
	w.buf = ps
}

// nearWindow is a quick test that most positions fail, and none that is in a window.
func (x *Index[K, V]) nearWindow(p position) bool {
	return p.upper <= max(x.front.hi.upper, x.lookahead.hi.upper)
}

// fillFront puts the first key in the front window. That stays empty only if no key
// has a deadline.
func (x *Index[K, V]) fillFront() {
	x.flush()
	x.front.unread = 0
	if !x.front.empty() {
		return
	}
	if x.order.first == nil || x.order.first.count == 0 {
		return
	}
	if x.lookahead.contains(x.front.hi) && !x.lookahead.empty() {
		// Ascend has looked ahead, and sorted what comes next.
		x.front, x.lookahead = x.lookahead, window{buf: x.front.buf[:0]}
		x.front.lo, x.front.unread = position{}, 0
	} else {
		x.load(&x.front, x.order.first)
	}
}

// windowAt returns a window whose span contains p.
func (x *Index[K, V]) windowAt(p position) *window {
	if x.front.contains(p) {
		return &x.front
	}
	if !x.lookahead.contains(p) {
		x.load(&x.lookahead, x.order.find(p))
	}
	x.lookahead.unread = 0
	return &x.lookahead
}
