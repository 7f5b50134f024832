package rules

import (
	"fmt"
	"slices"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// Some changes concern more records than one transaction may touch. They leave a task
// in the store, and delivery works it off between its steps, a piece at a time. Every
// piece is safe to repeat, so how far a task has come is kept only in memory: after a
// restart, or on another replica, it starts again and finds less to do.

// notesPage is how many notes of a list are read at a time.
const notesPage = 256

// Progress is how far a process has come with a task. It starts as zero.
type Progress struct {
	Position record.Position // in the queue
	after    string          // the last note of a list that was dealt with
	skipped  bool            // one of those was left, since its record was locked
	stamp    uint64
	walk     *walk
}

// addTask stores a task under a new ID.
func (t *Tx) addTask(task record.Task) record.Task {
	task.ID = t.store.NextID()
	t.writeTask(&task)
	return task
}

func (t *Tx) writeTask(task *record.Task) {
	t.writeNote(task.Name(), task)
	t.noteDuty(record.Max(task.At, record.First))
}

func (t *Tx) endTask(task *record.Task) { t.store.SetNote(task.Name(), nil) }

// noteDuty records that the transaction gives delivery something to do at the given
// time, other than a record.
func (t *Tx) noteDuty(at record.Instant) { t.duty = record.Sooner(t.duty, at) }

// Duty returns the earliest such time, or none.
func (t *Tx) Duty() record.Instant { return t.duty }

// NextTask returns the task that comes first, or nil.
func (t *Tx) NextTask() *record.Task {
	first, ok := t.store.FirstNote(record.Tasks)
	if !ok {
		return nil
	}
	task := new(record.Task)
	if !t.decodeNote(first, task) {
		return nil
	}
	return task
}

// Behind reports whether a task is due.
func (t *Tx) Behind() bool {
	task := t.NextTask()
	return task != nil && !t.now.Before(task.At)
}

// RescueIsPutOff reports whether a task that may rescue an owner has met a lock and been given
// a time, by which it now waits behind the first task or is the first.
func (t *Tx) RescueIsPutOff(first *record.Task) bool {
	return !t.now.Before(first.At) && slices.ContainsFunc(t.timedTasks(notesPage), func(n driver.Note) bool {
		var task record.Task
		t.decodeNote(n, &task)
		return task.Kind == record.Revise || task.Kind == record.Unwind || task.Kind == record.Untrack
	})
}

// timedTasks returns the first n tasks that have a time, and are due.
func (t *Tx) timedTasks(n int) []driver.Note {
	return t.store.Notes((&record.Task{At: record.First}).Name(), (&record.Task{At: t.now.Add(1)}).Name(), n)
}

// TaskHint returns the hint for a piece of a task. Like a step, it obeys the controls
// that it reads, and waits for no record.
func TaskHint(task *record.Task) driver.Hint {
	h := driver.Hint{Own: true, Impatient: true, Gate: driver.Shared, Notes: []string{task.Name()}, Seize: []string{record.Tasks}}
	switch task.Kind {
	case record.EndPause:
		h.Gate = driver.Exclusive
	case record.RemovePages:
		h.Seize = []string{record.JournalNote}
	}
	return h
}

// DoTask does a piece of a task, unless that is done. It reports false if another
// transaction was in the way.
func (t *Tx) DoTask(seen *record.Task, p *Progress) (progressed bool) {
	if t.Importing() { // it began after delivery had chosen the task
		return true
	}
	if seen.Kind == record.RemovePages {
		return t.removePages()
	}
	if !t.store.Seize(record.Tasks) {
		return false
	}
	if seen.Kind == record.Patrol {
		t.patrol(p)
		return true
	}
	task := new(record.Task)
	if !t.readNote(seen.Name(), task) {
		return true
	}
	switch task.Kind {
	case record.SetAside:
		t.setAsideSome(task, p)
	case record.BringBack:
		return t.bringBackSome(task, p)
	case record.Unwind, record.Untrack:
		return t.unwindForTask(task, p)
	case record.Revise:
		return t.reviseSome(task, p)
	case record.EndPause:
		t.endPauseForTask(task)
	case record.Judge:
		return t.judgeForTask(task)
	case record.ForgetEdges:
		if !t.forgetSomeEdges(task.Generation) {
			t.endTask(task)
		}
	default:
		t.store.Fail(fmt.Errorf("a task of kind %d cannot be done: %w", task.Kind, record.ErrNewer))
	}
	return true
}

// workOffList does a piece of a task that empties a range of notes, each of which
// points to a record. It calls each with the name of a note and its key.
func (t *Tx) workOffList(task *record.Task, p *Progress, from, before string, each func(name, key string)) (progressed bool) {
	n := notesPage
	if t.rules.Traits.Lease > 0 { // each piece costs round trips, and holds up no call on another record
		n = t.rules.Traits.StepSize
	}
	page := t.store.Notes(max(from, p.after+"\x00"), before, n)
	if len(page) == 0 && p.skipped {
		t.requeue(task)
		return false
	}
	if len(page) == 0 {
		t.endTask(task)
		return true
	}
	keys := t.pointees(page)
	t.store.PrefetchRecords(keys)
	for i := 0; i < len(page) && (i == 0 || !t.heavy()); i++ {
		t.Checkpoint()
		each(page[i].Name, keys[i])
		t.store.SetNote(page[i].Name, nil)
		if t.UndoIfLocked() != "" {
			p.skipped = true
		}
		p.after = page[i].Name
	}
	return true
}

// pointees returns what a page of pointers point to.
func (t *Tx) pointees(page []driver.Note) []string {
	to := make([]string, len(page))
	for i, n := range page {
		var p record.Pointer
		t.decodeNote(n, &p)
		to[i] = p.To
	}
	return to
}

// requeue puts a task that has met a lock behind the others that are due.
func (t *Tx) requeue(task *record.Task) {
	t.endTask(task)
	later := *task
	later.At = record.Instant{} // a time is given only when it must be: the clock may be wrong
	if len(t.timedTasks(1)) > 0 {
		later.At = t.now
	}
	t.addTask(later)
}
