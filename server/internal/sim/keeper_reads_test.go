package sim

import (
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file has the multiReads in ClickHouse Keeper's form.

// padding makes a multiRead so large that it is answered from a frozen tree, as its reply is written.
var padding = getData("/a/"+strings.Repeat("x", 64<<10), false)

func (w *world) randomMultiRead() *call {
	parts := []*call{withNumber(proto.OpListRecursive, "/a", 100), getData(pick(w, paths), false)}
	if w.chance(0.2) {
		parts = append(parts, padding)
	}
	k := multi(parts...)
	k.op = proto.OpMultiRead
	return k
}

// checkMultiRead checks that every part shows the committed state at the zxid of the reply.
func (c *client) checkMultiRead(k *call, r *jute.Reader) {
	w, m := c.world, &c.world.ledger.model
	for _, part := range k.items {
		op, _, code := proto.OpCode(r.Int()), r.Bool(), proto.Code(r.Int())
		if k.code != proto.OK || op != part.op || (code == proto.OK) != m.at(part.path, k.zxid).exists {
			w.failf("%v: read %d gives %d at %v, with a part of type %d that gives %d", c, k.xid, k.code, k.zxid, op, code)
		}
		if op == proto.OpGetData {
			c.checkRead(&call{path: part.path, xid: k.xid, zxid: k.zxid, code: code}, r)
			if code == proto.OK {
				const restOfStat = 52 // checkRead has taken the first two zxids.
				*r = jute.NewReader(r.Rest()[restOfStat:])
			}
		} else if code == proto.OK {
			want := slices.DeleteFunc([]string{"/a/c", "/a/d"}, func(path string) bool { return !m.at(path, k.zxid).exists })
			if got := proto.ReadTexts(r); !slices.Equal(got, want) {
				w.failf("%v lists %v at %v, but the committed state is %v", c, got, k.zxid, want)
			}
		}
	}
	if slices.Contains(k.items, padding) {
		w.reach("large multiRead")
	}
}
