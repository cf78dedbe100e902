package proto

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
)

const (
	pathHex = "00000002 2f61"
	openHex = "00000001 0000001f 00000005 776f726c64 00000006 616e796f6e65"
	nullHex = "ffffffff"
	endHex  = "ffffffff 01 ffffffff"
	ttlHex  = "00000000000003e8"
)

var open = []ACL{{PermAll, ID{"world", "anyone"}}}

func createHex(mode CreateMode) string {
	return fmt.Sprintf("%s 00000001 78 %s %08x", pathHex, openHex, int32(mode))
}

func creation(op OpCode, mode CreateMode, ttl int64) Request {
	return Request{Op: op, Path: "/a", Data: []byte("x"), ACL: open, Mode: mode, TTL: ttl}
}

func partHex(op OpCode, body string) string {
	return fmt.Sprintf("%08x 00 ffffffff %s", int32(op), body)
}

var requestVectors = []struct {
	body string
	want Request
}{
	{createHex(4), creation(OpCreate, Container, -1)},
	{createHex(3), creation(OpCreate2, EphemeralSequential, -1)},
	{createHex(9), creation(OpCreateContainer, 9, -1)},
	{createHex(6) + ttlHex, creation(OpCreateTTL, PersistentSequentialWithTTL, 1000)},
	{nullHex + nullHex + nullHex + "00000000", Request{Op: OpCreate, Path: Null, TTL: -1}},
	{pathHex + "ffffffff", Request{Op: OpDelete, Path: "/a", Version: -1}},
	{pathHex + "00000000 00000007", Request{Op: OpSetData, Path: "/a", Data: []byte{}, Version: 7}},
	{pathHex + openHex + "00000007", Request{Op: OpSetACL, Path: "/a", ACL: open, Version: 7}},
	{pathHex + "fffffffe 00000007", Request{Op: OpSetACL, Path: "/a", ACL: []ACL{}, Version: 7}},
	{pathHex + "01", Request{Op: OpExists, Path: "/a", Watch: true}},
	{pathHex + "02", Request{Op: OpGetData, Path: "/a", Watch: true}},
	{pathHex + "00", Request{Op: OpGetChildren, Path: "/a"}},
	{pathHex + "01", Request{Op: OpGetChildren2, Path: "/a", Watch: true}},
	{pathHex, Request{Op: OpGetACL, Path: "/a"}},
	{nullHex, Request{Op: OpSync, Path: Null}},
	{pathHex, Request{Op: OpGetEphemerals, Path: "/a"}},
	{pathHex, Request{Op: OpGetAllChildrenNumber, Path: "/a"}},
	{pathHex + "00000001", Request{Op: OpAddWatch, Path: "/a", Kind: 1}},
	{pathHex + "00000002", Request{Op: OpCheckWatches, Path: "/a", Kind: 2}},
	{pathHex + "00000003", Request{Op: OpRemoveWatches, Path: "/a", Kind: 3}},
	{"00000009 00000002 6970 00000001 78", Request{Op: OpAuth, Path: "ip", Data: []byte("x")}},
	{"00000001 78", Request{Op: OpSASL, Data: []byte("x")}},
	{"", Request{Op: OpPing}},
	{"", Request{Op: OpWhoAmI}},
	{"", Request{Op: OpCloseSession}},
	{"00000001 78 00000000 ffffffff 0000000100000002", Request{Op: OpReconfig, Reconfig: &Reconfig{[]byte("x"), []byte{}, nil, 1<<32 + 2}}},
	{
		"0000000000000005 00000001" + pathHex + "00000000" + nullHex,
		Request{Op: OpSetWatches, Watches: &SetWatches{5, []string{"/a"}, []string{}, nil, []string{}, []string{}}},
	},
	{
		"0000000000000005" + nullHex + nullHex + nullHex + "00000001" + pathHex + "00000001 00000001 2f",
		Request{Op: OpSetWatches2, Watches: &SetWatches{5, nil, nil, nil, []string{"/a"}, []string{"/"}}},
	},
	{endHex, Request{Op: OpMulti}},
	{
		partHex(OpCheck, pathHex+"00000001") + partHex(OpDelete, pathHex+"00000002") + partHex(OpCreate2, createHex(1)) + endHex,
		Request{Op: OpMulti, Ops: []Request{{Op: OpCheck, Path: "/a", Version: 1}, {Op: OpDelete, Path: "/a", Version: 2}, creation(OpCreate2, Ephemeral, -1)}},
	},
	{ // In a multi the flags overrule the opcode.
		partHex(OpCreate, createHex(4)) + partHex(OpCreateTTL, createHex(1)+ttlHex) + partHex(OpCreateTTL, createHex(5)+ttlHex) + endHex,
		Request{Op: OpMulti, Ops: []Request{creation(OpCreateContainer, 4, -1), creation(OpCreate, 1, -1), creation(OpCreateTTL, 5, 1000)}},
	},
	{
		partHex(OpGetData, pathHex+"00") + partHex(OpGetChildren, pathHex+"00") + endHex,
		Request{Op: OpMultiRead, Ops: []Request{{Op: OpGetData, Path: "/a"}, {Op: OpGetChildren, Path: "/a"}}},
	},
}

func TestDecodeRequests(t *testing.T) {
	var q Request // Reused, as a connection does.
	for _, v := range requestVectors {
		what, body := fmt.Sprintf("opcode %d, %s", v.want.Op, v.body), unhex(v.body)
		for _, b := range [][]byte{body, unhex(v.body + "ffff")} {
			equal(t, what, q.Decode(v.want.Op, b), nil)
			equal(t, what, q, v.want)
		}
		for length := range body {
			if err := q.Decode(v.want.Op, body[:length]); err == nil || errors.Is(err, ErrUnknownOp) {
				t.Errorf("%s cut to %d bytes: %v", what, length, err)
			}
			equal(t, what, q, Request{Op: v.want.Op, Malformed: true})
		}
	}
}

func TestOpcodesThatClientsMayNotSend(t *testing.T) {
	for _, op := range []OpCode{0, 10, 999, OpCheck, 20, OpCreateSession, opError} {
		if err := new(Request).Decode(op, unhex(pathHex+"00000000")); !errors.Is(err, ErrUnknownOp) || op.IsWrite() {
			t.Errorf("opcode %d: %v", op, err)
		}
	}
}

func TestMalformedMultis(t *testing.T) {
	for op, parts := range map[OpCode][]string{
		OpMulti: {
			partHex(OpSetACL, pathHex+openHex+"00000000"), partHex(OpGetData, pathHex+"00"), partHex(OpMulti, endHex), partHex(999, ""),
			partHex(OpDelete, nullHex+"00000000"), partHex(OpCreate, createHex(7)), partHex(OpCreate2, createHex(5)),
			partHex(OpCreate, pathHex+nullHex+nullHex+"00000000"),
		},
		OpMultiRead: {partHex(OpDelete, pathHex+"00000000"), partHex(OpExists, pathHex+"00"), partHex(OpGetData, nullHex+"00")},
	} {
		for _, part := range parts {
			if err := new(Request).Decode(op, unhex(part+endHex)); err == nil || errors.Is(err, ErrUnknownOp) {
				t.Errorf("opcode %d with %s: %v", op, part, err)
			}
		}
	}
}

func TestDecodingGetDataAllocatesOnlyThePath(t *testing.T) {
	q, body := new(Request), unhex(pathHex+"01")
	equal(t, "allocations", testing.AllocsPerRun(100, func() { _ = q.Decode(OpGetData, body) }), 1)
	equal(t, "path", q.Path, "/a")
}

func FuzzRequestDecode(f *testing.F) {
	for _, v := range requestVectors {
		f.Add(uint16(0), int16(v.want.Op), unhex(v.body))
	}
	for _, v := range keeperVectors {
		f.Add(uint16(allFeatures), int16(v.want.Op), unhex(v.body))
	}
	f.Add(uint16(0), int16(OpSetACL), unhex(pathHex+"01000000"))
	f.Add(uint16(0), int16(OpSetWatches), unhex(ttlHex+"01000000"))
	f.Fuzz(func(t *testing.T, offered uint16, op int16, body []byte) {
		var q Request
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := q.DecodeWith(Features(offered), OpCode(op), body)
		runtime.ReadMemStats(&after)
		if n := after.TotalAlloc - before.TotalAlloc; n > uint64(1<<20+100*len(body)) {
			t.Fatalf("%d bytes took %d of memory", len(body), n)
		}
		equal(t, "malformed", q.Malformed, err != nil)
		equal(t, "opcode", q.Op, OpCode(op))
		for _, part := range q.Ops {
			if part.Path == Null || part.Ops != nil || part.Op.IsKeepers() && !Features(offered).allow(part.Op) {
				t.Fatalf("a multi holds %+v", part)
			}
		}
	})
}
