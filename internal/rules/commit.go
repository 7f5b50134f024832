package rules

// Commit must be the last call of a transaction that may have changed something. It
// checks the edges that were added, and writes the notes that follow from the changes.
func (t *Tx) Commit() error {
	if t.edges != nil {
		if err := t.checkEdges(); err != nil {
			return err
		}
	}
	if !t.Controlled() {
		return t.store.Err()
	}
	t.judgeChangedGroups()
	if t.overfull != nil {
		return t.overfull
	}
	for c := range t.store.Changes() {
		t.listAside(c)
		t.listMember(c)
		t.listLeaver(c)
	}
	if t.counts != nil {
		t.writeCounts()
	}
	if len(t.entries) > 0 {
		t.writeJournal()
	}
	return t.store.Err()
}

// Checkpoint begins a piece of work that may meet a locked record. The piece must get
// anew each record that it changes.
func (t *Tx) Checkpoint() {
	if t.rules.Traits.Lease > 0 { // otherwise nothing is ever locked
		t.store.Checkpoint()
		t.keptEntries = len(t.entries)
		if t.counts != nil {
			t.counts.last = nil
		}
	}
}

// UndoIfLocked takes the piece back if it has met a locked record, and returns that
// record's key.
func (t *Tx) UndoIfLocked() (key string) {
	t.judgeChangedGroups() // which is part of the piece
	key = t.store.Locked()
	if key == "" {
		return ""
	}
	t.store.Undo()
	t.dropEntries(t.keptEntries)
	if t.counts != nil && t.counts.last != nil {
		t.counts.last()
	}
	return key
}
