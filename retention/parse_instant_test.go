package retention

import "testing"

func TestAnInstantReadsAsPeopleTypeIt(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2027-01-31T00:00:00Z": {
			"2027-01-31T00:00:00Z", "2027-01-31T000000Z", "20270131T000000Z", "2027-01-31t00:00z",
			"2027-01-31", "2027/1/31", "2027.01.31", "2027-01-31 UTC", "31 Jan 2027", "january 31, 2027",
			"2027-01-31 00:00:00 +0000 UTC", "2027-01-31 0:00 GMT", "2027-01-30T18:30:00-05:30",
		},
		"2027-01-30T23:00:00Z":           {"2027-01-31 00:00:00+01:00", "2027-01-31 00:00:00+01", "2027-01-31T00:00 +0100"},
		"2028-02-29T23:59:59.5Z":         {"2028-02-29T23:59:59,5Z", "2028-02-29T23:59:59.500000000000Z"},
		"0001-01-01T00:00:00.000000001Z": {"0001-01-01T00:00:00.000000001Z"},
		"9999-12-31T23:59:59.999999999Z": {"9999-12-31T23:59:59.999999999Z"},
	} {
		for _, text := range spellings {
			wantPolicy(t, text, Absolute(date(want)))
		}
	}
}

func TestADoubtfulInstantIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"01/02/2027":                      `type "2027-02-01" or "2027-01-02"`,
		"31.01.2027":                      `type "2027-01-31"`,
		"1/31/2027":                       `type "2027-01-31"`,
		"27-01-31":                        `"27-01-31" is neither`,
		"10000-01-01":                     `"10000-01-01" is neither`,
		"20270131":                        "has no unit",
		"2027-01":                         `"2027-01" is not a whole date`,
		"31 Feb 2027":                     `"31 Feb 2027" is not a whole date`,
		"2027-02-29":                      `"2027-02-29" does not exist`,
		"2027-31-01":                      `"2027-31-01" does not exist`,
		"2027-01-31T09:00":                `"09:00" has no zone`,
		"2027-01-31T":                     "not a time of day",
		"2027-01-31 junk":                 `"junk" is not a time of day`,
		"2027-01-31T24:00:00Z":            "not a time of day",
		"2027-01-31T23:59:60Z":            "not a time of day",
		"2027-01-31T09:0Z":                "not a time of day",
		"2027-01-31T09:00:00 CST":         `"CST" is not an offset`,
		"2027-01-31 9:00 PM UTC":          `"PM UTC" is not an offset`,
		"2027-01-31T09:00:00 UTC+1":       `"UTC+1" is not an offset`,
		"2027-01-31T09:00:00 01:00":       `"01:00" is not an offset`,
		"2027-01-31T09:00:00+24:00":       `"+24:00" is not an offset`,
		"2027-01-31T09:00:00+0100 UTC":    "is not an offset",
		"2027-01-31T09:00:00Zjunk":        `"Zjunk" is not an offset`,
		"2027-01-31T09:00:00.0000000001Z": "finer than a nanosecond",
		"0001-01-01":                      "zero time",
		"9999-12-31T23:00:00-01:00":       "outside the years 1 to 9999",
	} {
		_, err := Parse(text)
		wantRefusal(t, text, err, want)
	}
}
