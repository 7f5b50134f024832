package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// define gives a class a policy of as many years as its revision.
func (x *subject) define(class string, revision int) {
	_, err := x.Define(x.ctx, expiry.Class{Name: class, Revision: revision, Policy: retention.Relative(retention.Years(revision)), Wait: time.Hour})
	must(x.b, err)
}

func (s site) withMembers(n int) *subject {
	x := s.open()
	x.define("logs", 1)
	x.load(object{Class: "logs"}, objectKeys(n))
	return x
}

func BenchmarkDefineAmongManyMembers(b *testing.B) {
	onEachStore(b, func(s site) {
		revisions := func(n int) func() time.Duration {
			x, revision := s.withMembers(n), 1
			return func() time.Duration {
				return timeOf(func() {
					for range 100 {
						revision++
						x.define("logs", revision)
					}
				})
			}
		}
		s.ratio("many/few", revisions(1000), revisions(1_000_000/s.scale))
	})
}

// BenchmarkCatchUp measures how fast a revision is written into its members, while another
// goroutine reads an object every millisecond.
func BenchmarkCatchUp(b *testing.B) {
	onEachStore(b, func(s site) {
		n := 300_000 / s.scale
		x, key := s.withMembers(n), objectKeys(n)[0]
		x.define("logs", 2)
		finished, longest := make(chan struct{}), make(chan time.Duration)
		go func() {
			var most time.Duration
			for {
				select {
				case <-finished:
					longest <- most
					return
				case <-time.After(time.Millisecond):
					most = max(most, timeOf(func() {
						if _, err := x.Get(x.ctx, key); err != nil {
							s.Error(err)
						}
					}))
				}
			}
		}()
		took := timeOf(x.catchUp)
		close(finished)
		s.ReportMetric(float64(n)/took.Seconds(), "objects/s")
		s.ReportMetric((<-longest).Seconds()*1000, "longest-get-ms")
		s.ReportMetric(0, "ns/op")
	})
}

func BenchmarkPutWithAClass(b *testing.B) {
	onEachStore(b, func(s site) {
		n := 50_000 / s.scale / s.scale
		withClasses := func(count, used int) func() time.Duration {
			x, names := s.open(), make([]string, count)
			for i := range names {
				names[i] = fmt.Sprint("class/", i)
				x.define(names[i], 1)
			}
			return x.puts(n, func(i int) object { return object{Class: names[i*7919%used]} })
		}
		base := s.open().puts(n, forAYear)
		s.ratio("one-class", base, withClasses(1, 1))
		many := 100_000 / s.scale
		s.ratio("100-of-many", base, withClasses(many, 100))
		s.ratio("all-of-many", base, withClasses(many, many))
	})
}

func BenchmarkForecastAmongManyObjects(b *testing.B) {
	onEachStore(b, func(s site) {
		const events = 1000
		forecasts := func(n int) func() time.Duration {
			x := s.open()
			x.load(inAYear, objectKeys(n-events))
			x.load(inAnHour, tenantKeys(0, events, 10))
			return func() time.Duration {
				seen := 0
				took := timeOf(func() {
					for _, err := range x.Forecast(x.ctx, expiry.ForecastQuery{Until: x.clock.Now().Add(24 * time.Hour)}) {
						must(s.B, err)
						seen++
					}
				})
				if seen != events {
					s.Fatalf("the forecast had %d events, want %d", seen, events)
				}
				return took
			}
		}
		s.ratio("many/few", forecasts(10_000), forecasts(1_000_000/s.scale))
	})
}
