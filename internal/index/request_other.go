//go:build !amd64 || !gc || purego

package index

// request does nothing: it needs an instruction of the processor's own.
func request(*uint32) {}
