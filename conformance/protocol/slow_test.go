package protocol

import (
	"slices"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// The server reads no pings while it has a backlog of replies for the client. So reading that
// backlog has to keep the session alive.
func TestASlowReaderKeepsItsSession(t *testing.T) {
	t.Parallel()
	const timeout, reads = 2 * time.Second, 80
	s := start(t)
	other := connect(t, s)
	other.OK(wire.Create("/big", make([]byte, 1_000_000), wire.Persistent))
	c := greet(t, s, wire.Hello{Timeout: int32(timeout.Milliseconds())})
	harness.Check(t, c.Send(append([]wire.Request{ephemeral("/e")}, slices.Repeat([]wire.Request{wire.GetData("/big", false)}, reads)...)...))
	for range reads + 1 {
		c.Next()
		harness.Check(t, c.Send(ping))
		time.Sleep(2 * timeout / reads) // This stands for a slow link.
	}
	other.OK(wire.Exists("/e", false))
}
