//go:build conformance

package security

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// burst opens many sessions, spread over the servers. All of them send reqs at the same moment and read the replies.
func burst(t *testing.T, servers []*harness.Server, sessions int, reqs ...wire.Request) {
	t.Helper()
	conns, failures := make([]*wire.Conn, sessions), make([]error, sessions)
	for i := range conns {
		c, _, err := wire.Connect(servers[i%len(servers)].Addr, wire.Hello{Timeout: 40_000, Password: make([]byte, 16)})
		harness.Check(t, err)
		defer c.Close()
		conns[i] = c
	}
	var frames []byte
	for i, req := range reqs {
		frames = append(frames, req.Frame(int32(i+1))...)
	}
	var running sync.WaitGroup
	for i, c := range conns {
		running.Go(func() {
			err := c.SendRaw(frames)
			for n := 0; n < len(reqs) && err == nil; n++ {
				var reply []byte
				if reply, err = c.RecvFrame(); err == nil && string(reply[12:16]) != "\x00\x00\x00\x00" {
					err = fmt.Errorf("a reply has the code %x", reply[12:16])
				}
			}
			failures[i] = err
		})
	}
	running.Wait()
	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	if len(failures) > 0 {
		t.Errorf("%d of %d sessions were not served; the first: %v", len(failures), sessions, failures[0])
	}
}

var burstConfig = harness.Config{Settings: []string{"maxClientCnxns=0", "tickTime=2000", "forceSync=no"}}

func TestABurstOfLargeWritesIsServed(t *testing.T) {
	write := wire.SetData("/", make([]byte, 900_000))
	t.Run("standalone", func(t *testing.T) {
		s := []*harness.Server{harness.Serve(t, harness.ZabKeeper, burstConfig)}
		burst(t, s, 600, write)
		burst(t, s, 3000, wire.SetData("/", make([]byte, 100_000)))
	})
	t.Run("ensemble", func(t *testing.T) {
		e := harness.ServeEnsemble(t, burstConfig, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
		leader, err := e.Leader()
		harness.Check(t, err)
		follower := e[(slices.Index(e, leader)+1)%len(e)]
		burst(t, []*harness.Server{follower}, 600, write)
		burst(t, e, 900, write)
	})
}

func TestABurstOfLargeRepliesIsServed(t *testing.T) {
	s := harness.Serve(t, harness.ZabKeeper, burstConfig)
	for path, size := range map[string]int{"/large": 900_000, "/medium": 15_000, "/small": 60} {
		burst(t, []*harness.Server{s}, 1, wire.Create(path, make([]byte, size), wire.Persistent))
	}
	reads := func(n int, path string) []wire.Request {
		return slices.Repeat([]wire.Request{wire.GetData(path, false)}, n)
	}
	for name, c := range map[string]struct {
		sessions int
		reqs     []wire.Request
	}{
		"of a large value":             {2500, reads(1, "/large")},
		"behind a write":               {600, append([]wire.Request{wire.SetData("/", nil)}, reads(60, "/medium")...)},
		"to multiRead of a few values": {600, []wire.Request{wire.Req(wire.OpMultiRead, reads(60, "/medium"))}},
		"to multiRead of many values":  {600, []wire.Request{wire.Req(wire.OpMultiRead, reads(6000, "/small"))}},
	} {
		t.Run(name, func(t *testing.T) { burst(t, []*harness.Server{s}, c.sessions, c.reqs...) })
	}
}

// The session's request waits behind two rounds of stalled requests, and each round takes as long as the session's
// timeout.
func TestASessionThatWaitsBehindStalledRequestsDoesNotExpire(t *testing.T) {
	t.Parallel()
	cfg := harness.Config{Settings: []string{"zabkeeper.maxQueuedBytes=4194304", "tickTime=500", "maxSessionTimeout=40000"}}
	e := harness.ServeEnsemble(t, cfg, harness.ZabKeeper, harness.ZabKeeper, harness.ZabKeeper)
	for i, s := range e {
		t.Run(fmt.Sprint("member ", i+1), func(t *testing.T) {
			t.Parallel()
			frames := session(wire.SetData("/", megabyte))
			const fit = 3
			stalling := crowd{connect(t, s.Addr), s}
			for range 3*fit - 1 {
				stalling.send(frames[:len(frames)-1])
			}
			harness.Await(t, "them to wait", func() bool {
				cons, err := s.Word("cons")
				return err == nil && strings.Count(cons, "[0]") > fit // The connection that asks for cons is counted too.
			})
			c, _, err := wire.Connect(s.Addr, wire.Hello{Timeout: 2000, Password: make([]byte, 16)})
			harness.Check(t, err)
			defer c.Close()
			replies, err := c.Do(wire.Create(fmt.Sprint("/", i), megabyte, wire.Ephemeral))
			harness.Check(t, err)
			harness.Equal(t, "the result", replies[0].Err, wire.OK)
		})
	}
}
