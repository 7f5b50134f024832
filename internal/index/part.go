package index

import (
	"math/bits"
	"slices"
)

// While an Index fits in the cache, a search costs mostly the branches that the processor
// guesses wrong, and probing one entry after another has several. So entries come in groups
// that fill a cache line, with a byte of each one's hash in a word that is searched at once.
// A key is nearly always in its home group, and there in the first entry that matches.

const (
	groupSize = 7

	// How many keys a part has for each group, on average.
	minLoad   = 2
	freshLoad = 4 // after a resize
	maxLoad   = 6

	// The lowest and the highest bit of each tag in group.tags.
	lowBits  = 0x01_01_01_01_01_01_01
	highBits = lowBits << 7

	passedShift = 8 * groupSize
	maxPassed   = 0xff
)

// A part holds the hashes that share their top depth bits. An entry is in the first
// group, from its home on, that had room when it came.
type part struct {
	groups []group
	count  int
	depth  uint8
}

// A group is one cache line of a part.
type group struct {
	// tags has a byte for each entry, which is 0 if that is empty. The top byte counts
	// the entries that passed this group because it was full, so a search can stop
	// where it is 0 and no tombstone is needed. A count that reaches maxPassed stays.
	tags    uint64
	entries [groupSize]entry
}

// An entry repeats its record's hash, so that a search touches no other key's record,
// and a resize none at all.
type entry struct{ hash, slot uint32 }

// tag returns the byte of group.tags for an entry with this hash.
func tag(hash uint32) uint64 { return uint64(uint8(hash) | 0x80) }

// A choice is some of a group's entries, as the highest bits of their tags.
type choice uint64

func (c choice) first() int   { return bits.TrailingZeros64(uint64(c)) / 8 }
func (c choice) rest() choice { return c & (c - 1) }

// matching returns the entries that have this hash, and seldom another that is taken.
func (g *group) matching(hash uint32) choice {
	diff := g.tags ^ tag(hash)*lowBits
	return choice((diff - lowBits) &^ diff & highBits)
}

func (g *group) taken() choice  { return choice(g.tags & highBits) }
func (g *group) empty() choice  { return choice(^g.tags & highBits) }
func (g *group) passed() uint64 { return g.tags >> passedShift }

func newPart(count int, depth uint8) *part {
	return &part{groups: newGroups(count), depth: depth}
}

// newGroups returns room for count keys and half as many again.
// Doubling would cost 21 bytes a key at its worst, where this costs 16.
func newGroups(count int) []group {
	groups := slices.Grow([]group(nil), count/freshLoad+8)
	return groups[:cap(groups)]
}

func (p *part) resize() {
	old := *p
	p.groups, p.count = newGroups(p.count), 0
	p.putAll(&old)
}

// home returns the group at which the search for hash starts.
func (p *part) home(hash uint32) int {
	return int(uint64(hash<<(p.depth%32)) * uint64(len(p.groups)) >> 32)
}

// after returns the group that a search tries after g.
func (p *part) after(g int) int {
	g++
	if g == len(p.groups) {
		return 0
	}
	return g
}

// all yields every entry.
func (p *part) all(yield func(entry) bool) {
	for i := range p.groups {
		g := &p.groups[i]
		for c := g.taken(); c != 0; c = c.rest() {
			if !yield(g.entries[c.first()]) {
				return
			}
		}
	}
}

// put adds e, for which there must be room.
func (p *part) put(e entry) {
	p.count++
	for i := p.home(e.hash); ; i = p.after(i) {
		g := &p.groups[i]
		if c := g.empty(); c != 0 {
			g.entries[c.first()] = e
			g.tags |= tag(e.hash) << (8 * c.first() % 64)
			return
		}
		if g.passed() < maxPassed {
			g.tags += 1 << passedShift
		}
	}
}

func (p *part) putAll(from *part) {
	for e := range from.all {
		p.put(e)
	}
}

// locate returns the group of e, which must be present, and its place there.
func (p *part) locate(e entry) (at, place int) {
	for i := p.home(e.hash); ; i = p.after(i) {
		g := &p.groups[i]
		for c := g.matching(e.hash); c != 0; c = c.rest() {
			if g.entries[c.first()] == e {
				return i, c.first()
			}
		}
	}
}

// remove deletes e, which must be present.
func (p *part) remove(e entry) {
	p.count--
	at, place := p.locate(e)
	p.groups[at].tags &^= 0xff << (8 * place % 64)
	for i := p.home(e.hash); i != at; i = p.after(i) {
		if g := &p.groups[i]; g.passed() < maxPassed {
			g.tags -= 1 << passedShift
		}
	}
}
