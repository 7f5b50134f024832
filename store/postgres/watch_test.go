package postgres

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/lapse/lapse/internal/pgtest"
	"github.com/lapse/lapse/retention"
)

func TestThePollAloneFindsTheWorkOfOtherReplicas(t *testing.T) {
	s, delivered := openStore(t, Config{Poll: 20 * time.Millisecond}), new(journal)
	run(t, newEngine(t, s, engineConfig{OnExpire: delivered.handle}))
	silent := openStore(t, Config{Schema: string(s.schema)})
	silent.sql.notify = "SELECT $1::text, $2::bigint, $3::integer, $4::text"
	other := newEngine(t, silent, engineConfig{})
	for _, key := range []string{"a", "b", "c"} {
		put(t, other, atOnce, key)
		delivered.await(t, key)
	}
}

func TestANotificationWakesAReplicaWithAPoolOfOne(t *testing.T) {
	cfg, delivered := Config{Schema: pgtest.Schema(t), Poll: time.Hour}, new(journal)
	s := openStore(t, cfg, connections(1))
	run(t, newEngine(t, s, engineConfig{OnExpire: delivered.handle}))
	other := newEngine(t, openStore(t, cfg), engineConfig{})
	for _, key := range []string{"a", "b", "c"} {
		put(t, other, atOnce, key)
		delivered.await(t, key)
		eventually(t, "it to go", func() bool { return s.count(t, "{schema}.lapse_records") == 0 })
	}
}

func TestWatchListensAgainWhenItsConnectionIsLost(t *testing.T) {
	name := pgtest.Schema(t)
	s := openStore(t, Config{Schema: name, Poll: time.Hour}, setting("application_name", name))
	e := newEngine(t, s, engineConfig{})
	wakes, reports := make(chan bool, 8), make(chan error, 8)
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		(&backend{Store: s, engine: "test"}).Watch(ctx, func() { wakes <- true }, func(err error) { reports <- err })
	})
	receive(t, "the listener", wakes)
	const listener = "pg_stat_activity WHERE application_name = $1 AND query LIKE 'LISTEN%'"
	s.exec(t, "SELECT pg_terminate_backend(pid) FROM "+listener, name)
	wantText(t, receive(t, "a report", reports), "terminating connection")
	receive(t, "the next listener", wakes)
	put(t, e, atOnce, "k")
	receive(t, "the notification", wakes)
	cancel()
	eventually(t, "the listener to go", func() bool { return s.count(t, listener, name) == 0 })
}

// overhear returns a function that reports whether the engine "test" has notified its replicas
// since the last call.
func (s *Store) overhear(t *testing.T) (announced func() bool) {
	conn, err := pgx.ConnectConfig(t.Context(), s.pool.Config().ConnConfig)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	_, err = conn.Exec(t.Context(), "LISTEN "+channel)
	must(t, err)
	return func() (got bool) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		s.exec(t, "SELECT pg_notify($1, $2)", channel, string(s.schema)) // marks the end
		for {
			n, err := conn.WaitForNotification(ctx)
			must(t, err)
			if n.Payload == string(s.schema) {
				return got
			}
			got = got || n.Payload == s.schema.quoted()+".test"
		}
	}
}

func TestOnlyANewEarliestWakeUpWithinAPollIsAnnounced(t *testing.T) {
	s := openStore(t, Config{Poll: time.Hour})
	e, announced := newEngine(t, s, engineConfig{}), s.overhear(t)
	for _, c := range []struct {
		why, key string
		after    time.Duration
		want     bool
	}{
		{"far off", "a", 3 * time.Hour, false},
		{"the earliest", "b", 30 * time.Minute, true},
		{"behind another", "c", 40 * time.Minute, false},
		{"moved later", "b", 35 * time.Minute, false},
		{"moved earlier", "a", 20 * time.Minute, true},
	} {
		put(t, e, retention.Relative(c.after), c.key)
		if got := announced(); got != c.want {
			t.Errorf("%s: announced: %v, want %v", c.why, got, c.want)
		}
	}
}
