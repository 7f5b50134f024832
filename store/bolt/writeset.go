package bolt

import (
	"slices"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// A write gives a key a value, or deletes it if that is nil.
type write struct {
	key, value []byte
	isNew      bool // the key is known to be absent, which saves looking it up
}

// A writeSet holds the writes of a transaction by table, with no key twice.
//
// An event takes nine writes, and allocating for each would cost more than bbolt takes to make
// them. So the lists serve one transaction after another, and keys and values are cut from blocks.
type writeSet struct {
	tables [numTables][]write
	block  []byte // its length has been cut off, and is in use until the group ends

	encoder record.Encoder
}

const (
	keptWrites = 4096     // the longest list that is kept for the next transaction
	blockSize  = 16 << 10 // in bytes
	usualSize  = 256      // few keys and values are longer; one that does not fit gets an allocation of its own
)

// begin makes room for the changes of n records, in the two tables that most changes write.
func (ws *writeSet) begin(n int) {
	ws.tables[records], ws.tables[byWake] = slices.Grow(ws.tables[records], n), slices.Grow(ws.tables[byWake], n)
}

// end empties ws.
func (ws *writeSet) end() {
	for t, list := range &ws.tables {
		clear(list)
		ws.tables[t] = list[:0]
		if cap(list) > keptWrites {
			ws.tables[t] = nil
		}
	}
}

// endGroup lets the block be used again if it is free, and otherwise leaves it to its readers.
func (ws *writeSet) endGroup(free bool) {
	ws.block = ws.block[:0]
	if !free {
		ws.block = nil
	}
}

// room returns an empty slice to append a key or a value to. The result must be passed to cut.
func (ws *writeSet) room() []byte {
	if cap(ws.block)-len(ws.block) < usualSize {
		ws.block = make([]byte, 0, blockSize)
	}
	return ws.block[len(ws.block):]
}

// cut returns b, and gives its bytes to nothing else.
func (ws *writeSet) cut(b []byte) []byte {
	if end := len(ws.block) + len(b); end <= cap(ws.block) { // otherwise append has moved it
		ws.block = ws.block[:end]
	}
	return slices.Clip(b)
}

// clone returns a copy of b, which is nil only if b is.
func (ws *writeSet) clone(b []byte) []byte {
	if b == nil {
		return nil
	}
	return ws.cut(append(ws.room(), b...))
}

func (ws *writeSet) len() (n int) {
	for _, list := range &ws.tables {
		n += len(list)
	}
	return n
}

func (ws *writeSet) onlyDeletesFrom(t table) bool {
	return !slices.ContainsFunc(ws.tables[t], func(w write) bool { return w.value != nil })
}

func (ws *writeSet) set(t table, w write) { ws.tables[t] = append(ws.tables[t], w) }

// add adds what c means for the tables.
func (ws *writeSet) add(c *driver.Change) {
	key, isNew := ws.cut(append(ws.room(), c.Key...)), !c.Was.Stored

	if c.Stored() {
		ws.set(records, write{key, ws.cut(ws.encoder.Append(ws.room(), &c.Record)), isNew})
	} else {
		ws.set(records, write{key: key})
	}

	for _, t := range orders {
		from, to := placeIn(t, &c.Was.Schedule, c.Was.Rank), placeIn(t, &c.Schedule, c.Rank())
		moves := from.at != to.at || from.rank != to.rank
		if !from.at.IsZero() && moves {
			ws.set(t, write{key: ws.cut(from.appendKey(ws.room()))})
		}
		if !to.at.IsZero() && from != to {
			ws.set(t, write{ws.cut(to.appendKey(ws.room())), ws.cut(to.appendValue(ws.room(), c.Key)), moves})
		}
	}

	for edge, added := range c.Edges() {
		if added {
			ws.set(edges, write{edgeKey(edge), key, isNew})
		} else {
			ws.set(edges, write{key: edgeKey(edge)})
		}
	}

	if c.Claim.Active() {
		ws.set(claims, write{key, ws.cut(appendClaim(ws.room(), c.Ticket())), !c.Was.Claimed})
	} else if c.Was.Claimed {
		ws.set(claims, write{key: key})
	}
}
