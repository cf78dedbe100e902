package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab"
)

func proposal(n, size int) peer.Packet {
	return peer.Packet{Type: peer.Proposal, Zxid: proto.Zxid(n), Data: make([]byte, size)}
}

func encode(packets ...peer.Packet) (b []byte) {
	for _, p := range packets {
		b = p.Append(b)
	}
	return b
}

func snapStream(signature string) []byte {
	return slices.Concat(encode(peer.Packet{Type: peer.Snap, Zxid: 7}), []byte(snapshotBody), jute.AppendString(nil, signature))
}

func (l *link) queued() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.bytes
}

func wantEnded(t *testing.T, l *link, cause string) {
	t.Helper()
	eventually(t, "the end of the link", func() bool { return l.ctx.Err() != nil })
	if err := context.Cause(l.ctx); !strings.Contains(err.Error(), cause) {
		t.Fatalf("the link ended with %q, want %q", err, cause)
	}
}

func TestAStuckLinkOverflowsAndTheOthersGoOn(t *testing.T) {
	t.Parallel()
	const queueBytes, most = 256 << 10, 256 << 20
	r := start(t, queueBytes)
	stuck, _ := r.dialTest()
	healthy, conn := r.dialTest()
	step := func(p peer.Packet) {
		r.Send(stuck.id, p)
		r.Send(healthy.id, p)
		r.Flush()
		expect(t, conn, encode(p))
		if queued := stuck.queued(); queued > queueBytes+len(encode(p)) {
			t.Fatalf("%d bytes are queued", queued)
		}
	}
	for n := 0; stuck.ctx.Err() == nil; n++ {
		if n*queueBytes/8 > most {
			t.Fatalf("the link has taken %d bytes that nobody reads", most)
		}
		step(proposal(n, queueBytes/8))
	}
	wantEnded(t, stuck, "its queue is full")
	r.awaitEvents(1)
	for n := range 16 {
		step(proposal(n, queueBytes/8))
	}
}

func TestAPacketLargerThanTheQueueStillPasses(t *testing.T) {
	t.Parallel()
	r := start(t, 16)
	l, conn := r.dialTest()
	r.Send(l.id, proposal(1, 4096))
	r.Flush()
	expect(t, conn, encode(proposal(1, 4096)))
}

func TestASnapshotKeepsItsPlaceAndHoldsUpNoSender(t *testing.T) {
	t.Parallel()
	r := start(t, 4<<20)
	l, conn := r.dialTest()
	release, proceed := context.WithCancel(t.Context())
	defer proceed()
	r.Send(l.id, proposal(1, 10))
	r.SendSnapshot(l.id, zab.Snapshot{Zxid: 7, Encode: func(w io.Writer) error {
		<-release.Done()
		_, err := io.WriteString(w, snapshotBody)
		return err
	}})
	r.Flush()
	expect(t, conn, encode(proposal(1, 10)))
	var later []peer.Packet
	for n := range 100 {
		later = append(later, proposal(8+n, chunkBytes/20))
		r.Send(l.id, later[n])
		r.Flush()
	}
	proceed()
	expect(t, conn, slices.Concat(snapStream("BenWasHere"), encode(later...)))
	eventually(t, "an empty queue", func() bool { return l.queued() == 0 })
}

func TestASnapshotThatFailsEndsItsLink(t *testing.T) {
	t.Parallel()
	r := start(t, 1<<20)
	l, conn := r.dialTest()
	r.SendSnapshot(l.id, zab.Snapshot{Encode: func(io.Writer) error { return errors.New("broken") }})
	r.Send(l.id, proposal(1, 10))
	r.Flush()
	expectClose(t, conn)
}

func TestCloseSendsWhatIsQueuedAndNoMore(t *testing.T) {
	t.Parallel()
	r := start(t, 1<<20)
	l, conn := r.dialTest()
	r.Send(l.id, proposal(1, 10))
	r.Close(l.id)
	r.Send(l.id, proposal(2, 10))
	r.Flush()
	expect(t, conn, encode(proposal(1, 10)))
	expectClose(t, conn)
	wantEnded(t, l, "closed") // The link ends even though the test never closes its end.
}

func TestAReaderWaitsForTheNode(t *testing.T) {
	t.Parallel()
	r := start(t, 1<<20)
	l, conn := r.dialTest()
	for n := range batchesAhead {
		send(t, conn, encode(proposal(n, 10)))
		r.awaitEvents(n + 1)
	}
	send(t, conn, encode(proposal(batchesAhead, 10)))
	l.abort(errors.New("enough"))
	r.Stop()
	r.awaitEvents(batchesAhead + 1) // The extra event is the end of the link, not the last packet.
}

func TestALinkEndsWithTheCause(t *testing.T) {
	t.Parallel()
	for cause, bytes := range map[string][]byte{
		"jute.maxbuffer":                  jute.AppendInt(encode(proposal(1, 0))[:12], int32(2<<20)),
		"does not end with the signature": snapStream("SomeoneElse"),
		"its snapshot: unexpected EOF":    snapStream("")[:22],
	} {
		l, conn := start(t, 1<<20).dialTest()
		send(t, conn, bytes)
		check(t, conn.Close())
		wantEnded(t, l, cause)
	}
}

func TestALearnerMayNotSendASnapshot(t *testing.T) {
	t.Parallel()
	r := start(t, 1<<20)
	conn := dial(t, r.open(quorumPort), encode(peer.Packet{Type: peer.FollowerInfo}))
	r.awaitEvents(1)
	send(t, conn, snapStream(peer.SnapSignature))
	expectClose(t, conn)
}

func TestOnlyALearnersGreetingReachesTheNode(t *testing.T) {
	t.Parallel()
	r := start(t, 1<<20)
	addr := r.open(quorumPort)
	for _, first := range [][]byte{
		encode(proposal(1, 10)), encode(peer.Packet{Type: peer.FollowerInfo, Data: make([]byte, 2048)}), []byte("GET / HTTP/1.1\r\n\r\n"),
	} {
		expectClose(t, dial(t, addr, first))
	}
	r.Stop()
	r.awaitEvents(0)
}

func TestIsolationEndsOldAndNewLinksUntilItIsLifted(t *testing.T) {
	t.Parallel()
	r := start(t, 1<<20)
	greet := func() func(arrives bool) {
		l, conn := r.dialTest()
		r.Send(l.id, proposal(1, 10))
		r.Flush()
		return func(arrives bool) {
			if arrives {
				expect(t, conn, encode(proposal(1, 10)))
			} else {
				expectClose(t, conn)
			}
		}
	}
	want := greet()
	want(true)
	r.Isolate(true)
	want(false)
	want = greet()
	want(false)
	r.Isolate(false)
	want = greet()
	want(true)
}

func TestAPortThatIsTakenFailsTheHost(t *testing.T) {
	t.Parallel()
	r, taken := start(t, 1<<20), listen(t).Addr().String()
	r.listen(t.Context(), port{electionPort, taken})
	if err := r.host.failure; !errors.Is(err, ErrBind) || !strings.Contains(fmt.Sprint(err), taken) {
		t.Fatalf("got the error %v", err)
	}
}
