//go:build !unix

package main

import "time"

// cpuTime returns zero, which the tables take as unknown.
func cpuTime() time.Duration { return 0 }
