package mem

import "github.com/lapse/lapse/internal/record"

// flights stands in for the orders while a record's OnExpire runs. Such records are few,
// so they are sorted only when someone asks; every delivery would otherwise enter two
// orders and leave them.
type flights []*extra

// A flight is what a record needs to be among the flights.
type flight struct {
	key   string
	place int
}

func flying(s *record.Schedule) bool { return s.Early == record.Expiring && s.Late == record.Expiring }

// add does nothing unless x is flying.
func (fs *flights) add(key string, x *extra) {
	if flying(&x.schedule) {
		x.flight = flight{key, len(*fs)}
		*fs = append(*fs, x)
	}
}

// remove undoes add.
func (fs *flights) remove(x *extra) {
	if !flying(&x.schedule) {
		return
	}
	all, last := *fs, len(*fs)-1
	all[last].flight.place = x.flight.place
	all[x.flight.place] = all[last]
	all[last] = nil
	*fs = all[:last]
	if last == 0 && cap(all) > pageSize {
		*fs = nil
	}
}
