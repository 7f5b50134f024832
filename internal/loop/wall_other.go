//go:build !linux || !amd64

package loop

// systemMicros returns nil: on this system nothing is cheaper than time.Now.
func systemMicros() func() int64 { return nil }
