package record

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/lapse/lapse/retention"
)

// Decode fills in r, which is empty but for its key, from its stored form. It keeps
// no reference to data. If data cannot be read, it sets only r.Unreadable.
func Decode(r *Record, data []byte) { new(Decoder).Decode(r, data) }

// A Decoder decodes records one after another. Most have the policy of the one before, and to
// parse that again would be a third of the work. The zero Decoder is ready to use.
type Decoder struct {
	policy retention.Policy
	text   [64]byte // of policy; a longer one is not remembered
	length int
}

// Decode does what the package's [Decode] does.
func (dec *Decoder) Decode(r *Record, data []byte) {
	if err := dec.decode(r, data); err != nil {
		*r = Record{Key: r.Key, Unreadable: fmt.Errorf("%w: %w", ErrUnreadable, err)}
	}
}

// lastPlausibleVersion is the last format that may have another checksum. A greater
// first byte with a wrong checksum is damage, which Untrack may delete.
const lastPlausibleVersion = 31

func (dec *Decoder) decode(r *Record, data []byte) error {
	n := len(data) - crc32.Size
	if n < 1 {
		return errors.New("it is cut short")
	}
	sealed := binary.BigEndian.Uint32(data[n:]) == checksum([]byte(r.Key), data[:n])
	switch {
	case data[0] > Version && (sealed || data[0] <= lastPlausibleVersion):
		return fmt.Errorf("it is damaged, or %w: its format %d is newer than this release's %d", ErrNewer, data[0], Version)
	case data[0] == 0 || !sealed:
		return errChecksum
	}
	d := reader{buf: data[1:n]}
	r.Generation = d.uint(math.MaxInt64)
	d.schedule(&r.Schedule)
	r.Policy = dec.readPolicy(&d)
	for i := range r.Marks.Builtin {
		r.Marks.Builtin[i] = d.instant()
	}
	for n := d.count(); n > 0 && d.err == nil; n-- {
		r.Marks.Named = append(r.Marks.Named, NamedMark{Name: d.mark(), At: d.instant()})
	}
	d.delivery(&r.Delivery)
	if d.bool() {
		d.ties(r.EditTies())
	}
	r.Value = bytes.Clone(d.bytes())
	switch {
	case d.err != nil:
		return d.err
	case data[0] > 1:
		if err := readAdditions(r, d.buf); err != nil {
			return err
		}
	case len(d.buf) > 0:
		return errors.New("it has bytes left over")
	}
	return consistent(r)
}

func (dec *Decoder) readPolicy(d *reader) retention.Policy {
	text := d.bytes()
	if bytes.Equal(text, dec.text[:dec.length]) {
		return dec.policy
	}
	var p retention.Policy
	if err := p.UnmarshalText(text); err != nil {
		d.fail(err)
	} else if len(text) <= len(dec.text) {
		dec.policy, dec.length = p, copy(dec.text[:], text)
	}
	return p
}

// consistent refuses a record that breaks what the rules take for granted.
func consistent(r *Record) error {
	claimed := func(s Stage) bool { return s.Name == r.Claim.Stage }
	switch {
	case !r.Stored():
		return errors.New("it holds neither an object nor a claim")
	case r.Exists() && r.Policy.IsZero():
		return errors.New("it has no policy")
	case r.Claim.Stage != "" && !r.Claim.Void && !slices.ContainsFunc(r.Ties().Stages, claimed):
		return errors.New("its claim is of a stage that it lacks")
	}
	return nil
}

// A reader reads fields until the first error, and zero values from then on.
type reader struct {
	buf []byte
	err error
}

func (d *reader) fail(err error) {
	if d.err == nil {
		d.buf, d.err = nil, err
	}
}

var (
	errField    = errors.New("a field is cut short or out of range")
	errChecksum = errors.New("its checksum is wrong")
)

func (d *reader) uint(limit uint64) uint64 {
	v, n := binary.Uvarint(d.buf)
	if n <= 0 || v > limit {
		d.fail(errField)
		return 0
	}
	d.buf = d.buf[n:]
	return v
}

func (d *reader) int() int   { return int(d.uint(math.MaxInt32)) }
func (d *reader) bool() bool { return d.uint(1) == 1 }

// count reads the length of a list, which is far below this limit if it is valid.
func (d *reader) count() int { return int(d.uint(4096)) }

func (d *reader) bytes() []byte {
	n := d.int()
	if n > len(d.buf) {
		d.fail(errField)
		return nil
	}
	b := d.buf[:n]
	d.buf = d.buf[n:]
	return b
}

func (d *reader) string() string       { return string(d.bytes()) }
func (d *reader) mark() retention.Mark { return retention.Mark(d.bytes()) }

func (d *reader) text(into encoding.TextUnmarshaler) {
	if text := d.bytes(); len(text) > 0 { // empty is the zero value
		if err := into.UnmarshalText(text); err != nil {
			d.fail(err)
		}
	}
}

func (d *reader) set() (names []string) {
	for n := d.count(); n > 0 && d.err == nil; n-- {
		names = append(names, d.string())
	}
	if !slices.IsSorted(names) {
		d.fail(errors.New("a set of names is out of order"))
	}
	return names
}

func (d *reader) instant() Instant {
	if len(d.buf) >= 2 && d.buf[0]|d.buf[1] == 0 { // most are none
		d.buf = d.buf[2:]
		return Instant{}
	}
	return Instant{Sec: int64(d.uint(1<<39 - 1)), Nsec: int32(d.uint(1e9 - 1))}
}

func (d *reader) phase() Phase { return Phase(d.uint(NumPhases - 1)) }

func (d *reader) schedule(s *Schedule) {
	s.Wake = d.instant()
	s.Deadline = d.instant()
	s.DueAt = d.instant()
	s.Trying = d.instant()
	s.Early = d.phase()
	s.Late = d.phase()
}

func (d *reader) delivery(v *Delivery) {
	v.Forced = d.instant()
	v.Claims = d.uint(math.MaxUint64)
	v.Claim.Life = d.uint(math.MaxInt64)
	v.Claim.Run = d.uint(math.MaxUint64)
	v.Claim.Stage = d.mark()
	v.Claim.Lease = d.instant()
	v.Claim.Void = d.bool()
	v.Try = d.try()
}

func (d *reader) try() Try {
	return Try{Attempts: d.int(), RetryAt: d.instant(), GaveUp: d.bool(), LastError: d.string()}
}

func (d *reader) ties(t *Ties) {
	d.text(&t.NotBefore)
	t.Holds = d.set()
	for n := d.count(); n > 0 && d.err == nil; n-- {
		s := Stage{Name: d.mark()}
		d.text(&s.Policy)
		d.text(&s.Before)
		s.Required = d.bool()
		s.At = d.instant()
		s.Paused = d.instant()
		s.Try = d.try()
		t.Stages = append(t.Stages, s)
	}
	t.Cascade = Cascade(d.uint(uint64(Orphan)))
	for kind := range t.Edges {
		t.Edges[kind] = d.set()
		t.Referrers[kind] = d.int()
	}
	t.OwnerExpired = d.instant()
	t.Drain.Since = d.instant()
	t.Drain.Order = d.uint(math.MaxInt64)
	t.Drain.After = d.uint(math.MaxInt64)
	t.Drain.Swept = d.bool()
	t.Drain.Ended = d.bool()
}
