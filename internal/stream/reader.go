package stream

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
	"github.com/lapse/lapse/internal/rules"
)

// ErrEnd is what Next returns after a stream that was whole.
var ErrEnd = errors.New("the stream has ended")

// An Item is a record, whose value is a []byte, or else a note.
type Item struct {
	Record *record.Record
	Name   string
	Note   record.Note
	Bytes  int // in its line
}

// A Summary is what is known only at the end of a stream.
type Summary struct {
	Header record.Header
	LastID uint64   // no less than any ID in the stream
	Behind []string // the classes with members of an old edition

	// Balanced says that each object counts as many referrers as have an edge to it. If
	// not, the stream must be refused.
	Balanced bool
}

// A Reader reads one stream. A fault of the stream is an ErrInvalid that gives the line.
// After an error it must not be used.
type Reader struct {
	lines
	whose   record.Whose
	copier  copier
	audit   audit
	scratch []byte
	ended   bool
}

// NewReader reads the opening line.
func NewReader(in io.Reader) (*Reader, error) {
	r := &Reader{lines: lines{in: bufio.NewReaderSize(in, 64<<10)}, copier: copier{reading: true}, audit: newAudit()}
	data, err := r.next()
	if err != nil {
		return nil, err
	}
	if err := r.open(data); err != nil {
		return nil, refuse(max(r.number, 1), err)
	}
	return r, nil
}

func (r *Reader) open(data []byte) error {
	if err := checkOpening(data); err != nil {
		return err
	}
	l, err := r.parse(data)
	if err != nil {
		return err
	}
	if *l != (line{Opening: l.Opening}) {
		return errNotOne
	}
	named(&r.copier, &l.Opening.Of, &r.whose, whoseNames)
	return r.copier.err
}

var errNotOne = errors.New("it must hold one item, of a kind that can come here")

// Whose returns what kind of thing was exported.
func (r *Reader) Whose() record.Whose { return r.whose }

// Next returns the next item, or ErrEnd. The header is none: it is in the Summary.
func (r *Reader) Next() (Item, error) {
	for !r.ended {
		data, err := r.next()
		if err != nil {
			return Item{}, err
		}
		if data == nil {
			return Item{}, r.Refuse(errors.New("the stream is cut short after this line: it has no closing line"))
		}
		item, err := r.take(data)
		switch {
		case err != nil:
			return Item{}, r.Refuse(err)
		case r.ended:
			return Item{}, r.checkEnd()
		case item.Name != record.HeaderNote:
			item.Bytes = len(data)
			return item, nil
		}
	}
	return Item{}, ErrEnd
}

// take reads a line after the first.
func (r *Reader) take(data []byte) (Item, error) {
	l, err := r.parse(data)
	switch {
	case err != nil:
		return Item{}, err
	case l.Object != nil && *l == (line{Object: l.Object}):
		rec, err := r.takeObject(l.Object)
		if err != nil {
			return Item{}, fmt.Errorf("object %.100q: %w", l.Object.Key, err)
		}
		return Item{Record: rec}, nil
	case l.Closing != nil && *l == (line{Closing: l.Closing}):
		r.ended = true
		r.copier.id(&l.Closing.LastID, new(uint64))
		if r.copier.err != nil {
			return Item{}, r.copier.err
		}
		return Item{}, r.audit.end(l.Closing.Objects)
	}
	for _, k := range kinds {
		name, note := k.read(&r.copier, l)
		switch {
		case note == nil:
		case r.copier.err != nil:
			return Item{}, r.copier.err
		case *l != line{}:
			return Item{}, errNotOne
		default:
			return Item{Name: name, Note: note}, r.audit.note(name, note)
		}
	}
	return Item{}, errNotOne
}

func (r *Reader) takeObject(o *object) (*record.Record, error) {
	rec := new(record.Record)
	o.copy(&r.copier, rec)
	if r.copier.err != nil {
		return nil, r.copier.err
	}
	if !rec.Exists() {
		return nil, errors.New("it has no generation")
	}
	if err := rules.CheckImported(rec); err != nil {
		return nil, err
	}
	// No store must be given what it could not read back.
	r.scratch = record.Append(r.scratch[:0], rec)
	back := record.Record{Key: rec.Key}
	record.Decode(&back, r.scratch)
	if back.Unreadable != nil {
		return nil, errors.Unwrap(back.Unreadable)
	}
	return rec, r.audit.object(rec, r.number)
}

// checkEnd returns ErrEnd if nothing follows the closing line, and the edges form no cycle.
func (r *Reader) checkEnd() error {
	closedAt := r.number
	switch data, err := r.next(); {
	case err != nil:
		return err
	case data != nil:
		return r.Refuse(errors.New("it comes after the closing line; an import takes one export, and nothing else"))
	}
	if line, found := r.audit.graph.findCycle(); found {
		return refuse(line, fmt.Errorf("its object is in a %w of owners and uses", refusal.ErrCycle))
	}
	r.number = closedAt
	return ErrEnd
}

// Summary must be called only after Next has returned ErrEnd.
func (r *Reader) Summary() Summary {
	s := r.audit.summary()
	s.Header.Whose, s.LastID = r.whose, r.copier.lastID
	return s
}
