package proto

import (
	stdhex "encoding/hex"
	"reflect"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
)

func unhex(text string) []byte {
	b, err := stdhex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func TestEncodings(t *testing.T) {
	stat := Stat{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}
	response := ConnectResponse{Timeout: 4000, Session: 7, Password: [16]byte{0: 1, 15: 2}, ReadOnly: true}
	withByte := response
	withByte.HasReadOnly = true
	const responseHex = "00000000 00000fa0 0000000000000007 00000010 01000000000000000000000000000002"
	for _, c := range []struct {
		got  []byte
		want string
	}{
		{stat.Append(nil), "0000000000000001 0000000000000002 0000000000000003 0000000000000004 00000005 00000006 00000007" +
			"0000000000000008 00000009 0000000a 000000000000000b"},
		{response.Append(nil), responseHex},
		{withByte.Append(nil), responseHex + "01"},
		{AppendReplyHeader(nil, PingXid, 9, NoNode), "fffffffe 0000000000000009 ffffff9b"},
		{AppendEvent(nil, 9, NodeChildrenChanged, "/a"), "ffffffff 0000000000000009 00000000 00000004 00000003 00000002 2f61"},
		{AppendMultiResult(nil, OpCreate2), "0000000f 00 00000000"},
		{AppendMultiError(nil, RuntimeInconsistency), "ffffffff 00 fffffffe fffffffe"},
		{AppendMultiEnd(nil), "ffffffff 01 ffffffff"},
		{AppendTexts(nil, nil), "00000000"},
		{AppendTexts(nil, []string{"a", "", Null}), "00000003 00000001 61 00000000 ffffffff"},
		{AppendIDs(nil, []ID{{"ip", ""}}), "00000001 00000002 6970 00000000"},
		{AppendACLs(nil, open), openHex},
	} {
		equal(t, "bytes", c.got, unhex(c.want))
	}
}

func TestStatAppendDoesNotAllocate(t *testing.T) {
	buf, s := make([]byte, 0, 68), Stat{}
	equal(t, "allocations", testing.AllocsPerRun(100, func() { buf = s.Append(buf[:0]) }), 0)
}

func TestReadText(t *testing.T) {
	for sent, want := range map[string]string{"": "", "größe": "größe", Null: "\ufffd", "gr\xf6\xdfe": "gr\ufffd\ufffde"} {
		r := jute.NewReader(jute.AppendString(nil, sent))
		equal(t, "text", readText(&r), want)
	}
}

func TestPassword(t *testing.T) {
	for session, want := range map[uint64]string{
		0x0100000c1d640000: "dea51d0d1345e271ec46eb9614831743", // from Apache 3.9.5
		0x0000000000000001: "054cc74a37327db215e702e20c73f005", // these two from java.util.Random
		0xc800000c1d640001: "f1c6170db390c1b6e18952c2e80b2c10",
	} {
		equal(t, SessionID(session).String(), SessionID(session).Password(), [16]byte(unhex(want)))
	}
}

func TestZxid(t *testing.T) {
	z := NewZxid(2, 1<<32-2)
	equal(t, "parts", []any{z.Epoch(), z.Counter(), z.String()}, []any{int64(2), uint32(1<<32 - 2), "0x2fffffffe"})
	equal(t, "a negative session", SessionID(-1).String(), "0xffffffffffffffff")
	for next, want := range map[Zxid]bool{z + 1: true, NewZxid(3, 1): true, NewZxid(9, 1): true, z: false, NewZxid(3, 2): false, NewZxid(2, 1): false} {
		equal(t, next.String()+" follows", next.Follows(z), want)
	}
}

const connectHex = "00000063 0000000000000005 00007530 0100000000000002 00000002 abcd"

func TestDecodeConnectRequest(t *testing.T) {
	for tail, flags := range map[string][2]bool{"": {}, "00": {true, false}, "02": {true, true}, "01 ffff": {true, true}} {
		got, err := DecodeConnectRequest(unhex(connectHex + tail))
		equal(t, "error", err, nil)
		equal(t, "with tail "+tail, got, ConnectRequest{5, 30000, 0x0100000000000002, []byte{0xab, 0xcd}, flags[1], flags[0], false})
	}
	whole := unhex(connectHex)
	for length := range whole {
		if _, err := DecodeConnectRequest(whole[:length]); err == nil {
			t.Errorf("accepted %d bytes", length)
		}
	}
}

func FuzzDecodeConnectRequest(f *testing.F) {
	f.Add(unhex(connectHex))
	f.Add(unhex(connectHex + "01"))
	f.Add(clickHouseHandshake("0000000b 00"))
	f.Add(clickHouseHandshake("0000000a"))
	f.Add(append(make([]byte, 24), unhex("7fffffff")...))
	f.Fuzz(func(t *testing.T, frame []byte) {
		if c, err := DecodeConnectRequest(frame); err == nil {
			var b []byte
			if c.LongXids {
				b = jute.AppendBool(b, false)
			}
			b = jute.AppendInt(jute.AppendLong(b, c.LastZxidSeen), c.Timeout)
			b = jute.AppendBuffer(jute.AppendLong(b, c.Session), c.Password)
			equal(t, "encoded again", b, frame[4:4+len(b)])
			equal(t, "has readOnly", c.HasReadOnly, len(frame) > 4+len(b))
		}
	})
}
