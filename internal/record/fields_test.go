package record

import (
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/lapse/lapse/retention"
)

// A sample has a field of each kind.
type sample struct {
	Small  uint8
	Text   string
	Flag   bool
	Wait   time.Duration
	At     Instant
	Period retention.Period
	Parts  []sample
}

func (s *sample) fields(c *coder) {
	number(c, 2, &s.Small)
	text(c, 4, &s.Text)
	c.flag(6, &s.Flag)
	c.duration(8, &s.Wait)
	c.instant(10, &s.At)
	c.printed(12, &s.Period)
	list(c, 200, &s.Parts)
}

// noteOf returns the stored form of the note "n" with the given fields.
func noteOf(fields string) []byte {
	return binary.BigEndian.AppendUint32([]byte(fields), checksum([]byte("n"), []byte(fields)))
}

func TestFieldsOfEveryKindAndLengthReadBack(t *testing.T) {
	samples := []sample{
		{},
		{Small: math.MaxUint8, Text: "\x00\xff", Flag: true, Wait: math.MinInt64, At: Last, Period: retention.Months(1)},
		{Parts: []sample{{}, {Flag: true, Parts: []sample{{At: First}}}, {}}},
	}
	for _, n := range []int{126, 127, 128, 16383, 16384} { // where a length grows by a byte
		long := strings.Repeat("abc", n)[:n]
		samples = append(samples, sample{Text: long, Flag: true, Parts: []sample{{Text: long}}})
	}
	for i, want := range samples {
		var got sample
		if err := DecodeNote("n", EncodeNote("n", &want), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("sample %d reads back as %.200v, with error %v", i, got.Text, err)
		}
	}
}

// Every later release reads these bytes.
func TestNotesAreStoredAsDocumented(t *testing.T) {
	at := func(sec int64) Instant { return Instant{Sec: sec, Nsec: 1} }
	for fields, note := range map[string]Note{
		"":                     &Header{},
		"\x02\x01\x01":         &Header{Whose: EnginesName},
		"\x02\x01\x02\x04\x00": &Header{Whose: RotatorsName, HandlesStages: true},
		"\x02\x02\x07\x01":     &Pulse{At: at(7)},
		"\x02\x02\x07\x01\x04\x01\x05\x06\x01\x01\x08\x02\x09\x01\x0a\x02\x08\x01": &Task{
			At: at(7), ID: 5, Kind: CorrectWaits, Ahead: at(9), Back: at(8),
		},
	} {
		if got := EncodeNote("n", note); string(got) != string(noteOf(fields)) {
			t.Errorf("%+v is stored as %q, want %q", note, got, noteOf(fields))
		}
	}
}

func TestAnUnknownFieldIsSkippedIfItsTagIsOddAndElseRefused(t *testing.T) {
	var got sample
	err := DecodeNote("n", noteOf("\x01\x01x"+"\x02\x01\x07"+"\x05\x00"+"\x06\x00"+"\xc9\x01\x02xy"), &got)
	if err != nil || !reflect.DeepEqual(got, sample{Small: 7, Flag: true}) {
		t.Errorf("got %+v, %v", got, err)
	}
	for where, fields := range map[string]string{
		"between": "\x02\x01\x07" + "\x0e\x00" + "\xc8\x01\x00",
		"last":    "\xca\x01\x00",
		"nested":  "\xc8\x01\x02" + "\x0e\x00",
	} {
		if err := DecodeNote("n", noteOf(fields), new(sample)); !errors.Is(err, ErrNewer) {
			t.Errorf("%s: got error %v", where, err)
		}
	}
}

func TestAMalformedFieldIsRefused(t *testing.T) {
	for what, fields := range map[string]string{
		"no length":             "\x02",
		"too few bytes":         "\x04\x05ab",
		"an empty number":       "\x02\x00",
		"bytes after a number":  "\x02\x02\x01\x01",
		"a number out of range": "\x02\x02\x80\x02",
		"half an instant":       "\x0a\x01\x01",
		"no period":             "\x0c\x03abc",
		"the wrong order":       "\x06\x00\x02\x01\x01",
		"a repeat":              "\x06\x00\x06\x00",
	} {
		if err := DecodeNote("n", noteOf(fields), new(sample)); err == nil {
			t.Errorf("a note with %s was read", what)
		}
	}
}

func TestANoteIsRefusedIfItIsDamagedOrUnderAnotherName(t *testing.T) {
	data := EncodeNote("n", &sample{Small: 1, Text: "text"})
	if err := DecodeNote("other", data, new(sample)); err == nil || !strings.Contains(err.Error(), `"other"`) {
		t.Errorf("under another name: got error %v", err)
	}
	for i := range data {
		flipped := []byte(string(data))
		flipped[i] ^= 1
		if DecodeNote("n", flipped, new(sample)) == nil || DecodeNote("n", data[:i], new(sample)) == nil {
			t.Errorf("it was read though changed, or cut off, at byte %d", i)
		}
	}
}
