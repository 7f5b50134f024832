package expiry

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/lapse/lapse/internal/rules"
)

// holders knows the calls of Run and RunDue that are under way. Each has a number
// of its own, which its claims carry.
type holders struct {
	mu        sync.Mutex
	active    map[uint64]bool
	unsettled []rules.Result // that one could not store, for another to try
	waiting   atomic.Bool    // there are some
}

func (h *holders) join() (id uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.active == nil {
		h.active = make(map[uint64]bool)
	}
	id = rand.Uint64()
	h.active[id] = true
	return id
}

// adopt takes the results that are unsettled.
func (h *holders) adopt() (unsettled []rules.Result) {
	if !h.waiting.Load() {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waiting.Store(false)
	unsettled, h.unsettled = h.unsettled, nil
	return unsettled
}

func (h *holders) leave(id uint64, unsettled []rules.Result) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.active, id)
	h.unsettled = append(h.unsettled, unsettled...)
	h.waiting.Store(len(h.unsettled) > 0)
}

func (h *holders) has(id uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.active[id]
}
