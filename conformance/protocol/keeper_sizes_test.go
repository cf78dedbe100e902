//go:build conformance

package protocol

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func manyReads(path string, n int) wire.Request {
	return wire.MultiRead(slices.Repeat([]wire.Request{wire.GetData(path, false)}, n)...)
}

func TestAKeeperConnectionMayReadMoreAtOnceThanMaxBuffer(t *testing.T) {
	t.Parallel()
	c := connectAsKeeper(t, start(t))
	path := "/" + strings.Repeat("p", 100)
	const block = 65_409 // ClickHouse's max_block_size
	c.OK(node(path))
	harness.Equal(t, "the results", len(c.OK(manyReads(path, block)).Items), block)

	// This one has to wait for the write, and so is answered by the replica's goroutine.
	last := c.OK(wire.SetData(path, []byte("new")), manyReads(path, block)).Items[block-1]
	harness.Equal(t, "the last result", string(last.Data), "new")
}

// Together these replies are far more than a client may have unread, and the write keeps them from being paced.
func TestLargeMultiReadsBehindAWriteKeepTheirConnection(t *testing.T) {
	t.Parallel()
	c := connectAsKeeper(t, start(t, "zabkeeper.maxQueuedBytesPerClient=4000000"))
	c.OK(wire.Create("/a", make([]byte, 300), wire.Persistent))
	scan := manyReads("/a", 20_000)
	harness.Equal(t, "the results", len(c.OK(node("/b"), scan, scan).Items), 20_000)
}

// A large multiRead is answered in another way than a small one.
func TestALargeMultiReadAgreesWithSmallOnes(t *testing.T) {
	t.Parallel()
	c := connectAsKeeper(t, start(t))
	c.fill("/a", 20)
	c.OK(node("/ab"), node("/a/p"), node("/a/p/q"), ephemeral("/a/p/e"), wire.Create("/a/large", make([]byte, 500), wire.Persistent),
		node("/a/s"), wire.Req(wire.OpCreate, "/a/s/secret", []byte("x"), wire.World(wire.PermAdmin), wire.Persistent))
	for _, paths := range [][]string{
		{"/a/p", "/a/s", "/a/s/secret", "/a/large", "/a/0000001", "/a/none", "/a/"}, {"/a", "/ab"}, {"/a/p/q"}, {"/", "", "a"},
		{"/none/a", "/none/b"}, {"//a", "//ab"}, {"a/p", "a/s"},
	} {
		var reads []wire.Request
		for _, path := range paths {
			reads = append(reads, wire.Exists(path, false), wire.GetData(path, false), wire.GetChildren(path, false),
				wire.Req(wire.OpGetChildren, path, false), wire.FilteredList(path, false, wire.AllChildren),
				wire.FilteredList(path, false, wire.EphemeralOnly), wire.ListWith(path, false, 0, false, false),
				wire.ListWith(path, false, 0, true, true), wire.ListRecursive(path, 9))
		}
		times := 6000 / len(reads)
		want := slices.Repeat(c.Want(wire.OK, wire.MultiRead(reads...)).Items, times)
		harness.Equal(t, fmt.Sprint(paths), c.Want(wire.OK, wire.MultiRead(slices.Repeat(reads, times)...)).Items, want)
	}
	c.Want(wire.MarshallingError, wire.MultiRead(append(slices.Repeat([]wire.Request{wire.Exists("/a", false)}, 6000), wire.Delete("/ab"))...))
}

func TestALargeMultiReadSetsTheWatchesThatSmallOnesWould(t *testing.T) {
	t.Parallel()
	s := start(t)
	c, writer := connectAsKeeper(t, s), connect(t, s)
	c.OK(node("/a"), node("/b"), wire.Req(wire.OpCreate, "/secret", []byte{}, wire.World(wire.PermWrite), wire.Persistent))
	c.Want(wire.OK, wire.MultiRead(append(slices.Repeat([]wire.Request{wire.GetData("/b", false)}, 6000), wire.Exists("/secret", true),
		wire.GetData("/get", true), wire.GetData("/a", true), wire.FilteredList("/a", true, wire.EphemeralOnly), wire.Exists("/exists", true))...))
	writer.OK(wire.SetData("/b", nil), wire.SetData("/secret", nil), node("/get"), wire.SetData("/a", nil), node("/a/x"), node("/exists"))
	c.WantEvent(wire.DataChanged, "/a")
	c.WantEvent(wire.ChildrenChanged, "/a")
	c.WantEvent(wire.Created, "/exists")
}

func TestOtherRequestsOverMaxBufferAreRefusedOnAKeeperConnection(t *testing.T) {
	t.Parallel()
	s := start(t, "-Djute.maxbuffer=4096", "zabkeeper.maxQueuedBytes=64000000")
	large := wire.Create("/large", make([]byte, 4096), wire.Persistent)
	c := connectAsKeeper(t, s)
	watches := wire.MultiRead(slices.Repeat([]wire.Request{wire.Exists("/", true)}, 1<<17+1)...)
	replies := c.Ask(node("/before"), large, wire.Multi(node("/part"), large), watches, node("/after"))
	var codes []wire.Code
	for _, r := range replies {
		codes = append(codes, r.Err)
	}
	harness.Equal(t, "the results", codes, []wire.Code{wire.OK, wire.BadArguments, wire.BadArguments, wire.BadArguments, wire.OK})
	harness.Equal(t, "the root's children", slices.Sorted(slices.Values(c.OK(wire.GetChildren("/", false)).Names)), []string{"after", "before", "zookeeper"})

	c.Post(wire.GetData("/"+strings.Repeat("p", 4096), false))
	c.WantClosed()

	c = connectAsKeeper(t, s)
	harness.Check(t, c.SendRaw(wire.Append(nil, 4_000_001)))
	c.WantClosed()
}

func TestWithoutDiscoveryAMultiReadOverMaxBufferClosesTheConnection(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, "-Djute.maxbuffer=4096"))
	c.Post(manyReads("/", 300))
	c.WantClosed()
}
