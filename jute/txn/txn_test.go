package txn

import (
	"bytes"
	"encoding/hex"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const (
	headerHex = "0100000000000002 00000003 0000000400000005 0000000000000006"
	digestHex = "00000002 fedcba9876543210"
	pathHex   = "00000002 2f61"
	aclHex    = "00000001 0000001f 00000005 776f726c64 00000006 616e796f6e65"
	nodeHex   = pathHex + "00000001 78" + aclHex
)

var (
	header = Header{Session: 0x0100000000000002, Cxid: 3, Zxid: 0x400000005, Time: 6}
	data   = []byte("x")
	acl    = unhex(aclHex)
)

func unhex(text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

var vectors = []struct {
	hex string
	op  Op
}{
	{"00000001" + nodeHex + "01 00000007", Op{Type: Create, Path: "/a", Data: data, ACL: acl, Ephemeral: true, Version: 7}},
	{"0000000f" + pathHex + "ffffffff" + aclHex + "00 00000007", Op{Type: Create2, Path: "/a", ACL: acl, Version: 7}},
	{"00000013" + nodeHex + "00000007", Op{Type: CreateContainer, Path: "/a", Data: data, ACL: acl, Version: 7}},
	{"00000015" + nodeHex + "00000007 00000000000003e8", Op{Type: CreateTTL, Path: "/a", Data: data, ACL: acl, Version: 7, TTL: 1000}},
	{"00000002" + pathHex, Op{Type: Delete, Path: "/a"}},
	{"00000014" + pathHex, Op{Type: DeleteContainer, Path: "/a"}},
	{"00000005" + pathHex + "00000000 00000007", Op{Type: SetData, Path: "/a", Data: []byte{}, Version: 7}},
	{"00000010" + pathHex + "00000001 78 ffffffff", Op{Type: Reconfig, Path: "/a", Data: data, Version: -1}},
	{"00000007" + pathHex + aclHex + "00000007", Op{Type: SetACL, Path: "/a", ACL: acl, Version: 7}},
	{"fffffff6 00007530", Op{Type: CreateSession, Timeout: 30000}},
	{"fffffff5", Op{Type: CloseSession}}, // as before 3.6
	{"fffffff5 00000000", Op{Type: CloseSession, Paths: []string{}}},
	{"fffffff5 00000001 00000004 2f616263", Op{Type: CloseSession, Paths: []string{"/abc"}}}, // as long as a digest
	{"fffffff5 00000002" + pathHex + pathHex, Op{Type: CloseSession, Paths: []string{"/a", "/a"}}},
	{"ffffffff ffffff9b", Op{Type: Error, Err: proto.NoNode}},
	{"0000000e 00000000", Op{Type: Multi, Parts: []Op{}}},
	{
		"0000000e 00000002 0000000d 0000000a" + pathHex + "00000007 ffffffff 00000004 ffffff9b",
		Op{Type: Multi, Parts: []Op{{Type: Check, Path: "/a", Version: 7}, {Type: Error, Err: proto.NoNode}}},
	},
}

func checkDecode(t *testing.T, b []byte, want Txn) {
	t.Helper()
	got := Txn{Op: Op{Path: "stale"}, HasDigest: true}
	if err := got.Decode(b); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%x: error %v\n got %+v\nwant %+v", b, err, got, want)
	}
}

func TestVectors(t *testing.T) {
	for _, v := range vectors {
		for tail, x := range map[string]Txn{"": {header, v.op, false, 0}, digestHex: {header, v.op, true, 0xfedcba9876543210}} {
			want := unhex(headerHex + v.hex + tail)
			if got := x.Append([]byte("before")); string(got) != "before"+string(want) {
				t.Errorf("got %x, want %x", got[len("before"):], want)
			}
			checkDecode(t, want, x)
		}
	}
}

func TestOldestCreateHasNoParentVersion(t *testing.T) {
	checkDecode(t, unhex(headerHex+"00000001"+nodeHex+"00"),
		Txn{Header: header, Op: Op{Type: Create, Path: "/a", Data: data, ACL: acl, Version: -1}})
}

func TestDigestOfAnotherVersionIsNotCompared(t *testing.T) {
	checkDecode(t, unhex(headerHex+"00000002"+pathHex+"00000003 fedcba9876543210"), Txn{Header: header, Op: Op{Type: Delete, Path: "/a"}})
}

var malformed = []string{
	"00000063",                   // an unknown type
	"00000002 00000001 61",       // a relative path
	"00000002 ffffffff",          // a null one
	"fffffff5 00000001 00000000", // an empty one
	"00000007" + pathHex + "01000000",
	"fffffff5 01000000",
	"0000000e 01000000",
	"0000000e 00000001 0000000e 00000004 00000000", // a multi in a multi
	"0000000e 00000001 fffffff5 00000000",          // closeSession in one
	"0000000e 00000001 00000002 00000005" + pathHex,
}

func TestDecodeRefuses(t *testing.T) {
	for _, body := range malformed {
		if new(Txn).Decode(unhex(headerHex+body)) == nil {
			t.Errorf("accepted %s", body)
		}
	}
	for _, v := range vectors {
		b := unhex(headerHex + v.hex)
		for length := range b {
			isCreate := v.op.Type == Create || v.op.Type == Create2
			isOldForm := isCreate && length == len(b)-4 || v.op.Type == CloseSession && length == 32
			isOldForm = isOldForm || len(v.op.Paths) == 2 && length == 32+digestSize // Those bytes happen to look like a digest.
			if err := new(Txn).Decode(b[:length]); (err == nil) != isOldForm {
				t.Errorf("%s cut to %d bytes: %v", v.hex, length, err)
			}
		}
	}
}

func TestAnyErrorPartFailsAMulti(t *testing.T) {
	failed := func(code proto.Code) Op { return Op{Type: Error, Err: code} }
	good := Op{Type: Delete}
	for _, c := range []struct {
		parts []Op
		want  proto.Code
	}{
		{[]Op{good}, proto.OK},
		{[]Op{good, failed(proto.NoNode), failed(proto.RuntimeInconsistency)}, proto.NoNode},
		{[]Op{failed(proto.OK), good, failed(proto.NoNode)}, proto.NoNode},
		{[]Op{failed(proto.OK), good}, proto.RuntimeInconsistency},
	} {
		if got := (&Op{Type: Multi, Parts: c.parts}).Failure(); got != c.want {
			t.Errorf("%+v: got %d, want %d", c.parts, got, c.want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, v := range vectors {
		f.Add(unhex(headerHex + v.hex + digestHex))
	}
	for _, body := range malformed {
		f.Add(unhex(headerHex + body))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var x Txn
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := x.Decode(b)
		runtime.ReadMemStats(&after)
		if n := after.TotalAlloc - before.TotalAlloc; n > uint64(1<<20+100*len(b)) {
			t.Fatalf("%d bytes took %d of memory", len(b), n)
		}
		if err == nil {
			again := x.Append(nil)
			checkDecode(t, again, x)
			if !bytes.Equal(again[:32], b[:32]) {
				t.Errorf("the header became %x", again[:32])
			}
		}
	})
}
