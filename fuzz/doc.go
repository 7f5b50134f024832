// Package fuzz holds the tests that span stores, and has no code of its own.
//
// The tests on PostgreSQL start a server from the installed binaries, and skip if
// there are none. Those that kill and freeze real processes run on Unix, and not
// under -short. LAPSE_LONG=1 gives them their long form, with 100 kills a store:
//
//	LAPSE_LONG=1 go test ./fuzz -run 'Kill|Replicas' -v
package fuzz
