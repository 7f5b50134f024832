package bolt

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/lapse/lapse/clock"
	"github.com/lapse/lapse/internal/driver"
	"github.com/lapse/lapse/internal/record"
)

// An engine is what the backends of one name share.
type engine struct {
	store     *Store
	bucket    []byte
	abandoned []record.Ticket // the claims from before the Store was opened
	lastID    atomic.Uint64   // ahead of the file's after a transaction that failed
	backends  atomic.Int64    // how many have been opened

	mu       sync.Mutex
	watchers map[*watcher]struct{}
}

type watcher struct {
	backend *backend
	wake    func()
}

// A backend is a [driver.Backend].
type backend struct {
	*engine
	clock clock.Clock
}

// openBackend is a [driver.Opener].
func (s *Store) openBackend(ctx context.Context, name string, c clock.Clock) (driver.Backend, error) {
	var e *engine
	err := s.write(ctx, func(g *group) error {
		known := s.engines[name]
		e = cmp.Or(known, &engine{store: s, bucket: []byte(enginePrefix + name), watchers: make(map[*watcher]struct{})})
		// A name may be known and lack its buckets, if their commit failed.
		g.err = s.guard(func() error { return g.createTables(e.bucket) })
		if g.err != nil || known != nil {
			return g.err
		}
		// No backend has this name yet, so no claim under it is this Store's.
		return s.guard(func() error {
			snap := snapshot{engine: e, tx: g.tx}
			for k, v := range snap.ascend(claims, nil) {
				e.abandoned = append(e.abandoned, parseClaim(k, v))
			}
			e.lastID.Store(snap.totals().lastID)
			s.engines[name] = e
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	e.backends.Add(1)
	return &backend{e, c}, nil
}

// createTables makes an engine's buckets, unless they exist.
func (g *group) createTables(name []byte) error {
	switch root := g.tx.Bucket(name); {
	case root == nil:
	case root.Bucket([]byte(tableNames[notes])) == nil: // a release that kept none made it
		g.dirty = true
		_, err := root.CreateBucket([]byte(tableNames[notes]))
		return err
	default:
		return nil
	}
	g.dirty = true
	root, err := g.tx.CreateBucket(name)
	if err != nil {
		return err
	}
	for _, name := range &tableNames {
		if _, err := root.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	return root.Bucket([]byte(tableNames[summary])).Put([]byte(totalsKey), new(totals).value())
}

func (b *backend) now() record.Instant { return record.At(b.clock.Now()) }

// Traits implements [driver.Backend].
func (b *backend) Traits() driver.Traits {
	return driver.Traits{StepSize: 1024, Abandoned: b.abandoned}
}

// Update implements [driver.Backend].
func (b *backend) Update(ctx context.Context, h driver.Hint, fn func(*driver.Tx) error) error {
	var news bool // for the other backends
	err := b.store.write(ctx, func(g *group) error {
		snap, tx := &snapshot{engine: b.engine, tx: g.tx}, &b.store.tx
		tx.Begin(source{snap, &b.store.decoder}, b.now())
		defer tx.End()
		if err := run(tx, fn); err != nil || !tx.Dirty() {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		news = !tx.Earliest().IsZero() || h.Gate == driver.Exclusive
		return g.save(snap, tx, h)
	})
	if err == nil && news {
		b.wakeOthers()
	}
	return err
}

// View implements [driver.Backend].
func (b *backend) View(ctx context.Context, _ driver.Hint, fn func(*driver.Tx) error) error {
	return b.read(ctx, func(snap *snapshot) error {
		var tx driver.Tx
		tx.Begin(source{snap, new(record.Decoder)}, b.now())
		return run(&tx, fn)
	})
}

// run prefers the source's error to fn's, which may only be its consequence: a
// record on a damaged page looks absent.
func run(tx *driver.Tx, fn func(*driver.Tx) error) error {
	err := fn(tx)
	return cmp.Or(tx.Err(), err)
}

// Claimed implements [driver.ClaimLister].
func (b *backend) Claimed(ctx context.Context) (keys []string, err error) {
	err = b.read(ctx, func(snap *snapshot) error {
		return b.store.guard(func() error {
			for k := range snap.ascend(claims, nil) {
				keys = append(keys, parseKey(k))
			}
			return nil
		})
	})
	return keys, err
}

// Watch implements [driver.Backend].
func (b *backend) Watch(ctx context.Context, wake func(), _ func(error)) {
	w := &watcher{b, wake}
	b.mu.Lock()
	b.watchers[w] = struct{}{}
	b.mu.Unlock()
	if b.backends.Load() > 1 {
		wake() // for what the others wrote since the caller last looked
	}
	<-ctx.Done()
	b.mu.Lock()
	delete(b.watchers, w)
	b.mu.Unlock()
}

func (b *backend) wakeOthers() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for w := range b.watchers {
		if w.backend != b {
			w.wake()
		}
	}
}
