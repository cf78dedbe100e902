package protocol

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func TestFrameLimitIsInclusive(t *testing.T) {
	t.Parallel()
	for limit, settings := range map[int][]string{1<<20 - 1: nil, 4096: {"-Djute.maxbuffer=0x1000"}, 2 << 20: {"-Djute.maxbuffer=2097152"}} {
		s := start(t, settings...)
		c := connect(t, s)
		value := bytes.Repeat([]byte{'v'}, limit-len(wire.SetData("/", nil).Frame(0)[4:]))
		c.OK(wire.SetData("/", value))

		c.offer(wire.SetData("/", append(value, 'v')).Frame(1))
		c.WantClosed()
		c.wantLogged(s, "jute.maxbuffer")

		// With its Stat the reply is larger than the limit. That is allowed, because the limit
		// applies only to requests.
		s.Restart()
		if r := resume(t, s, c.Session).OK(wire.GetData("/", false)); !bytes.Equal(r.Data, value) {
			t.Fatalf("with a limit of %d, got %v, want %d bytes", limit, r, len(value))
		}
	}
}

func TestConnectionLimits(t *testing.T) {
	t.Parallel()
	for name, setting := range map[string]string{"maxClientCnxns": "maxClientCnxns=3", "maxCnxns": "-Dzookeeper.maxCnxns=3"} {
		t.Run(name, func(t *testing.T) {
			s := start(t, setting)
			// A connection that has not sent its handshake counts too.
			idle, first, second := dial(t, s), connect(t, s), connect(t, s)
			for range 5 {
				dial(t, s).WantClosed()
			}
			first.OK(ping)
			second.OK(ping)

			harness.Check(t, idle.Close())
			harness.Check(t, harness.Poll(func() error {
				c, _, err := wire.Connect(s.Addr(), wire.Hello{Timeout: longTimeout})
				if err == nil {
					t.Cleanup(func() { _ = c.Close() })
				}
				return err
			}))
			dial(t, s).WantClosed()
		})
	}
}

func TestZeroIsNoLimitOnConnections(t *testing.T) {
	t.Parallel()
	s := start(t, "maxClientCnxns=0")
	for range 70 {
		dial(t, s)
	}
	connect(t, s).OK(ping)
}

// wantAllocatedBelow measures the whole process, so its callers are not parallel.
func wantAllocatedBelow(t *testing.T, limit uint64, work func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	if n := after.TotalAlloc - before.TotalAlloc; n >= limit {
		t.Fatalf("%d bytes were allocated, want fewer than %d", n, limit)
	}
}

func TestClaimedFrameLengthIsNotAllocated(t *testing.T) {
	s := start(t, "-Djute.maxbuffer=100000000")
	wantAllocatedBelow(t, 16<<20, func() {
		for _, c := range []*client{dial(t, s), connect(t, s)} {
			c.raw(wire.Append(nil, 100_000_000, make(wire.Raw, 100_000)))
			harness.Check(t, c.CloseWrite())
			c.WantClosed()
		}
	})
}

func TestClientThatNeverReadsHoldsUpNobody(t *testing.T) {
	s := start(t)
	other := connect(t, s)
	other.OK(wire.Create("/big", make([]byte, 500_000), wire.Persistent), node("/a"))
	read := wire.GetData("/big", false)
	// Each client asks for half a gigabyte of replies. One sends only reads, and the other sends
	// reads that wait behind writes.
	wantAllocatedBelow(t, 200<<20, func() {
		for _, reqs := range [][]wire.Request{{read}, {wire.SetData("/", nil), read}} {
			deaf := connect(t, s)
			deaf.OK(wire.Req(wire.OpAddWatch, "/a", wire.ModePersistent))
			deaf.raw(deaf.Encode(slices.Repeat(reqs, 1000)...))
		}
		for v := range int32(100) {
			harness.Equal(t, "the version", other.OK(wire.SetData("/a", nil), wire.GetData("/a", false)).Stat.Version, v+1)
		}
	})
	// These clients must not keep the server from stopping either.
	s.Stop()
}

func TestClientThatReadsLateLosesNothing(t *testing.T) {
	t.Parallel()
	s := start(t)
	late, other := connect(t, s), connect(t, s)
	late.OK(wire.Create("/big", make([]byte, 500_000), wire.Persistent))
	const rounds = 40 // The replies are more than the sockets can buffer.
	late.raw(late.Encode(slices.Repeat([]wire.Request{wire.SetData("/", nil), wire.GetData("/big", false)}, rounds)...))
	for range 20 {
		other.OK(wire.SetData("/zookeeper", nil))
	}
	for v := range int32(rounds) {
		harness.Equal(t, "the version", late.Next().Stat.Version, v+1)
		harness.Equal(t, "the length", len(late.Next().Data), 500_000)
	}
}
