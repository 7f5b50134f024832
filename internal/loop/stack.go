package loop

// ReserveStack grows the goroutine's stack at once to about what a step or a handler needs.
// Otherwise the runtime copies it twice, deep in the first call, and what a copy costs follows the
// number of frames. Together that is a sixth or more of a burst of a hundred events.
//
//go:noinline
func ReserveStack() {
	var frame [5 << 10]byte
	keep(frame[:])
}

// keep stops the compiler from leaving the frame out.
//
//go:noinline
func keep([]byte) {}
