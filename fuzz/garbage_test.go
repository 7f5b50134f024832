package fuzz

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/retention"
)

// damages turn a record into one that cannot be read.
var damages = map[string]func(record []byte) []byte{
	"Garbage":      func([]byte) []byte { return []byte("garbage") },
	"Empty":        func([]byte) []byte { return []byte{} },
	"Truncated":    func(r []byte) []byte { return r[:len(r)-1] },
	"OneBit":       func(r []byte) []byte { r[len(r)/2] ^= 1; return r },
	"NewerVersion": func(r []byte) []byte { r[0]++; return r },
}

func TestARecordThatCannotBeReadIsNamedAndKeptAndStopsNothingElse(t *testing.T) {
	t.Parallel()
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, at *site) { oneOfAHundredIsDamaged(newService(t, at, config{}), damage) })
		})
	}
}

func oneOfAHundredIsDamaged(s *service, damage func([]byte) []byte) {
	hour := retention.Relative(time.Hour)
	objects := []object{{Key: "bad", Policy: hour}, {Key: "dependent", Policy: retention.Never(), Owners: []string{"bad"}}}
	var others []string
	for i := range 98 {
		others = append(others, fmt.Sprint(i))
		objects = append(objects, object{Key: others[i], Policy: hour})
	}
	s.put(objects...)
	intact := s.site.swapRecord("test", "bad", []byte("?"))
	damaged := damage(slices.Clone(intact))
	s.site.swapRecord("test", "bad", damaged)
	s.restart()

	_, getErr := s.e.Get(s.ctx, "bad")
	errs := []error{
		getErr, s.e.Put(s.ctx, objects[0]), s.e.Hold(s.ctx, "bad", "legal"), s.e.Expire(s.ctx, "bad"), s.e.Remove(s.ctx, "bad"),
		s.e.Put(s.ctx, object{Key: "new", Policy: hour, Uses: []string{"bad"}}),
	}
	readable := 0
	for st, err := range s.e.List(s.ctx, expiry.Query{}) {
		if st.Key == "bad" {
			errs = append(errs, err)
			continue
		}
		must(s, err)
		readable++
	}
	if readable != 99 || len(errs) != 7 {
		s.Errorf("List gave %d objects and %d errors, want 99 and 1", readable, len(errs)-6)
	}
	for i, err := range errs {
		if err == nil || errors.Is(err, expiry.ErrNotFound) || !strings.Contains(err.Error(), `"bad"`) {
			s.Errorf("call %d returned %v, want an error that names the record", i, err)
		}
	}

	s.wantFiresAt(t0.Add(time.Hour), others...)
	if log := s.log.String(); strings.Count(log, "key=bad") != 1 {
		s.Errorf("want the record in the log once, got:\n%s", log)
	}
	s.wantFiresAt(t0.AddDate(100, 0, 0))
	s.wantTries("dependent", expiry.Live, 0)

	if kept := s.site.swapRecord("test", "bad", intact); !bytes.Equal(kept, damaged) {
		s.Fatalf("the record changed from %x to %x", damaged, kept)
	}
	s.restart()
	s.wantFires("dependent", "bad")
	s.wantObjects(0)
}

func TestWhatAnUnreadableRecordIsTiedToStays(t *testing.T) {
	onEachStore(t, func(t *testing.T, at *site) {
		s := newService(t, at, config{})
		hour, never := retention.Relative(time.Hour), retention.Never()
		s.put(object{Key: "owner", Policy: hour}, object{Key: "used", Policy: hour}, object{Key: "co-owner", Policy: hour},
			object{Key: "bad", Policy: never, Owners: []string{"owner"}, Uses: []string{"used"}},
			object{Key: "sibling", Policy: never, Owners: []string{"owner"}},
			object{Key: "shared", Policy: never, Owners: []string{"bad", "co-owner"}})
		at.swapRecord("test", "bad", []byte("garbage"))
		s.wantFiresAt(t0.Add(time.Hour), "co-owner", "sibling")
		s.wantFiresAt(t0.AddDate(100, 0, 0))
		s.wantTries("owner", expiry.Draining, 0)
		s.wantTries("used", expiry.Blocked, 0)
		s.wantTries("shared", expiry.Live, 0)
	})
}

// More of them are due first than one step fetches.
func TestManyUnreadableRecordsDoNotBlockTheQueue(t *testing.T) {
	onEachStore(t, func(t *testing.T, at *site) {
		s := newService(t, at, config{})
		for i := range 10 {
			s.put(object{Key: fmt.Sprint(i), Policy: retention.Absolute(t0)})
		}
		s.put(object{Key: "good", Policy: retention.Relative(time.Hour)})
		for i := range 10 {
			at.swapRecord("test", fmt.Sprint(i), []byte("garbage"))
		}
		s.wantFiresAt(t0.Add(time.Hour), "good")
	})
}
