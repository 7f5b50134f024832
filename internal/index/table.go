package index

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

func (t *table) init() {
	t.parts, t.deepest = []*part{newPart(0, 0)}, 1
}

func (t *table) part(hash uint32) *part {
	return t.parts[uint64(hash)<<(t.depth%32)>>32]
}

// insert adds e, which must be absent.
func (t *table) insert(e entry) {
	p := t.part(e.hash)
	if p.count >= len(p.groups)*maxLoad {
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
	if p.depth > 0 && p.count < len(p.groups)*minLoad && len(p.groups)*groupSize > mergeCount {
		p.resize()
	}
}

// redirect points e, which must be present, at another slot.
func (t *table) redirect(e entry, slot uint32) {
	p := t.part(e.hash)
	g, i := p.locate(e)
	p.groups[g].entries[i].slot = slot
}

// split replaces p, the part of hash, with its two halves.
func (t *table) split(p *part, hash uint32) {
	if p.depth == t.depth {
		t.setDepth(t.depth + 1)
	}
	shift, ones := 31-p.depth, 0
	for e := range p.all {
		ones += int(e.hash >> shift & 1)
	}
	halves := [2]*part{newPart(p.count-ones, p.depth+1), newPart(ones, p.depth+1)}
	for e := range p.all {
		halves[e.hash>>shift&1].put(e)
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
	whole.putAll(p)
	whole.putAll(q)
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
