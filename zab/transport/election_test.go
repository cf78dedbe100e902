package transport

import (
	"math"
	"net"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

var (
	vote      = peer.Notification{State: peer.Looking, Leader: 2, Zxid: 5, Round: 1, Config: "version=0"}
	voteBytes = jute.AppendBuffer(nil, vote.Append(nil))
)

func hello(id int64, address string) []byte {
	h := peer.Hello{ID: id, Addresses: []string{address}}
	return h.Append(nil)
}

// voters is the Transport of server 2, with the election ports of servers 1 and 3,
// which the test plays.
type voters struct {
	rig
	lower, higher *net.TCPListener
	own           net.Addr
}

func startVoters(t *testing.T) voters {
	v := startWithoutQuorumPort(t)
	v.open(quorumPort)
	return v
}

func startWithoutQuorumPort(t *testing.T) voters {
	v := voters{rig: start(t, 1<<20), lower: listen(t), higher: listen(t)}
	socket := listen(t)
	v.own = socket.Addr()
	v.configure(v.lower.Addr(), v.own, v.higher.Addr())
	v.running.Go(func() { v.accept(v.ctx, socket, electionPort) })
	return v
}

// dialedAt returns the next connection from server 2, after its hello.
func (v voters) dialedAt(socket *net.TCPListener) net.Conn {
	v.t.Helper()
	conn := accept(v.t, socket)
	expect(v.t, conn, hello(2, v.own.String()))
	return conn
}

// wantLinked waits until the far end of conn is the link to a server.
func (v voters) wantLinked(id quorum.ServerID, conn net.Conn) {
	v.t.Helper()
	eventually(v.t, "the link", func() bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		p := v.voters[id]
		return p != nil && p.conn != nil && p.conn.RemoteAddr().String() == conn.LocalAddr().String()
	})
	v.Notify(id, vote)
	expect(v.t, conn, voteBytes)
}

func TestTheHigherIDsConnectionSurvives(t *testing.T) {
	t.Parallel()
	v := startVoters(t)
	v.Notify(1, vote)
	v.wantLinked(1, v.dialedAt(v.lower))

	v.Notify(3, vote)
	expectClose(t, v.dialedAt(v.higher))
	first := dial(t, v.own, hello(3, "ignored:1"))
	v.wantLinked(3, first)
	v.wantLinked(3, dial(t, v.own, hello(3, "ignored:1")))
	expectClose(t, first)
}

func TestAServerDialsOnlyOnceItCanBeDialed(t *testing.T) {
	t.Parallel()
	v := startWithoutQuorumPort(t)
	v.Notify(1, vote)
	v.mu.Lock()
	dialed := !v.voters[1].lastDial.IsZero()
	v.mu.Unlock()
	if dialed {
		t.Fatal("it dials while its quorum port is shut")
	}
	v.open(quorumPort)
	v.wantLinked(1, v.dialedAt(v.lower))
}

func TestALowerIDIsDialedBackAtOurAddressForIt(t *testing.T) {
	t.Parallel()
	v := startVoters(t)
	announced := listen(t).Addr().String()
	expectClose(t, dial(t, v.own, hello(1, announced)))
	first := v.dialedAt(v.lower)
	v.wantLinked(1, first)

	// A second hello means that server 1 has lost its end of the connection.
	dial(t, v.own, hello(1, announced))
	v.wantLinked(1, v.dialedAt(v.lower))
	expectClose(t, first)
}

func TestAStrangerIsDialedBackAtTheAddressInItsHello(t *testing.T) {
	t.Parallel()
	v, stranger := startVoters(t), listen(t)
	dial(t, v.own, hello(0, stranger.Addr().String()))
	conn := v.dialedAt(stranger)
	v.wantLinked(0, conn)
	check(t, conn.Close())
	eventually(t, "the stranger to be forgotten", func() bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		return len(v.voters) == 0
	})
}

func TestAnonymousObserversDoNotReplaceEachOther(t *testing.T) {
	t.Parallel()
	v := startVoters(t)
	first := dial(t, v.own, hello(math.MaxInt64, "ignored:1"))
	v.wantLinked(-1, first)
	v.wantLinked(-2, dial(t, v.own, hello(math.MaxInt64, "ignored:1")))
	v.wantLinked(-1, first)
}

func TestAMalformedVoteIsDroppedAndItsLinkKept(t *testing.T) {
	t.Parallel()
	v := startVoters(t)
	conn := dial(t, v.own, hello(3, "ignored:1"))
	send(t, conn, jute.AppendBuffer(nil, []byte("too short")))
	send(t, conn, voteBytes)
	v.wantLinked(3, conn)
	v.awaitEvents(2) // The link and the vote.
}

func TestAVoterThatDoesNotReadIsUnlinked(t *testing.T) {
	t.Parallel()
	v := startVoters(t)
	v.wantLinked(3, dial(t, v.own, hello(3, "ignored:1")))
	large := peer.Notification{Config: strings.Repeat("#", 64<<10)}
	eventually(t, "the link to end", func() bool {
		v.Notify(3, large)
		v.mu.Lock()
		defer v.mu.Unlock()
		return v.voters[3].conn == nil
	})
}

// A hello would end the connection that the higher id is dialing. On a slow network
// the two servers would then keep ending each other's connections.
func TestALostLinkToAHigherIDIsFollowedByNoHello(t *testing.T) {
	t.Parallel()
	v := startVoters(t)
	link := dial(t, v.own, hello(3, "ignored:1"))
	v.wantLinked(3, link)
	check(t, link.Close())
	expectClose(t, accept(t, v.higher))
}

func TestAnAddressAnnouncedDuringADialIsTriedNext(t *testing.T) {
	t.Parallel()
	v, announced := startVoters(t), listen(t)
	check(t, v.lower.Close())
	eventually(t, "both ports", func() bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		return v.bound[electionPort] > 0 && v.bound[quorumPort] > 0
	})
	v.mu.Lock()
	p := v.peer(1)
	p.dialing = true
	v.mu.Unlock()
	v.dialBack(1, []string{announced.Addr().String()})
	v.dialed(1, p, net.ErrClosed)
	v.wantLinked(1, v.dialedAt(announced))
}

func TestSilentConnectionsMakeRoomForAPeer(t *testing.T) {
	t.Parallel()
	v := startVoters(t)
	oldest := dial(t, v.own, nil)
	for range maxUngreeted {
		dial(t, v.own, nil)
	}
	expectClose(t, oldest)
	v.wantLinked(3, dial(t, v.own, hello(3, "ignored:1")))
}

// The kernel closes a dead process's sockets one by one, so a probe can still
// get into the queue of its election port.
func TestAPortThatResetsAProbeCountsAsDown(t *testing.T) {
	t.Parallel()
	v := startVoters(t)
	for _, dying := range []bool{false, true} {
		answered := make(chan bool)
		go func() { answered <- v.answers([]string{v.higher.Addr().String()}, patience) }()
		conn := accept(t, v.higher).(*net.TCPConn)
		if dying {
			check(t, conn.SetLinger(0))
		}
		check(t, conn.Close())
		if got := <-answered; got == dying {
			t.Errorf("dying: %v, and it answers: %v", dying, got)
		}
	}
}

func TestAServerThatHasWithdrawnKeepsNoElectionConnection(t *testing.T) {
	t.Parallel()
	v := startVoters(t)
	conn := dial(t, v.own, hello(3, "ignored:1"))
	v.wantLinked(3, conn)
	v.Withdraw()
	expectClose(t, conn)
	expectClose(t, dial(t, v.own, hello(3, "ignored:1"))) // This stands for a connection accepted just before Withdraw.
}

func TestOnlyTheGivenNetworkIsDialed(t *testing.T) {
	socket := listen(t)
	for network, reaches := range map[string]bool{"": true, "tcp4": true, "tcp6": false} {
		conn, err := New(Options{Network: network}, nil).dial(t.Context(), []string{socket.Addr().String()})
		if (err == nil) != reaches {
			t.Errorf("on %q: %v", network, err)
		}
		if err == nil {
			check(t, conn.Close())
		}
	}
}
