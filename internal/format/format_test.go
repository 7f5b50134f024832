package format

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/retention"
)

// full returns a record in which every field is set, and no two alike.
func full() driver.Record {
	n := int64(0)
	at := func() driver.Instant {
		n++
		return driver.At(time.Date(2026, 1, 1, 0, 0, int(n), int(n), time.UTC))
	}
	try := func(text string) driver.Try {
		return driver.Try{Attempts: len(text), RetryAt: at(), GaveUp: true, LastError: text}
	}
	return driver.Record{
		Key:        "key\x00\xff",
		Generation: 1 << 40,
		Value:      []byte("value\x00"),
		Policy:     retention.Earliest(retention.Idle(90*time.Minute), retention.Since("closed", retention.Years(7))),
		Marks: driver.Marks{
			Builtin: [driver.NumBuiltin]driver.Instant{driver.First, driver.Last, at(), at(), at()},
			Named:   []driver.NamedMark{{Name: "closed", At: at()}, {Name: "warned", At: at()}},
		},
		Tied: &driver.Ties{
			NotBefore: retention.Absolute(driver.Last.Time()),
			Holds:     []string{"audit", "legal"},
			Stages: []driver.Stage{{
				Name: "warned", Policy: retention.Relative(time.Nanosecond), Before: retention.Months(1).Plus(retention.Days(3)),
				Required: true, At: at(), Paused: at(), Try: try("no mail"),
			}},
			Cascade:      driver.Orphan,
			Edges:        [driver.NumKinds][]string{{"owner/a", "owner/b"}, {"used"}},
			Referrers:    [driver.NumKinds]int{1_000_000, 2},
			OwnerExpired: at(),
			Drain:        driver.Drain{Since: at(), Order: 77, After: 66, Swept: true, Ended: true},
		},
		Delivery: driver.Delivery{
			Forced: at(),
			Claims: 9,
			Claim:  driver.Claim{Life: 8, Holder: 1<<64 - 1, Lease: at(), Stage: "warned", Void: true},
			Try:    try("boom"),
		},
		Schedule: driver.Schedule{Wake: at(), Deadline: at(), DueAt: at(), Trying: at(), Early: driver.Retrying, Late: driver.Blocked},
	}
}

func read(key string, data []byte) driver.Record {
	r := driver.Record{Key: key}
	Decode(&r, data)
	return r
}

// A field that is added to a record and not to full could be left out of the
// format unnoticed.
func TestTheSampleSetsEveryField(t *testing.T) {
	var walk func(path string, v reflect.Value)
	walk = func(path string, v reflect.Value) {
		switch v.Interface().(type) {
		case driver.Instant, retention.Policy, retention.Period:
		default:
			if v := reflect.Indirect(v); v.Kind() == reflect.Struct {
				for i := range v.NumField() {
					walk(path+"."+v.Type().Field(i).Name, v.Field(i))
				}
			} else if v.Kind() == reflect.Slice && v.Len() > 0 {
				walk(path+"[0]", v.Index(0))
			}
		}
		if v.IsZero() != (path == "Record.Unreadable") {
			t.Errorf("%s is %v", path, v)
		}
	}
	walk("Record", reflect.ValueOf(full()))
}

func TestRecordsReadBackWhole(t *testing.T) {
	for name, want := range map[string]driver.Record{
		"full":       full(),
		"plain":      {Key: "k", Generation: 1, Value: []byte{}, Policy: retention.Never()},
		"left claim": {Key: "k", Value: []byte{}, Delivery: driver.Delivery{Claims: 1, Claim: driver.Claim{Life: 3, Void: true}}},
	} {
		data := Append([]byte("prefix"), &want)[len("prefix"):]
		got := read(want.Key, data)
		clear(data) // which a store may re-use
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: read back\n%+v\nwant\n%+v", name, got, want)
		}
	}
}

// The file is what format 1 wrote. It must never be changed.
func TestFormat1StaysReadable(t *testing.T) {
	text, err := os.ReadFile("testdata/format1.hex")
	if err != nil {
		t.Fatal(err)
	}
	data, err := hex.DecodeString(strings.Join(strings.Fields(string(text)), ""))
	if err != nil {
		t.Fatal(err)
	}
	if want, got := full(), read(full().Key, data); !reflect.DeepEqual(got, want) {
		t.Errorf("read\n%+v\nwant\n%+v", got, want)
	}
}

func wantUnreadable(t *testing.T, what string, r driver.Record, cause string) {
	t.Helper()
	if r.Unreadable == nil || !strings.Contains(r.Unreadable.Error(), cause) {
		t.Errorf("%s: the error is %v, want one with %q", what, r.Unreadable, cause)
	}
	if !reflect.DeepEqual(r, driver.Record{Key: r.Key, Unreadable: r.Unreadable}) {
		t.Errorf("%s: an unreadable record has fields set: %+v", what, r)
	}
}

func TestDamageIsNeverMisread(t *testing.T) {
	r := full()
	data := Append(nil, &r)
	for i := range data {
		wantUnreadable(t, fmt.Sprint("cut at ", i), read(r.Key, data[:i]), "is kept")
		for bit := range 8 {
			flipped := bytes.Clone(data)
			flipped[i] ^= 1 << bit
			wantUnreadable(t, fmt.Sprintf("bit %d of byte %d", bit, i), read(r.Key, flipped), "is kept")
		}
	}
	wantUnreadable(t, "under another key", read("other", data), "checksum")
}

func sealed(key string, body []byte) []byte {
	return binary.BigEndian.AppendUint32(bytes.Clone(body), checksum(key, body))
}

func TestAValidChecksumDoesNotExcuseTheRest(t *testing.T) {
	edited := func(edit func(*driver.Record)) []byte {
		r := full()
		edit(&r)
		return Append(nil, &r)
	}
	key, data := full().Key, edited(func(*driver.Record) {})
	body := data[:len(data)-4]
	for cause, data := range map[string][]byte{
		"format 2 is newer": sealed(key, append([]byte{2}, body[1:]...)),
		"left over":         sealed(key, append(bytes.Clone(body), 0)),
		"cut short":         sealed(key, body[:len(body)-1]),
		"out of range":      edited(func(r *driver.Record) { r.Wake.Nsec = 1e9 }),
		"out of order":      edited(func(r *driver.Record) { r.Tied.Holds = []string{"b", "a"} }),
		"no policy":         edited(func(r *driver.Record) { r.Policy = retention.Policy{} }),
		"retention:":        edited(func(r *driver.Record) { r.Policy = retention.Relative(-time.Second) }),
		"neither":           edited(func(r *driver.Record) { r.Generation, r.Claim.Life = 0, 0 }),
		"that it lacks":     edited(func(r *driver.Record) { r.Claim.Stage, r.Claim.Void = "other", false }),
	} {
		wantUnreadable(t, cause, read(key, data), cause)
	}
}
