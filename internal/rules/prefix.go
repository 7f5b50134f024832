package rules

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
	"github.com/lapse/lapse/internal/refusal"
)

// HoldPrefix adds a hold to a prefix, unless it has it.
func (t *Tx) HoldPrefix(prefix, name string) error {
	holds, i, found, err := t.findPrefixHold(prefix, name)
	switch {
	case err != nil || found:
		return err
	case len(holds) == maxEdges:
		return tooMany(len(holds)+1, "holds of one prefix", maxEdges)
	}
	t.setPrefixHolds(prefix, holds, slices.Insert(slices.Clone(holds), i, record.PrefixHold{Name: name, Actor: t.actor(), Since: t.now}))
	t.askToSetAside()
	t.enter(record.JournalEntry{Action: record.ActionHeld, Prefix: prefix, Name: name})
	return nil
}

// ReleasePrefix ends a hold of a prefix.
func (t *Tx) ReleasePrefix(prefix, name string) error {
	holds, i, found, err := t.findPrefixHold(prefix, name)
	switch {
	case err != nil:
		return err
	case len(holds) == 0:
		return fmt.Errorf("%w: that prefix has no holds", refusal.ErrNotFound)
	case !found:
		return fmt.Errorf("%w: that prefix is held only by %s", refusal.ErrNotFound, listHolds(holds))
	}
	t.setPrefixHolds(prefix, holds, slices.Delete(slices.Clone(holds), i, i+1))
	if len(holds) == 1 {
		t.addTask(record.Task{Kind: record.BringBack, Aside: record.Aside{Kind: record.HeldByPrefix, Name: prefix}})
	}
	t.enter(record.JournalEntry{Action: record.ActionReleased, Prefix: prefix, Name: name})
	return nil
}

// HandledUnder returns the keys with a prefix whose handler has ctx.
func (rs *Rules) HandledUnder(ctx context.Context, prefix string) []string {
	handler, ok := ctx.Value(rs).(Handler)
	if !ok {
		return nil
	}
	return slices.DeleteFunc(handler.Keys(), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

// SpareIfKept follows a handler's change of a prefix hold over its own object. As after
// Hold and Release, that outlives the handler if it is now kept.
func (t *Tx) SpareIfKept(key string) {
	if r := t.fetch(key); expiring(r) && t.ownsClaim(r) {
		t.spare(r, false)
		t.save(r)
	}
}

func listHolds(holds []record.PrefixHold) string {
	var names []string
	for _, h := range holds {
		names = append(names, h.Name)
	}
	return List(names, len(names))
}

// findPrefixHold returns the holds of a prefix, and the place of the named one.
func (t *Tx) findPrefixHold(prefix, name string) (holds []record.PrefixHold, i int, found bool, err error) {
	if prefix == "" {
		return nil, 0, false, refusal.Invalidf("the prefix is empty; to stop all deletion, use Pause")
	}
	if err := cmp.Or(checkName("the prefix", prefix), checkName("the hold's name", name)); err != nil {
		return nil, 0, false, err
	}
	var stored record.PrefixHolds
	t.readNote(record.HeldPrefixes+prefix, &stored)
	i, found = slices.BinarySearchFunc(stored.All, name, func(h record.PrefixHold, name string) int { return cmp.Compare(h.Name, name) })
	return stored.All, i, found, t.store.Err()
}

func (t *Tx) setPrefixHolds(prefix string, old, holds []record.PrefixHold) {
	t.editControls(func(h *record.Header) {
		h.HoldLengths = countLength(h.HoldLengths, len(prefix), min(len(holds), 1)-min(len(old), 1))
	})
	if len(holds) == 0 {
		t.store.SetNote(record.HeldPrefixes+prefix, nil)
	} else {
		t.writeNote(record.HeldPrefixes+prefix, &record.PrefixHolds{All: holds})
	}
}

// countLength returns a copy of lengths with n more prefixes of the given length.
func countLength(lengths []record.HoldLength, bytes, n int) []record.HoldLength {
	lengths = slices.Clone(lengths)
	i, found := slices.BinarySearchFunc(lengths, bytes, func(l record.HoldLength, bytes int) int { return l.Bytes - bytes })
	if !found {
		lengths = slices.Insert(lengths, i, record.HoldLength{Bytes: bytes})
	}
	lengths[i].Prefixes += n
	return slices.DeleteFunc(lengths, func(l record.HoldLength) bool { return l.Prefixes <= 0 })
}

// HasPrefixHolds reports whether the engine has any.
func (t *Tx) HasPrefixHolds() bool { return len(t.header.HoldLengths) > 0 }

// heldPrefix returns the shortest prefix of key that is held, or "".
func (t *Tx) heldPrefix(key string) string {
	for _, l := range t.header.HoldLengths {
		if l.Bytes > len(key) {
			break
		}
		if recall(t, &t.header.holds, record.HeldPrefixes, key[:l.Bytes]) != nil {
			return key[:l.Bytes]
		}
	}
	return ""
}

// PrefixHoldsOver returns all the prefix holds that cover key.
func (t *Tx) PrefixHoldsOver(key string) (all []record.PrefixHold) {
	for _, l := range t.header.HoldLengths {
		if l.Bytes > len(key) {
			break
		}
		if holds := recall(t, &t.header.holds, record.HeldPrefixes, key[:l.Bytes]); holds != nil {
			all = appendHolds(all, key[:l.Bytes], holds)
		}
	}
	return all
}

func appendHolds(all []record.PrefixHold, prefix string, holds *record.PrefixHolds) []record.PrefixHold {
	for _, h := range holds.All {
		h.Prefix = prefix
		all = append(all, h)
	}
	return all
}

// PrefixHolds returns a page of all the holds, in order, for prefixes after the given
// one. It is empty at the end.
func (t *Tx) PrefixHolds(after string) (all []record.PrefixHold) {
	for _, n := range t.store.Notes(record.HeldPrefixes+after+"\x00", driver.After(record.HeldPrefixes), notesPage) {
		var holds record.PrefixHolds
		t.decodeNote(n, &holds)
		all = appendHolds(all, n.Name[len(record.HeldPrefixes):], &holds)
	}
	return all
}

// PrefetchControls fetches, in one go, the controls of the records in the queue.
func (t *Tx) PrefetchControls() {
	if t.HasPrefixHolds() {
		t.PrefetchControlsOf(t.store.Ahead())
	}
}

// PrefetchControlsOf fetches, in one go, the controls of the given keys. That is only
// worth it where each read is a round trip.
func (t *Tx) PrefetchControlsOf(keys iter.Seq[string]) {
	if t.rules.Traits.Lease == 0 {
		return
	}
	var names []string
	for key := range keys {
		for _, l := range t.header.HoldLengths {
			if l.Bytes > len(key) {
				break
			}
			if _, known := t.header.holds.get(key[:l.Bytes]); !known {
				names = append(names, record.HeldPrefixes+key[:l.Bytes])
			}
		}
	}
	t.store.Prefetch(union(nil, names))
}
