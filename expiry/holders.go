package expiry

import (
	"math/rand/v2"
	"sync"

	"github.com/lapse/lapse/internal/rules"
)

// holders knows the calls of Run and RunDue that are under way. Each has a number
// of its own, which its claims carry.
type holders struct {
	mu        sync.Mutex
	active    map[uint64]bool
	unsettled []rules.Result // that one could not store, for the next to try
}

func (h *holders) join() (id uint64, unsettled []rules.Result) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.active == nil {
		h.active = make(map[uint64]bool)
	}
	id = rand.Uint64()
	h.active[id] = true
	unsettled, h.unsettled = h.unsettled, nil
	return id, unsettled
}

func (h *holders) leave(id uint64, unsettled []rules.Result) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.active, id)
	h.unsettled = append(h.unsettled, unsettled...)
}

func (h *holders) has(id uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.active[id]
}
