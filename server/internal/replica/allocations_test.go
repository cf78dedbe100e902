package replica

import (
	"bytes"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/server/internal/auth"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/server/internal/config"
	"github.com/zabkeeper/zabkeeper/server/internal/frontend"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/replicated"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A rig is a standalone replica with one client session. It is also the replica's Disk, which
// stores nothing.
type rig struct {
	Disk
	tb      testing.TB
	replica *Replica
	client  *frontend.Client
	ticket  zab.Ticket   // The ticket of the last sync that the replica asked for.
	replies bytes.Buffer // What the client received in the last exchange.
}

func (*rig) Append(zab.Txn)            {}
func (*rig) SetIdentity(peer.Identity) {}
func (g *rig) Sync(ticket zab.Ticket)  { g.ticket = ticket }

func newRig(tb testing.TB) *rig { return newAuditedRig(tb, nil) }

func newAuditedRig(tb testing.TB, audit func(lines []byte)) *rig {
	const plenty = 1 << 30
	g, stats := &rig{tb: tb}, &metrics.Stats{}
	alone, err := quorum.Parse("server.1=a:1:2")
	if err != nil {
		tb.Fatal(err)
	}
	g.replica = New(Options{
		Zab: zab.Options{
			ID: 1, Standalone: true, Membership: alone, WindowBytes: plenty, BacklogBytes: plenty, SnapCount: plenty, Log: zerolog.Nop(),
		},
		Auth: &auth.Policy{}, Tick: time.Hour, MaxSessionTimeout: time.Hour, ReapInterval: time.Hour, LeaderServes: true,
		Limits: config.Limits{
			QueuedBytesPerClient: plenty, ReplyBytes: plenty, Watches: plenty, WatchesPerClient: plenty, PathDepth: plenty,
		},
		MaxTxnBytes: 1 << 20, Digests: true, ListEphemerals: true, Log: zerolog.Nop(), Stats: stats, Audit: audit,
	}, replicated.New(replicated.Options{Digests: true, Log: zerolog.Nop()}), zab.Recovered{History: zab.NewHistory(0, 0)}, g, nil)
	g.step(g.replica.Node().Start)
	g.client = g.replica.Frontend().NewClient(netip.MustParseAddrPort("127.0.0.1:1"), func(bool) {})
	g.exchange([][]byte{make([]byte, 28)}) // A connect request of all zeros opens a new session.
	return g
}

func (g *rig) step(event func()) { g.replica.Step(clock.Time{UnixMs: 1}, event) }

// exchange hands the frames to the replica as if they had come in one read, completes the sync, and
// checks that each reply reports success.
func (g *rig) exchange(frames [][]byte) {
	for _, frame := range frames {
		if err := g.client.Receive(frame, 0); err != nil {
			g.tb.Fatal(err)
		}
	}
	if batch, ok := g.client.TakeBatch(); ok {
		g.step(func() { g.replica.Frontend().Submit(batch) })
		g.step(func() { g.replica.Node().Durable(g.ticket) })
	}
	g.replies.Reset()
	g.client.Outbox.Claim()
	g.client.Outbox.Drain(&g.replies)
	all := jute.NewReader(g.replies.Bytes())
	for range frames {
		reply := jute.NewReader(all.Buffer())
		if xid, _, code := reply.Int(), reply.Long(), reply.Int(); reply.Err() != nil || xid != 0 && code != 0 {
			g.tb.Fatalf("a reply has the code %d (%v)", code, reply.Err())
		}
	}
}

// closeSession is a function of its own so that a profile can be narrowed to it.
func (g *rig) closeSession() { g.exchange([][]byte{frame(proto.OpCloseSession, "")[:8]}) }

// frame encodes a request with xid 1. Its first 8 bytes are a whole request for an operation that
// has no body.
func frame(op proto.OpCode, path string, rest ...byte) []byte {
	return append(jute.AppendString(jute.AppendInt(jute.AppendInt(nil, int32(1)), op), path), rest...)
}

var value = jute.AppendBuffer(nil, make([]byte, 100))

func createFrame(path string, mode proto.CreateMode) []byte {
	open := []proto.ACL{{Perms: proto.PermAll, ID: proto.ID{Scheme: "world", ID: "anyone"}}}
	return frame(proto.OpCreate, path, jute.AppendInt(proto.AppendACLs(bytes.Clone(value), open), mode)...)
}

var anyVersion = jute.AppendInt(nil, int32(-1))

// hotPaths are the requests that make up most of a server's load, with the number of allocations
// that each is expected to make.
var hotPaths = []struct {
	name        string
	allocations int
	frames      func(path string) [][]byte
}{
	{"ping", 0, func(string) [][]byte { return [][]byte{frame(proto.OpPing, "")[:8]} }},
	{"getData", 1, func(path string) [][]byte { return [][]byte{frame(proto.OpGetData, path, 0)} }},
	{"exists", 1, func(path string) [][]byte { return [][]byte{frame(proto.OpExists, path, 0)} }},
	{"getChildren", 1, func(string) [][]byte { return [][]byte{frame(proto.OpGetChildren, "/zookeeper", 0)} }},
	{"setData", 5, func(path string) [][]byte {
		return [][]byte{frame(proto.OpSetData, path, append(bytes.Clone(value), anyVersion...)...)}
	}},
	{"create and delete", 13, func(path string) [][]byte {
		return [][]byte{createFrame(path+"-lock", proto.Persistent), frame(proto.OpDelete, path+"-lock", anyVersion...)}
	}},
}

const hotZnodes = 256

// hotBatch creates hotZnodes znodes, and returns one batch with the given frames for each of them.
func (g *rig) hotBatch(frames func(path string) [][]byte) (batch [][]byte) {
	creates := [][]byte{createFrame("/hot", proto.Persistent)}
	for i := range hotZnodes {
		path := fmt.Sprint("/hot/node-", i)
		creates, batch = append(creates, createFrame(path, proto.Persistent)), append(batch, frames(path)...)
	}
	g.exchange(creates)
	return batch
}

func TestHotPathsAllocateAsOftenAsStated(t *testing.T) {
	for _, hot := range hotPaths {
		g := newRig(t)
		batch := g.hotBatch(hot.frames)
		// The integer division drops the few allocations that are made once for the whole batch.
		if got := int(testing.AllocsPerRun(20, func() { g.exchange(batch) })) / hotZnodes; got != hot.allocations {
			t.Errorf("%s allocates %d times, want %d", hot.name, got, hot.allocations)
		}
	}
}

func BenchmarkHotPaths(b *testing.B) {
	for _, hot := range hotPaths {
		b.Run(hot.name, func(b *testing.B) {
			g := newRig(b)
			batch := g.hotBatch(hot.frames)
			for b.Loop() {
				g.exchange(batch)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(batch)), "ns/request")
		})
	}
}

func BenchmarkClosingASessionWith100000Ephemerals(b *testing.B) {
	const ephemerals, quota = 100_000, "/zookeeper/quota/owned"
	for _, shape := range []struct {
		name    string
		parents int
		others  []string
	}{
		{"one parent", 1, nil},
		{"100 to a parent", ephemerals / 100, nil},
		{"a parent each", ephemerals, nil},
		{"a quota", 1, []string{quota, quota + "/zookeeper_limits", quota + "/zookeeper_stats"}},
	} {
		var creates [][]byte
		for _, path := range append(shape.others, "/owned") {
			creates = append(creates, createFrame(path, proto.Persistent))
		}
		for i := range shape.parents {
			creates = append(creates, createFrame(fmt.Sprint("/owned/parent-", i), proto.Persistent))
		}
		for i := range ephemerals {
			creates = append(creates, createFrame(fmt.Sprintf("/owned/parent-%d/node-%010d", i%shape.parents, i), proto.Ephemeral))
		}
		b.Run(shape.name, func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				g := newRig(b)
				for some := range slices.Chunk(creates, 500) {
					g.exchange(some)
				}
				runtime.GC()
				b.StartTimer()
				g.closeSession()
			}
		})
	}
}
