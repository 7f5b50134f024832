// Package bench measures lapse beside the usual ways to do the same work.
//
//	go test -bench . ./bench
//
// Timings vary from run to run, so compare rows only within one. The package
// has no API.
package bench
