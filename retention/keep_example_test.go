package retention_test

import (
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/lapse/lapse/retention"
)

func ExampleKeep_Apply() {
	now := time.Date(2026, time.February, 3, 12, 0, 0, 0, time.UTC)
	var backups []time.Time
	for age := range 6 {
		backups = append(backups, now.AddDate(0, 0, -age))
	}

	verdicts, err := retention.Keep{Daily: 2, Monthly: 6}.Apply(now, backups)
	if err != nil {
		log.Fatal(err)
	}
	for i, v := range verdicts {
		if v.Keep {
			fmt.Println(backups[i].Format("Jan 02"), "stays:", strings.Join(v.Reasons, ", "))
		} else {
			fmt.Println(backups[i].Format("Jan 02"), "goes")
		}
	}
	// Output:
	// Feb 03 stays: daily (2026-02-03), monthly (2026-02)
	// Feb 02 stays: daily (2026-02-02)
	// Feb 01 goes
	// Jan 31 stays: monthly (2026-01)
	// Jan 30 goes
	// Jan 29 stays: monthly (oldest)
}
