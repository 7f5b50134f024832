package rotation

import "context"

// Leftovers counts all that r remembers, in its Engine and beside it.
func (r *Rotator[V]) Leftovers(ctx context.Context) (int, error) {
	s, err := r.engine.Stats(ctx)
	return s.Objects + len(r.turns.keys), err
}
