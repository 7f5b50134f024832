package bolt

import (
	"errors"
	"fmt"
	"testing"

	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

func (l *lineup) backend() *backend { return &backend{l.s.engines["test"], l.clock} }

// edit changes the records of some keys, in a transaction with the given hint.
func (l *lineup) edit(h driver.Hint, keys []string, change func(*record.Record)) *outcome {
	return start(func() error {
		return l.backend().Update(l.Context(), h, func(tx *driver.Tx) error {
			for _, key := range keys {
				r := tx.Get(key)
				change(r)
				tx.Save(r)
			}
			return nil
		})
	})
}

func (l *lineup) putAll(keys []string) *outcome {
	return l.update(func(tx *txn) (err error) {
		for _, key := range keys {
			err = errors.Join(err, tx.Put(plain(key)))
		}
		return err
	})
}

func TestOnlyTheFrontOfTheQueueIsLeftThinlyFilled(t *testing.T) {
	var old, mostOfOld, fresh []string
	for i := range 1000 {
		old, fresh = append(old, fmt.Sprint("old", i)), append(fresh, fmt.Sprint("new", i))
		if i%8 != 0 {
			mostOfOld = append(mostOfOld, old[i])
		}
	}
	step := driver.Hint{Queue: 1}
	remove := func(r *record.Record) { *r = record.Record{Key: r.Key} }
	for name, commit := range map[string]func(*lineup) []*outcome{
		"a step, and a load beside it": func(l *lineup) []*outcome {
			return []*outcome{l.edit(step, old[:1], remove), l.putAll(fresh)}
		},
		"a step that changes nothing, and a load beside it": func(l *lineup) []*outcome {
			return []*outcome{l.edit(step, old[:1], func(*record.Record) {}), l.putAll(fresh)}
		},
		"a step that puts wake-ups off": func(l *lineup) []*outcome {
			return []*outcome{l.edit(step, old, func(r *record.Record) { r.Wake.Sec++ })}
		},
		"a call that removes keys here and there": func(l *lineup) []*outcome {
			return []*outcome{l.edit(driver.Hint{}, mostOfOld, remove)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inLineup(t, func(l *lineup) {
				load := l.putAll(old)
				l.run()
				l.closeGate()
				calls := commit(l)
				l.run()
				l.wantReturned(nil, append(calls, load)...)
				l.wantCommits(2)
				must(l, l.backend().read(l.Context(), func(snap *snapshot) error {
					if stats := snap.table(byWake).Stats(); stats.LeafInuse < stats.LeafAlloc/4 {
						l.Errorf("%d entries use %d bytes of %d", stats.KeyN, stats.LeafInuse, stats.LeafAlloc)
					}
					return nil
				}))
			})
		})
	}
}
