package postgres

import (
	"strings"
	"sync"
	"time"
)

const (
	// A period of a recall ends after this long, or once it has this many bytes.
	recallPeriod = time.Minute
	periodBytes  = 4 << 20

	maxRecalledValue = 1 << 10
	premiseBytes     = 96 // what one takes in a recall, besides its key and its record
)

// A recall keeps a premise for each key that has lately been touched. It forgets each within
// two periods, so it is bounded, and keeps no copy of a deleted object for long.
type recall struct {
	mu            sync.Mutex
	recent, older map[string]*premise // of this period, and of the last
	bytes         int                 // that this period has added
	timer         *time.Timer         // nil while both maps are empty
}

// take returns the premise for key, or nil, and forgets it.
func (r *recall) take(key string) *premise {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.recent[key]; p != nil {
		delete(r.recent, key)
		r.bytes -= p.size(key)
		return p
	}
	p := r.older[key]
	delete(r.older, key)
	return p
}

func (r *recall) keep(key string, p *premise) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bytes >= periodBytes {
		r.endPeriodLocked()
	}
	if r.recent == nil {
		r.recent = make(map[string]*premise)
	}
	r.recent[strings.Clone(key)] = p // key may be part of a large string
	r.bytes += p.size(key)
	if r.timer == nil {
		r.timer = time.AfterFunc(recallPeriod, r.tick)
	}
}

func (p *premise) size(key string) int { return premiseBytes + len(key) + cap(p.stored) }

func (r *recall) endPeriodLocked() { r.recent, r.older, r.bytes = nil, r.recent, 0 }

func (r *recall) tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endPeriodLocked()
	if len(r.older) == 0 {
		r.older, r.timer = nil, nil
		return
	}
	r.timer.Reset(recallPeriod)
}
