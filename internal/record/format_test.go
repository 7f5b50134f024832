package record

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

	"github.com/lapse/lapse/retention"
)

// full returns a record in which every field is set, and no two alike.
func full() Record {
	n := int64(0)
	at := func() Instant {
		n++
		return At(time.Date(2026, 1, 1, 0, 0, int(n), int(n), time.UTC))
	}
	try := func(text string) Try {
		return Try{Attempts: len(text), RetryAt: at(), GaveUp: true, LastError: text}
	}
	return Record{
		Key:        "key\x00\xff",
		Generation: 1 << 40,
		Value:      []byte("value\x00"),
		Policy:     retention.Earliest(retention.Idle(90*time.Minute), retention.Since("closed", retention.Years(7))),
		Marks: Marks{
			Builtin: [NumBuiltin]Instant{First, Last, at(), at(), at()},
			Named:   []NamedMark{{Name: "closed", At: at()}, {Name: "warned", At: at()}},
		},
		Tied: &Ties{
			NotBefore: retention.Absolute(Last.Time()),
			Holds:     []string{"audit", "legal"},
			Stages: []Stage{{
				Name: "warned", Policy: retention.Relative(time.Nanosecond), Before: retention.Months(1).Plus(retention.Days(3)),
				Required: true, At: at(), Paused: at(), Try: try("no mail"),
			}},
			Cascade:      Orphan,
			Edges:        [NumKinds][]string{{"owner/a", "owner/b"}, {"used"}},
			Referrers:    [NumKinds]int{1_000_000, 2},
			OwnerExpired: at(),
			Drain:        Drain{Since: at(), Order: 77, After: 66, Swept: true, Ended: true},
		},
		Delivery: Delivery{
			Forced: at(),
			Claims: 9,
			Claim:  Claim{Life: 8, Run: 1<<64 - 1, Lease: at(), Stage: "warned", Void: true},
			Try:    try("boom"),
		},
		Schedule: Schedule{Wake: at(), Deadline: at(), DueAt: at(), Trying: at(), Early: Retrying, Late: Blocked},
	}
}

// controlled is full, with all that format 2 adds.
func controlled() Record {
	r := full()
	r.Try.Counted, r.Tied.Stages[0].Try.Counted = true, true
	r.Tied.Via, r.Tied.Aside = "owner/a", Aside{Kind: ClassPaused, Name: "invoices"}
	r.Tied.Member = &Member{
		Class: "invoices", Group: "db\xff", Edition: 3, Inherits: true, NotBefore: retention.Relative(retention.Years(7)),
		Attempted: true, Listed: Listing{Created: First, Superseded: true}, LastSet: []NamedMark{{Name: "closed", At: Last}},
	}
	return r
}

func read(key string, data []byte) Record {
	r := Record{Key: key}
	Decode(&r, data)
	return r
}

// A field that is added to a record and not to full could be left out of the
// format unnoticed.
func TestTheSampleSetsEveryField(t *testing.T) {
	var walk func(path string, v reflect.Value)
	walk = func(path string, v reflect.Value) {
		switch v.Interface().(type) {
		case Instant, retention.Policy, retention.Period:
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
	walk("Record", reflect.ValueOf(controlled()))
}

func TestRecordsReadBackWhole(t *testing.T) {
	for name, want := range map[string]Record{
		"full":       full(),
		"controlled": controlled(),
		"plain":      {Key: "k", Generation: 1, Value: []byte{}, Policy: retention.Never()},
		"left claim": {Key: "k", Value: []byte{}, Delivery: Delivery{Claims: 1, Claim: Claim{Life: 3, Void: true}}},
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

func wantUnreadable(t *testing.T, what string, r Record, cause string) {
	t.Helper()
	if r.Unreadable == nil || !strings.Contains(r.Unreadable.Error(), cause) {
		t.Errorf("%s: the error is %v, want one with %q", what, r.Unreadable, cause)
	}
	if !reflect.DeepEqual(r, Record{Key: r.Key, Unreadable: r.Unreadable}) {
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
	return binary.BigEndian.AppendUint32(bytes.Clone(body), checksum([]byte(key), body))
}

func TestAValidChecksumDoesNotExcuseTheRest(t *testing.T) {
	edited := func(edit func(*Record)) []byte {
		r := full()
		edit(&r)
		return Append(nil, &r)
	}
	key, data := full().Key, edited(func(*Record) {})
	body := data[:len(data)-4]
	for cause, data := range map[string][]byte{
		"format 3 is newer": sealed(key, append([]byte{3}, body[1:]...)),
		"left over":         sealed(key, append(bytes.Clone(body), 0)),
		"cut short":         sealed(key, body[:len(body)-1]),
		"out of range":      edited(func(r *Record) { r.Wake.Nsec = 1e9 }),
		"out of order":      edited(func(r *Record) { r.Tied.Holds = []string{"b", "a"} }),
		"no policy":         edited(func(r *Record) { r.Policy = retention.Policy{} }),
		"retention:":        edited(func(r *Record) { r.Policy = retention.Relative(-time.Second) }),
		"neither":           edited(func(r *Record) { r.Generation, r.Claim.Life = 0, 0 }),
		"that it lacks":     edited(func(r *Record) { r.Claim.Stage, r.Claim.Void = "other", false }),
	} {
		wantUnreadable(t, cause, read(key, data), cause)
	}
}

func TestAnEncoderAndADecoderGiveEachRecordItsOwnPolicy(t *testing.T) {
	hour, day := retention.Idle(time.Hour), retention.Idle(24*time.Hour)
	long := retention.Latest(hour, day, retention.Relative(time.Minute), retention.Absolute(time.Unix(1e9, 0)))
	var enc Encoder
	var dec Decoder
	for i, p := range []retention.Policy{{}, hour, hour, day, long, day, long, {}, {}, hour} {
		want := Record{Key: "k", Policy: p, Delivery: Delivery{Claim: Claim{Life: 1}}}
		got := Record{Key: "k"}
		dec.Decode(&got, enc.Append(nil, &want))
		if got.Unreadable != nil || !got.Policy.Equal(p) {
			t.Errorf("record %d has the policy %v, want %v (%v)", i, got.Policy, p, got.Unreadable)
		}
	}
}
