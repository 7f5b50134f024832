package clock

import (
	"slices"
	"testing"
	"time"
)

// BenchmarkLateness measures how long after its time an alarm's user runs.
func BenchmarkLateness(b *testing.B) {
	measure := func(c Clock) func(*testing.B) {
		return func(b *testing.B) {
			a, woken := newBellAlarm(b, c)
			var late []time.Duration
			for b.Loop() {
				// Go timers do best on whole milliseconds, so cover one evenly.
				at := c.Now().Add(time.Millisecond + time.Duration(len(late)*37%1000)*time.Microsecond)
				a.Set(at)
				<-woken
				late = append(late, c.Now().Sub(at))
			}
			slices.Sort(late)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(late[len(late)/2].Seconds()*1e6, "p50-µs")
			b.ReportMetric(late[len(late)*99/100].Seconds()*1e6, "p99-µs")
		}
	}
	b.Run("System", measure(System()))
	b.Run("Precise", measure(Precise()))
}
