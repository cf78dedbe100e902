package protocol

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// These are the limits that Apache does not have. conformance/security has clients that meet their defaults.

func TestAWatchBeyondTheLimitIsRefusedAndNeverSilentlyLeftOut(t *testing.T) {
	t.Parallel()
	s := start(t, "zabkeeper.maxWatchesPerClient=2")
	c := connect(t, s)
	c.want(wire.NoNode, wire.Exists("/a", true))
	c.want(wire.OK, wire.GetData("/", true))
	for _, req := range []wire.Request{
		wire.Exists("/b", true), wire.GetData("/zookeeper", true), wire.GetChildren("/", true), wire.Req(wire.OpAddWatch, "/", wire.ModeRecursive),
	} {
		c.want(wire.BadArguments, req)
	}
	c.want(wire.OK, wire.GetData("/", true))
	equal(t, "the event", c.do(wire.Create("/a", nil, wire.Persistent))[0].Event, wire.Created)
	c.want(wire.OK, wire.GetChildren("/", true))

	c = connect(t, s)
	c.want(wire.BadArguments, wire.Req(wire.OpSetWatches, int64(0), []string{}, []string{"/x", "/y", "/z"}, []string{}))
	c.wantClosed()
}

func TestAReplyBeyondTheLimitIsRefused(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, "zabkeeper.maxReplyBytes=100000"))
	const framing = 16 + 4 + 68
	c.want(wire.OK, wire.Create("/a", make([]byte, 100_000-framing), wire.Persistent))
	c.want(wire.OK, wire.GetData("/a", false))
	c.want(wire.MarshallingError, wire.Req(wire.OpMultiRead, []wire.Request{wire.GetData("/a", false)}))
	c.want(wire.OK, wire.SetData("/a", make([]byte, 100_001-framing)))
	c.want(wire.MarshallingError, wire.GetData("/a", false))
	c.want(wire.OK, ping)
}

func TestAPathBeyondTheLimitIsNotCreated(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, "zabkeeper.maxPathDepth=2"))
	c.want(wire.OK, wire.Create("/zookeeper/a", nil, wire.Persistent))
	c.want(wire.BadArguments, wire.Create("/zookeeper/a/", nil, wire.Sequential))
	c.want(wire.BadArguments, wire.Multi(wire.Create("/b", nil, wire.Persistent), wire.Create("/zookeeper/a/b", nil, wire.Persistent)))
	c.want(wire.NoNode, wire.Exists("/b", false))
}

func TestAnIdentityBeyondTheLimitEndsTheConnection(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, "zabkeeper.maxIdentities=3"))
	for i := range 2 { // Its address is one.
		c.want(wire.OK, wire.Auth("digest", fmt.Sprint("user:", i)))
	}
	c.want(wire.AuthFailed, wire.Auth("digest", "one:more"))
	c.wantClosed()
}

func TestAWatcherThatReadsNoEventsIsClosedAndKeepsItsSession(t *testing.T) {
	t.Parallel()
	s := start(t, "zabkeeper.maxQueuedBytesPerClient=1048576")
	watcher, writer := connect(t, s), connect(t, s)
	path := "/" + string(slices.Repeat([]byte{'a'}, 200_000))
	writer.want(wire.OK, wire.Create(path, nil, wire.Persistent))
	watcher.want(wire.OK, wire.Req(wire.OpAddWatch, "/", wire.ModeRecursive))
	const writes = 100 // More than the sockets hold.
	writer.do(slices.Repeat([]wire.Request{wire.SetData(path, nil)}, writes)...)
	for events := 0; ; events++ {
		if _, err := watcher.Recv(); err != nil {
			break
		} else if events == writes-1 {
			t.Fatal("all its events were kept")
		}
	}
	resume(t, s, watcher.session)
}
