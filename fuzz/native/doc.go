// Package native holds the targets for go test -fuzz, and has no code of its own.
//
// It imports no store, because the fuzzer goes over the coverage counters of the
// whole binary after each input.
package native
