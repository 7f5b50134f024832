package index

import "slices"

// An Index may grow to millions of keys and lose nearly all of them again. A Go map would
// never shrink, and rebuilding one pauses for as long as it is large. So the table uses
// extendible hashing: the top bits of a hash choose a part, and each part is a small hash
// table that resizes on its own. A part that gets too large splits by the next bit of the
// hash, and two halves that get small merge again. The number of top bits that the hashes
// of a part share is its depth.

const (
	splitCount = 2048 // a part that must grow splits instead, once it has this many keys
	mergeCount = 512  // two halves with this few keys between them become one part
	maxDepth   = 22   // enough for every slot
)

// A table finds slots by hash.
type table struct {
	parts   []*part // 1<<depth of them; a shallower part appears several times in a row
	depth   uint8
	deepest int // how many parts are as deep as the table
}

// A part holds the hashes that share their top depth bits, by linear probing.
// At least three tenths of its entries are empty, which keeps the runs short.
type part struct {
	entries []entry
	count   int
	depth   uint8
}

// An entry repeats its record's hash, so that neither probing nor resizing has
// to touch records. Slot 0 means empty.
type entry struct{ hash, slot uint32 }

func (t *table) init() {
	t.parts, t.deepest = []*part{newPart(0, 0)}, 1
}

func (t *table) part(hash uint32) *part {
	return t.parts[uint64(hash)<<t.depth>>32]
}

// insert adds e, which must be absent.
func (t *table) insert(e entry) {
	p := t.part(e.hash)
	if (p.count+1)*10 > len(p.entries)*7 {
		if p.count >= splitCount && p.depth < maxDepth {
			t.split(p, e.hash)
			p = t.part(e.hash)
		} else {
			p.resize()
		}
	}
	p.put(e)
}

// remove deletes e, which must be present.
func (t *table) remove(e entry) {
	p := t.part(e.hash)
	p.remove(e)
	for p.depth > 0 && p.count <= mergeCount {
		other := t.part(e.hash ^ 1<<(32-p.depth))
		if other.depth != p.depth || p.count+other.count > mergeCount {
			break
		}
		p = t.merge(p, other, e.hash)
	}
	// A lone part keeps its size, so that small bursts do not allocate.
	if p.depth > 0 && p.count*5 < len(p.entries) && len(p.entries) > mergeCount {
		p.resize()
	}
}

// redirect points e, which must be present, at another slot.
func (t *table) redirect(e entry, slot uint32) {
	p := t.part(e.hash)
	p.entries[p.locate(e)].slot = slot
}

// split replaces p, the part of hash, with its two halves.
func (t *table) split(p *part, hash uint32) {
	if p.depth == t.depth {
		t.setDepth(t.depth + 1)
	}
	shift, ones := 31-p.depth, 0
	for _, e := range p.entries {
		ones += int(e.hash >> shift & 1) // an empty entry's hash is 0
	}
	halves := [2]*part{newPart(p.count-ones, p.depth+1), newPart(ones, p.depth+1)}
	for _, e := range p.entries {
		if e.slot != 0 {
			halves[e.hash>>shift&1].put(e)
		}
	}
	t.install(halves[0], hash&^(1<<shift))
	t.install(halves[1], hash|1<<shift)
	if p.depth+1 == t.depth {
		t.deepest += 2
	}
}

// merge replaces the halves p and q, one of which is the part of hash, with one.
func (t *table) merge(p, q *part, hash uint32) *part {
	whole := newPart(p.count+q.count, p.depth-1)
	whole.putAll(p.entries)
	whole.putAll(q.entries)
	t.install(whole, hash)
	if p.depth == t.depth {
		t.deepest -= 2
		if t.deepest == 0 {
			t.setDepth(t.depth - 1)
		}
	}
	return whole
}

// install makes p the part of every hash that shares its top bits with hash.
func (t *table) install(p *part, hash uint32) {
	n := 1 << (t.depth - p.depth)
	first := int(hash>>(32-t.depth)) &^ (n - 1)
	for i := range n {
		t.parts[first+i] = p
	}
}

// setDepth doubles or halves the list of parts. The parts stay as they are.
func (t *table) setDepth(depth uint8) {
	parts := make([]*part, 1<<depth)
	t.deepest = 0
	for i := range parts {
		parts[i] = t.part(uint32(i) << (32 - depth))
		if parts[i].depth == depth {
			t.deepest++
		}
	}
	t.parts, t.depth = parts, depth
}

func newPart(count int, depth uint8) *part {
	return &part{entries: newEntries(count), depth: depth}
}

// newEntries returns entries that count keys leave about half full.
// Doubling would cost 23 bytes a key at its worst, where this costs 18.
func newEntries(count int) []entry {
	entries := slices.Grow([]entry(nil), count*2+8)
	return entries[:cap(entries)]
}

func (p *part) resize() {
	old := p.entries
	p.entries, p.count = newEntries(p.count), 0
	p.putAll(old)
}

// home returns where the search for hash starts.
func (p *part) home(hash uint32) int {
	return int(uint64(hash<<p.depth) * uint64(len(p.entries)) >> 32)
}

// after returns the entry that a search tries after i.
func (p *part) after(i int) int {
	i++
	if i == len(p.entries) {
		return 0
	}
	return i
}

func (p *part) put(e entry) {
	i := p.home(e.hash)
	for p.entries[i].slot != 0 {
		i = p.after(i)
	}
	p.entries[i] = e
	p.count++
}

func (p *part) putAll(entries []entry) {
	for _, e := range entries {
		if e.slot != 0 {
			p.put(e)
		}
	}
}

func (p *part) locate(e entry) int {
	i := p.home(e.hash)
	for p.entries[i] != e {
		i = p.after(i)
	}
	return i
}

// remove deletes e, and closes the gap so that no tombstone is needed.
func (p *part) remove(e entry) {
	gap := p.locate(e)
	for i := p.after(gap); p.entries[i].slot != 0; i = p.after(i) {
		// An entry may move back as far as its home. Unsigned differences
		// keep their order when the run wraps around. Filling the gap either
		// way spares a branch that is hard to predict.
		next := p.entries[i]
		p.entries[gap] = next
		if uint(i-p.home(next.hash)) >= uint(i-gap) {
			gap = i
		}
	}
	p.entries[gap] = entry{}
	p.count--
}
