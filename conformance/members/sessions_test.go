package members

import (
	"fmt"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func TestASessionMovesToEveryMember(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t)
	for _, first := range r.all {
		path, c := fmt.Sprint("/", first.id), first.connect()
		session := c.session
		equal(t, "the top byte of the session", session.Session>>56, int64(first.id))
		before := c.ok(ephemeral(path)).Zxid
		for i, m := range r.all {
			c = m.resume(session)
			stat := c.ok(exists(path)).Stat
			equal(t, "what was written before the move", stat.Version, int32(i))
			equal(t, "the owner", stat.EphemeralOwner, session.Session)
			equal(t, "the zxid, of which a move takes none", c.ok(wire.SetData(path, nil)).Zxid, before+int64(i)+1)
		}
		for _, m := range r.all {
			m.wantExpired(wire.Hello{Timeout: longTimeout, Session: session.Session, Password: make([]byte, 16)})
		}
		c.ok(closeSession)
		for _, m := range r.all {
			m.wantExpired(session)
		}
	}
}

func TestTheOldConnectionOfASessionThatMoved(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t)
	move := func(from, to *member) (left, taken *client) {
		left = from.connect()
		return left, to.resume(left.session)
	}
	for _, pair := range [][2]*member{
		{r.follower, r.leader}, {r.follower, r.master}, {r.observer, r.follower}, {r.mastered, r.observer},
		{r.leader, r.follower}, {r.leader, r.mastered},
	} {
		from, to := pair[0], pair[1]
		for _, read := range []wire.Request{exists("/"), catchUp, ping} {
			left, taken := move(from, to)
			if from == r.leader {
				left.send(read)
				left.wantClosed()
			} else {
				left.ok(read)
			}
			taken.ok(wire.SetData("/", nil))
		}
		for _, write := range []wire.Request{node("/never"), wire.Multi(node("/never"))} {
			left, taken := move(from, to)
			before := taken.zxid()
			left.send(write)
			left.wantClosed()
			equal(t, "the zxid after the failure was logged", taken.zxid(), before+1)
			taken.want(wire.NoNode, exists("/never"))
		}
		left, taken := move(from, to)
		taken.ok(ephemeral("/e"))
		left.ok(closeSession)
		left.wantClosed()
		taken.wantClosed()
		to.connect().want(wire.NoNode, exists("/e"))
	}
}

func TestTheLeaderAloneExpiresSessionsAndHearsOfEveryPing(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t)
	const timeout = 2000
	watcher := r.leader.connect()
	watcher.ok(node("/silent"), node("/pinging"))
	open := func(dir string) (clients []*client) {
		for _, m := range r.learners() {
			c := m.greet(wire.Hello{Timeout: timeout})
			c.ok(ephemeral(fmt.Sprint(dir, "/", m.id)))
			clients = append(clients, c)
		}
		return clients
	}
	// These are the older, so without their pings they would go first.
	pinging := open("/pinging")
	silent := open("/silent")
	eventually(t, "the ephemerals of silent sessions", func() []string {
		for _, c := range pinging {
			c.ok(ping)
		}
		return watcher.ok(wire.GetChildren("/silent", false)).Names
	}, []string{})
	equal(t, "the ephemerals of the others", len(watcher.ok(wire.GetChildren("/pinging", false)).Names), len(pinging))
	equal(t, "sessions expired by the leader", r.leader.metric("stale_sessions_expired"), fmt.Sprint(len(silent)))
	for i, m := range r.learners() {
		silent[i].wantClosed()
		m.wantExpired(silent[i].session)
		equal(t, "sessions expired by "+m.String(), m.metric("stale_sessions_expired"), "0")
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
		equal(t, "the zxid of its first write", c.ok(node(fmt.Sprint("/", m.id))).Zxid, before+1)
		equal(t, "the zxid of the refusal", c.want(ephemeralOnLocalSession, ephemeral("/e")).Zxid, before+2)
		inMulti := wire.SessionExpired // As in Apache, whose leader cannot tell it from one that has ended.
		if m == leader {
			inMulti = ephemeralOnLocalSession
		}
		equal(t, "the result in a multi", c.want(wire.OK, wire.Multi(ephemeral("/e"))).Items[0].Err, inMulti)
		e.without(m)[0].wantExpired(c.session)
		m.resume(c.session).ok(closeSession)
		m.wantExpired(c.session)

		brief := m.greet(wire.Hello{Timeout: 1})
		brief.wantClosed()
		m.wantExpired(brief.session)
		equal(t, "sessions expired by "+m.String(), m.metric("stale_sessions_expired"), "1")
		equal(t, "the zxid after both have ended", witness.zxid(), before+3)
	}
	equal(t, "global sessions", leader.metric("global_sessions"), "0")
}

func TestAnEphemeralUpgradesALocalSession(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t, "localSessionsEnabled=true", "localSessionsUpgradingEnabled=true")
	for _, m := range r.all {
		for _, create := range []wire.Request{ephemeral("/e"), wire.Multi(wire.SetData("/", nil), ephemeral("/e"))} {
			c := m.connect()
			before := c.zxid()
			stat := c.ok(create, ephemeral("/second"), exists("/second")).Stat
			equal(t, "the owner", stat.EphemeralOwner, c.session.Session)
			equal(t, "the zxid after one createSession", stat.Czxid, before+3)
			r.all.without(m)[0].resume(c.session).ok(exists("/e"), closeSession)
		}
	}

	local, upgraded := r.follower.connect(), r.follower.connect()
	upgraded.ok(ephemeral("/e"))
	r.leader.stop()
	local.wantClosed()
	r.all[:3].leader()
	r.follower.wantExpired(local.session)
	r.follower.resume(upgraded.session).ok(exists("/e"))
}

func TestReadOnlyModeLastsUntilThereIsAQuorum(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0, "-Dreadonlymode.enabled=true", "localSessionsEnabled=true", "localSessionsUpgradingEnabled=true")
	m := e[0]
	global := m.connect()
	seen := global.ok(wire.Create("/a", []byte("data"), wire.Ephemeral)).Zxid
	e[1:].stop()
	global.wantClosed()
	m.awaitMode("read-only")
	equal(t, "isro", m.word("isro"), "ro")
	equal(t, "server_state", m.metric("server_state"), "read-only")

	m.wantTurnedAway(wire.Hello{Timeout: longTimeout})
	m.wantTurnedAway(wire.Hello{Timeout: longTimeout, Short: true})
	resumed := global.session
	resumed.ReadOnly = true
	m.wantTurnedAway(resumed)

	willing := wire.Hello{Timeout: longTimeout, LastZxid: seen, ReadOnly: true}
	c := m.greet(willing)
	equal(t, "the handshake says read-only", c.session.ReadOnly, true)
	equal(t, "the data", string(c.ok(wire.GetData("/a", true)).Data), "data")
	c.ok(wire.Req(wire.OpMultiRead, []wire.Request{wire.GetData("/a", false)}), ping)
	for _, req := range []wire.Request{node("/b"), ephemeral("/b"), wire.Delete("/a"), wire.Multi(node("/b")), catchUp} {
		c.want(notReadOnly, req)
	}
	m.greet(willing).ok(closeSession)

	e[1].start()
	c.wantClosed()
	e.leader()
	equal(t, "isro", m.word("isro"), "rw")
	equal(t, "the handshake says read-only", m.greet(willing).session.ReadOnly, false)
	m.resume(global.session).ok(node("/b"), exists("/a"))
}
