package retention_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"

	"github.com/lapse/lapse/retention"
)

func ExampleParse() {
	for _, text := range []string{
		"90 days",
		"Earliest(60 mins after touched, 24h)",
		"2027-01-31 00:00:00+01:00",
		"0d",
	} {
		policy, err := retention.Parse(text)
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println(policy)
	}
	// Output:
	// 90d
	// earliest(1h after touched, 1d)
	// 2027-01-30T23:00:00Z
	// retention: parse policy "0d": "0d" could mean no limit or no wait; type "never" or "immediately"
}

func ExampleParsePeriod() {
	for _, text := range []string{"1.5d", "1 year, 6 months", "PT15M", "1y5m7d"} {
		period, err := retention.ParsePeriod(text)
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println(period)
	}
	// Output:
	// 1d12h
	// 1y6mo
	// 15m
	// retention: parse period "1y5m7d": "5m" could be minutes or months; type "5min" or "5mo"
}

func ExamplePolicy_UnmarshalText_json() {
	var config struct {
		Invoices retention.Policy `json:"invoices"`
		Warning  retention.Period `json:"warning"`
	}
	file := `{"invoices": "latest(7 years, 30 days after closed)", "warning": "2w"}`
	if err := json.Unmarshal([]byte(file), &config); err != nil {
		log.Fatal(err)
	}
	saved, err := json.Marshal(config)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(string(saved))
	// Output: {"invoices":"latest(7y, 30d after closed)","warning":"14d"}
}

func ExamplePolicy_UnmarshalText_flag() {
	var (
		lifetime retention.Policy
		warning  retention.Period
	)
	flags := flag.NewFlagSet("sandboxd", flag.ContinueOnError)
	flags.TextVar(&lifetime, "lifetime", retention.Never(), "when a sandbox goes")
	flags.TextVar(&warning, "warning", retention.Days(1), "how long before that its owner is told")
	if err := flags.Parse([]string{"-lifetime", "48h after ready"}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v, with a warning of %v\n", lifetime, warning)
	// Output: 2d after ready, with a warning of 1d
}
