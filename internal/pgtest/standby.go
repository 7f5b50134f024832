package pgtest

import (
	"fmt"
	"os"
	"testing"
)

// NewStandby starts a server that replicates s, and removes it when the test ends.
func (s *Server) NewStandby(t testing.TB) *Server {
	t.Helper()
	standby, err := create(os.TempDir(), s.settings, func(standby *Server) error {
		return standby.run("pg_basebackup", "--pgdata=data", "--dbname="+s.URL(), "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	})
	require(t, err, "")
	t.Cleanup(standby.remove)
	return standby
}

// Promote makes a standby take writes, and waits until it does. It has all that its
// primary committed only if that was shut down by [Server.Stop].
func (s *Server) Promote(t testing.TB) {
	t.Helper()
	sql := fmt.Sprintf("DO $$ BEGIN ASSERT pg_promote(true, %.0f), 'the standby was not promoted'; END $$", patience.Seconds())
	require(t, execute(s.URL(), sql), "")
}

// AwaitStandby waits until a standby streams from s, and has replayed all that s
// has committed so far.
func (s *Server) AwaitStandby(t testing.TB) {
	t.Helper()
	require(t, execute(s.URL(), `DO $$ DECLARE goal pg_lsn := pg_current_wal_flush_lsn(); BEGIN
		WHILE NOT EXISTS (SELECT FROM pg_stat_replication WHERE state = 'streaming' AND replay_lsn >= goal) LOOP
			PERFORM pg_sleep(0.01), pg_stat_clear_snapshot();
		END LOOP;
	END $$`), "")
}
