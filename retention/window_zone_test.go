package retention_test

import "testing"

func TestZonesReadAsPeopleTypeThem(t *testing.T) {
	const sat = "Sat 02:00-04:00 "
	checkWindowSpellings(t, map[string][]string{
		sat + "UTC":                    {sat + "gmt", sat + "Z", sat + "Etc/UTC", sat + "UTC-0"},
		sat + "+05:30":                 {sat + "+0530", sat + "(+5:30)"},
		sat + "-08:00":                 {sat + "-08", sat + "\u221208:00"},
		sat + "America/New_York":       {sat + "(America/New_York)", sat + "[America/New_York]", sat + "america/new_york", sat + "AMERICA/NEW_YORK"},
		sat + "America/Port-au-Prince": nil,
	})
}

func TestUnclearZonesAreRefusedWithTheFix(t *testing.T) {
	const sat = "Sat 02:00-04:00 "
	checkWindowRefusals(t, map[string][]string{
		"no zone":            {sat, "Sat", "02:00 - 04:00", "2 am - 4 am", "02:00-04:00 Mon-Fri"},
		"one machine":        {sat + "Local", sat + "local", sat + "localtime"},
		"abbreviation":       {sat + "CST", sat + "EST", sat + "CET", sat + "cest", sat + "IST", sat + "PT"},
		"+02:00 for east":    {sat + "Etc/GMT+2", sat + "UTC+2", sat + "(GMT -02:00)"},
		"is not a zone":      {sat + "./localtime", sat + "/UTC", sat + "Europe/", sat + "UTC+", sat + "UTC+5.50"},
		"is not an offset":   {sat + "+15:00", sat + "+5.50", sat + "+", sat + "+-2"},
		"import time/tzdata": {sat + "Europe/Berlim"},
	})
}
