package protocol

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// This file tests the limits that Apache does not have, with low values. conformance/security tests them at their
// defaults.

func TestAWatchBeyondTheLimitIsRefusedAndNeverSilentlyLeftOut(t *testing.T) {
	t.Parallel()
	s := start(t, "zabkeeper.maxWatchesPerClient=2")
	c := connect(t, s)
	c.Want(wire.NoNode, wire.Exists("/a", true))
	c.Want(wire.OK, wire.GetData("/", true))
	for _, req := range []wire.Request{
		wire.Exists("/b", true), wire.GetData("/zookeeper", true), wire.GetChildren("/", true), wire.Req(wire.OpAddWatch, "/", wire.ModeRecursive),
	} {
		c.Want(wire.BadArguments, req)
	}
	c.Want(wire.OK, wire.GetData("/", true))
	harness.Equal(t, "the event", c.Ask(wire.Create("/a", nil, wire.Persistent))[0].Event, wire.Created)
	c.Want(wire.OK, wire.GetChildren("/", true))

	c = connect(t, s)
	c.Want(wire.BadArguments, wire.Req(wire.OpSetWatches, int64(0), []string{}, []string{"/x", "/y", "/z"}, []string{}))
	c.WantClosed()
}

func TestAReplyBeyondTheLimitIsRefused(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, "zabkeeper.maxReplyBytes=100000"))
	const framing = 16 + 4 + 68
	c.Want(wire.OK, wire.Create("/a", make([]byte, 100_000-framing), wire.Persistent))
	c.Want(wire.OK, wire.GetData("/a", false))
	c.Want(wire.MarshallingError, wire.Req(wire.OpMultiRead, []wire.Request{wire.GetData("/a", false)}))
	c.Want(wire.OK, wire.SetData("/a", make([]byte, 100_001-framing)))
	c.Want(wire.MarshallingError, wire.GetData("/a", false))
	c.Want(wire.OK, ping)
}

func TestAPathBeyondTheLimitIsNotCreated(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, "zabkeeper.maxPathDepth=2"))
	c.Want(wire.OK, wire.Create("/zookeeper/a", nil, wire.Persistent))
	c.Want(wire.BadArguments, wire.Create("/zookeeper/a/", nil, wire.Sequential))
	c.Want(wire.BadArguments, wire.Multi(wire.Create("/b", nil, wire.Persistent), wire.Create("/zookeeper/a/b", nil, wire.Persistent)))
	c.Want(wire.NoNode, wire.Exists("/b", false))
}

func TestAnIdentityBeyondTheLimitEndsTheConnection(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, "zabkeeper.maxIdentities=3"))
	for i := range 2 { // The client's address already counts as one identity.
		c.Want(wire.OK, wire.Auth("digest", fmt.Sprint("user:", i)))
	}
	c.Want(wire.AuthFailed, wire.Auth("digest", "one:more"))
	c.WantClosed()
}

func TestAWatcherThatReadsNoEventsIsClosedAndKeepsItsSession(t *testing.T) {
	t.Parallel()
	s := start(t, "zabkeeper.maxQueuedBytesPerClient=1048576")
	watcher, writer := connect(t, s), connect(t, s)
	path := "/" + string(slices.Repeat([]byte{'a'}, 200_000))
	writer.Want(wire.OK, wire.Create(path, nil, wire.Persistent))
	watcher.Want(wire.OK, wire.Req(wire.OpAddWatch, "/", wire.ModeRecursive))
	const writes = 100 // The events are more than the sockets can buffer.
	writer.Ask(slices.Repeat([]wire.Request{wire.SetData(path, nil)}, writes)...)
	for events := 0; ; events++ {
		if _, err := watcher.Recv(); err != nil {
			break
		} else if events == writes-1 {
			t.Fatal("all its events were kept")
		}
	}
	resume(t, s, watcher.Session)
}

func TestLargeRequestsBeyondTheMemoryTakeTurns(t *testing.T) {
	t.Parallel()
	s := start(t, "zabkeeper.maxQueuedBytes=4194304", "forceSync=no")
	reqs := []wire.Request{wire.SetData("/", make([]byte, 900_000)), wire.GetData("/", false)}
	var running sync.WaitGroup
	defer running.Wait()
	var clients []*client
	for range 20 {
		clients = append(clients, connect(t, s))
	}
	for i, c := range clients {
		running.Go(func() {
			if replies, err := c.Do(reqs...); err != nil || len(replies[1].Data) != 900_000 {
				t.Errorf("client %d is not served: %v", i, err)
			}
		})
	}
}
