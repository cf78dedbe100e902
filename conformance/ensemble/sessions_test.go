package ensemble

import (
	"fmt"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wiretest"
)

func TestASessionMovesToEveryMember(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t)
	for _, first := range r.all {
		path, c := fmt.Sprint("/", first.id), first.connect()
		session := c.Session
		harness.Equal(t, "the top byte of the session", session.Session>>56, int64(first.id))
		before := c.OK(ephemeral(path)).Zxid
		for i, m := range r.all {
			c = m.resume(session)
			stat := c.OK(exists(path)).Stat
			harness.Equal(t, "what was written before the move", stat.Version, int32(i))
			harness.Equal(t, "the owner", stat.EphemeralOwner, session.Session)
			harness.Equal(t, "the zxid, of which a move takes one", c.OK(wire.SetData(path, nil)).Zxid, before+2*int64(i+1))
		}
		for _, m := range r.all {
			wiretest.WantExpired(t, m.addr(), wire.Hello{Timeout: longTimeout, Session: session.Session, Password: make([]byte, 16)})
		}
		c.OK(closeSession)
		for _, m := range r.all {
			wiretest.WantExpired(t, m.addr(), session)
		}
	}
}

func TestTheOldConnectionOfASessionThatMovedIsClosed(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t)
	for _, from := range r.all {
		for _, to := range r.all {
			left := from.connect()
			taken := to.resume(left.Session)
			left.WantClosed()
			taken.OK(wire.SetData("/", nil))
		}
	}
}

func TestWithoutHeartbeatsTheOldConnectionOfASessionThatMovedCannotWrite(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t, "zabkeeper.heartbeatMs=0")
	move := func(from, to *member) (left, taken *client) {
		left = from.connect()
		return left, to.resume(left.Session)
	}
	for _, pair := range [][2]*member{
		{r.follower, r.leader}, {r.follower, r.master}, {r.observer, r.follower}, {r.mastered, r.observer},
	} {
		from, to := pair[0], pair[1]
		for _, read := range []wire.Request{exists("/"), catchUp, ping} {
			left, taken := move(from, to)
			left.OK(read)
			taken.OK(wire.SetData("/", nil))
		}
		for _, write := range []wire.Request{node("/never"), wire.Multi(node("/never"))} {
			left, taken := move(from, to)
			before := taken.zxid()
			left.Post(write)
			left.WantClosed()
			harness.Equal(t, "the zxid after the failure was logged", taken.zxid(), before+1)
			taken.Want(wire.NoNode, exists("/never"))
		}
		left, taken := move(from, to)
		taken.OK(ephemeral("/e"))
		left.OK(closeSession)
		left.WantClosed()
		taken.WantClosed()
		to.connect().Want(wire.NoNode, exists("/e"))
	}
	left, _ := move(r.leader, r.follower) // Only the leader knows of the move.
	left.WantClosed()
}

func TestTheLeaderAloneExpiresSessionsAndHearsOfEveryPing(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t)
	const timeout = 2000
	watcher := r.leader.connect()
	watcher.OK(node("/silent"), node("/pinging"))
	var pinging, silent []*client
	pingAll := func() {
		for _, c := range pinging {
			c.OK(ping)
		}
	}
	open := func(dir string, clients *[]*client) {
		for _, m := range r.learners() {
			pingAll() // On a busy machine, to open all sessions takes longer than their timeout.
			c := m.greet(wire.Hello{Timeout: timeout})
			c.OK(ephemeral(fmt.Sprint(dir, "/", m.id)))
			*clients = append(*clients, c)
		}
	}
	// These sessions are older than the silent ones, so they would expire first if their pings did
	// not count.
	open("/pinging", &pinging)
	open("/silent", &silent)
	harness.Eventually(t, "the ephemerals of silent sessions", func() []string {
		pingAll()
		return watcher.OK(wire.GetChildren("/silent", false)).Names
	}, []string{})
	harness.Equal(t, "the ephemerals of the others", len(watcher.OK(wire.GetChildren("/pinging", false)).Names), len(pinging))
	harness.Equal(t, "sessions expired by the leader", r.leader.metric("stale_sessions_expired"), fmt.Sprint(len(silent)))
	for i, m := range r.learners() {
		silent[i].WantClosed()
		wiretest.WantExpired(t, m.addr(), silent[i].Session)
		harness.Equal(t, "sessions expired by "+m.String(), m.metric("stale_sessions_expired"), "0")
	}
}

func TestALocalSessionStaysOnItsServerAndOwnsNothing(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 1, "localSessionsEnabled=true")
	leader := e.leader()
	for _, m := range e {
		witness := m.connect()
		before := witness.zxid()
		c := m.connect()
		harness.Equal(t, "the zxid of its first write", c.OK(node(fmt.Sprint("/", m.id))).Zxid, before+1)
		harness.Equal(t, "the zxid of the refusal", c.Want(wire.EphemeralOnLocalSession, ephemeral("/e")).Zxid, before+2)
		inMulti := wire.SessionExpired // As in Apache, whose leader cannot tell a local session from a session that has ended.
		if m == leader {
			inMulti = wire.EphemeralOnLocalSession
		}
		harness.Equal(t, "the result in a multi", c.Want(wire.OK, wire.Multi(ephemeral("/e"))).Items[0].Err, inMulti)
		wiretest.WantExpired(t, e.without(m)[0].addr(), c.Session)
		m.resume(c.Session).OK(closeSession)
		wiretest.WantExpired(t, m.addr(), c.Session)

		brief := m.greet(wire.Hello{Timeout: 1})
		brief.WantClosed()
		wiretest.WantExpired(t, m.addr(), brief.Session)
		harness.Equal(t, "sessions expired by "+m.String(), m.metric("stale_sessions_expired"), "1")
		harness.Equal(t, "the zxid after both have ended", witness.zxid(), before+3)
	}
	harness.Equal(t, "global sessions", leader.metric("global_sessions"), "0")
}

func TestAnEphemeralUpgradesALocalSession(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t, "localSessionsEnabled=true", "localSessionsUpgradingEnabled=true")
	for _, m := range r.all {
		for _, create := range []wire.Request{ephemeral("/e"), wire.Multi(wire.SetData("/", nil), ephemeral("/e"))} {
			c := m.connect()
			before := c.zxid()
			stat := c.OK(create, ephemeral("/second"), exists("/second")).Stat
			harness.Equal(t, "the owner", stat.EphemeralOwner, c.Session.Session)
			harness.Equal(t, "the zxid after one createSession", stat.Czxid, before+3)
			r.all.without(m)[0].resume(c.Session).OK(exists("/e"), closeSession)
		}
	}

	local, upgraded := r.follower.connect(), r.follower.connect()
	upgraded.OK(ephemeral("/e"))
	r.leader.stop()
	local.OK(node("/held"))
	upgraded.OK(exists("/e"))

	// A local session ends when its server has to let its clients go.
	r.master.stop()
	local.WantClosed()
	r.master.start()
	r.all[:3].leader()
	wiretest.WantExpired(t, r.follower.addr(), local.Session)
	r.follower.resume(upgraded.Session).OK(exists("/e"))
}

func TestReadOnlyModeLastsUntilThereIsAQuorum(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0, "-Dreadonlymode.enabled=true", "localSessionsEnabled=true", "localSessionsUpgradingEnabled=true")
	m := e[0]
	global := m.connect()
	seen := global.OK(wire.Create("/a", []byte("data"), wire.Ephemeral)).Zxid
	e[1:].stop()
	global.WantClosed()
	m.awaitMode("read-only")
	harness.Equal(t, "isro", m.word("isro"), "ro")
	harness.Equal(t, "server_state", m.metric("server_state"), "read-only")

	m.wantTurnedAway(wire.Hello{Timeout: longTimeout})
	m.wantTurnedAway(wire.Hello{Timeout: longTimeout, Short: true})
	resumed := global.Session
	resumed.ReadOnly = true
	m.wantTurnedAway(resumed)

	willing := wire.Hello{Timeout: longTimeout, LastZxid: seen, ReadOnly: true}
	c := m.greet(willing)
	harness.Equal(t, "the handshake says read-only", c.Session.ReadOnly, true)
	harness.Equal(t, "the data", string(c.OK(wire.GetData("/a", true)).Data), "data")
	c.OK(wire.Req(wire.OpMultiRead, []wire.Request{wire.GetData("/a", false)}), ping)
	for _, req := range []wire.Request{node("/b"), ephemeral("/b"), wire.Delete("/a"), wire.Multi(node("/b")), catchUp} {
		c.Want(wire.NotReadOnly, req)
	}
	m.greet(willing).OK(closeSession)

	e[1].start()
	c.WantClosed()
	e.leader()
	harness.Equal(t, "isro", m.word("isro"), "rw")
	harness.Equal(t, "the handshake says read-only", m.greet(willing).Session.ReadOnly, false)
	m.resume(global.Session).OK(node("/b"), exists("/a"))
}
