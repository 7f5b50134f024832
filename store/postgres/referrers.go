package postgres

import (
	"maps"
	"slices"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// Referrers implements [driver.Source]. It also fetches their records, which the
// rules go on to read.
func (s *source) Referrers(key string, kind record.Kind, after uint64, n int) (page []driver.Referrer, err error) {
	if _, err := s.row(key); err != nil { // its lock guards the set
		return nil, err
	}
	if lists := s.below[key]; lists != nil && after == 0 && len(lists[kind]) <= n {
		return slices.Clone(lists[kind]), nil
	}
	var generation uint64
	var referrer []byte
	var keys []string
	s.query(s.sql.referrers, []any{s.engine, []byte(key), int16(kind), int64(after), n}, []any{&generation, &referrer}, func() {
		keys = append(keys, string(referrer))
		page = append(page, driver.Referrer{Generation: generation, Key: keys[len(keys)-1]})
	})
	if err := s.flush(); err != nil {
		return nil, err
	}
	if s.bareReferrers {
		return page, nil
	}
	if err := s.PrefetchRecords(keys); err != nil {
		return nil, err
	}
	return page, nil
}

// referrerLists are all the referrers of one key, by kind.
type referrerLists [record.NumKinds][]driver.Referrer

// fewReferrers is how many PrefetchBelow reads for each key. A key with more is worth a round trip.
const fewReferrers = 8

// PrefetchBelow implements [driver.BelowFetcher], in three round trips. The first finds the keys,
// and the second locks them. Only what the third then reads of their edges is sure to stay so.
func (s *source) PrefetchBelow(tops []string, n int) (fetched bool, err error) {
	var key, referrer []byte
	var keys []string
	s.query(s.sql.below, []any{s.engine, byteas(tops), n + 1}, []any{&key}, func() { keys = append(keys, string(key)) })
	if err := s.flush(); err != nil || len(keys) > n {
		return false, err
	}
	if err := s.PrefetchRecords(keys); err != nil {
		return false, err
	}

	below := make(map[string]*referrerLists, len(keys))
	for _, key := range keys {
		below[key] = new(referrerLists)
	}
	var kind int16
	var generation uint64
	s.query(s.sql.firstReferrers, []any{s.engine, byteas(keys), fewReferrers + 1}, []any{&key, &kind, &generation, &referrer}, func() {
		lists := below[string(key)]
		if kind < 0 || int(kind) >= len(lists) { // as Referrers does, it passes over a kind that it does not know
			return
		}
		lists[kind] = append(lists[kind], driver.Referrer{Generation: generation, Key: string(referrer)})
	})
	if err := s.flush(); err != nil {
		return false, err
	}
	maps.DeleteFunc(below, func(_ string, lists *referrerLists) bool {
		return len(lists[record.Owns])+len(lists[record.Uses]) > fewReferrers
	})
	s.below = below
	return true, nil
}

// EdgesOf implements [driver.Source].
func (s *source) EdgesOf(key string) (found []driver.Edge, err error) {
	var target []byte
	var kind int16
	var generation uint64
	s.query(s.sql.edgesOf, []any{s.engine, []byte(key)}, []any{&target, &kind, &generation}, func() {
		found = append(found, driver.Edge{Target: string(target), Kind: record.Kind(kind), Generation: generation})
	})
	err = s.flush()
	return found, err
}
