package retention_test

import (
	"fmt"
	"time"

	"github.com/lapse/lapse/retention"
)

// A sandbox lives for an hour once it is ready, but no more than a day in all.
func Example() {
	policy := retention.Earliest(retention.OnReady(time.Hour), retention.Relative(retention.Days(1)))
	fmt.Println(policy)

	created := time.Date(2026, 1, 1, 9, 0, 0, 0, time.UTC)
	marks := retention.Marks{retention.Created: created}
	fmt.Println(policy.Deadline(marks))

	marks[retention.Ready] = created.Add(10 * time.Minute)
	fmt.Println(policy.Deadline(marks))
	// Output:
	// earliest(1h after ready, 1d)
	// 2026-01-02 09:00:00 +0000 UTC true
	// 2026-01-01 10:10:00 +0000 UTC true
}

// An account's records stay for seven years, and until 30 days after it closes.
func ExampleLatest() {
	const closed retention.Mark = "closed"
	policy := retention.Latest(retention.Relative(retention.Years(7)), retention.Since(closed, retention.Days(30)))

	marks := retention.Marks{retention.Created: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	_, ok := policy.Deadline(marks)
	fmt.Println("has a deadline while open:", ok)

	marks[closed] = time.Date(2040, 6, 1, 0, 0, 0, 0, time.UTC)
	at, _ := policy.Deadline(marks)
	fmt.Println("once closed:", at.Format(time.DateOnly))
	// Output:
	// has a deadline while open: false
	// once closed: 2040-07-01
}

func ExamplePeriod_AddTo() {
	start := time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC)
	for _, p := range []retention.Period{
		retention.Months(1),
		retention.Months(2),
		retention.Days(30),
		retention.Years(585).Plus(retention.Exactly(90 * time.Minute)),
	} {
		fmt.Println(p.AddTo(start).Format(time.DateTime), p)
	}
	// Output:
	// 2026-02-28 00:00:00 1mo
	// 2026-03-31 00:00:00 2mo
	// 2026-03-02 00:00:00 30d
	// 2611-01-31 01:30:00 585y1h30min
}

func ExamplePolicy_Validate() {
	fmt.Println(retention.Idle(time.Hour).Validate())
	fmt.Println(retention.Earliest(retention.Never(), retention.Idle(-time.Hour)).Validate())
	fmt.Println(retention.Policy{}.Validate())
	// Output:
	// <nil>
	// retention: member 2 of earliest: length -1h is negative
	// retention: policy is unset (the zero Policy); use Never for no deadline
}

// A struct that has its own time fields needs no map.
func ExamplePolicy_DeadlineFunc() {
	session := struct{ lastSeen time.Time }{time.Date(2026, 1, 1, 9, 0, 0, 0, time.UTC)}
	fmt.Println(retention.Idle(30 * time.Minute).DeadlineFunc(func(m retention.Mark) time.Time {
		if m == retention.Touched {
			return session.lastSeen
		}
		return time.Time{}
	}))
	// Output: 2026-01-01 09:30:00 +0000 UTC true
}
