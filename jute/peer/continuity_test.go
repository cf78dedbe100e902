package peer_test

import (
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/jute/peer"
)

const (
	beatWords       = "0000000000000001 fffffffffffffffe 000000003b9aca00"
	echoWords       = "0000000000000001 0000000000000002"
	successionWords = "0000000000000003 00000008 'transfer"
)

func beat(b []byte) (peer.Beat, error)             { return (&peer.Packet{Data: b}).Beat() }
func echo(b []byte) (peer.Echo, error)             { return (&peer.Packet{Data: b}).Echo() }
func succession(b []byte) (peer.Succession, error) { return (&peer.Packet{Data: b}).Succession() }

func TestHeartbeats(t *testing.T) {
	b, e := peer.Beat{Sent: 1, Lease: -2, Limit: time.Second}, peer.Echo{Beat: 1, Sent: 2}
	equal(t, "the beat", b.Packet(), peer.Packet{Type: 1001, Zxid: -1, Data: spell(beatWords)})
	decodes(t, beat, spell(beatWords), b)
	refusesPrefixes(t, beat, spell(beatWords))
	equal(t, "the echo", e.Packet(), peer.Packet{Type: 1001, Zxid: -1, Data: spell(echoWords)})
	decodes(t, echo, spell(echoWords), e)
	refusesPrefixes(t, echo, spell(echoWords))
}

func TestSuccession(t *testing.T) {
	s := peer.Succession{Leader: 3, Last: 7, Cause: "transfer"}
	p := s.Packet()
	equal(t, "the packet", p, peer.Packet{Type: 1002, Zxid: 7, Data: spell(successionWords)})
	back, err := p.Succession()
	equal(t, "the error", err, nil)
	equal(t, "the succession", back, s)
	refusesPrefixes(t, succession, spell(successionWords))
}

func TestHeld(t *testing.T) {
	h := peer.Held{Sessions: []peer.Session{{ID: 1, Timeout: 2}}, Applied: 7, ApachePasswords: true}
	p := h.Packet()
	equal(t, "the packet", p, peer.Packet{Type: 1003, Zxid: 7, Data: []byte{1, 8: 1, 12: 2}})
	back, err := p.Held()
	equal(t, "the error", err, nil)
	equal(t, "the sessions", back, h)
	for _, length := range []int{0, 2, len(p.Data) - 1} {
		_, err := (&peer.Packet{Data: p.Data[:length]}).Held()
		equal(t, "a short packet is refused", err != nil, true)
	}
}

func TestAHandshakeHasMovesSinceOnlyWithContinuity(t *testing.T) {
	h := peer.Handshake{Features: peer.Identities | peer.Continuity, MovesSince: 5}
	whole := h.Append(nil)
	equal(t, "the handshake", peer.DecodeHandshake(whole), h)
	equal(t, "one that is cut short", peer.DecodeHandshake(whole[:len(whole)-1]), peer.Handshake{})
	h.Features = peer.Identities
	equal(t, "one without the feature", peer.DecodeHandshake(h.Append(nil)), peer.Handshake{Features: peer.Identities})
}

func FuzzBeat(f *testing.F) {
	fuzz(f, beat, func(b *peer.Beat) []byte { return b.Packet().Data }, beatWords)
}

func FuzzSuccession(f *testing.F) {
	fuzz(f, succession, func(s *peer.Succession) []byte { return s.Packet().Data }, successionWords)
}
