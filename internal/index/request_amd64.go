//go:build gc && !purego

package index

// request asks memory for a word, and does not wait for it. A load would not do where the clock
// is read next, since that waits for all earlier loads.
//
//go:noescape
func request(word *uint32)
