package index

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
)

// check returns the first way in which x breaks its invariant, or nil.
func (x *Index[K, V]) check() error {
	for _, part := range []func() error{x.checkSlab, x.checkTable, x.checkOrder} {
		if err := part(); err != nil {
			return err
		}
	}
	return nil
}

func (x *Index[K, V]) checkSlab() error {
	s := &x.slab
	if s.size == 0 {
		return nil
	}
	if s.sparse() || len(s.chunks) != int(s.size+chunkSize-1)/chunkSize {
		return fmt.Errorf("%d keys hold %d slots in %d chunks", s.live, s.size, len(s.chunks))
	}
	var want freeSlots
	want.fit(len(s.chunks) * chunkSize)
	free := 0
	for slot := range s.size {
		r := s.at(slot)
		if r.cell != vacant {
			continue
		}
		var zero K
		if slot == 0 || r.Priority != (Priority{}) || r.key != zero || !reflect.ValueOf(&r.value).Elem().IsZero() {
			return fmt.Errorf("free slot %d holds %+v", slot, *r)
		}
		want.add(slot)
		free++
	}
	if !slices.EqualFunc(s.unused[:], want[:], slices.Equal) {
		return errors.New("the set of free slots is wrong")
	}
	if 1+free+s.live != int(s.size) {
		return fmt.Errorf("%d free and %d live of %d slots", free, s.live, s.size)
	}
	for slot := uint32(1); slot < s.size; slot++ {
		if r := s.at(slot); r.cell != vacant {
			if found, _ := x.find(r.key, x.hash(r.key)); found != slot || r.hash != x.hash(r.key) {
				return fmt.Errorf("key %v of slot %d is found at %d", r.key, slot, found)
			}
		}
	}
	return nil
}

func (x *Index[K, V]) checkTable() error {
	t := &x.table
	total, deepest := 0, 0
	for i := 0; i < len(t.parts); {
		p, count := t.parts[i], 0
		n := 1 << (t.depth - p.depth)
		if i%n != 0 || slices.ContainsFunc(t.parts[i:i+n], func(q *part) bool { return q != p }) {
			return fmt.Errorf("part %d does not fill its share of the table", i)
		}
		passed := make([]uint64, len(p.groups))
		for e := range p.all {
			count++
			at, _ := p.locate(e)
			for g := p.home(e.hash); g != at; g = p.after(g) {
				passed[g]++
			}
		}
		if !slices.EqualFunc(p.groups, passed, func(g group, n uint64) bool { return g.passed() == n || g.passed() == maxPassed }) {
			return fmt.Errorf("part %d miscounts the entries that passed a group", i)
		}
		if count != p.count || count > len(p.groups)*maxLoad || len(p.groups) > splitCount/2 {
			return fmt.Errorf("part %d has %d entries in %d groups, and counts %d", i, count, len(p.groups), p.count)
		}
		if p.depth == t.depth {
			deepest++
		}
		total, i = total+count, i+n
	}
	if total != x.Len() || deepest != t.deepest || deepest == 0 && t.parts != nil {
		return fmt.Errorf("%d entries for %d keys; %d deepest parts counted as %d", total, x.Len(), deepest, t.deepest)
	}
	return nil
}

func (x *Index[K, V]) checkOrder() error {
	o := &x.order
	var all []position
	var items []item
	var prev *bucket
	var lo position
	for b := o.first; b != nil; prev, lo, b = b, b.hi, b.next {
		if b.prev != prev || b.lo != lo || !b.lo.less(b.hi) || (b.next == nil) != (b.hi == end) || o.buckets[b.id] != b {
			return fmt.Errorf("bucket %d, %v, does not follow on from %v", b.id, b.span, lo)
		}
		before := len(all)
		for place, slot := range b.slots {
			word := b.used[place/32]
			if (word == math.MaxUint32) != (b.full>>(place/32)&1 == 1) {
				return fmt.Errorf("bucket %d has the places %x, and marks %b as full", b.id, b.used, b.full)
			}
			if word>>(place%32)&1 == 0 {
				continue
			}
			r := x.slab.at(slot)
			p := position{r.Priority, slot}
			if r.cell != b.cell(uint32(place)) || !r.hasDeadline() || !b.contains(p) || b.latest.less(p) {
				return fmt.Errorf("%v, cell %d, is at place %d of bucket %d, %v", p, r.cell, place, b.id, b.span)
			}
			all = append(all, p)
		}
		if n := len(all) - before; n != int(b.count) || n == 0 && b.next != nil || !b.latest.less(b.hi) {
			return fmt.Errorf("bucket %d has %d keys, counts %d, and has the latest %v", b.id, n, b.count, b.latest)
		}
		items = append(items, item{b.lo, b})
	}
	var inTree []item
	if o.tree != nil {
		o.tree.Ascend(func(it item) bool { inTree = append(inTree, it); return true })
	} else if o.first != nil {
		inTree = []item{{bucket: o.first}}
	}
	named := slices.DeleteFunc(slices.Clone(o.buckets), func(b *bucket) bool { return b == nil })
	if !slices.Equal(inTree, items) || len(named) != len(items) || slices.Contains(o.buckets[:o.lowestFreeID], nil) {
		return fmt.Errorf("%d buckets, %d ids and %d tree items disagree", len(items), len(named), len(inTree))
	}
	ordered := 0
	for slot := uint32(1); slot < x.slab.size; slot++ {
		if r := x.slab.at(slot); r.cell != vacant && r.hasDeadline() {
			ordered++
		}
	}
	if ordered != len(all) {
		return fmt.Errorf("%d keys have deadlines, and %d are in buckets", ordered, len(all))
	}
	for _, w := range []*window{&x.front, &x.lookahead} {
		want := slices.DeleteFunc(slices.Clone(all), func(p position) bool { return !w.contains(p) })
		slices.SortFunc(want, position.compare)
		if !slices.Equal(w.sorted(), want) || len(want) > windowSize {
			return fmt.Errorf("window %v has %d keys, not the %d of its span in order", w.span, len(w.sorted()), len(want))
		}
	}
	if x.front.lo != (position{}) {
		return fmt.Errorf("the front starts at %v", x.front.lo)
	}
	return nil
}
