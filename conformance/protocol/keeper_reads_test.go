//go:build conformance

package protocol

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
	"github.com/zabkeeper/zabkeeper/server/servertest"
)

// These tests are about ClickHouse Keeper's discovery, reads and handshakes.

func connectAsKeeper(t *testing.T, s *servertest.Server) *client {
	t.Helper()
	c := connect(t, s)
	c.OK(wire.Discover())
	return c
}

// fill gives parent so many children, each with its own name as its data, and returns their names.
func (c *client) fill(parent string, count int) (names []string) {
	c.T.Helper()
	creations := []wire.Request{node(parent)}
	for i := range count {
		names = append(names, fmt.Sprintf("%07d", i))
		creations = append(creations, wire.Create(parent+"/"+names[i], []byte(names[i]), wire.Persistent))
	}
	for chunk := range slices.Chunk(creations, 2000) {
		c.OK(wire.Multi(chunk...))
	}
	return names
}

func TestOnlyGetDataFindsTheVirtualZnodes(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t, "zabkeeper.maxQueuedBytes=32000000"))
	for path, want := range map[string]string{"feature_flags": "\xff\xf6", "api_version": "3", "max_request_size": "2000000"} {
		r := c.OK(wire.GetData("/keeper/"+path, false))
		harness.Equal(t, path, []any{string(r.Data), *r.Stat}, []any{want, wire.Stat{}})
		c.Want(wire.NoNode, wire.Exists("/keeper/"+path, false))
		c.Want(wire.NoNode, wire.GetChildren("/keeper/"+path, false))
	}
	c.Want(wire.NoNode, wire.GetData("/keeper/availability_zone", false))
	c.Want(wire.NoNode, wire.GetData("/keeper", false))
	harness.Equal(t, "the root's children", c.OK(wire.GetChildren("/", false)).Names, []string{"zookeeper"})

	c = connect(t, start(t, "extendedTypesEnabled=true"))
	harness.Equal(t, "the flags with TTL nodes", c.OK(wire.Discover()).Data, []byte{0xff, 0xfe})
}

func TestAStoredZnodeHidesTheVirtualOne(t *testing.T) {
	t.Parallel()
	s := start(t)
	connect(t, s).OK(node("/keeper"), wire.Create("/keeper/feature_flags", []byte{0x80}, wire.Persistent))
	c := connect(t, s)
	harness.Equal(t, "the flags", c.OK(wire.Auth("digest", "a:b"), ping, wire.Discover()).Data, []byte{0x80})
	harness.Equal(t, "the list", c.OK(wire.FilteredList("/keeper", false, wire.PersistentOnly)).Names, []string{"feature_flags"})
}

// A tree that has been copied from ClickHouse Keeper has these znodes, and whatever walks or caches it reads them.
func TestAClientThatComesUponAStoredZnodeIsServedAsByApache(t *testing.T) {
	t.Parallel()
	s := start(t)
	connect(t, s).OK(node("/keeper"), node("/keeper/feature_flags"), node("/keeper/api_version"))
	for _, reads := range [][]wire.Request{
		{wire.GetChildren("/keeper", false), wire.Discover(), wire.GetData("/keeper/api_version", false)},
		{wire.GetData("/keeper/feature_flags", true)},
	} {
		c := connect(t, s)
		c.OK(reads...)
		items := c.Want(wire.OK, wire.MultiRead(wire.GetData("/missing", false))).Items
		harness.Equal(t, fmt.Sprint("after ", reads), items, []wire.Reply{{Op: wire.OpError, Err: wire.NoNode}})
	}
}

func TestAWatchOnAVirtualZnodeFiresWhenOneIsStored(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t))
	c.OK(node("/keeper"), wire.GetData("/keeper/max_request_size", true))
	c.Post(node("/keeper/max_request_size"))
	c.WantEvent(wire.Created, "/keeper/max_request_size")
}

func TestWithoutDiscoveryKeepersReadsAreAsUnknownAsToApache(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, read := range []wire.Request{wire.FilteredList("/", false, 0), wire.ListWith("/", false, 0, true, true), wire.ListRecursive("/", 9)} {
		c := connect(t, s)
		c.OK(wire.GetData("/keeper/max_request_size", false))
		c.Want(wire.MarshallingError, wire.MultiRead(read))
		c.Want(wire.Unimplemented, read)
		c.WantClosed()
	}
	// The write makes the reads wait, and each is still answered in the form that its sender knew.
	missing := wire.MultiRead(wire.GetData("/missing", false))
	replies := connect(t, s).Ask(node("/a"), missing, wire.Discover(), missing)
	harness.Equal(t, "before discovery", replies[1].Items, []wire.Reply{{Op: wire.OpError, Err: wire.NoNode}})
	harness.Equal(t, "after it", replies[3].Items, []wire.Reply{{Op: wire.OpGetData, Err: wire.NoNode}})
}

// A long list is encoded in another way than a short one.
func TestListsAgreeWithPlainReads(t *testing.T) {
	t.Parallel()
	c := connectAsKeeper(t, start(t, "extendedTypesEnabled=true"))
	for _, count := range []int{0, 300, 3000} {
		parent := fmt.Sprint("/", count)
		persistent := append(c.fill(parent, count), "container", "large", "null", "ttl")
		c.OK(container(parent+"/container"), wire.Create(parent+"/large", make([]byte, min(count*100, 200_000)), wire.Persistent),
			node(parent+"/null"), node(parent+"/null/below"), ttlNode(parent+"/ttl", longTimeout), ephemeral(parent+"/with-session"))
		all := c.OK(wire.GetChildren(parent, false))
		for filter, names := range [][]string{all.Names, persistent, {"with-session"}, all.Names} {
			var gets []wire.Request
			for _, name := range names {
				gets = append(gets, wire.GetData(parent+"/"+name, false))
			}
			stats, values := []wire.Stat{}, [][]byte{}
			for _, r := range c.Ask(gets...) {
				stats, values = append(stats, *r.Stat), append(values, r.Data)
			}
			reads := []wire.Request{wire.FilteredList(parent, false, byte(filter))}
			want := []wire.Reply{{Op: wire.OpFilteredList, Names: names, Stat: all.Stat}}
			for with := range 4 {
				reads = append(reads, wire.ListWith(parent, false, byte(filter), with&1 != 0, with&2 != 0))
				want = append(want, wire.Reply{
					Op: wire.OpListWithStatAndData, Names: names, Stat: all.Stat,
					Stats: stats[:len(names)*(with&1)], Values: values[:len(names)*(with>>1)],
				})
			}
			alone := c.Ask(reads...)
			for i := range alone {
				alone[i].Xid, alone[i].Zxid = 0, 0
			}
			harness.Equal(t, fmt.Sprint(parent, " with filter ", filter), alone, want)
			harness.Equal(t, fmt.Sprint(parent, " in a multiRead with filter ", filter), c.OK(wire.MultiRead(reads...)).Items, want)
		}
	}
}

func TestARecursiveListIsBreadthFirstAndStopsAtItsLimit(t *testing.T) {
	t.Parallel()
	c := connectAsKeeper(t, start(t))
	paths := []string{"/a/b", "/a/c", "/a/b/x", "/a/c/x", "/a/c/y", "/a/b/x/deep"}
	c.OK(node("/a"))
	for _, path := range paths {
		c.OK(node(path))
	}
	for limit := range len(paths) + 2 {
		harness.Equal(t, fmt.Sprint("limit ", limit), c.OK(wire.ListRecursive("/a", limit)).Names, paths[:min(limit, len(paths))])
	}
	harness.Equal(t, "the highest limit", c.OK(wire.ListRecursive("/a", math.MaxUint32)).Names, paths)
	harness.Equal(t, "the root", c.OK(wire.ListRecursive("/", 3)).Names, []string{"/a", "/zookeeper", "/a/b"})
	harness.Equal(t, "a leaf", c.OK(wire.ListRecursive("/a/c/x", 3)).Names, []string{})
	c.Want(wire.NoNode, wire.ListRecursive("/missing", 3))

	c.OK(wire.Req(wire.OpSetACL, "/a/b", wire.World(wire.PermAll&^wire.PermRead), -1))
	harness.Equal(t, "without /a/b", c.OK(wire.ListRecursive("/a", 3)).Names, []string{"/a/c", "/a/c/x", "/a/c/y"})
	c.Want(wire.NoAuth, wire.ListRecursive("/a/b", 3))
}

func TestAListNeedsReadOnEachChildOnlyIfItLooksAtThem(t *testing.T) {
	t.Parallel()
	s := start(t)
	c, owner := connectAsKeeper(t, s), connectAsKeeper(t, s)
	private := []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: "digest", Name: wire.Digest("owner:secret")}}}
	owner.OK(wire.Auth("digest", "owner:secret"), node("/a"), wire.Req(wire.OpCreate, "/a/private", []byte("x"), private, wire.Persistent))
	for _, read := range []wire.Request{
		wire.FilteredList("/a", true, wire.EphemeralOnly), wire.ListWith("/a", true, 0, true, false), wire.ListWith("/a", true, 0, false, true),
		wire.FilteredList("/a/private", true, wire.AllChildren), wire.Exists("/a/private", true),
	} {
		c.Want(wire.NoAuth, read)
		harness.Equal(t, fmt.Sprint(read), c.Want(wire.OK, wire.MultiRead(read)).Items, []wire.Reply{{Op: read.Op, Err: wire.NoAuth}})
	}
	harness.Equal(t, "the owner's list", owner.OK(wire.ListWith("/a", false, 0, false, true)).Values, [][]byte{{'x'}})
	owner.OK(node("/a/z")) // No refused read has set a watch.
	harness.Equal(t, "the names", c.OK(wire.FilteredList("/a", false, 0), wire.ListWith("/a", false, 0, false, false)).Names, []string{"private", "z"})
}

func TestKeepersReadsSetWatchesAloneAndInAMultiRead(t *testing.T) {
	t.Parallel()
	s := start(t)
	c, writer := connectAsKeeper(t, s), connect(t, s)
	c.fill("/long", 2000)
	c.OK(node("/a"))
	for i, w := range []struct {
		read, write wire.Request
		event       wire.EventType
	}{
		{wire.GetData("/a", true), wire.SetData("/a", nil), wire.DataChanged},
		{wire.Exists("/a", true), wire.SetData("/a", nil), wire.DataChanged},
		{wire.GetChildren("/a", true), wire.Create("/a/", nil, wire.Sequential), wire.ChildrenChanged},
		{wire.Req(wire.OpGetChildren, "/a", true), wire.Create("/a/", nil, wire.Sequential), wire.ChildrenChanged},
		{wire.FilteredList("/a", true, wire.EphemeralOnly), wire.Create("/a/", nil, wire.Sequential), wire.ChildrenChanged},
		{wire.ListWith("/long", true, 0, true, true), wire.Create("/long/", nil, wire.Sequential), wire.ChildrenChanged},
	} {
		for _, read := range []wire.Request{w.read, wire.MultiRead(w.read)} {
			c.OK(read)
			writer.OK(w.write, w.write)
			harness.Equal(t, fmt.Sprint("event ", i), c.Next().Event, w.event)
		}
	}
	c.Want(wire.OK, wire.MultiRead(wire.GetData("/get", true), wire.FilteredList("/get", true, 0), wire.Exists("/exists", true), wire.ListRecursive("/a", 99)))
	writer.OK(node("/get"), node("/get/child"), node("/a/child"), node("/exists"))
	c.WantEvent(wire.Created, "/exists")
	c.OK(ping)
}

func TestAWatchOverTheLimitFailsTheWholeMultiRead(t *testing.T) {
	t.Parallel()
	s := start(t, "zabkeeper.maxWatchesPerClient=1")
	c := connectAsKeeper(t, s)
	c.Want(wire.BadArguments, wire.MultiRead(wire.Exists("/a", true), wire.Exists("/b", true)))
	c.wantLogged(s, "maxWatchesPerClient")
}

func TestAReadThatIsTooLargeFailsAndTheConnectionGoesOn(t *testing.T) {
	t.Parallel()
	s := start(t, "zabkeeper.maxReplyBytes=300000")
	c := connectAsKeeper(t, s)
	c.fill("/parent", 20_000)
	repeated := func(read wire.Request, times int) wire.Request {
		return wire.MultiRead(slices.Repeat([]wire.Request{read}, times)...)
	}
	for _, read := range []wire.Request{
		wire.ListRecursive("/", 100_000_000), wire.ListWith("/parent", false, 0, false, true), repeated(wire.FilteredList("/parent", false, 0), 2),
	} {
		c.Want(wire.BadArguments, read)
	}
	c.wantLogged(s, "over zabkeeper.maxReplyBytes")
	c.Want(wire.BadArguments, repeated(wire.FilteredList("/parent", false, wire.EphemeralOnly), 1000))
	c.wantLogged(s, "more than 10 million znodes")
	harness.Equal(t, "paths within the limit", len(c.OK(wire.ListRecursive("/", 15_000)).Names), 15_000)
}

func TestALongListIsOneViewOfTheTree(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := connectAsKeeper(t, s)
	c.fill("/a", 5000)
	c.OK(wire.Create("/a/+", nil, wire.Persistent), wire.Create("/a/z", nil, wire.Persistent))
	churn(t, s, func(n int) []wire.Request {
		data, name := fmt.Append(nil, n), fmt.Sprint("/", n)
		return []wire.Request{wire.Multi(wire.SetData("/a/+", data), node("/a/+"+name), node("/a/z"+name), wire.SetData("/a/z", data))}
	})
	for changes, last := 0, int32(0); changes < 20; {
		items := c.OK(wire.MultiRead(wire.ListWith("/a", false, 0, true, true), wire.ListRecursive("/a", math.MaxInt32), wire.Exists("/a/z", false))).Items
		list, version := items[0], items[2].Stat.Version
		harness.Equal(t, "the data", list.Values[0], list.Values[5001])
		harness.Equal(t, "the writes that each part shows",
			[]int32{list.Stats[0].Version, list.Stats[5001].NumChildren, int32(len(items[1].Names)-5002) / 2}, []int32{version, version, version})
		if version > last {
			changes, last = changes+1, version
		}
	}
}

func TestAnUnreadRecursiveListHoldsUpNobody(t *testing.T) {
	t.Parallel()
	s := start(t)
	c, other := connectAsKeeper(t, s), connect(t, s)
	parent := "/" + strings.Repeat("p", 400) // The reply is more than the sockets can buffer.
	names := c.fill(parent, 30_000)
	c.Post(wire.ListRecursive("/", math.MaxInt32))
	length, err := c.RecvInt()
	harness.Check(t, err)
	other.OK(wire.Delete(parent+"/"+names[len(names)-1]), node("/new"))
	harness.Equal(t, "the length", int(length), 16+4+30_000*(4+401+8)+4+401+3*4+len("/zookeeper/zookeeper/config/zookeeper/quota"))
}

func connectWithLongXids(t *testing.T, s *servertest.Server, base int64) *client {
	t.Helper()
	c, hello := dial(t, s), wire.KeeperHello(11, longTimeout, false)
	c.raw(hello[:4+45])
	connect(t, s).OK(ping) // This gives the server time to read all that the frame has declared.
	c.raw(hello[4+45:])
	c.awaitHello()
	harness.Equal(t, "the version and timeout", []int32{c.Session.Protocol, c.Session.Timeout}, []int32{11, longTimeout})
	c.UseLongXids(base)
	return c
}

func TestEveryFrameHasALongXid(t *testing.T) {
	t.Parallel()
	for _, base := range []int64{0, 1<<31 - 5, 1<<32 - 5, math.MaxInt64 - 100} {
		s := start(t, allWords)
		c := connectWithLongXids(t, s, base)
		c.OK(wire.Auth("digest", "a:b"), wire.Req(wire.OpSASL, []byte{}), wire.Discover(), node("/a"), node("/a/b"), wire.SetData("/a", nil), ping)
		c.OK(wire.Req(wire.OpSync, "/"), wire.ListRecursive("/", 9), wire.Multi(node("/c")), wire.GetData("/c", true))
		c.Want(wire.NodeExists, node("/a"))
		if cons, want := word(t, s, "cons"), fmt.Sprintf("lcxid=%#x,", base+12); !strings.Contains(cons, want) {
			t.Errorf("cons has no %s:\n%s", want, cons)
		}
		none := []string{}
		c.Post(wire.Req(wire.OpSetWatches, int64(0), []string{"/a"}, none, none), wire.Delete("/c"), wire.Req(wire.OpCloseSession))
		c.WantEvent(wire.DataChanged, "/a")
		harness.Equal(t, "setWatches", c.Next().Err, wire.OK)
		c.WantEvent(wire.Deleted, "/c")
		harness.Equal(t, "the last replies", []wire.Op{c.Next().Op, c.Next().Op}, []wire.Op{wire.OpDelete, wire.OpCloseSession})
		c.WantClosed()
	}
}

func TestLongXidsGoThroughAFollowerAndAnElection(t *testing.T) {
	t.Parallel()
	e := servertest.StartEnsemble(t, 3, fmt.Sprint("maxSessionTimeout=", longTimeout))
	leader := e.Leader()
	follower := e.Servers()[(slices.Index(e.Servers(), leader)+1)%3]
	var clients []*client
	for i, base := range []int64{1<<31 - 20, 1<<32 - 20} {
		clients = append(clients, connectWithLongXids(t, follower, base))
		clients[i].OK(wire.Discover(), node(fmt.Sprint("/", i)))
	}
	const rounds = 20
	e.CutOff(leader)
	for i, c := range clients {
		path := fmt.Sprint("/", i)
		c.Post(slices.Repeat([]wire.Request{wire.Create(path+"/", nil, wire.Sequential), wire.ListRecursive("/", 999)}, rounds)...)
	}
	for i, c := range clients {
		for round := range rounds {
			created, listed := c.Next(), c.Next()
			harness.Equal(t, "the znode", created.Path, fmt.Sprintf("/%d/%010d", i, round))
			next := fmt.Sprintf("/%d/%010d", i, round+1)
			harness.Equal(t, "it and the next one are listed", []bool{slices.Contains(listed.Names, created.Path), slices.Contains(listed.Names, next)}, []bool{true, false})
		}
	}
}

func TestHandshakesWithCompressionOrTracingAreClosed(t *testing.T) {
	t.Parallel()
	s := start(t)
	for _, h := range []struct {
		frame  []byte
		option string
	}{
		{wire.KeeperHello(10, longTimeout), "use_compression"},
		{wire.KeeperHello(11, longTimeout, true), "use_compression"},
		{wire.KeeperHello(12, longTimeout, true, false), "pass_opentelemetry_tracing_context"},
	} {
		c := dial(t, s)
		c.raw(h.frame)
		c.WantClosed()
		c.wantLogged(s, h.option)
	}
}

func TestALongListIsCountedWithItsWholeLength(t *testing.T) {
	t.Parallel()
	s := start(t, allWords)
	c := connectAsKeeper(t, s)
	c.fill("/a", 3000)
	c.OK(wire.ListWith("/a", false, 0, true, true))
	length := 16 + 3*4 + 68 + 3000*(4+7+68+4+7)
	for name, want := range map[string]string{"mntr": fmt.Sprintf("zk_max_client_response_size\t%d\n", length), "cons": "lop=LSTD,"} {
		if answer := word(t, s, name); !strings.Contains(answer, want) {
			t.Errorf("%s has no %q:\n%s", name, want, answer)
		}
	}
}
