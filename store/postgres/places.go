package postgres

import "github.com/jackc/pgx/v5/pgtype"

// places are where in the table the rows are that a transaction has locked: their ctids. A locked
// row cannot move, so the server need not search the index for it again to write or delete it.
//
// In a caller's transaction none are kept, since its own statements may move a row.
type places struct {
	byKey   map[string]pgtype.TID
	scanned pgtype.TID // that of the row at hand, if the statement tells it
}

// placeColumn returns where to scan the place of each row to.
func (s *source) placeColumn() any {
	if s.bracket != locking {
		return nil
	}
	return &s.places.scanned
}

// keep notes that the row at hand has the given key.
func (p *places) keep(key string) {
	if !p.scanned.Valid {
		return
	}
	p.byKey[key] = p.scanned
}

// of returns the places of keys, if all are known. A single row is not worth the arrays.
func (p *places) of(keys [][]byte) (all []pgtype.TID, ok bool) {
	if len(keys) < 2 {
		return nil, false
	}
	all = make([]pgtype.TID, len(keys))
	for i, key := range keys {
		if all[i], ok = p.byKey[string(key)]; !ok {
			return nil, false
		}
	}
	return all, true
}
