package bolt

import (
	"bytes"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// A source is a snapshot as a [driver.Source].
type source struct {
	*snapshot
	decoder *record.Decoder
}

func (s source) Load(r *record.Record) error {
	err := s.store.guard(func() error {
		if data := s.get(records, []byte(r.Key)); data != nil {
			s.decoder.Decode(r, data)
		}
		return nil
	})
	if err != nil {
		*r = record.Record{Key: r.Key}
	}
	return err
}

func (s source) NextID() (uint64, error) { return s.lastID.Add(1), nil }

func (s source) Referrers(key string, kind record.Kind, after uint64, n int) (page []driver.Referrer, err error) {
	from := edgeKey(driver.Edge{Target: key, Kind: kind, Generation: after + 1})
	prefix := from[:len(from)-8]
	err = s.store.guard(func() error {
		for k, v := range s.ascend(edges, from) {
			generation, ok := bytes.CutPrefix(k, prefix)
			if !ok || len(page) >= n {
				break
			}
			page = append(page, driver.Referrer{Generation: be.Uint64(generation), Key: parseKey(v)})
		}
		return nil
	})
	return page, err
}

func (s source) Queue(dst []record.Position, from record.Position, n int, now record.Instant) ([]record.Position, error) {
	err := s.store.guard(func() error {
		for p, key := range s.places(byWake, placeOf(from)) {
			dst = append(dst, p.position(key))
			n--
			if n <= 0 || !p.at.Reached(now) {
				break
			}
		}
		return nil
	})
	return dst, err
}

func (s source) NthWake(from record.Position, n int) (at record.Instant, err error) {
	err = s.store.guard(func() error {
		at = s.nth(byWake, placeOf(from), n)
		return nil
	})
	return at, err
}

func (s source) Note(name string) (value []byte, err error) {
	err = s.store.guard(func() error {
		value = bytes.Clone(s.get(notes, []byte(name)))
		return nil
	})
	return value, err
}

func (s source) Notes(from, before string, n int) (page []driver.Note, err error) {
	err = s.store.guard(func() error {
		for k, v := range s.ascend(notes, []byte(from)) {
			if len(page) >= n || string(k) >= before {
				break
			}
			page = append(page, driver.Note{Name: parseKey(k), Value: bytes.Clone(v)})
		}
		return nil
	})
	return page, err
}

func (s source) Prefetch([]string) error { return nil }

func (s source) PrefetchRecords([]string) error { return nil }

func (s source) EdgesOf(key string) (found []driver.Edge, err error) {
	err = s.store.guard(func() error {
		for k, v := range s.ascend(edges, nil) {
			if string(v) == key {
				found = append(found, parseEdgeKey(k))
			}
		}
		return nil
	})
	return found, err
}

func (s source) Seize(string) (bool, error) { return true, nil }

// nth returns the time of the nth entry of an order from the given place on,
// counting from 1, or none.
func (s *snapshot) nth(t table, from place, n int) record.Instant {
	for p := range s.places(t, from) {
		n--
		if n <= 0 {
			return p.at
		}
	}
	return record.Instant{}
}
