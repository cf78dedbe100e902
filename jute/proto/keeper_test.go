package proto

import (
	"errors"
	"fmt"
	"testing"
)

const (
	allFeatures Features = 0xfffe
	statHex              = "0000000000000001 0000000000000002 0000000000000003 0000000000000004 00000005 00000006 00000007" +
		"0000000000000008 00000009 0000000a ffffffffffffffff"
)

type keeperVector struct {
	needs Features
	body  string
	want  Request
}

var keeperVectors = func() []keeperVector {
	all := []keeperVector{
		{FeatureFilteredList, pathHex + "01 02", Request{Op: OpFilteredList, Path: "/a", Watch: true, Filter: EphemeralOnly}},
		{FeatureListWithStatAndData, pathHex + "00 01 01 00", Request{Op: OpListWithStatAndData, Path: "/a", Filter: PersistentOnly, WithStat: true}},
		{FeatureListWithStatAndData, pathHex + "00 ff 00 01", Request{Op: OpListWithStatAndData, Path: "/a", Filter: 255, WithData: true}},
		{FeatureListRecursive, pathHex + "ffffffff", Request{Op: OpListRecursive, Path: "/a", Limit: 1<<32 - 1}},
		{FeatureCheckNotExists, pathHex + "ffffffff", Request{Op: OpCheckNotExists, Path: "/a", Version: -1}},
		{FeatureCreateIfNotExists, createHex(Container), creation(OpCreateIfNotExists, Container, -1)},
		{FeatureRemoveRecursive, pathHex + "00000064", Request{Op: OpRemoveRecursive, Path: "/a", Limit: 100}},
		{FeatureCheckStat, pathHex + "00000003" + statHex, Request{Op: OpCheckStat, Path: "/a", Version: 3, Stat: &Stat{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, -1}}},
		{FeatureTryRemove, pathHex + "00000003", Request{Op: OpTryRemove, Path: "/a", Version: 3}},
	}
	for _, v := range append([]keeperVector{
		{FeatureMultiRead, pathHex + "01", Request{Op: OpExists, Path: "/a", Watch: true}},
		{FeatureMultiRead, pathHex + "00", Request{Op: OpGetChildren2, Path: "/a"}},
	}, all...) {
		outer := OpMultiRead
		if v.needs&WriteFeatures != 0 {
			outer = OpMulti
		}
		all = append(all, keeperVector{v.needs, partHex(v.want.Op, v.body) + endHex, Request{Op: outer, Ops: []Request{v.want}}})
	}
	return all
}()

func TestKeepersRequestsDecodeOnlyWithTheirFeatures(t *testing.T) {
	var q Request
	for _, v := range keeperVectors {
		op, body := v.want.Op, unhex(v.body)
		what := fmt.Sprintf("opcode %d, %s", op, v.body)
		equal(t, what, q.DecodeWith(v.needs, op, body), nil)
		equal(t, what, q, v.want)
		for length := range body {
			if err := q.DecodeWith(v.needs, op, body[:length]); err == nil || errors.Is(err, ErrUnknownOp) {
				t.Errorf("%s cut to %d bytes: %v", what, length, err)
			}
		}
		// Apache takes an unknown opcode inside a multi for a malformed request.
		if err := q.DecodeWith(allFeatures&^v.needs, op, body); err == nil || errors.Is(err, ErrUnknownOp) != op.IsKeepers() {
			t.Errorf("%s without its feature: %v", what, err)
		}
		if !op.IsKeepers() && q.DecodeWith(allFeatures, OpMulti+OpMultiRead-op, body) == nil {
			t.Errorf("%s decodes as the other kind of multi", what)
		}
	}
}

func TestKeepersEncodings(t *testing.T) {
	equal(t, "a failed read", AppendKeeperReadResult(nil, OpFilteredList, NoNode), unhex("000001f4 00 ffffff9b"))
	equal(t, "bits 2, 3, 4, 6 and 9", WriteFeatures.Bitmap(), unhex("3a 40"))
	equal(t, "bits 0 and 14", (FeatureFilteredList | FeatureMaxRequestSize).Bitmap(), unhex("80 02"))
}

func clickHouseHandshake(start string) []byte {
	return unhex(start + "0000000000000005 00007530 0000000000000000 00000010 00000000000000000000000000000000 01")
}

func TestClickHousesHandshakes(t *testing.T) {
	for start, want := range map[string]error{
		"00000000": nil, "0000000d": nil, "0000000b 00": nil, "0000000a": errCompression, "0000000b 01": errCompression, "0000000c 01 00": errTracing,
	} {
		sent := clickHouseHandshake(start)
		got, err := DecodeConnectRequest(sent[:HandshakeLength(sent[:45])])
		if equal(t, start, err, want); err == nil {
			equal(t, start, got, ConnectRequest{5, 30000, 0, make([]byte, 16), true, true, len(sent) == 46})
		}
	}
	for _, version := range []string{"0000000a", "0000000b", "0000000c"} {
		other := clickHouseHandshake(version)[:44] // ClickHouse never leaves readOnly out.
		got, err := DecodeConnectRequest(other[:HandshakeLength(other)])
		equal(t, version+" from another client", []any{got.Timeout, got.LongXids, err}, []any{int32(30000), false, nil})
	}
	equal(t, "the version in the response", (&ConnectResponse{LongXids: true}).Append(nil)[:4], unhex("0000000b"))
}
