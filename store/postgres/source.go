package postgres

import (
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// errConflict ends an attempt that another transaction got in the way of.
var errConflict = errors.New("postgres: the transaction has to run again")

// A source is a session as a [driver.Source]. Round trips are what a transaction
// costs, so it fetches ahead where it can, and keeps all that it has fetched.
type source struct {
	*session
	lateRead      *plural // the statement that fetches what the hint did not name
	creates       bool
	slow          bool
	impatient     bool
	bareReferrers bool

	rows   map[string][]byte // what has been fetched; nil: there is no such row
	locked map[string]bool   // if impatient, the keys that other transactions have
	late   []string          // the keys that the hint did not name
	absent []string          // the keys that Load found nothing under, and that must stay so
	places places
	below  map[string]*referrerLists // those that PrefetchBelow has read
	ids    ids
	front  front

	decoder record.Decoder

	header []byte
	notes  map[string][]byte        // the other notes that have been fetched; nil: there is none
	firsts map[string][]driver.Note // by the prefixes of Hint.First: one note, or none
	seized map[string]bool          // the answers to Seize
}

func newSource(s *session, lateRead *plural, h driver.Hint) *source {
	src := &source{session: s, lateRead: lateRead, creates: h.Creates, slow: h.Slow, impatient: h.Impatient, bareReferrers: h.BareReferrers}
	src.rows = make(map[string][]byte, len(h.Keys)+h.Queue)
	src.places.byKey = make(map[string]pgtype.TID, len(h.Keys)+h.Queue)
	if h.Impatient {
		src.locked = make(map[string]bool)
	}
	return src
}

// fetch queues the reading of keys by one of the statements read, lock, tryLock and
// tryLockSmall. Locks are taken in the order of keys.
func (s *source) fetch(sql *plural, keys []string) {
	s.eachRow(sql, keys, func(key string, data []byte, how fetched) {
		switch {
		case how == fetchedWhole:
			s.rows[key] = data
			s.places.keep(key)
		case how == fetchedLarge: // left to Load
		case how == fetchedLocked && s.impatient:
			s.locked[key] = true
		default:
			s.conflict = true
		}
	})
}

func (s *source) eachRow(sql *plural, keys []string, each func(key string, data []byte, how fetched)) {
	if len(keys) == 0 {
		return
	}
	text, args := sql.one, []any{s.engine, []byte(keys[0])}
	if len(keys) > 1 {
		text, args[1] = sql.many, byteas(keys)
	}
	var key, data []byte
	var how fetched
	s.query(text, args, []any{&key, &data, &how, s.placeColumn()}, func() { each(string(key), data, how) })
}

// recheck queues a check that keys still hold what was fetched.
func (s *source) recheck(keys []string) {
	s.eachRow(&s.sql.read, keys, func(key string, data []byte, _ fetched) {
		if was := s.rows[key]; (was == nil) != (data == nil) || !slices.Equal(was, data) {
			s.conflict = true
		}
	})
}

func byteas(keys []string) [][]byte {
	all := make([][]byte, len(keys))
	for i, key := range keys {
		all[i] = []byte(key)
	}
	return all
}

// missing returns those of keys of which nothing is known yet.
func (s *source) missing(keys []string) (missing []string) {
	for _, key := range keys {
		if _, known := s.rows[key]; !known && !s.locked[key] {
			missing = append(missing, key)
		}
	}
	return missing
}

// fetchMissing fetches those by sql.
func (s *source) fetchMissing(sql *plural, keys ...string) error {
	missing := s.missing(keys)
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	s.late = append(s.late, missing...)
	s.fetch(sql, missing)
	return s.flushAndDraw(s.idsFor(missing))
}

// row returns what is stored under key, or nil.
func (s *source) row(key string) ([]byte, error) {
	if err := s.fetchMissing(s.lateRead, key); err != nil {
		return nil, err
	}
	if s.locked[key] {
		return nil, &driver.LockedError{Key: key}
	}
	return s.rows[key], nil
}

// Load implements [driver.Source].
func (s *source) Load(r *record.Record) error {
	data, err := s.row(r.Key)
	switch {
	case err != nil:
		return err
	case data != nil:
		s.decoder.Decode(r, data)
	case !s.impatient:
		s.absent = append(s.absent, r.Key)
	}
	return nil
}

// PrefetchRecords implements [driver.Source].
func (s *source) PrefetchRecords(keys []string) error {
	if s.impatient {
		return s.fetchMissing(&s.sql.tryLockSmall, keys...)
	}
	if s.seemsToLoad() {
		return s.fetchMostlyAbsent(keys)
	}
	return s.fetchMissing(s.lateRead, keys...)
}

// NthWake implements [driver.Source].
func (s *source) NthWake(from record.Position, n int) (at record.Instant, err error) {
	s.instant(s.sql.nthWake, []any{s.engine, n, from.At.Time().Unix(), from.At.Nsec, int64(from.Generation)}, &at)
	err = s.flush()
	return at, err
}

// instant queues a query whose row, if it has one, is an instant.
func (s *session) instant(sql string, args []any, at *record.Instant) {
	var sec pgtype.Int8
	var nsec int32
	s.query(sql, args, []any{&sec, &nsec}, func() { *at = join(sec, nsec) })
}

// positions queues a query whose rows are a position, its record and any more columns.
func (s *session) positions(sql string, args []any, each func(record.Position, []byte), more ...any) {
	var (
		sec       pgtype.Int8
		nsec      int32
		rank      int64
		key, data []byte
	)
	s.query(sql, args, append([]any{&sec, &nsec, &rank, &key, &data}, more...), func() {
		each(record.Position{At: join(sec, nsec), Generation: uint64(rank), Key: string(key)}, data)
	})
}
