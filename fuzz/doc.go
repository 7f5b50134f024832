// Package fuzz holds the tests that span stores, and has no code of its own.
//
//   - Model: random calls and controls go to an Engine and to a naive model, which
//     must agree, down to the journal. ModelOfClasses adds classes and groups, whose
//     revisions the model applies at once. There the clock never steps back, and on
//     PostgreSQL another replica puts members beside a revision. OnLoads puts hundreds
//     of new keys at once, and in the long run does so on a server that is far.
//   - Linearizable: callers race Run, and one order of the calls must explain every
//     answer. They also race a load, batches that are settled beside a step, and steps
//     that overlap. These are best run with -race.
//   - StoreFaults: each operation of a store fails in turn. It is refused, rolled
//     back, or committed and reported as failed. One script has concurrent callers,
//     whose Puts and Touches share transactions on PostgreSQL. Others aim at a load, at
//     overlapped settling, and at steps that overlap.
//   - Durable, Restart and Record: what survives a restart, and a damaged record.
//   - Kill and Replicas: real processes are killed and frozen, also in a load. These need
//     Unix. In the long run, replicas also meet slow transactions, failovers and mixed
//     configurations.
//   - LeaveNothingBehind: the heap, goroutines, descriptors and the bolt file stay
//     flat through ten simulated years, and through ten real minutes.
//
// The tests that are there for a fast path watch their store, and fail if it never takes
// that path: see fastpaths_test.go.
//
// Each of these words selects its tests with -run. The tests on PostgreSQL use the
// server at LAPSE_POSTGRES_URL, or start one from the installed binaries. Without
// either they skip, or fail if CI is set.
//
// The random choices are seeded, and by default the sizes are small. The flag -short
// leaves out real processes. LAPSE_LONG=1 makes the sizes larger, and adds the real
// processes on PostgreSQL. The flag -soak, which CI does not use, makes them very
// large, gives the model fresh seeds, and adds the ten real minutes:
//
//	LAPSE_LONG=1 go test ./fuzz -soak -timeout 0 -v
//
// The targets for Go's own fuzzer are in fuzz/native. Without -fuzz they try only
// their seeds:
//
//	go test ./fuzz/native -fuzz FuzzPolicy -fuzztime 10m
//	go test ./fuzz/native -fuzz FuzzPeriod -fuzztime 10m
//	go test ./fuzz/native -fuzz FuzzWindow -fuzztime 10m
//	go test ./fuzz/native -fuzz FuzzRecord -fuzztime 10m
//	go test ./fuzz/native -fuzz FuzzNote -fuzztime 10m
//	go test ./test/export -run - -fuzz FuzzImport -fuzztime 10m
package fuzz
