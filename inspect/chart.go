package inspect

import (
	"slices"
	"time"
)

const day = 24 * time.Hour

// spans are the columns for deadlines: each takes those up to this far ahead that
// no earlier one does. Deadlines range from seconds to years, so they widen.
var spans = [...]struct {
	label string
	upTo  time.Duration
}{
	{"past", 0}, {"≤ 1 min", time.Minute}, {"≤ 10 min", 10 * time.Minute}, {"≤ 1 h", time.Hour}, {"≤ 6 h", 6 * time.Hour},
	{"≤ 1 d", day}, {"≤ 7 d", 7 * day}, {"≤ 30 d", 30 * day}, {"≤ 1 y", 365 * day},
}

// A chart counts objects by their own deadlines.
type chart struct {
	Columns []column `json:"columns"`
	Cut     string   `json:"cut,omitempty"`
	now     time.Time
}

type column struct {
	Label   string `json:"label"`
	Objects int    `json:"objects"`
	Kept    int    `json:"kept"` // those of them that are held or used
}

func newChart(now time.Time) *chart {
	c := &chart{now: now}
	for _, s := range spans {
		c.Columns = append(c.Columns, column{Label: s.label})
	}
	c.Columns = append(c.Columns, column{Label: "later"}, column{Label: "no deadline"})
	return c
}

func (c *chart) add(s *status) {
	i := len(spans) + 1
	if !s.Deadline.IsZero() {
		ahead := s.Deadline.Sub(c.now)
		for i = 0; i < len(spans) && ahead > spans[i].upTo; {
			i++
		}
	}
	c.Columns[i].Objects++
	if len(s.Holds)+s.Users > 0 {
		c.Columns[i].Kept++
	}
}

// A bar holds the heights of a column and of its kept part, in percent.
type bar struct{ All, Kept float64 }

// Bar returns the bar of col. A single object among many still shows, and a bar has
// one colour only if all of its objects are kept, or none.
func (c *chart) Bar(col column) (b bar) {
	const least = 1.5
	if col.Objects == 0 {
		return b
	}
	tallest := slices.MaxFunc(c.Columns, func(a, b column) int { return a.Objects - b.Objects })
	b.All = max(2*least, 100*float64(col.Objects)/float64(tallest.Objects))
	if col.Kept == col.Objects {
		b.Kept = b.All
	} else if col.Kept > 0 {
		b.Kept = min(max(least, b.All*float64(col.Kept)/float64(col.Objects)), b.All-least)
	}
	return b
}
