package protocol

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

func TestPipelinedReadsSeeEarlierWritesAndNoLaterOnes(t *testing.T) {
	t.Parallel()
	// The pipelines are far deeper than globalOutstandingLimit. The limit may slow them down, but
	// must not change the results.
	s := start(t, "-Dzookeeper.globalOutstandingLimit=50")
	const writes = 400
	var clients []*client
	for i := range 4 {
		c, path := connect(t, s), fmt.Sprint("/", i)
		c.OK(node(path))
		var reqs []wire.Request
		for v := range writes {
			reqs = append(reqs, wire.Req(wire.OpSetData, path, []byte{}, v), wire.GetData(path, true), wire.Delete(path+"/missing"), ping)
		}
		frames := c.Encode(reqs...)
		go func() { _ = c.SendRaw(frames) }() // A failure shows as missing replies.
		clients = append(clients, c)
	}
	for i, c := range clients {
		var last int64
		for v := range int32(writes) {
			var event wire.Reply
			if v > 0 {
				event = c.WantEvent(wire.DataChanged, fmt.Sprint("/", i))
			}
			write, read, refused, pong := c.Next(), c.Next(), c.Next(), c.Next()
			harness.Equal(t, "the results", []wire.Code{write.Err, read.Err, refused.Err, pong.Err}, []wire.Code{wire.OK, wire.OK, wire.NoNode, wire.OK})
			harness.Equal(t, "the version written", write.Stat.Version, v+1)
			harness.Equal(t, "the Stat read", read.Stat, write.Stat)
			if write.Zxid != write.Stat.Mzxid || v > 0 && event.Zxid != write.Zxid ||
				write.Zxid <= last || read.Zxid < write.Zxid || refused.Zxid <= read.Zxid || pong.Zxid < refused.Zxid {
				t.Fatalf("zxids out of order after %#x:\n%v\n%v\n%v\n%v\n%v", last, event, write, read, refused, pong)
			}
			last = pong.Zxid
		}
	}
}

// followWatch sets a watch again and again while other clients write, and reads until the watch
// fires. The reply that sets the watch must come before the event. The event must come before any
// reply that shows the change or has its zxid. changedAt checks a reply and returns the zxid of the
// last change that the reply shows.
func followWatch(c *client, rounds int, read func(watch bool) wire.Request, changedAt func(wire.Reply) int64) {
	c.T.Helper()
	for range rounds {
		last := c.OK(read(true))
		state := changedAt(last)
		for fired := false; !fired; {
			for _, r := range c.Ask(read(false), ping) {
				switch {
				case r.Event != 0 && (fired || r.Zxid <= last.Zxid):
					c.T.Fatalf("%v after a reply with the zxid %#x; fired before: %t", r, last.Zxid, fired)
				case r.Event != 0:
					fired = true
				case r.Op != wire.OpPing && changedAt(r) != state && !fired:
					c.T.Fatalf("a reply shows the change %#x before its event", changedAt(r))
				}
				last = r
			}
		}
	}
}

func TestWatchesKeepTheirOrderUnderConcurrentWrites(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := connect(t, s)
	c.OK(node("/a"), node("/noise"))
	churn(t, s, func(int) []wire.Request { return []wire.Request{wire.SetData("/noise", nil), wire.SetData("/a", nil)} })
	churn(t, s, func(int) []wire.Request { return []wire.Request{node("/a/child"), wire.Delete("/a/child")} })
	mzxid := func(r wire.Reply) int64 { return r.Stat.Mzxid }
	followWatch(c, 60, func(watch bool) wire.Request { return wire.GetData("/a", watch) }, mzxid)
	followWatch(c, 60, func(watch bool) wire.Request { return wire.Exists("/a", watch) }, mzxid)
	followWatch(c, 60, func(watch bool) wire.Request { return wire.GetChildren("/a", watch) }, func(r wire.Reply) int64 { return r.Stat.Pzxid })
}

func TestLargeValuesWhileWritesGoOn(t *testing.T) {
	t.Parallel()
	s := start(t)
	value := func(version int) []byte { return bytes.Repeat([]byte{byte(version)}, 300_000+version%7*100_000) }
	c := connect(t, s)
	c.OK(wire.Create("/big", value(0), wire.Persistent))
	churn(t, s, func(n int) []wire.Request { return []wire.Request{wire.SetData("/big", value(n+1))} })
	followWatch(c, 10, func(watch bool) wire.Request { return wire.GetData("/big", watch) }, func(r wire.Reply) int64 {
		if !bytes.Equal(r.Data, value(int(r.Stat.Version))) || int(r.Stat.DataLength) != len(r.Data) {
			t.Fatalf("the data is not that of its version: %v", r)
		}
		return r.Stat.Mzxid
	})
}

func TestLongListingsWhileWritesGoOn(t *testing.T) {
	t.Parallel()
	s := start(t)
	const children = 6000
	c := connect(t, s)
	c.OK(node("/dir"))
	for first := 0; first < children; first += 1000 {
		var creates []wire.Request
		for n := range 1000 {
			creates = append(creates, node(fmt.Sprint("/dir/", first+n)))
		}
		c.OK(wire.Multi(creates...))
	}
	// The children's names are always consecutive numbers, and cversion determines the first of
	// them.
	churn(t, s, func(n int) []wire.Request {
		return []wire.Request{wire.Multi(wire.Delete(fmt.Sprint("/dir/", n)), node(fmt.Sprint("/dir/", children+n)))}
	})
	followWatch(c, 8, func(watch bool) wire.Request { return wire.GetChildren("/dir", watch) }, func(r wire.Reply) int64 {
		harness.Equal(t, "the counts of children", []int{len(r.Names), int(r.Stat.NumChildren)}, []int{children, children})
		first, seen := int(r.Stat.Cversion-children)/2, make([]bool, children)
		for _, name := range r.Names {
			n, err := strconv.Atoi(name)
			if err != nil || n < first || n >= first+children || seen[n-first] {
				t.Fatalf("the child %q is repeated or not of %v", name, r.Stat)
			}
			seen[n-first] = true
		}
		return r.Stat.Pzxid
	})
	harness.Equal(t, "the number of descendants", c.OK(wire.Req(wire.OpGetAllChildrenNumber, "/dir")).Number, children)
}

func TestNoReaderSeesPartOfAMulti(t *testing.T) {
	t.Parallel()
	s := start(t)
	c := connect(t, s)
	c.OK(node("/a"), node("/b"))
	churn(t, s, func(int) []wire.Request {
		return slices.Repeat([]wire.Request{wire.Multi(wire.SetData("/a", nil), node("/inside"), wire.Delete("/inside"), wire.SetData("/b", nil))}, 4)
	})
	both := wire.Req(wire.OpMultiRead, []wire.Request{wire.GetData("/a", false), wire.GetData("/b", false)})
	for version := int32(0); version < 300 && !t.Failed(); {
		replies := c.Ask(wire.Exists("/inside", false), both)
		harness.Equal(t, "a node that exists only within a multi", replies[0].Err, wire.NoNode)
		version = replies[1].Items[0].Stat.Version
		harness.Equal(t, "the version of the second node", replies[1].Items[1].Stat.Version, version)
	}
}

func TestPersistentWatchersSeeEveryWriteInOrder(t *testing.T) {
	t.Parallel()
	s := start(t)
	watchers := []*client{connect(t, s), connect(t, s)}
	writers := []*client{connect(t, s), connect(t, s), connect(t, s)}
	zxid := writers[0].OK(node("/a")).Zxid
	watchers[0].OK(wire.Req(wire.OpAddWatch, "/a", wire.ModePersistent))
	watchers[1].OK(wire.Req(wire.OpAddWatch, "/", wire.ModeRecursive))
	const each = 200
	for _, c := range writers {
		c.raw(c.Encode(slices.Repeat([]wire.Request{wire.SetData("/a", nil)}, each)...))
	}
	for _, c := range watchers {
		for n := range int64(each * len(writers)) {
			harness.Equal(t, "the event's zxid", c.WantEvent(wire.DataChanged, "/a").Zxid, zxid+1+n)
		}
		c.OK(ping)
	}
}

func TestAcknowledgedWriteIsVisibleToOthers(t *testing.T) {
	t.Parallel()
	s := start(t)
	writer, reader := connect(t, s), connect(t, s)
	for range 100 {
		written := writer.OK(wire.SetData("/", nil))
		harness.Equal(t, "the Stat that another session reads", reader.OK(wire.Exists("/", false)).Stat, written.Stat)
	}
}

func TestRequestCarriesTheIdentitiesItWasReadWith(t *testing.T) {
	t.Parallel()
	c := connect(t, start(t))
	mine := []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: "auth"}}}
	results := map[int32]wire.Code{}
	for _, r := range c.Ask(node("/first"), wire.Req(wire.OpCreate, "/before", []byte{}, mine, 0),
		wire.Auth("digest", "alice:secret"), wire.Req(wire.OpCreate, "/after", []byte{}, mine, 0), wire.GetData("/after", false)) {
		results[r.Xid] = r.Err
	}
	harness.Equal(t, "the result for each xid", results, map[int32]wire.Code{1: wire.OK, 2: wire.InvalidACL, 3: wire.OK, 4: wire.OK, 5: wire.OK})
}
