package retention_test

import (
	"fmt"
	"log"
	"time"
	_ "time/tzdata" // for systems without a zone database

	"github.com/lapse/lapse/retention"
)

func ExampleParseWindow() {
	for _, text := range []string{
		"weekdays 10pm to 6am america/new_york",
		"Saturday and Sunday +02:00",
		"Sat 02:00-04:00",
	} {
		w, err := retention.ParseWindow(text)
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println(w)
	}
	// Output:
	// Mon-Fri 22:00-06:00 America/New_York
	// Sat,Sun 00:00-24:00 +02:00
	// retention: parse window "Sat 02:00-04:00": no zone at the end; write UTC, a name such as America/New_York, or an offset such as +02:00
}

func ExampleWindow_Next() {
	nights, err := retention.ParseWindow("Mon-Fri 22:00-06:00 UTC")
	if err != nil {
		log.Fatal(err)
	}
	saturday := time.Date(2026, time.January, 3, 0, 0, 0, 0, time.UTC)

	// Friday's window is still open at 05:00 on Saturday, and shut at 06:00.
	fmt.Println(nights.Next(saturday.Add(5 * time.Hour)).Format("Mon 15:04"))
	fmt.Println(nights.Next(saturday.Add(6 * time.Hour)).Format("Mon 15:04"))
	// Output:
	// Sat 05:00
	// Mon 22:00
}
