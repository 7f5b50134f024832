package bolt

import (
	"bytes"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/format"
)

// A source is a snapshot as a [driver.Source].
type source struct{ *snapshot }

func (s source) Load(r *driver.Record) error {
	err := s.store.guard(func() error {
		s.load(r)
		return nil
	})
	if err != nil {
		*r = driver.Record{Key: r.Key}
	}
	return err
}

func (s *snapshot) load(r *driver.Record) {
	if data := s.get(records, []byte(r.Key)); data != nil {
		format.Decode(r, data)
	}
}

func (s source) NextID() (uint64, error) { return s.lastID.Add(1), nil }

func (s source) Referrers(key string, kind driver.Kind, after uint64, n int) (page []driver.Referrer, err error) {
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

func (s source) Queue(dst []driver.Position, n int, now driver.Instant) ([]driver.Position, error) {
	err := s.store.guard(func() error {
		for p, key := range s.places(byWake, place{}) {
			dst = append(dst, p.position(key))
			if n--; n <= 0 || !p.at.Reached(now) {
				break
			}
		}
		return nil
	})
	return dst, err
}

func (s source) NthWake(n int) (at driver.Instant, err error) {
	err = s.store.guard(func() error {
		at = s.nth(byWake, n)
		return nil
	})
	return at, err
}

// nth returns the time of the nth entry of an order, counting from 1, or none.
func (s *snapshot) nth(t table, n int) driver.Instant {
	for p := range s.places(t, place{}) {
		if n--; n <= 0 {
			return p.at
		}
	}
	return driver.Instant{}
}
