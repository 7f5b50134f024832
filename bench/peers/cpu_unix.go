//go:build unix

package main

import (
	"syscall"
	"time"
)

// cpuTime returns the user and system time of all the threads of this process.
func cpuTime() time.Duration {
	var u syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}
