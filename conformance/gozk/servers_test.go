package gozk

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/server/servertest"
)

// servers is what a test runs against, whether that is one server or an ensemble.
type servers struct {
	addrs []string
	// disrupt breaks every client's connection, and keeps the data and the sessions.
	disrupt func()
	// expire ends a session as its timeout would.
	expire func(session int64)
}

// onEach runs a test once for each way to deploy servers and disrupt them.
// The settings are those of servertest.Start.
func onEach(t *testing.T, test func(*testing.T, servers), settings ...string) {
	t.Parallel()
	t.Run("cut", func(t *testing.T) {
		t.Parallel()
		s := servertest.Start(t, settings...)
		test(t, servers{[]string{s.Addr()}, s.CutConnections, s.ExpireSession})
	})
	t.Run("restart", func(t *testing.T) {
		t.Parallel()
		s := servertest.Start(t, settings...)
		test(t, servers{[]string{s.Addr()}, s.Restart, s.ExpireSession})
	})
	t.Run("failover", func(t *testing.T) {
		t.Parallel()
		e := servertest.StartEnsemble(t, 3, settings...)
		test(t, servers{e.Addrs(), func() { failOver(e) }, e.ExpireSession})
	})
}

// failOver stops the leader, lets the other members elect a new leader, and starts the old leader
// again.
func failOver(e *servertest.Ensemble) {
	leader := e.Leader()
	leader.Stop()
	e.Wait()
	leader.Restart()
	e.Wait()
}
