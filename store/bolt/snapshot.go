package bolt

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"slices"

	"go.etcd.io/bbolt"
)

// An entry is a key in one of an engine's tables, and its value: nil if it has none.
type entry struct {
	engine     *engine
	table      table
	key, value []byte
}

func compareEntries(a, b entry) int {
	if c := cmp.Or(bytes.Compare(a.engine.bucket, b.engine.bucket), cmp.Compare(a.table, b.table)); c != 0 {
		return c
	}
	return bytes.Compare(a.key, b.key)
}

// A snapshot is an engine's tables in one transaction. Its methods must be called
// under a guard, and the bytes that they return die with the transaction.
//
// bbolt shows a commit to readers just before it syncs it. A reader that comes in
// between sees the tables through the commit's undo list, as they were before.
type snapshot struct {
	*engine
	tx     *bbolt.Tx
	undo   []entry // sorted
	root   *bbolt.Bucket
	tables [numTables]*bbolt.Bucket

	// bbolt makes a cursor for each lookup, which costs more than the search. These serve for all.
	finders [numTables]*bbolt.Cursor
}

// beginRead begins a read transaction. If that shows a group that is not yet
// synced, it returns the group too.
func (s *Store) beginRead(ctx context.Context) (tx *bbolt.Tx, unsynced *group, err error) {
	if err := cmp.Or(ctx.Err(), s.refused()); err != nil {
		return nil, nil, err
	}
	tx, err = s.begin(false)
	if g := s.unsynced.Load(); err == nil && g != nil && g.id == tx.ID() {
		unsynced = g
	}
	return tx, unsynced, err
}

func endRead(tx *bbolt.Tx) { _ = tx.Rollback() } // fails only if tx has ended

// read runs fn on what has been synced.
func (e *engine) read(ctx context.Context, fn func(*snapshot) error) error {
	tx, unsynced, err := e.store.beginRead(ctx)
	if err != nil {
		return err
	}
	defer endRead(tx)
	s := &snapshot{engine: e, tx: tx}
	if unsynced != nil {
		s.undo = unsynced.sortedUndo()
	}
	return fn(s)
}

// sortedUndo returns the first value of each key that g wrote. g must be closed.
func (g *group) sortedUndo() []entry {
	g.takeUndo.Do(func() {
		slices.SortStableFunc(g.undo, compareEntries)
		g.undo = slices.CompactFunc(g.undo, func(a, b entry) bool { return compareEntries(a, b) == 0 })
	})
	return g.undo
}

func (s *snapshot) table(t table) *bbolt.Bucket {
	if s.root == nil {
		s.root = s.tx.Bucket(s.bucket)
	}
	if s.root != nil && s.tables[t] == nil {
		s.tables[t] = s.root.Bucket([]byte(tableNames[t]))
	}
	if s.tables[t] == nil {
		panic("the bucket " + tableNames[t] + " is missing")
	}
	return s.tables[t]
}

// get returns the value of key, or nil.
func (s *snapshot) get(t table, key []byte) []byte {
	if i, ok := slices.BinarySearchFunc(s.undo, entry{s.engine, t, key, nil}, compareEntries); ok {
		return s.undo[i].value
	}
	value, _ := s.find(t, key)
	return value
}

// find returns the value that the transaction has for key, or nil. If there is one, the cursor
// is at it until the next call.
func (s *snapshot) find(t table, key []byte) ([]byte, *bbolt.Cursor) {
	if s.finders[t] == nil {
		s.finders[t] = s.table(t).Cursor()
	}
	k, value := s.finders[t].Seek(key)
	if !bytes.Equal(k, key) {
		return nil, nil
	}
	return value, s.finders[t]
}

// ascend yields the keys of t that are not below from, in order, with their values.
func (s *snapshot) ascend(t table, from []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(k, v []byte) bool) {
		start, _ := slices.BinarySearchFunc(s.undo, entry{s.engine, t, from, nil}, compareEntries)
		end, _ := slices.BinarySearchFunc(s.undo, entry{s.engine, t + 1, nil, nil}, compareEntries)
		undo := s.undo[start:end]
		c := s.table(t).Cursor()
		k, v := c.Seek(from)
		for k != nil || len(undo) > 0 {
			if len(undo) == 0 || k != nil && bytes.Compare(k, undo[0].key) < 0 {
				if !yield(k, v) {
					return
				}
				k, v = c.Next()
				continue
			}
			if undo[0].value != nil && !yield(undo[0].key, undo[0].value) {
				return
			}
			if bytes.Equal(k, undo[0].key) {
				k, v = c.Next()
			}
			undo = undo[1:]
		}
	}
}

// places yields the entries of an order from the given place on, with the keys of
// their records.
func (s *snapshot) places(t table, from place) iter.Seq2[place, []byte] {
	return func(yield func(place, []byte) bool) {
		for k, v := range s.ascend(t, from.key()) {
			if !yield(parsePlace(k, v)) {
				return
			}
		}
	}
}

func (s *snapshot) totals() totals { return parseTotals(s.get(summary, []byte(totalsKey))) }
