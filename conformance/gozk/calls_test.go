package gozk

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
)

func TestCreateGetSetDelete(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		c := s.connect(t)
		name, err := c.Create("/é", []byte("one"), zk.FlagPersistent, open)
		harness.Check(t, err)
		harness.Equal(t, "name", name, "/é")
		refused(t, errOf(c.Create("/é", nil, 0, open)), zk.ErrNodeExists)
		refused(t, errOf(c.Create("/no/parent", nil, 0, open)), zk.ErrNoNode)
		data, born := c.read(t, "/é")
		harness.Equal(t, "data", data, "one")
		want := zk.Stat{Czxid: born.Czxid, Mzxid: born.Czxid, Pzxid: born.Czxid, Ctime: born.Ctime, Mtime: born.Ctime, DataLength: 3}
		harness.Equal(t, "new stat", *born, want)

		set, err := c.Set("/é", []byte("three"), 0)
		harness.Check(t, err)
		want.Mzxid, want.Mtime, want.Version, want.DataLength = set.Mzxid, set.Mtime, 1, 5
		harness.Equal(t, "stat after Set", *set, want)
		harness.Equal(t, "mzxid rose", set.Mzxid > born.Mzxid, true)
		refused(t, errOf(c.Set("/é", nil, 0)), zk.ErrBadVersion)
		refused(t, errOf(c.Set("/none", nil, -1)), zk.ErrNoNode)

		s.disrupt()
		data, _ = c.read(t, "/é")
		harness.Equal(t, "data", data, "three")
		found, stat, err := c.Exists("/é")
		harness.Check(t, err)
		harness.Equal(t, "found", found, true)
		harness.Equal(t, "stat from Exists", *stat, want)

		refused(t, c.Delete("/é", 0), zk.ErrBadVersion)
		harness.Check(t, c.Delete("/é", 1))
		refused(t, c.Delete("/é", -1), zk.ErrNoNode)
		refused(t, errOf2(c.Get("/é")), zk.ErrNoNode)
		found, _, err = c.Exists("/é")
		harness.Check(t, err)
		harness.Equal(t, "found", found, false)
	})
}

func TestDataComesBackAsItWasSent(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		c := s.connect(t)
		values := map[string][]byte{"/nil": nil, "/empty": {}, "/large": bytes.Repeat([]byte{0, 0xff}, 500_000)}
		for znode, value := range values {
			harness.Check(t, errOf(c.Create(znode, value, 0, open)))
		}
		s.disrupt()
		c.catchUp(t)
		for znode, value := range values {
			data, _, err := c.Get(znode)
			harness.Check(t, err)
			harness.Equal(t, znode+" is the same", bytes.Equal(data, value) && (data == nil) == (value == nil), true)
		}
	})
}

func TestChildrenAndSequenceNumbers(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		c := s.connect(t)
		c.create(t, "/dir", "/dir/plain")
		harness.Check(t, errOf(c.Create("/dir/p-", nil, zk.FlagSequence, open)))
		harness.Check(t, c.Delete("/dir/plain", -1))
		s.disrupt()
		c.catchUp(t)
		last, err := c.Create("/dir/e-", nil, zk.FlagEphemeralSequential, open)
		harness.Check(t, err)
		harness.Equal(t, "children", c.list(t, "/dir"), []string{"e-0000000002", "p-0000000001"})
		_, child := c.read(t, last)
		_, dir, err := c.Children("/dir")
		harness.Check(t, err)
		harness.Equal(t, "numChildren, cversion, pzxid", []int64{int64(dir.NumChildren), int64(dir.Cversion), dir.Pzxid}, []int64{2, 4, child.Czxid})
		refused(t, c.Delete("/dir", -1), zk.ErrNotEmpty)
		refused(t, errOf2(c.Children("/none")), zk.ErrNoNode)
		refused(t, errOf(c.Create(last+"/child", nil, 0, open)), zk.ErrNoChildrenForEphemerals)
	})
}

func TestCreateProtectedEphemeralSequential(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		c := s.connect(t)
		c.create(t, "/dir")
		c.loseEvery.Store(1)
		name, err := c.CreateProtectedEphemeralSequential("/dir/n-", []byte("mine"), open)
		harness.Check(t, err)
		harness.Equal(t, "children", c.list(t, "/dir"), []string{strings.TrimPrefix(name, "/dir/")})
		data, stat := c.read(t, name)
		harness.Equal(t, "data", data, "mine")
		harness.Equal(t, "owner", stat.EphemeralOwner, c.SessionID())
	})
}

func TestContainersAndTTLsAreReaped(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		c := s.connect(t)
		c.create(t, "/dir")
		for _, container := range []string{"/dir/emptied", "/dir/full", "/dir/unused"} {
			harness.Check(t, errOf(c.CreateContainer(container, nil, zk.FlagContainer, open)))
		}
		c.create(t, "/dir/emptied/child", "/dir/full/child")
		name, err := c.CreateTTL("/dir/long-", nil, zk.FlagPersistentSequentialWithTTL, open, time.Hour)
		harness.Check(t, err)
		harness.Equal(t, "name", name, "/dir/long-0000000003")
		harness.Check(t, errOf(c.CreateTTL("/dir/short", nil, zk.FlagTTL, open, time.Millisecond)))
		s.disrupt()
		c.catchUp(t)
		harness.Check(t, c.Delete("/dir/emptied/child", -1))
		harness.Eventually(t, "what is left", func() []string { return c.list(t, "/dir") }, []string{"full", "long-0000000003", "unused"})
	}, "extendedTypesEnabled=true", "-Dznode.container.checkIntervalMs=20")
}

func TestACLsAndAuth(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		alice, other := s.connect(t), s.connect(t)
		refused(t, errOf(alice.Create("/a", nil, 0, zk.AuthACL(zk.PermAll))), zk.ErrInvalidACL)
		harness.Check(t, alice.AddAuth("digest", []byte("alice:secret")))
		harness.Check(t, errOf(alice.Create("/a", nil, 0, zk.AuthACL(zk.PermAll))))
		private := zk.DigestACL(zk.PermAll, "alice", "secret")
		acl, _, err := alice.GetACL("/a")
		harness.Check(t, err)
		harness.Equal(t, "ACL", acl, private)

		s.disrupt() // The client sends its credentials again.
		alice.catchUp(t)
		other.catchUp(t)
		harness.Check(t, other.AddAuth("digest", []byte("alice:wrong")))
		refused(t, errOf2(other.Get("/a")), zk.ErrNoAuth)
		refused(t, errOf2(other.Children("/a")), zk.ErrNoAuth)
		refused(t, errOf(other.SetACL("/a", open, -1)), zk.ErrNoAuth)

		readable := append(zk.WorldACL(zk.PermRead), private...)
		refused(t, errOf(alice.SetACL("/a", readable, 1)), zk.ErrBadVersion)
		refused(t, errOf(alice.SetACL("/a", nil, 0)), zk.ErrInvalidACL)
		stat, err := alice.SetACL("/a", readable, 0)
		harness.Check(t, err)
		harness.Equal(t, "aversion", stat.Aversion, 1)
		other.read(t, "/a")
		refused(t, errOf(other.Set("/a", nil, -1)), zk.ErrNoAuth)
		refused(t, errOf(other.Create("/a/b", nil, 0, open)), zk.ErrNoAuth)
		refused(t, other.AddAuth("unknown", nil), zk.ErrAuthFailed)
	})
}

func TestMultiIsAllOrNothing(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		c := s.connect(t)
		results, err := c.Multi(
			&zk.CreateRequest{Path: "/m", Acl: open},
			&zk.CreateRequest{Path: "/m/s-", Acl: open, Flags: zk.FlagSequence},
			&zk.SetDataRequest{Path: "/m", Data: []byte("set"), Version: 0},
			&zk.CheckVersionRequest{Path: "/m", Version: 1},
			&zk.DeleteRequest{Path: "/m/s-0000000000", Version: 0},
		)
		harness.Check(t, err)
		harness.Equal(t, "results", len(results), 5)
		harness.Equal(t, "sequential name", results[1].String, "/m/s-0000000000")
		harness.Equal(t, "version", results[2].Stat.Version, 1)

		results, err = c.Multi(
			&zk.SetDataRequest{Path: "/m", Data: []byte("undone"), Version: -1},
			&zk.CheckVersionRequest{Path: "/m", Version: 1},
			&zk.CreateRequest{Path: "/m/never", Acl: open},
		)
		refused(t, err, zk.ErrBadVersion)
		harness.Check(t, results[0].Error)
		refused(t, results[1].Error, zk.ErrBadVersion)
		harness.Equal(t, "the operation after the failure has an error", results[2].Error != nil, true)

		s.disrupt()
		data, stat := c.read(t, "/m")
		harness.Equal(t, "data", data, "set")
		harness.Equal(t, "children", stat.NumChildren, 0)
		harness.Equal(t, "mzxid and pzxid", []int64{stat.Mzxid, stat.Pzxid}, []int64{stat.Czxid, stat.Czxid})
	})
}

func TestSyncShowsAnotherClientsWrite(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		writer, reader := s.connect(t), s.connect(t)
		writer.create(t, "/a")
		name, err := reader.Sync("/a")
		harness.Check(t, err)
		harness.Equal(t, "path", name, "/a")
		harness.Check(t, errOf2(reader.Get("/a")))
	})
}

func TestReconfigIsDisabled(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		c := s.connect(t)
		member := []string{"server.9=127.0.0.1:1:2;3"}
		refused(t, errOf(c.Reconfig(member, -1)), zk.ErrReconfigDisabled)
		refused(t, errOf(c.IncrementalReconfig(member, []string{"1"}, -1)), zk.ErrReconfigDisabled)
	})
}

func TestTheClientsOwnLock(t *testing.T) {
	onEach(t, func(t *testing.T, s servers) {
		a, b := s.connect(t), s.connect(t)
		first, second := zk.NewLock(a.Conn, "/locks/l", open), zk.NewLock(b.Conn, "/locks/l", open)
		harness.Check(t, first.LockWithData([]byte("first")))
		refused(t, first.Lock(), zk.ErrDeadlock)
		data, _ := b.read(t, "/locks/l/"+b.list(t, "/locks/l")[0])
		harness.Equal(t, "data", data, "first")
		locked := start(second.Lock)
		a.awaitChildren(t, "/locks/l", 2)
		b.catchUp(t)
		harness.Equal(t, "second holders", len(locked), 0)
		harness.Check(t, first.Unlock())
		harness.Check(t, receive(t, locked))
		harness.Check(t, second.Unlock())
		refused(t, second.Unlock(), zk.ErrNotLocked)
	})
}
