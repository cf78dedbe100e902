//go:build conformance

package security

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// The server is given the memory limit that it would take from a container of this size.
const maxResidentMiB = 512

// A crowd is the greedy clients of one test.
type crowd struct {
	*client // for setting things up
	server  *harness.Server
}

// send opens a new connection and sends as much of b as the server takes. It leaves the connection open and never reads
// from it.
func (c crowd) send(b []byte) {
	conn, err := net.Dial("tcp", c.server.Addr)
	harness.Check(c.T, err)
	c.T.Cleanup(func() { _ = conn.Close() })
	go func() { _, _ = conn.Write(b) }()
}

func session(reqs ...wire.Request) []byte {
	b := wire.Hello{Timeout: 40_000, Password: make([]byte, 16)}.Frame()
	for i, req := range reqs {
		b = append(b, req.Frame(int32(i+1))...)
	}
	return b
}

func repeat(n int, reqs ...wire.Request) []wire.Request { return slices.Repeat(reqs, n) }

func (c crowd) awaitCount(series string, least float64) {
	harness.Await(c.T, series, func() bool { return sample(c.T, c.server, regexp.QuoteMeta(series)) >= least })
}

func refusals(limit string) string { return `zabkeeper_limit_refusals_total{limit="` + limit + `"}` }

var megabyte = make([]byte, 1_000_000)

var greed = map[string]func(crowd){
	"reads large znodes and never a reply": func(c crowd) {
		c.ok(wire.Create("/large", megabyte, wire.Persistent), wire.Create("/medium", megabyte[:15_000], wire.Persistent))
		reads := repeat(5000, wire.GetData("/large", false), wire.GetData("/medium", false))
		plain, behindAWrite := session(reads...), session(append([]wire.Request{wire.SetData("/", nil)}, reads...)...)
		for range 300 {
			c.send(plain)
			c.send(behindAWrite)
		}
		c.awaitCount(refusals("maxQueuedBytes"), 1)
	},
	"has a huge ACL read and checked": func(c crowd) {
		var acl []wire.ACL
		for i := range 35_000 {
			acl = append(acl, wire.ACL{Perms: 1, ID: wire.ID{Scheme: "ip", Name: fmt.Sprintf("10.0.%d.%d", i/256, i%256)}})
		}
		c.ok(wire.Req(wire.OpCreate, "/acl", []byte{}, append(acl, wire.World(1)...), wire.Persistent))
		for range 20 {
			c.send(session(append([]wire.Request{wire.SetData("/", nil)}, repeat(2000, wire.Req(wire.OpGetACL, "/acl"))...)...))
		}
		for range 20 {
			_, err := c.Do(repeat(200, wire.SetData("/acl", nil), wire.Exists("/acl", false))...)
			harness.Check(c.T, err)
		}
	},
	"has a long name audited for each part of a multi": func(c crowd) {
		c.ok(wire.Auth("digest", strings.Repeat("u", 60_000)+":x"), wire.Multi(repeat(40_000, wire.SetData("/", nil))...))
	},
	"asks for gigabytes in one multiRead": func(c crowd) {
		c.ok(wire.Create("/l", megabyte, wire.Persistent))
		for range 10 {
			c.Want(wire.MarshallingError, wire.Req(wire.OpMultiRead, repeat(50_000, wire.GetData("/l", false))))
			c.send(session(wire.Req(wire.OpMultiRead, repeat(1000, wire.GetData("/l", false)))))
		}
		c.awaitCount(refusals("maxReplyBytes"), 10)
	},
	"opens thousands of connections and finishes nothing": func(c crowd) {
		frame := session(wire.Create("/never", megabyte, wire.Persistent))
		for range 1000 {
			c.send(nil)
			c.send(frame[:20])
			c.send(frame[:len(frame)-1])
		}
		c.awaitCount(refusals("maxQueuedBytes"), 800)
		c.awaitCount("sessionless_connections_expired", 2000)
	},
	"writes megabytes on many connections": func(c crowd) {
		c.ok(wire.Create("/w", nil, wire.Persistent))
		writes := session(repeat(2, wire.SetData("/w", megabyte))...)
		for range 100 {
			c.send(writes)
		}
		harness.Await(c.T, "the writes", func() bool { return c.ok(wire.Exists("/w", false)).Stat.Version == 200 })
	},
	"cuts every request short, and lies about its lengths": func(c crowd) {
		for _, req := range []wire.Request{
			wire.Create("/a", []byte("b"), wire.Persistent), wire.Multi(wire.SetData("/a", nil), wire.Delete("/a")), wire.GetData("/a", true),
			wire.Req(wire.OpSetWatches, int64(0), []string{"/a"}, []string{"/b"}, []string{"/c"}), wire.Auth("digest", "a:b"), wire.Req(wire.OpSASL, []byte("a")),
		} {
			body := req.Body()
			for at := range body {
				for _, lie := range []string{"", "\x7f\xff\xff\xff", "\x80\x00\x00\x00"} {
					c.send(session(wire.Req(req.Op, wire.Raw(slices.Concat(body[:at], []byte(lie)))), wire.Req(wire.OpCloseSession)))
				}
			}
		}
		harness.Await(c.T, "their end", func() bool { return sample(c.T, c.server, "num_alive_connections") == 2 })
	},
	"names paths of half a million segments": func(c crowd) {
		deep := strings.Repeat("/a", 500_000)
		c.ok(wire.Req(wire.OpAddWatch, "/other", wire.ModeRecursive), wire.Req(wire.OpAddWatch, deep, wire.ModeRecursive))
		for range 10 {
			c.Want(wire.BadArguments, wire.Create(deep, nil, wire.Persistent))
			c.Want(wire.BadArguments, wire.Multi(wire.Create(deep, nil, wire.Persistent)))
			for _, req := range []wire.Request{wire.Exists(deep, true), wire.SetData(deep, nil), wire.Delete(deep), wire.GetChildren(deep, true)} {
				c.Want(wire.NoNode, req)
			}
		}
		for depth := 1; depth <= 1024; depth++ {
			c.ok(wire.Create(deep[:2*depth], nil, wire.Persistent))
		}
		c.Want(wire.BadArguments, wire.Create(deep[:2*1025], nil, wire.Persistent))
		c.awaitCount(refusals("maxPathDepth"), 21)
	},
	"writes nonsense into quota nodes": func(c crowd) {
		c.ok(wire.Create("/q", nil, wire.Persistent), wire.Create("/zookeeper/quota/q", nil, wire.Persistent),
			wire.Create("/zookeeper/quota/q/zookeeper_limits", nil, wire.Persistent), wire.Create("/zookeeper/quota/q/zookeeper_stats", nil, wire.Persistent))
		for _, nonsense := range [][]byte{nil, megabyte, bytes.Repeat([]byte("=,;"), 300_000), []byte("count=99999999999999999999,bytes=\xff")} {
			c.ok(wire.SetData("/zookeeper/quota/q/zookeeper_limits", nonsense), wire.SetData("/zookeeper/quota/q/zookeeper_stats", nonsense))
			_, err := c.Do(wire.Multi(repeat(1000, wire.Create("/q/n", nil, wire.Sequential))...))
			harness.Check(c.T, err)
		}
	},
	"sets watches without end": func(c crowd) {
		for range 3 {
			greedy := connect(c.T, c.server.Addr)
			paths := make([]string, 5000)
			for n, err := 0, error(nil); err == nil; _, err = greedy.Do(wire.Req(wire.OpSetWatches, int64(0), []string{}, paths, []string{})) {
				for i := range paths {
					paths[i], n = fmt.Sprintf("/%0100d", n), n+1
				}
			}
		}
		c.awaitCount(refusals("maxWatches"), 3)
	},
	"takes every file descriptor": func(c crowd) {
		for range 4200 {
			c.send(session())
		}
		awaitLogged(c.T, c.server, "raise ulimit -n")
	},
}

// The modest client's waits are logged but not checked, because no test asserts a speed. Its session timeout of four
// seconds still bounds them.
func TestAModestClientIsNotHarmedBesideOneThat(t *testing.T) {
	for name, act := range greed {
		t.Run(name, func(t *testing.T) {
			s := harness.Prepare(t, harness.Config{Metrics: true, Settings: []string{
				"enforceQuota=true", "nio.sessionlessCnxnTimeout=3000", "snapCount=2000", "audit.enable=true", "log.dir=" + t.TempDir(),
			}})
			harness.Check(t, s.Launch(harness.ZabKeeper, "sh", "-c", `ulimit -n 4500 && GOMEMLIMIT=460MiB exec "$@"`, "sh"))
			harness.Check(t, s.AwaitServing())
			conn, _, err := wire.Connect(s.Addr, wire.Hello{Timeout: 4000, Password: make([]byte, 16)})
			harness.Check(t, err)
			defer conn.Close()

			var running sync.WaitGroup
			var longest time.Duration
			over := make(chan struct{})
			running.Go(func() { longest, err = beModest(conn, over) })
			func() {
				defer running.Wait()
				defer close(over)
				act(crowd{connect(t, s.Addr), s})
			}()
			harness.Check(t, err)
			peak := peakMiB(t, s)
			if t.Logf("its longest wait was %v, and the server's peak %d MiB", longest, peak); peak > maxResidentMiB {
				t.Errorf("that is over %d MiB", maxResidentMiB)
			}
		})
	}
}

// beModest writes and reads an ephemeral of 50 kB again and again. It stops a few rounds after the channel over is
// closed.
func beModest(conn *wire.Conn, over <-chan struct{}) (longest time.Duration, err error) {
	value := make([]byte, 50_000)
	write := wire.Create("/modest", value, wire.Ephemeral)
	for more := 10; more > 0; write = wire.SetData("/modest", value) {
		sent := time.Now()
		replies, err := conn.Do(write, wire.GetData("/modest", false))
		if err != nil || replies[0].Err != wire.OK || !bytes.Equal(replies[1].Data, value) {
			return 0, fmt.Errorf("the modest client gets %v (%w)", replies, err)
		}
		longest = max(longest, time.Since(sent))
		value[0]++
		select {
		case <-over:
			more--
		case <-time.After(5 * time.Millisecond): // This sets the client's pace.
		}
	}
	return longest, nil
}

func peakMiB(t *testing.T, s *harness.Server) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Pid()))
	harness.Check(t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	harness.Check(t, err)
	return kib >> 10
}
