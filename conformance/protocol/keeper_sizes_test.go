//go:build conformance

package protocol

import (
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

func TestOtherRequestsOverMaxBufferAreRefusedOnAKeeperConnection(t *testing.T) {
	t.Parallel()
	s := start(t, "-Djute.maxbuffer=4096", "zabkeeper.maxQueuedBytes=64000000")
	large := wire.Create("/large", make([]byte, 4096), wire.Persistent)
	c := connectAsKeeper(t, s)
	replies := c.Ask(node("/before"), large, wire.Multi(node("/part"), large), manyReads("/", 1<<17+1), node("/after"))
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
