// Package postgres measures an Engine on PostgreSQL beside bare SQL and the job queue
// River. It is a module of its own, so that the library does not depend on River.
//
//	go test -C bench/postgres -bench . -benchtime 1x
//
// That starts a server that syncs, unless LAPSE_POSTGRES_URL names one, and prints a
// Markdown table. The flags -rows and -columns take regular expressions that select some.
//
// All contenders run in one process, in turns, on one pool with a connection for each
// caller. Each figure is the median of three turns. Keys come in no order, unless the row
// says that they ascend. Delivery is timed until the loops have stored the last result and
// returned. River fetches as often as it allows, which is a hundred times as often as by default.
package postgres
