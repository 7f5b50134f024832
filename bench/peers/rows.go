package main

import (
	"cmp"
	"slices"
)

// nanoseconds is the unit of the rows that time an operation.
const nanoseconds = "ns"

// A row is one line of the table. In every row, less is better.
type row struct {
	name, title, unit, suite string

	ours  string   // the contender that the row is about
	peers []string // those that it is compared with
	floor bool     // the bare map is shown too

	measured string // the metric that it shows, if that is not its name
	solo     bool   // it is also run at the sizes that only lapse is given
	oneKind  bool   // it does not depend on the key, so only the first kind is run
}

func (r row) metric() string { return cmp.Or(r.measured, r.name) }

// contenders returns all that have a figure in r.
func (r row) contenders() []string {
	all := append([]string{r.ours}, r.peers...)
	if r.floor {
		all = append(all, floor)
	}
	return all
}

func timerRow(name, title, unit, suite string) row {
	return row{name: name, title: title, unit: unit, suite: suite, ours: scheduler, peers: timerPeers, floor: true}
}

func deliveryRow(name, title, unit, suite string) row {
	r := timerRow(name, title, unit, suite)
	r.floor = false
	return r
}

func orderRow(suite, title string) row {
	r := deliveryRow(suite, title, nanoseconds, suite)
	r.oneKind = true
	return r
}

// preciseRow compares clock.Precise with a Go timer for each key.
func preciseRow(name, title, metric string) row {
	return row{name: name, title: title, unit: "ms", suite: ttlSuite, ours: precise, peers: []string{afterFunc}, measured: metric}
}

func engineRow(name, title, unit, suite, metric string) row {
	return row{name: name, title: title, unit: unit, suite: suite, ours: engine, peers: []string{ttlCache}, measured: metric}
}

func (r row) alsoSolo() row {
	r.solo = true
	return r
}

var rows = []row{
	timerRow("new-random", "new key, random deadline", nanoseconds, randomSuite).alsoSolo(),
	timerRow("new-ttl", "new key, one TTL", nanoseconds, ttlSuite).alsoSolo(),
	timerRow("move", "move", nanoseconds, randomSuite).alsoSolo(),
	timerRow("extend", "extend", nanoseconds, randomSuite).alsoSolo(),
	timerRow("cancel", "cancel", nanoseconds, randomSuite).alsoSolo(),
	timerRow("churn-random", "schedule + cancel, random", nanoseconds, randomSuite).alsoSolo(),
	timerRow("churn-ttl", "schedule + cancel, one TTL", nanoseconds, ttlSuite).alsoSolo(),
	timerRow("mixed", "mixed", nanoseconds, randomSuite).alsoSolo(),
	timerRow("parallel", "mixed, two goroutines", nanoseconds, randomSuite).alsoSolo(),
	deliveryRow("expiry", "mass expiry", nanoseconds, expirySuite),
	orderRow(equalSuite, "new key, equal deadlines"),
	orderRow(descendingSuite, "new key, descending deadlines"),
	orderRow(clusteredSuite, "new key, clustered deadlines"),
	timerRow("sparse", "move among 1% survivors", nanoseconds, randomSuite),
	timerRow("worst", "worst single call", "ms", randomSuite),
	deliveryRow("late-p50", "lateness p50", "ms", ttlSuite),
	deliveryRow("late-p99", "lateness p99", "ms", ttlSuite),
	preciseRow("precise-p50", "lateness p50 with Precise", "late-p50"),
	preciseRow("precise-p99", "lateness p99 with Precise", "late-p99"),
	deliveryRow("disorder", "delivered out of order", "%", ttlSuite),
	timerRow("allocs", "allocations, mixed", "a call", randomSuite).alsoSolo(),
	timerRow("bytes", "memory a key", "B", randomSuite).alsoSolo(),
	timerRow("held-99", "held after removing 99%", "MB", randomSuite),
	timerRow("held-all", "held after removing all", "MB", randomSuite),
	timerRow("gc", "one forced GC", "ms", randomSuite).alsoSolo(),
	engineRow("engine-put", "Engine: Put", nanoseconds, objectSuite, "put"),
	engineRow("engine-touch", "Engine: Touch", nanoseconds, objectSuite, "touch"),
	engineRow("engine-remove", "Engine: Remove", nanoseconds, objectSuite, "remove"),
	engineRow("engine-expiry", "Engine: mass expiry", nanoseconds, expirySuite, "expiry"),
	engineRow("engine-bytes", "Engine: memory a plain object", "B", objectSuite, "object-bytes"),
}

func rowNames() []string {
	names := make([]string, len(rows))
	for i, r := range rows {
		names[i] = r.name
	}
	return names
}

func rowNamed(name string) row { return rows[slices.Index(rowNames(), name)] }
