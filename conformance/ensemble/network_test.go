package ensemble

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func TestNamesThatDoNotResolveYetAreTriedAgain(t *testing.T) {
	t.Parallel()
	e := plan(t, 3, 0)
	for _, m := range e {
		m.host = fmt.Sprintf("zk-%d.%x.test", m.id, rand.Uint64())
	}
	for _, m := range e.configure("electionPortBindRetry=1") {
		m.start()
	}
	for _, m := range e {
		m.awaitLogged("cannot listen for peers yet", m.host)
	}
	names.publish(e[0].host)
	for _, other := range e[1:] {
		e[0].awaitLogged("cannot reach an election port", other.host)
	}
	// The third member has the best vote and can reach the first. It must not win, because its own
	// name does not resolve and nobody could follow it.
	names.publish(e[1].host)
	e[:2].wantOneTree()

	late := e[2]
	asked := names.denied(late.host)
	harness.Eventually(t, "the last name is still asked for", func() bool { return names.denied(late.host) > asked }, true)
	harness.Equal(t, "complaints about its own name, one for each port", len(late.logged("cannot listen for peers yet")), 2)
	names.publish(late.host)
	e.wantOneTree()
}

func TestAClientAddressThatDoesNotResolveYetIsTriedAgain(t *testing.T) {
	t.Parallel()
	m, name := newMember(t, 1), fmt.Sprintf("clients.%x.test", rand.Uint64())
	m.configure([]string{"standaloneEnabled=false", fmt.Sprintf("server.1=%s;%s:%d", m.addresses(), name, m.client)}).start()
	m.awaitLogged("cannot listen for clients yet", name)
	names.publish(name)
	m.awaitLogged(`"message":"listening"`, m.addr())
	ensemble{m}.wantOneTree()
}

// wantAnyMemberCanFail passes only if every two members can reach each other.
func (e ensemble) wantAnyMemberCanFail() {
	e[0].t.Helper()
	for _, m := range e {
		e.leader()
		m.stop()
		e.without(m).wantOneTree()
		m.start()
	}
	e.wantOneTree()
}

func TestMembersKnowEachOtherOnlyThroughProxies(t *testing.T) {
	t.Parallel()
	e := plan(t, 3, 0)
	e.configureBehindProxies()
	e.start().wantAnyMemberCanFail()
}

func TestMembersKnowThemselvesByTheWildcard(t *testing.T) {
	t.Parallel()
	e := plan(t, 3, 0)
	for _, m := range e {
		m.configure(e.without(m).lines(), []string{m.lineAt(fmt.Sprintf("0.0.0.0:%d:%d", m.quorum, m.election))})
	}
	e.start().wantAnyMemberCanFail()
}

func TestOneOfSeveralAddressesIsEnough(t *testing.T) {
	t.Parallel()
	e := plan(t, 3, 0)
	pair := func() string {
		return fmt.Sprintf("127.0.0.1:%d:%d", harness.FreePort(t).Number, harness.FreePort(t).Number)
	}
	second := map[*member]string{e[0]: pair(), e[1]: pair(), e[2]: pair()}
	for _, m := range e {
		lines := []string{m.lineAt(m.addresses() + "|" + second[m])}
		// The member can reach one peer only at that peer's first address, and the other peer only
		// at its second address.
		a, b := e.without(m)[0], e.without(m)[1]
		lines = append(lines, a.lineAt(a.addresses()+"|"+pair()), b.lineAt(pair()+"|"+second[b]))
		m.configure(lines, []string{"multiAddress.enabled=true"})
	}
	e.start().wantAnyMemberCanFail()
}

func TestAStuckLearnerDoesNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	for _, heartbeat := range []int{0, 50} {
		t.Run(fmt.Sprint("heartbeatMs=", heartbeat), func(t *testing.T) {
			t.Parallel()
			testAStuckLearner(t, heartbeat)
		})
	}
}

func testAStuckLearner(t *testing.T, heartbeat int) {
	e := plan(t, 3, 0)
	valves := e.configureBehindProxies(fmt.Sprint("zabkeeper.heartbeatMs=", heartbeat))
	followers := e.start().followers()
	stuck, c := followers[0], followers[1].connect()
	valves[stuck].Shut()
	const megabytes = 10 // This is more than the sockets on the way can buffer.
	c.OK(bulk(megabytes)...)
	for i := range megabytes {
		c.OK(wire.Delete(fmt.Sprint("/bulk-", i)))
	}
	if heartbeat == 0 { // With heartbeats the learner leaves within half a second, which the writes may outlast.
		harness.Equal(t, "learners, with the stuck one", e.leader().metric("learners"), "2")
	}
	valves[stuck].Open()
	e.wantOneTree()
}

func TestBothEndsGiveUpOnASilentLink(t *testing.T) {
	t.Parallel()
	e := plan(t, 3, 0)
	valves := e.configureBehindProxies("syncLimit=30")
	leader, cut := e.start().leader(), e.followers()[0]
	c := cut.connect()
	valves[cut].Shut()
	c.WantClosed()
	leader.awaitLogged("lost a learner", fmt.Sprintf(`"learner":%d`, cut.id))
	harness.Equal(t, "one of them names the cause", len(leader.logged("silent for"))+len(cut.logged("silent for")) > 0, true)
	valves[cut].Open()
	e.wantOneTree()
}

func garbage() map[string][]byte {
	const helloVersion, followerInfo = int64(-65536), 11
	cases := map[string][]byte{
		"silence":                     nil,
		"a four-letter word":          []byte("ruok\n"),
		"a short line":                []byte("GET /\r\n\r\n"),
		"an HTTP request":             []byte("GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"),
		"a client's handshake":        wire.Hello{Timeout: longTimeout}.Frame(),
		"zeros":                       make([]byte, 64),
		"a hello of absurd length":    wire.Append(nil, helloVersion, int64(9), math.MaxInt32),
		"a vote of absurd length":     wire.Append(nil, helloVersion, int64(9), "", math.MaxInt32),
		"a vote of negative length":   wire.Append(nil, helloVersion, int64(9), "", -2),
		"a packet of absurd length":   wire.Append(nil, followerInfo, int64(0), math.MaxInt32),
		"countless identities":        wire.Append(nil, followerInfo, int64(0), -1, math.MaxInt32, wire.Raw(make([]byte, 4096))),
		"a learner that has no id":    wire.Append(nil, followerInfo, int64(0), []byte{1}, -1),
		"a packet that breaks off":    wire.Append(nil, followerInfo, int64(0), 20, 0),
		"a packet that is no opening": wire.Append(nil, 2, int64(1), -1, -1),
	}
	for seed := range byte(4) {
		random := make([]byte, 4096)
		_, _ = rand.NewChaCha8([32]byte{seed}).Read(random)
		cases[fmt.Sprint("random bytes ", seed)] = random
	}
	return cases
}

func TestGarbageOnAPeerPortEndsOnlyItsOwnConnection(t *testing.T) {
	t.Parallel()
	r := serveRoutes(t, "quorumCnxnTimeoutMs=1000")
	clients, elections := map[*member]*client{}, map[*member]string{}
	for _, m := range r.all {
		clients[m], elections[m] = m.connect(), m.metric("looking_count")
	}
	conns := map[string]*wire.Conn{}
	for target, port := range map[string]int{
		"the leader's election port": r.leader.election, "the leader's quorum port": r.leader.quorum,
		"a follower's election port": r.follower.election, "a follower's quorum port": r.follower.quorum,
		"an observer's election port": r.observer.election, "the observer master port": r.masterPort,
	} {
		for name, bytes := range garbage() {
			conn, err := wire.Dial(loopback(port))
			harness.Check(t, err)
			defer conn.Close()
			harness.Check(t, conn.SendRaw(bytes))
			conns[name+" on "+target] = conn
		}
	}
	for what, conn := range conns {
		if frame, err := conn.RecvFrame(); !errors.Is(err, wire.ErrClosed) {
			t.Fatalf("%s: got %x and the error %v, want a close", what, frame, err)
		}
	}
	for m, c := range clients {
		c.OK(wire.SetData("/", nil))
		harness.Equal(t, "the elections of "+m.String(), m.metric("looking_count"), elections[m])
	}
	r.leader.awaitLogged("closing a connection", `"from":"127.0.0.1:`)
	r.leader.stop()
	r.all[:3].without(r.leader).wantOneTree()
}

func occupy(t *testing.T, port int) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", loopback(port))
	harness.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}
