package frontend

import (
	"testing"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

func TestAConnectionIsNotReadWhileItHasMuchToRemoveInFlight(t *testing.T) {
	request := func(op proto.OpCode, path string) []byte {
		return jute.AppendString(jute.AppendInt(jute.AppendInt(nil, int32(1)), op), path)
	}
	g := newRig(t)
	g.SetKeeperWrites(true)
	g.options.Auth.MaxACLBytes = 100
	c := g.join()
	g.send(c, jute.AppendBool(request(proto.OpGetData, featureFlagsPath), false))
	create := func(path string, mode proto.CreateMode) {
		acl := []proto.ACL{{Perms: proto.PermAll, ID: proto.ID{Scheme: "world", ID: "anyone"}}}
		g.send(c, jute.AppendInt(proto.AppendACLs(jute.AppendBuffer(request(proto.OpCreate, path), nil), acl), mode))
		g.commit()
	}
	create("/large", proto.Persistent)
	for range maxPendingRemovals/4 - 1 {
		create("/large/", proto.PersistentSequential)
	}
	for _, removal := range []struct {
		path        string
		limit, most int32
	}{{"/", 1 << 30, 4}, {"/", 128, maxPendingRemovals / 128}, {"/only-proposed", 1 << 30, maxPendingRemovals / unseenZnodes}} {
		sent := int32(0)
		for ; !c.Backlogged() && sent <= removal.most; sent++ {
			g.send(c, jute.AppendInt(request(proto.OpRemoveRecursive, removal.path), removal.limit))
		}
		if sent != removal.most {
			t.Errorf("%+v: %d are read", removal, sent)
		}
		for len(g.proposed) > 0 {
			if g.commit(); c.Backlogged() {
				t.Fatalf("%+v: the connection is not read after an answer", removal)
			}
		}
	}
}
