package ensemble

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// routes is an ensemble that has a member for each route by which a client's request can reach the
// leader.
type routes struct {
	all                        ensemble
	leader, follower, observer *member
	master, mastered           *member // a follower that is an observer master, and its observer
	masterPort                 int
}

// serveRoutes gives each voter an observerMasterPort of its own, since they
// share a host.
func serveRoutes(t *testing.T, settings ...string) routes {
	t.Helper()
	e := plan(t, 3, 2)
	masterPorts := map[*member]int{}
	start := func(m *member, masterPort int) {
		masterPorts[m] = masterPort
		m.configure(e.lines(), settings, []string{fmt.Sprint("observerMasterPort=", masterPort)}).start()
	}
	for _, m := range e[:3] {
		start(m, harness.FreePort(t).Number)
	}
	followers := e.followers()
	r := routes{e, e.leader(), followers[0], e[3], followers[1], e[4], masterPorts[followers[1]]}
	start(r.observer, -1)
	start(r.mastered, r.masterPort)
	e.leader()
	return r
}

func (r routes) learners() ensemble { return ensemble{r.follower, r.observer, r.mastered} }

func TestPipelinedRequestsKeepTheirOrderOnEveryMember(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t)
	const rounds = 100
	clients := map[string]*client{}
	for _, m := range r.all {
		path, c := fmt.Sprint("/", m.id), m.connect()
		c.OK(node(path))
		var reqs []wire.Request
		for i := range rounds {
			reqs = append(reqs, wire.SetData(path, []byte(strconv.Itoa(i))), wire.GetData(path, true), node(path), catchUp, ping)
		}
		clients[path] = c
		c.Post(reqs...)
	}
	for path, c := range clients {
		var last int64
		next := func(code wire.Code) wire.Reply {
			reply := c.Next()
			if reply.Event != 0 || reply.Err != code || reply.Zxid < last {
				t.Fatalf("%s: got %v after zxid %#x, want %v", path, reply, last, code)
			}
			last = reply.Zxid
			return reply
		}
		for i := range rounds {
			if i > 0 {
				c.WantEvent(wire.DataChanged, path)
			}
			harness.Equal(t, "the version written", next(wire.OK).Stat.Version, int32(i+1))
			harness.Equal(t, "what a read between two writes sees", string(next(wire.OK).Data), strconv.Itoa(i))
			next(wire.NodeExists)
			next(wire.OK)
			next(wire.OK)
		}
	}
	r.all.wantOneTree()
}

// patient lets a learner lag for as long as a test needs. With heartbeats it would leave its leader within half a second.
const patient = "zabkeeper.heartbeatMs=0"

func TestReadsAreLocalAndSyncCatchesUp(t *testing.T) {
	t.Parallel()
	e := plan(t, 3, 1)
	valves := e.configureBehindProxies(patient)
	writer := e.start().leader().connect()
	for _, m := range (ensemble{e.followers()[0], e[3]}) {
		path, reader := fmt.Sprint("/", m.id), m.connect()
		valves[m].Shut()
		writer.OK(node(path))
		reader.Want(wire.NoNode, exists(path))
		reader.Post(catchUp, exists(path))
		harness.Eventually(t, "the requests that wait", func() string { return m.metric("outstanding_requests") }, "2")
		valves[m].Open()
		harness.Equal(t, "sync", reader.Next().Err, wire.OK)
		harness.Equal(t, "the read behind it", reader.Next().Err, wire.OK)
	}
}

func TestAServerBehindAClientTurnsItAway(t *testing.T) {
	t.Parallel()
	e := plan(t, 3, 0)
	valves := e.configureBehindProxies(patient)
	c, behind := e.start().leader().connect(), e.followers()[0]
	local := behind.connect()
	valves[behind].Shut()
	seen := c.Session
	seen.LastZxid = c.OK(node("/a")).Zxid
	behind.wantTurnedAway(seen)
	behind.wantTurnedAway(wire.Hello{Timeout: longTimeout, LastZxid: seen.LastZxid})
	behind.awaitLogged(fmt.Sprintf("the client has seen zxid %#x", seen.LastZxid))

	valves[behind].Open()
	local.OK(catchUp)
	moved := behind.greet(seen)
	harness.Equal(t, "the session", moved.Session, c.Session)
	moved.OK(exists("/a"))
}

func TestALearnerAnswersMalformedWritesItselfAndInOrder(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 1, "extendedTypesEnabled=true")
	open := wire.World(wire.PermAll)
	refusals := []struct {
		req  wire.Request
		code wire.Code
	}{
		{wire.Req(wire.OpCreate), wire.MarshallingError},
		{wire.Req(wire.OpCreate, "/x", []byte{}, open), wire.MarshallingError},
		{wire.Req(wire.OpSetData, "/x", 1<<30), wire.MarshallingError},
		{wire.Req(wire.OpDelete, -7), wire.MarshallingError},
		{wire.Req(wire.OpSetACL, "/x", 3), wire.MarshallingError},
		{wire.Req(wire.OpReconfig, "4"), wire.MarshallingError},
		{wire.Req(wire.OpMulti, int32(wire.OpDelete), false, -1, "/x", -1), wire.MarshallingError},
		{wire.Multi(node("/x"), ping), wire.MarshallingError},
		{wire.Multi(wire.Req(wire.OpCreate, "/x", []byte{}, []wire.ACL(nil), wire.Persistent)), wire.MarshallingError},
		{wire.Req(wire.OpCreateTTL, "/x", []byte{}, open, wire.Persistent, int64(-1)), wire.BadArguments},
		{wire.Req(wire.OpSync), wire.MarshallingError},
	}
	for _, m := range (ensemble{e.followers()[0], e[3]}) {
		c := m.connect()
		for _, r := range refusals {
			replies := c.Ask(wire.SetData("/", nil), r.req, wire.SetData("/", nil))
			harness.Equal(t, r.req.String(), replies[1].Err, r.code)
			// Every request that reaches the leader uses a zxid, so the zxid shows whether this
			// request did.
			harness.Equal(t, "the zxid after "+r.req.String(), replies[2].Zxid, replies[0].Zxid+1)
		}
		before := c.zxid()
		c.Ask(wire.Req(wire.OpCheck, "/", -1))
		harness.Equal(t, "the zxid after a lone check", m.connect().zxid(), before+1)
	}
}

func TestTheLeaderJudgesAForwardedWriteByItsClientsIdentities(t *testing.T) {
	t.Parallel()
	for eager, txnsPerRefusal := range map[bool]int64{false: 1, true: 0} {
		r := serveRoutes(t, fmt.Sprint("enableEagerACLCheck=", eager))
		for _, m := range r.all {
			path, owner, stranger := fmt.Sprint("/", m.id), m.connect(), m.connect()
			owner.OK(wire.Auth("digest", "alice:secret"))
			owner.OK(wire.Req(wire.OpCreate, path, []byte{}, []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: "auth"}}}, 0))
			replies := stranger.Ask(wire.SetData("/", nil), wire.SetData(path, nil), node(path+"/child"))
			harness.Equal(t, "a stranger's writes", []wire.Code{replies[1].Err, replies[2].Err}, []wire.Code{wire.NoAuth, wire.NoAuth})
			harness.Equal(t, fmt.Sprintf("the next zxid on %v, eager: %v", m, eager),
				owner.OK(wire.SetData(path, nil)).Zxid, replies[0].Zxid+2*txnsPerRefusal+1)
		}
		r.all.stop()
	}
}

func TestAServerWithoutAQuorumClosesItsClients(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 1)
	leader, followers := e.leader(), e.followers()
	clients := map[*member]*client{leader: leader.connect(), e[3]: e[3].connect()}
	followers[0].stop()
	for m, c := range clients {
		c.OK(ephemeral(fmt.Sprint("/", m.id)))
	}
	followers[1].stop()
	for m, c := range clients {
		c.WantClosed()
		m.awaitMode("")
		m.wantTurnedAway(c.Session)
		m.wantTurnedAway(wire.Hello{Timeout: longTimeout, ReadOnly: true})
		for word, want := range map[string]string{"srvr": notServing, "mntr": notServing, "isro": "null", "ruok": "imok"} {
			harness.Equal(t, word, m.word(word), want)
		}
	}
	followers[0].start()
	e.leader()
	for m, c := range clients {
		harness.Equal(t, "the owner", m.resume(c.Session).OK(exists(fmt.Sprint("/", m.id))).Stat.EphemeralOwner, c.Session.Session)
	}
}

func TestEachMemberReportsItsRole(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t)
	for m, want := range map[*member][2]string{
		r.leader: {"leader", "leading"}, r.follower: {"follower", "following"}, r.master: {"follower", "following"},
		r.observer: {"observer", "observing"}, r.mastered: {"observer", "observing"},
	} {
		harness.Equal(t, "srvr has the mode", strings.Contains(m.word("srvr"), "\nMode: "+want[0]+"\n"), true)
		harness.Equal(t, "server_state", m.metric("server_state"), want[0])
		harness.Equal(t, "peer_state", m.metric("peer_state"), want[1]+" - broadcast")
		harness.Equal(t, "quorum_size", m.metric("quorum_size"), "3")
		harness.Equal(t, "isro", m.word("isro"), "rw")
		for _, name := range []string{"learners", "synced_followers", "synced_non_voting_followers", "pending_syncs", "leader_uptime"} {
			harness.Equal(t, m.String()+" has "+name, m.metric(name) != "", m == r.leader)
		}
	}
	r.leader.awaitMetric("learners", "3")
	r.leader.awaitMetric("synced_followers", "2")
	r.leader.awaitMetric("synced_observers", "1")
	r.master.awaitMetric("synced_observers", "1")
	r.follower.stop()
	r.leader.awaitMetric("synced_followers", "1")
}

func TestALeaderThatDoesNotServeStillLeads(t *testing.T) {
	t.Parallel()
	e := serve(t, 3, 0, "leaderServes=no")
	leader, followers := e.leader(), e.followers()
	c := followers[0].connect()
	c.OK(ephemeral("/a"))
	leader.wantTurnedAway(wire.Hello{Timeout: longTimeout})
	leader.wantTurnedAway(c.Session)
	followers[1].resume(c.Session).OK(exists("/a"))

	leader.stop()
	e.leader()
	leader.start()
	e.leader()
	leader.resume(c.Session).OK(wire.Delete("/a"))
}
