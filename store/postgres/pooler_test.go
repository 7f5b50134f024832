package postgres

import (
	"testing"

	"github.com/lapse/lapse/internal/effort"
	"github.com/lapse/lapse/internal/pgtest"
)

func TestAStoreWorksBehindPgBouncerInTransactionMode(t *testing.T) {
	effort.OnlyLong(t)
	t.Parallel()
	url := pgtest.NewServer(t, "fsync=off").NewPooler(t)
	proxy := pgtest.NewProxy(t, url)
	open := func(t *testing.T, schema string) *Store {
		s, err := Open(t.Context(), pgtest.Connect(t, url, proxy.Route, connections(4), pings(false)), Config{Schema: schema, Lease: 3 * minTimeout})
		must(t, err)
		return s
	}

	t.Run("every statement runs", func(t *testing.T) {
		s := open(t, "statements")
		exercise(t, s)
		exhaustPool(t, s)
		must(t, renewal(s))
	})
	t.Run("a load is streamed", func(t *testing.T) { loadOverATakenKey(t, open(t, "loads"), true) })
	t.Run("each Run is told that it only polls", func(t *testing.T) {
		s := open(t, "polls")
		for range 2 {
			sub := s.listener.subscribe("payload")
			t.Cleanup(func() { s.listener.unsubscribe(sub) })
			wantErr(t, receive(t, "a report", sub.trouble), errPooler)
		}
	})
	t.Run("calls that wait are left alone", func(t *testing.T) { outlastTheWatchdog(t, open(t, "waits")) })
	t.Run("silence is noticed", func(t *testing.T) {
		s := open(t, "silence")
		e := newEngine(t, s, engineConfig{})
		fillPool(t, s)
		proxy.Silence()
		wantErr(t, receive(t, "the call", started(putting(e, "k"))), errSilent)
		put(t, e, inAnHour, "k")
	})
}
