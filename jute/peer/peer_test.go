package peer_test

import (
	"bytes"
	"encoding/hex"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const maxBuffer = 1 << 10

// spell turns words into bytes. A word is hex, or is text if it begins with a quote.
func spell(words string) []byte {
	var b []byte
	for _, word := range strings.Fields(words) {
		if text, ok := strings.CutPrefix(word, "'"); ok {
			b = append(b, text...)
			continue
		}
		var err error
		if b, err = hex.AppendDecode(b, []byte(word)); err != nil {
			panic(err)
		}
	}
	return b
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func readHello(b []byte) (peer.Hello, error) { return peer.ReadHello(bytes.NewReader(b)) }

func readPacket(b []byte) (peer.Packet, error) {
	return peer.ReadPacket(jute.NewStream(bytes.NewReader(b), maxBuffer))
}

func forwarded(b []byte) (peer.Forwarded, error) { return (&peer.Packet{Data: b}).Forwarded() }

func sessions(b []byte) ([]peer.Session, error) { return (&peer.Packet{Data: b}).Sessions() }

func decodes[T any](t *testing.T, decode func([]byte) (T, error), b []byte, want T) {
	t.Helper()
	got, err := decode(b)
	if err != nil {
		t.Errorf("%x: %v", b, err)
	}
	equal(t, hex.EncodeToString(b), got, want)
}

func refuses[T any](t *testing.T, decode func([]byte) (T, error), b []byte) {
	t.Helper()
	if got, err := decode(b); err == nil {
		t.Errorf("%.100x is taken for %.100v", b, got)
	}
}

// refusesPrefixes checks that no prefix of b decodes, except the prefixes of the given lengths.
func refusesPrefixes[T any](t *testing.T, decode func([]byte) (T, error), b []byte, whole ...int) {
	t.Helper()
	for n := range b {
		if !slices.Contains(whole, n) {
			refuses(t, decode, b[:n])
		}
	}
}

var hellos = map[string]peer.Hello{
	"ffffffffffff0000 0000000000000003 00000008 'zk3:3888": {ID: 3, Addresses: []string{"zk3:3888"}},
	"ffffffffffff0001 7fffffffffffffff 0000000b 'a:1|[::1]:2": {
		ID: math.MaxInt64, Addresses: []string{"a:1", "[::1]:2"}, MultiAddress: true,
	},
}

func TestHello(t *testing.T) {
	for words, h := range hellos {
		b := spell(words)
		equal(t, words, h.Append(nil), b)
		decodes(t, readHello, b, h)
		refusesPrefixes(t, readHello, b)
	}
	decodes(t, readHello, spell("0000000000000005"), peer.Hello{ID: 5})
	refuses(t, readHello, spell("ffffffffffff0002 0000000000000003 00000003 'a:1"))
	refuses(t, readHello, spell("ffffffffffff0000 0000000000000003 fffffffe"))
	longest := strings.Repeat("a", 2048)
	decodes(t, readHello, spell("ffffffffffff0000 0000000000000003 00000800 '"+longest), peer.Hello{ID: 3, Addresses: []string{longest}})
	refuses(t, readHello, spell("ffffffffffff0000 0000000000000003 00000801 'a"+longest))
}

func TestHelloLeavesTheVoteBehindItUnread(t *testing.T) {
	r := bytes.NewReader(spell("ffffffffffff0000 0000000000000003 00000003 'a:1 0000001c"))
	_, err := peer.ReadHello(r)
	equal(t, "the error", err, nil)
	equal(t, "bytes left", r.Len(), 4)
}

const (
	oldestVote = "00000001 0000000000000003 0000000500000007 0000000000000002"
	olderVote  = oldestVote + " 0000000000000006 00000001"
	vote       = oldestVote + " 0000000000000006 00000002 00000009 'version=0"
)

func TestNotification(t *testing.T) {
	n := peer.Notification{State: peer.Following, Leader: 3, Zxid: 0x500000007, Round: 2, PeerEpoch: 6, Config: "version=0"}
	equal(t, "the bytes", n.Append(nil), spell(vote))
	decodes(t, peer.DecodeNotification, spell(vote), n)
	decodes(t, peer.DecodeNotification, spell(vote+" 'more"), n)
	refusesPrefixes(t, peer.DecodeNotification, spell(vote), 28)

	n.Config = ""
	decodes(t, peer.DecodeNotification, spell(olderVote), n)
	n.PeerEpoch, n.Short = 5, true
	decodes(t, peer.DecodeNotification, spell(oldestVote), n)

	equal(t, "the states", []peer.State{peer.Looking, peer.Following, peer.Leading, peer.Observing}, []peer.State{0, 1, 2, 3})
	refuses(t, peer.DecodeNotification, spell("00000004"+vote[8:]))
	refuses(t, peer.DecodeNotification, spell("ffffffff"+vote[8:]))
}

var packets = map[string]peer.Packet{
	"00000003 0000000100000002 ffffffff ffffffff":          {Type: peer.Ack, Zxid: 0x100000002},
	"0000000c ffffffffffffffff ffffffff ffffffff":          {Type: peer.UpToDate, Zxid: -1},
	"00000005 0000000100000002 00000000 ffffffff":          {Type: peer.Ping, Zxid: 0x100000002, Data: []byte{}},
	"00000011 0000000700000000 00000004 00010000 ffffffff": {Type: peer.LeaderInfo, Zxid: 0x700000000, Data: jute.AppendInt(nil, peer.ProtocolVersion)},
	"00000001 ffffffffffffffff 00000001 2a 00000002 00000002 'ip 00000003 '::1 00000006 'digest 00000003 'u:h": {
		Type: peer.Request, Zxid: -1, Data: []byte{42}, IDs: []proto.ID{{Scheme: "ip", ID: "::1"}, {Scheme: "digest", ID: "u:h"}},
	},
}

func TestPacket(t *testing.T) {
	for words, p := range packets {
		b := spell(words)
		equal(t, words, p.Append(nil), b)
		decodes(t, readPacket, b, p)
		refusesPrefixes(t, readPacket, b)
	}
	for i, packetType := range []peer.Type{
		peer.Request, peer.Proposal, peer.Ack, peer.Commit, peer.Ping, peer.Revalidate, peer.Sync, peer.Inform,
		peer.CommitAndActivate, peer.NewLeader, peer.FollowerInfo, peer.UpToDate, peer.Diff, peer.Trunc, peer.Snap,
		peer.ObserverInfo, peer.LeaderInfo, peer.AckEpoch, peer.InformAndActivate,
	} {
		equal(t, "a type's number", packetType, peer.Type(i+1))
	}
}

func TestAPacketIsBounded(t *testing.T) {
	longest := peer.Packet{Type: peer.Proposal, Data: make([]byte, maxBuffer)}
	decodes(t, readPacket, longest.Append(nil), longest)
	for _, p := range []peer.Packet{
		{Data: make([]byte, maxBuffer+1)},
		{IDs: []proto.ID{{ID: strings.Repeat("a", maxBuffer+1)}}},
		{IDs: slices.Repeat([]proto.ID{{ID: strings.Repeat("a", maxBuffer)}}, 4<<10)},
	} {
		refuses(t, readPacket, p.Append(nil))
	}
}

const request = "8100000000000002 00000007 00000002 00000002 '/a ffffffff"

func TestForwarded(t *testing.T) {
	ids := []proto.ID{{Scheme: "ip", ID: "::1"}}
	f := peer.Forwarded{Session: -0x7efffffffffffffe, Cxid: 7, Op: proto.OpDelete, Body: spell("00000002 '/a ffffffff"), IDs: ids}
	p := f.Packet()
	equal(t, "the packet", p, peer.Packet{Type: peer.Request, Zxid: -1, Data: spell(request), IDs: ids})
	back, err := p.Forwarded()
	equal(t, "the error", err, nil)
	equal(t, "the request", back, f)
	refusesPrefixes(t, forwarded, spell(request)[:16])
}

const touched = "0100000000000001 00007530 ff00000000000002 00000fa0"

func TestSessions(t *testing.T) {
	want := []peer.Session{{ID: 0x100000000000001, Timeout: 30000}, {ID: -0xfffffffffffffe, Timeout: 4000}}
	equal(t, "the bytes", peer.AppendSessions(nil, want...), spell(touched))
	decodes(t, sessions, spell(touched), want)
	decodes(t, sessions, nil, []peer.Session{})
	refusesPrefixes(t, sessions, spell(touched), 0, peer.SessionSize)
}

// fuzz checks that any value that decodes is unchanged after it is encoded and decoded again.
func fuzz[T any](f *testing.F, decode func([]byte) (T, error), encode func(*T) []byte, seeds ...string) {
	for _, words := range seeds {
		f.Add(spell(words))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if v, err := decode(b); err == nil {
			again := encode(&v)
			decodes(t, decode, again, v)
		}
	})
}

func FuzzHello(f *testing.F) {
	fuzz(f, readHello, func(h *peer.Hello) []byte { return h.Append(nil) }, slices.Sorted(maps.Keys(hellos))...)
}

func FuzzNotification(f *testing.F) {
	fuzz(f, peer.DecodeNotification, func(n *peer.Notification) []byte {
		n.Short = false // Only the newest form is sent.
		return n.Append(nil)
	}, oldestVote, olderVote, vote)
}

func FuzzAuthPacket(f *testing.F) {
	f.Add(peer.AuthPacket{peer.AuthSuccess, []byte("token")}.Append(nil))
	f.Add(peer.AuthPacket{Status: peer.AuthError}.Append(nil))
	f.Fuzz(func(t *testing.T, b []byte) {
		r := bytes.NewReader(b)
		if p, err := peer.ReadAuthPacket(r); err == nil && !bytes.Equal(p.Append(nil), b[:len(b)-r.Len()]) {
			t.Errorf("%x reads as %+v", b, p)
		}
	})
}

func FuzzPacket(f *testing.F) {
	f.Add(jute.AppendString(jute.AppendString(jute.AppendInt(make([]byte, 16), int32(1)), "ip"), "\xff"))
	fuzz(f, readPacket, func(p *peer.Packet) []byte { return p.Append(nil) }, slices.Sorted(maps.Keys(packets))...)
}

func FuzzForwarded(f *testing.F) {
	fuzz(f, forwarded, func(r *peer.Forwarded) []byte { return r.Packet().Data }, request)
}

func FuzzSessions(f *testing.F) {
	fuzz(f, sessions, func(s *[]peer.Session) []byte { return peer.AppendSessions(nil, *s...) }, touched)
}
