package mem

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lapse/lapse/internal/driver"
)

func TestLookingForNotesThatAreNotThereAllocatesNothing(t *testing.T) {
	s := (*source)(New(nil))
	for _, n := range []driver.Note{{Name: "a/1", Value: []byte("x")}, {Name: "b/1", Value: []byte("x")}, {Name: "b/1"}} {
		s.notes.write(n)
	}
	allocs := testing.AllocsPerRun(10, func() {
		page, _ := s.Notes("b/", "b0", 1)
		if value, _ := s.Note("b/1"); value != nil || page != nil {
			t.Errorf("found %q and %v", value, page)
		}
	})
	if allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestNotesOfAllKindsComeInOrderOfName(t *testing.T) {
	s, model, random := (*source)(New(nil)), make(map[string][]byte), rand.New(rand.NewPCG(1, 1))
	name := func() string {
		start := []string{"a", "a/", "a!", "a0", "a/b/", "ab/", "b/", "\xff"}[random.IntN(8)]
		if strings.HasSuffix(start, "/") {
			return start + strconv.Itoa(random.IntN(3*maxChunk))
		}
		return start
	}
	for i := range 40 * maxChunk {
		n := driver.Note{Name: name()}
		if delete(model, n.Name); random.IntN(3) > 0 {
			n.Value = []byte{byte(i)}
			model[n.Name] = n.Value
		}
		s.notes.write(n)
		if i%100 > 0 {
			continue
		}
		from, before, most := name(), name(), 1+random.IntN(2*maxChunk)
		from = from[:random.IntN(len(from)+1)]
		var want []driver.Note
		for _, name := range slices.Sorted(maps.Keys(model)) {
			if from <= name && name < before && len(want) < most {
				want = append(want, driver.Note{Name: name, Value: model[name]})
			}
		}
		if got, _ := s.Notes(from, before, most); !reflect.DeepEqual(got, want) {
			t.Fatalf("%d notes from %q to %q = %q, want %q", most, from, before, got, want)
		}
		if got, _ := s.Note(before); !bytes.Equal(got, model[before]) {
			t.Fatalf("note %q = %q, want %q", before, got, model[before])
		}
	}
}
