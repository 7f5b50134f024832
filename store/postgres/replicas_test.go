package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lapse/lapse/expiry"
	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/internal/pgtest"
)

// A wire stands between a pool and its server, and can fail.
type wire struct {
	writes   atomic.Int64
	bytes    atomic.Int64
	cut      atomic.Bool // nothing is sent
	loseNext atomic.Bool // the next request arrives, and its answer does not
}

var errCut = errors.New("the wire is cut")

func (w *wire) install(c *pgxpool.Config) {
	dial := c.ConnConfig.DialFunc
	c.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	c.ConnConfig.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return &wireConn{conn, w}, nil
	}
}

type wireConn struct {
	net.Conn
	*wire
}

func (c *wireConn) Write(p []byte) (int, error) {
	if c.writes.Add(1); c.cut.Load() {
		c.Close()
		return 0, errCut
	}
	c.bytes.Add(int64(len(p)))
	return c.Conn.Write(p)
}

func (c *wireConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.loseNext.Swap(false) {
		c.Close()
		return 0, errCut
	}
	return n, err
}

func TestTwoReplicasShareDeliveryAndDeliverEachObjectOnce(t *testing.T) {
	t.Parallel()
	cfg, delivered := Config{Schema: pgtest.Schema(t), Poll: 20 * time.Millisecond}, new(journal)
	var both sync.WaitGroup // no handler returns until each replica has one running
	both.Add(2)
	var engines []*engine
	for range 2 {
		arrive := sync.OnceFunc(both.Done)
		e := newEngine(t, openStore(t, cfg), engineConfig{Workers: 4, OnExpire: func(ctx context.Context, ev event) error {
			arrive()
			both.Wait()
			return delivered.handle(ctx, ev)
		}})
		run(t, e)
		t.Cleanup(arrive)
		engines = append(engines, e)
	}
	var keys []string
	for i := range 300 {
		keys = append(keys, fmt.Sprintf("%03d", i))
		put(t, engines[i%2], atOnce, keys[i])
	}
	eventually(t, "all to go", func() bool { return len(listKeys(t.Context(), t, engines[0], expiry.Query{})) == 0 })
	wantKeys(t, slices.Sorted(slices.Values(delivered.lines())), keys...)
}

func TestALeaseIsRenewedWhileItsHandlerRuns(t *testing.T) {
	effort.OnlyLong(t)
	t.Parallel()
	cfg := Config{Schema: pgtest.Schema(t), Lease: 1500 * time.Millisecond, Poll: 20 * time.Millisecond}
	started, ended, stolen := make(chan struct{}, 8), make(chan error, 8), new(journal)
	slow := newEngine(t, openStore(t, cfg), engineConfig{OnExpire: func(ctx context.Context, _ event) error {
		started <- struct{}{}
		time.Sleep(2 * cfg.Lease)
		ended <- ctx.Err()
		return nil
	}})
	other := newEngine(t, openStore(t, cfg), engineConfig{OnExpire: stolen.handle})
	put(t, other, atOnce, "k")
	run(t, slow)
	receive(t, "the handler", started)
	run(t, other)
	wantErr(t, other.Hold(t.Context(), "k", "late"), expiry.ErrExpiring)
	must(t, receive(t, "the handler's end", ended))
	eventually(t, "k to go", func() bool { return len(listKeys(t.Context(), t, other, expiry.Query{})) == 0 })
	wantKeys(t, stolen.lines())
}

func TestALostLeaseEndsItsHandlersContextFirstAndDropsItsResult(t *testing.T) {
	t.Parallel()
	cfg := Config{Schema: pgtest.Schema(t), Lease: time.Second, Poll: 20 * time.Millisecond}
	w, started, mended := new(wire), make(chan context.Context, 8), make(chan struct{})
	mend := sync.OnceFunc(func() {
		w.cut.Store(false)
		close(mended)
	})
	defer mend()
	lost := newEngine(t, openStore(t, cfg, w.install), engineConfig{OnExpire: func(ctx context.Context, _ event) error {
		w.cut.Store(true)
		started <- ctx
		<-mended
		return nil
	}})
	put(t, lost, atOnce, "k")
	stop := run(t, lost)
	first := receive(t, "the first handler", started)

	second := make(chan event, 8)
	other := newEngine(t, openStore(t, cfg), engineConfig{OnExpire: func(_ context.Context, ev event) error {
		if first.Err() == nil {
			t.Error("the second handler started while the context of the first was live")
		}
		second <- ev
		return expiry.Snooze(time.Hour)
	}})
	stopOther := run(t, other)
	if ev := receive(t, "the second handler", second); ev.Claim != 2 || ev.Attempt != 2 {
		t.Errorf("the second event is %+v", ev)
	}
	stopOther()
	mend()
	stop() // which settles the stale success
	get(t, other, "k")
}

func TestAReplicaFrozenInATransactionLosesItsLocks(t *testing.T) {
	effort.OnlyLong(t)
	t.Parallel()
	e := newEngine(t, openStore(t, Config{Lease: time.Second}), engineConfig{})
	put(t, e, inAnHour, "k")
	err := e.Update(t.Context(), func(tx *engineTx) error {
		must(t, tx.Hold("k", "frozen"))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		must(t, e.Hold(ctx, "k", "other"))
		return nil
	})
	if err == nil {
		t.Error("the frozen transaction committed")
	}
	wantKeys(t, get(t, e, "k").Holds, "other")
}

func TestCallsFailAndRunRecoversWhenTheDatabaseGoesAway(t *testing.T) {
	effort.OnlyLong(t)
	t.Parallel()
	server := pgtest.NewServer(t)
	s, err := Open(t.Context(), pgtest.Connect(t, server.URL()), Config{Poll: 20 * time.Millisecond, Lease: time.Second})
	must(t, err)
	for name, halt := range map[string]func(){"stop": server.Stop, "crash": server.Crash} {
		delivered, log := new(journal), new(journal)
		e := newEngine(t, s, engineConfig{OnExpire: delivered.handle, Logger: log.logger()})
		must(t, e.Put(t.Context(), object{Key: name, Policy: atOnce, Holds: []string{"h"}}))
		stop := run(t, e)
		halt()
		if _, err := e.Get(t.Context(), name); err == nil || errors.Is(err, expiry.ErrNotFound) {
			t.Errorf("Get without a database: %v", err)
		}
		if e.Put(t.Context(), object{Key: "refused", Policy: atOnce}) == nil {
			t.Error("Put succeeded without a database")
		}
		log.await(t, "the store failed")
		server.Start(t)
		eventually(t, "a call to succeed", func() bool { return e.Release(t.Context(), name, "h") == nil })
		delivered.await(t, name)
		stop()
		wantKeys(t, delivered.lines(), name)
	}
}

func TestCascadesRacingWithCallsOnThreeReplicasLeaveNothingAndSpareWhatIsHeld(t *testing.T) {
	t.Parallel()
	const owners, clients = 20, 3
	cfg, delivered := Config{Schema: pgtest.Schema(t), Poll: 20 * time.Millisecond}, new(journal)
	var (
		s        *Store
		wg       sync.WaitGroup
		accepted journal
	)
	for client := range clients {
		s = openStore(t, cfg)
		e := newEngine(t, s, engineConfig{OnExpire: delivered.handle})
		run(t, e)
		for i := 0; client == 0 && i < owners; i++ {
			key := fmt.Sprint(i)
			must(t, e.Put(t.Context(), object{Key: key, Policy: inAnHour, Cascade: expiry.Cascade(i % 2)}))
			fmt.Fprint(&accepted, key)
		}
		// done reports whether a call succeeded, and was not merely too late.
		done := func(err error) bool {
			if err != nil && !errors.Is(err, expiry.ErrExpiring) && !errors.Is(err, expiry.ErrNotFound) {
				t.Error(err)
			}
			return err == nil
		}
		wg.Go(func() {
			var held []string
			for i := range owners * 4 {
				key, owner := fmt.Sprint(client, "/", i), i/4
				if done(e.Put(t.Context(), object{Key: key, Policy: inAnHour, Owners: []string{fmt.Sprint(owner), fmt.Sprint(min(owner+1, owners-1))}})) {
					fmt.Fprint(&accepted, key)
				}
				if i%4 == 3 {
					done(e.Expire(t.Context(), fmt.Sprint(owner)))
				}
				if old := fmt.Sprint(client, "/", i-5); i%3 == 0 && done(e.Hold(t.Context(), old, "h")) {
					held = append(held, old)
				}
			}
			for _, key := range held {
				if slices.Contains(delivered.lines(), key) || !done(e.Release(t.Context(), key, "h")) {
					t.Errorf("%q went though it was held", key)
				}
			}
		})
	}
	wg.Wait()
	eventually(t, "all to go", func() bool { return s.count(t, "{schema}.lapse_records")+s.count(t, "{schema}.lapse_edges") == 0 })
	wantKeys(t, slices.Sorted(slices.Values(delivered.lines())), slices.Sorted(slices.Values(accepted.lines()))...)
}
