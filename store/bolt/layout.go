package bolt

import (
	"encoding/binary"
	"hash/crc32"

	"go.etcd.io/bbolt"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// docs/bolt.md describes what this file encodes. What a release has written, every
// later one reads.
const (
	firstFormat  = 1 // that of a new file
	fencedFormat = 2 // the same layout, with notes that a reader must not ignore

	headerBucket = "lapse"
	formatKey    = "format"
	enginePrefix = "engine/"
	totalsKey    = "totals"
)

// A table is one of an engine's buckets.
type table uint8

const (
	records table = iota
	byWake
	byDeadline
	byTurn // by DueAt, where that changes the phase
	byTrying
	edges
	claims
	summary
	notes

	numTables = iota
)

var tableNames = [numTables]string{"records", "wake", "deadline", "turn", "trying", "edges", "claims", "summary", "notes"}

// orders are the tables whose keys are positions.
var orders = [...]table{byWake, byDeadline, byTurn, byTrying}

// A place is where a record is in an order, if at is set.
type place struct {
	at   record.Instant
	rank uint64
	tag  byte // in byWake, tagRegular or 0; in byTurn, the phases before and after
}

const tagRegular = 1

func placeOf(p record.Position) place { return place{at: p.At, rank: p.Generation} }

func turnTag(early, late record.Phase) byte { return byte(early)<<4 | byte(late) }

// turnOrders hold between them the records whose phase changes when they come due.
var turnOrders = [...]table{byWake, byTurn}

// turn returns the phases before and after p, a place in one of the turnOrders, if
// that is where its record changes phase.
func (p place) turn(t table) (early, late record.Phase, ok bool) {
	if t == byTurn {
		return record.Phase(p.tag >> 4), record.Phase(p.tag & 15), true
	}
	return record.Live, record.Due, p.tag == tagRegular
}

// placeIn returns the place in the order t of a record with that schedule and rank.
// A regular record is only in byWake, which stands in for byDeadline and byTurn.
func placeIn(t table, s *record.Schedule, rank uint64) place {
	switch isRegular := s.Regular(); {
	case t == byWake && isRegular:
		return place{s.Wake, rank, tagRegular}
	case t == byWake:
		return place{s.Wake, rank, 0}
	case isRegular:
	case t == byDeadline:
		return place{s.Deadline, rank, 0}
	case t == byTurn && s.Early != s.Late:
		return place{s.DueAt, rank, turnTag(s.Early, s.Late)}
	case t == byTrying:
		return place{s.Trying, rank, 0}
	}
	return place{}
}

var be = binary.BigEndian

const placeKeySize = 8 + 4 + 8

func (p place) key() []byte { return p.appendKey(make([]byte, 0, placeKeySize)) }

func (p place) appendKey(dst []byte) []byte {
	return be.AppendUint64(be.AppendUint32(be.AppendUint64(dst, uint64(p.at.Sec)), uint32(p.at.Nsec)), p.rank)
}

func (p place) appendValue(dst []byte, key string) []byte { return append(append(dst, p.tag), key...) }

// parsePlace returns an entry of an order, and the key of its record.
func parsePlace(k, v []byte) (place, []byte) {
	if len(k) != placeKeySize || len(v) < 2 {
		panic("an entry of an index is malformed")
	}
	at := record.Instant{Sec: int64(be.Uint64(k)), Nsec: int32(be.Uint32(k[8:]))}
	return place{at, be.Uint64(k[12:]), v[0]}, v[1:]
}

func (p place) position(key []byte) record.Position {
	return record.Position{At: p.at, Generation: p.rank, Key: parseKey(key)}
}

// parseKey copies a record's key. A damaged page can give it any length.
func parseKey(key []byte) string {
	if len(key) == 0 || len(key) > bbolt.MaxKeySize {
		panic("a key is malformed")
	}
	return string(key)
}

// edgeKey ends in the generation, and the rest is a prefix of no other target's.
func edgeKey(e driver.Edge) []byte {
	k := append(make([]byte, 0, 3+len(e.Target)+8), byte(e.Kind))
	k = append(be.AppendUint16(k, uint16(len(e.Target))), e.Target...)
	return be.AppendUint64(k, e.Generation)
}

func parseEdgeKey(k []byte) driver.Edge {
	if len(k) < 3+8 || int(be.Uint16(k[1:])) != len(k)-3-8 || k[0] >= record.NumKinds {
		panic("an entry of the index of edges is malformed")
	}
	return driver.Edge{Kind: record.Kind(k[0]), Target: parseKey(k[3 : len(k)-8]), Generation: be.Uint64(k[len(k)-8:])}
}

func appendClaim(dst []byte, t record.Ticket) []byte {
	return be.AppendUint64(be.AppendUint64(be.AppendUint64(dst, t.Generation), t.Claim), t.Run)
}

func parseClaim(k, v []byte) record.Ticket {
	if len(v) != 3*8 {
		panic("an entry of the list of claims is malformed")
	}
	return record.Ticket{Key: parseKey(k), Generation: be.Uint64(v), Claim: be.Uint64(v[8:]), Run: be.Uint64(v[16:])}
}

// totals is what an engine's records add up to.
type totals struct {
	lastID uint64
	early  [record.NumPhases]int // objects by their phase before DueAt; Absent is not kept
}

const totalsSize = 8*record.NumPhases + crc32.Size

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (t *totals) value() []byte {
	v := be.AppendUint64(make([]byte, 0, totalsSize), t.lastID)
	for _, n := range t.early[record.Live:] {
		v = be.AppendUint64(v, uint64(n))
	}
	return be.AppendUint32(v, crc32.Checksum(v, castagnoli))
}

func parseTotals(v []byte) (t totals) {
	const body = totalsSize - crc32.Size
	if len(v) != totalsSize || be.Uint32(v[body:]) != crc32.Checksum(v[:body], castagnoli) {
		panic("an engine's totals fail their checksum")
	}
	t.lastID = be.Uint64(v)
	for p := record.Live; p < record.NumPhases; p++ {
		t.early[p] = int(be.Uint64(v[8*p:]))
	}
	return t
}
