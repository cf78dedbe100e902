//go:build apps

package clickhouse

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// inOrder makes a replica connect to the first of its servers that answers. By default it picks one at random.
var inOrder = settings{client: "<zookeeper_load_balancing>in_order</zookeeper_load_balancing>"}

// impatient gives up a silent server after 4 s. With the default timeouts that takes 30 s, and the next try at it 10 s.
var impatient = settings{client: inOrder.client + "<session_timeout_ms>4000</session_timeout_ms><operation_timeout_ms>2000</operation_timeout_ms>"}

// TestLossOfTheLeader has a replica on each member. Those on the followers must not notice. ClickHouse never resumes a
// session, so the one on the leader gets a new session, and its own retries carry the insert through.
func TestLossOfTheLeader(t *testing.T) {
	for _, how := range []harness.Loss{harness.Killed, harness.Frozen} {
		t.Run(string(how), func(t *testing.T) {
			e := serve(t, harness.ZabKeeper)
			leader := leaderOf(t, e)
			followers := e.Without(leader)
			a := startEngine(t, "a", inOrder, followers[0].Addr, followers[1].Addr, leader.Addr)
			b := startEngine(t, "b", inOrder, followers[1].Addr, followers[0].Addr, leader.Addr)
			c := startEngine(t, "c", impatient, leader.Addr, followers[0].Addr, followers[1].Addr)
			ws := startWriters(t, a, b, c)

			// This ephemeral belongs to the session, and a table that was read-only creates it anew.
			active := func(e *engine) *wire.Stat {
				reply := ask(t, followers[0], wire.Exists("/t/replicas/"+e.name+"/is_active", false))
				harness.Equal(t, "is_active of replica "+e.name, reply.Err, wire.OK)
				return reply.Stat
			}
			before := map[*engine]*wire.Stat{a: active(a), b: active(b)}

			if how == harness.Killed {
				leader.Kill()
			} else {
				harness.Check(t, leader.Freeze())
			}
			ws.awaitProgress(t)
			if how == harness.Killed {
				harness.Check(t, leader.Start(harness.ZabKeeper))
			} else {
				harness.Check(t, leader.Thaw())
			}
			harness.AwaitMode(t, leader, "follower")
			ws.awaitProgress(t)
			ws.finish(t)

			for e, stat := range before {
				harness.Equal(t, "the sessions of replica "+e.name, e.sessions(t), "1")
				harness.Equal(t, "is_active of replica "+e.name, active(e), stat)
				e.want(t, "SELECT value FROM system.events WHERE event = 'ZooKeeperHardwareExceptions' SETTINGS system_events_show_zero_values = 1", "0")
			}
			if c.sessions(t) == "1" {
				t.Error("replica c has kept its session, so it was not connected to the leader")
			}
			harness.Equal(t, "the extensions that replica c has found again", c.features(), allFeatures)
			for _, s := range e {
				harness.WantNoDigestMismatch(t, s)
			}
		})
	}
}

// TestRollingSwap replaces Apache under a running ClickHouse as the manual says, and goes back.
func TestRollingSwap(t *testing.T) {
	e := serve(t, harness.Apache39)
	r := record(t, e...)
	a, b := startEngine(t, "a", settings{}, r.addrs...), startEngine(t, "b", settings{}, r.addrs...)
	ws := startWriters(t, a, b)
	checks := use{wire.OpCheckNotExists, wire.OpMulti}
	wantFeatures := func(features []string) {
		t.Helper()
		r.take()
		ws.awaitProgress(t)
		harness.Equal(t, "whether inserts use checkNotExists", r.take()[checks] > 0, features != nil)
		for _, w := range ws.all {
			harness.Equal(t, "the extensions that replica "+w.name+" has found", w.features(), features)
		}
	}
	roll := func(to harness.Kind) {
		leader := leaderOf(t, e)
		for _, s := range append(e.Without(leader), leader) {
			harness.WantNoDigestMismatch(t, s)
			_, err := s.Stop()
			harness.Check(t, err)
			ws.awaitProgress(t)
			harness.Check(t, s.Start(to))
			ws.awaitProgress(t)
		}
	}

	wantFeatures(nil)
	roll(harness.ZabKeeper)
	wantFeatures(allFeatures)
	// What these leave in the logs, Apache must be able to read.
	a.run(t, createDatabase...)
	a.run(t, "DROP DATABASE d SYNC")
	roll(harness.Apache39)
	wantFeatures(nil)
	ws.finish(t)
	for _, s := range e {
		harness.Equal(t, "the dropped database", ask(t, s, wire.Exists("/d", false)).Err, wire.NoNode)
		harness.WantNoDigestMismatch(t, s)
	}
}
