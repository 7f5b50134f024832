package postgres

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// View implements [driver.Backend].
//
// Most views read only what their hint names. So the first attempt fetches that and
// ends the transaction, all in one round trip. If fn asks for more, a second attempt
// keeps its transaction open while fn runs.
func (b *backend) View(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	return retry(ctx, func(ctx context.Context, n int) (again bool, err error) {
		s, err := b.begin(ctx, snapshot, h)
		if err != nil {
			return false, err
		}
		defer s.close()
		src := &viewSource{source: newSource(s, &b.sql.read, driver.Hint{BareReferrers: h.BareReferrers})}
		s.tune()
		src.fetch(&b.sql.read, h.Keys)
		src.fetchNotes(h.Notes)
		src.fetchFirsts(h.First)
		s.readTime(src.headerColumn()...)
		hintedNotes := len(h.Notes) + len(h.First)
		oneTrip := len(h.Keys)+hintedNotes > 0 && h.Queue == 0 // only fn knows how far to read the queue
		if s.joined() && hintedNotes > 0 {
			oneTrip = false // records and notes may come from two snapshots
		}
		if n == 1 && oneTrip {
			err = s.finish(ctx, s.bracket.commit)
		} else {
			err = s.flush()
		}
		if err != nil {
			return false, err
		}

		var tx driver.Tx
		tx.Begin(src, s.now)
		answer := fn(&tx)
		err = tx.Err()
		if err == nil && !s.ended && s.readCommitted {
			// The caller's transaction gave each read a snapshot of its own.
			src.recheck(slices.Collect(maps.Keys(src.rows)))
			src.recheckNotes()
			err = s.finish(ctx, s.bracket.commit)
		}
		if err != nil {
			return errors.Is(err, errConflict), err
		}
		return false, answer
	})
}

// A viewSource is a source whose changes are dropped, and whose transaction may
// have ended. Then what it has not fetched takes another attempt.
type viewSource struct {
	*source
	ids uint64
}

// Load implements [driver.Source].
func (v *viewSource) Load(r *record.Record) error {
	if _, ok := v.rows[r.Key]; !ok && v.ended {
		return errConflict
	}
	return v.source.Load(r)
}

// NextID implements [driver.Source], without the write to a sequence.
func (v *viewSource) NextID() (uint64, error) {
	v.ids++
	return math.MaxInt64/2 + v.ids, nil
}

// Referrers implements [driver.Source].
func (v *viewSource) Referrers(key string, kind record.Kind, after uint64, n int) ([]driver.Referrer, error) {
	if v.ended {
		return nil, errConflict
	}
	return v.source.Referrers(key, kind, after, n)
}

// Queue implements [driver.Source]. It also fetches the small records that have woken.
func (v *viewSource) Queue(dst []record.Position, from record.Position, n int, now record.Instant) ([]record.Position, error) {
	if v.ended {
		return dst, errConflict
	}
	args := []any{v.engine, now.Time().Unix(), now.Nsec, n, from.At.Time().Unix(), from.At.Nsec, int64(from.Generation)}
	v.positions(v.sql.peek, args, func(p record.Position, data []byte) {
		if _, known := v.rows[p.Key]; !known && data != nil {
			v.rows[p.Key] = data
		}
		dst = append(dst, p)
	})
	err := v.flush()
	return dst, err
}

// EdgesOf implements [driver.Source].
func (v *viewSource) EdgesOf(key string) ([]driver.Edge, error) {
	if v.ended {
		return nil, errConflict
	}
	return v.source.EdgesOf(key)
}

// PrefetchRecords implements [driver.Source].
func (v *viewSource) PrefetchRecords(keys []string) error {
	if v.ended {
		return errConflict
	}
	return v.source.PrefetchRecords(keys)
}

// PrefetchBelow implements [driver.BelowFetcher]. A view checks no new edges.
func (v *viewSource) PrefetchBelow([]string, int) (bool, error) { return false, nil }

// Prefetch implements [driver.Source]. A view sees one moment, so no note that it has
// is older than its header.
func (v *viewSource) Prefetch(names []string) error {
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, known := v.knownNote(name)
		return known
	})
	if len(missing) == 0 || v.ended { // Note asks for another attempt, if it comes to that
		return nil
	}
	return v.source.Prefetch(missing)
}

// NthWake implements [driver.Source].
func (v *viewSource) NthWake(from record.Position, n int) (record.Instant, error) {
	if v.ended {
		return record.Instant{}, errConflict
	}
	return v.source.NthWake(from, n)
}

// Note implements [driver.Source].
func (v *viewSource) Note(name string) ([]byte, error) {
	if _, known := v.knownNote(name); !known && v.ended {
		return nil, errConflict
	}
	return v.source.Note(name)
}

// Notes implements [driver.Source].
func (v *viewSource) Notes(from, before string, n int) ([]driver.Note, error) {
	if _, known := v.knownNotes(from, before, n); !known && v.ended {
		return nil, errConflict
	}
	return v.source.Notes(from, before, n)
}

// Seize implements [driver.Source]. A view writes nothing, so it keeps nobody out.
func (v *viewSource) Seize(string) (bool, error) { return true, nil }
