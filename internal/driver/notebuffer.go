package driver

import "github.com/lapse/lapse/internal/sorted"

// Most transactions write a note or two, and a search of those needs no index. With many,
// an Update that reads a note or a range for each of its objects would be quadratic.
const (
	fewForAName  = 8
	fewForARange = 64
)

// A noteBuffer holds the notes that a transaction has written or deleted.
type noteBuffer struct {
	all    []Note
	byName map[string]int // their places, once there are many
	order  *sorted.Set    // their names, once a range of many has been read
}

// find returns the place of the named note, or -1.
func (b *noteBuffer) find(name string) int {
	if b.byName != nil {
		if i, ok := b.byName[name]; ok {
			return i
		}
		return -1
	}
	for i := range b.all {
		if b.all[i].Name == name {
			return i
		}
	}
	return -1
}

// add adds a note of a new name.
func (b *noteBuffer) add(n Note) {
	b.all = append(b.all, n)
	if b.order != nil {
		b.order.Add(n.Name)
	}
	if b.byName == nil && len(b.all) > fewForAName {
		b.byName = make(map[string]int)
	}
	for i := len(b.byName); b.byName != nil && i < len(b.all); i++ {
		b.byName[b.all[i].Name] = i
	}
}

// within returns the notes in a range.
func (b *noteBuffer) within(from, before string) (own []Note) {
	if len(b.all) > fewForARange {
		return b.withinOrder(from, before)
	}
	for _, n := range b.all {
		if from <= n.Name && n.Name < before {
			own = append(own, n)
		}
	}
	return own
}

func (b *noteBuffer) withinOrder(from, before string) (own []Note) {
	if b.order == nil {
		b.order = sorted.NewSet()
		for _, n := range b.all {
			b.order.Add(n.Name)
		}
	}
	for name := range b.order.Range(from, before) {
		own = append(own, b.all[b.find(name)])
	}
	return own
}

// truncate forgets all notes but the first n.
func (b *noteBuffer) truncate(n int) {
	for _, dropped := range b.all[n:] {
		delete(b.byName, dropped.Name)
		if b.order != nil {
			b.order.Delete(dropped.Name)
		}
	}
	clear(b.all[n:])
	b.all = b.all[:n]
}

// reset empties b, and keeps its room if that is small.
func (b *noteBuffer) reset() {
	if b.byName != nil {
		*b = noteBuffer{}
	} else if len(b.all) > 0 {
		b.truncate(0)
	}
}
