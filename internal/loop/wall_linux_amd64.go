package loop

import (
	"syscall"
	"time"
)

// systemMicros returns gettimeofday, which on this system does not enter the kernel.
func systemMicros() func() int64 { return gettimeofday }

func gettimeofday() int64 {
	var tv syscall.Timeval
	if syscall.Gettimeofday(&tv) != nil {
		return time.Now().UnixMicro()
	}
	return tv.Sec*1e6 + tv.Usec
}
