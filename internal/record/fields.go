package record

import (
	"bytes"
	"encoding"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"sync"
	"time"

	"github.com/lapse/lapse/retention"
)

// Format 1 is a fixed row of fields, to which nothing can be added. All that came
// later is made of tagged fields: a tag, a length and that many bytes, in ascending
// order of tag. A field that is zero is left out.
//
// A tag tells a reader that does not know it what to do. An odd one may be skipped.
// An even one changes the meaning of the whole, so the reader must refuse it.

// ErrUnreadable is in the Unreadable of every Record that has one.
var ErrUnreadable = errors.New("the stored record cannot be read, and is kept")

// ErrNewer means that a later release stored what this one cannot read.
var ErrNewer = errors.New("a later release wrote it")

// A fielder lists its tagged fields, once for both reading and writing.
type fielder interface{ fields(*coder) }

// A coder writes fields to buf, or reads them from it.
type coder struct {
	reading bool
	buf     []byte
	err     error

	// The entries of a page mostly have one policy, which is printed once.
	lastPolicy retention.Policy
	lastText   string
}

func (c *coder) fail(err error) {
	if c.err == nil {
		c.buf, c.err = nil, err
	}
}

// next returns the contents of the next field if it has the given tag. It passes
// fields with lower tags, which are unknown.
func (c *coder) next(tag uint64) (contents []byte, ok bool) {
	for len(c.buf) > 0 {
		d := reader{buf: c.buf}
		found, contents := d.uint(math.MaxInt32), d.bytes()
		switch {
		case d.err != nil:
			c.fail(d.err)
		case found > tag:
			return nil, false
		case found == tag:
			c.buf = d.buf
			return contents, true
		case found%2 == 0:
			c.fail(fmt.Errorf("%w, with a field %d that must not be ignored", ErrNewer, found))
		default:
			c.buf = d.buf
		}
	}
	return nil, false
}

// end passes the fields that are left.
func (c *coder) end() error {
	c.next(math.MaxUint64)
	return c.err
}

// open begins a field, and returns where its contents start, for close.
func (c *coder) open(tag uint64) int {
	c.buf = append(binary.AppendUvarint(c.buf, tag), 0)
	return len(c.buf)
}

// close fills in the length, for which open left one byte.
func (c *coder) close(start int) {
	n := len(c.buf) - start
	if n < 0x80 {
		c.buf[start-1] = byte(n)
		return
	}
	length := binary.AppendUvarint(nil, uint64(n))
	c.buf = append(c.buf, length[1:]...)
	copy(c.buf[start-1+len(length):], c.buf[start:start+n])
	copy(c.buf[start-1:], length)
}

// done checks that d has read the whole of a field.
func (c *coder) done(d *reader) {
	if d.err != nil || len(d.buf) > 0 {
		c.fail(errField)
	}
}

type integer interface {
	~int | ~int64 | ~uint8 | ~uint32 | ~uint64
}

// number codes an integer. A negative one takes ten bytes.
func number[N integer](c *coder, tag uint64, n *N) {
	if !c.reading {
		if *n != 0 {
			start := c.open(tag)
			c.buf = binary.AppendUvarint(c.buf, uint64(*n))
			c.close(start)
		}
		return
	}
	if contents, ok := c.next(tag); ok {
		d := reader{buf: contents}
		v := d.uint(math.MaxUint64)
		*n = N(v)
		if uint64(*n) != v {
			d.fail(errField)
		}
		c.done(&d)
	}
}

func text[S ~string](c *coder, tag uint64, s *S) {
	if c.reading {
		contents, _ := c.next(tag)
		*s = S(contents)
	} else if *s != "" {
		c.buf = append(binary.AppendUvarint(binary.AppendUvarint(c.buf, tag), uint64(len(*s))), *s...)
	}
}

// flag codes true as a field with no contents.
func (c *coder) flag(tag uint64, b *bool) {
	if c.reading {
		_, *b = c.next(tag)
	} else if *b {
		c.open(tag)
	}
}

func (c *coder) duration(tag uint64, d *time.Duration) { number(c, tag, d) }

func (c *coder) instant(tag uint64, at *Instant) {
	if !c.reading {
		if !at.IsZero() {
			start := c.open(tag)
			w := writer{c.buf}
			w.instant(*at)
			c.buf = w.buf
			c.close(start)
		}
		return
	}
	if contents, ok := c.next(tag); ok {
		d := reader{buf: contents}
		*at = d.instant()
		c.done(&d)
	}
}

// A printable is a policy or a period, which is stored as its text.
type printable interface {
	fmt.Stringer
	encoding.TextUnmarshaler
	IsZero() bool
}

func (c *coder) printed(tag uint64, v printable) {
	var s string
	if !c.reading && !v.IsZero() {
		s = v.String()
	}
	text(c, tag, &s)
	if c.reading && s != "" {
		if err := v.UnmarshalText([]byte(s)); err != nil {
			c.fail(err)
		}
	}
}

// policy is printed, for a policy that is often that of the last call.
func (c *coder) policy(tag uint64, p *retention.Policy) {
	if c.reading {
		c.printed(tag, p)
		return
	}
	if !p.Equal(c.lastPolicy) {
		c.lastPolicy, c.lastText = *p, p.String()
	}
	text(c, tag, &c.lastText)
}

// nested codes a field that holds fields, and reports whether there is one.
func (c *coder) nested(tag uint64, v fielder) bool {
	if !c.reading {
		start := c.open(tag)
		v.fields(c)
		c.close(start)
		return true
	}
	contents, ok := c.next(tag)
	if ok {
		inner := coder{reading: true, buf: contents}
		v.fields(&inner)
		if err := inner.end(); err != nil {
			c.fail(err)
		}
	}
	return ok
}

// list codes a field for each element, all with one tag.
func list[T any, P interface {
	*T
	fielder
}](c *coder, tag uint64, all *[]T) {
	if !c.reading {
		for i := range *all {
			c.nested(tag, P(&(*all)[i]))
		}
		return
	}
	for c.err == nil {
		var v T
		if !c.nested(tag, P(&v)) {
			return
		}
		*all = append(*all, v)
	}
}

// A Note is something that is stored beside an engine's records.
type Note interface{ fielder }

// EncodeNote returns the stored form of the note with the given name: its fields,
// and a checksum.
func EncodeNote(name string, n Note) []byte {
	c := coders.Get().(*coder)
	defer coders.Put(c)
	c.buf = append(c.buf[:0], name...) // for the checksum, which covers it
	n.fields(c)
	c.buf = binary.BigEndian.AppendUint32(c.buf, checksum(nil, c.buf))
	return bytes.Clone(c.buf[len(name):])
}

// coders spares a page of the journal the growing of a buffer, and every note the room
// that is left over in one: in memory it would keep that.
var coders = sync.Pool{New: func() any { return new(coder) }}

// DecodeNote fills in n, which is zero, from its stored form. No data leaves it zero.
func DecodeNote(name string, data []byte, n Note) error {
	if data == nil {
		return nil
	}
	c := coders.Get().(*coder)
	own := append(c.buf[:0], name...)
	defer func() {
		c.reading, c.buf, c.err = false, own, nil
		coders.Put(c)
	}()
	c.reading = true
	if size := len(data) - crc32.Size; size < 0 || binary.BigEndian.Uint32(data[size:]) != checksum(own, data[:size]) {
		c.fail(errChecksum)
	} else {
		c.buf = data[:size]
		n.fields(c)
	}
	if err := c.end(); err != nil {
		return fmt.Errorf("the stored note %.60q cannot be read: %w", name, err)
	}
	return nil
}
