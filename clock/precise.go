package clock

// Precise returns the wall clock with more punctual alarms. On Linux they wait
// on a timerfd, which wakes within tens of microseconds where a Go timer can
// take a millisecond, and which follows a suspend or a step of the clock at once.
// Such an alarm holds a file descriptor and a goroutine from Set until Stop.
//
// Wherever a timerfd cannot serve, an alarm behaves as one of [System] does: on
// other systems, inside a [testing/synctest] bubble, when the process is out of
// descriptors, and for times after 2262, or after 2038 on a 32-bit machine.
func Precise() Clock { return precise{} }

type precise struct{ system }
