package datatree

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

func TestNewTree(t *testing.T) {
	l := newLeader(t, New(Options{}))
	compare(t, l.tree, newModel())
	equal(t, "digest", l.tree.Digest(), 1371985504)
	equal(t, "root", l.node("/").Stat(), proto.Stat{Cversion: -1, NumChildren: 1})
	equal(t, "/zookeeper", l.node("/zookeeper").Stat(), proto.Stat{Cversion: -2, NumChildren: 2})
	l.expect(proto.BadArguments, remove("/"), remove("/zookeeper"), remove("/zookeeper/quota"), remove(configPath))
}

func TestOddPaths(t *testing.T) {
	for _, c := range []struct {
		paths                   []string
		create, delete, setData proto.Code
		found                   bool
	}{
		{[]string{"/"}, -110, -8, 0, true},
		{[]string{""}, -8, -8, -8, true},
		{[]string{"a", "/a/\x00"}, -8, -8, -8, false},
		{[]string{"/a/", "//a", "/a/.", "/a/..", "/a/\x01"}, -8, -101, -8, false},
		{[]string{"/a//b", "/no/.", "a/b"}, -101, -101, -8, false},
		{[]string{proto.Null}, -5, -5, -8, false},
		{[]string{"/\x1f", "/\x7f", "/\u009f", "/\ue000", "/\uf8ff", "/\ufff0", "/\ufffd", "/\U0001f600"}, -8, -101, -8, false},
		{[]string{"/...", "/.a", "/ ", "/~", "/\u00a0", "/\ud7ff", "/\uf900", "/\uffef"}, 0, 0, -101, false},
	} {
		for _, path := range c.paths {
			l := newLeader(t, New(Options{}))
			l.do(mkdir("/a"))
			_, found := l.tree.Get(path)
			equal(t, fmt.Sprintf("Get(%q)", path), found, c.found)
			l.expect(c.setData, setData(path, ""))
			l.expect(c.create, mkdir(path))
			l.expect(c.delete, remove(path))
		}
	}
}

func TestSequenceNumberComesBeforeValidation(t *testing.T) {
	l := newLeader(t, New(Options{}))
	l.do(mkdir("/a"), mkdir("/a/gone"), remove("/a/gone"))
	equal(t, "path", l.do(create("/a/", "", proto.PersistentSequential)).Path, "/a/0000000001")
	equal(t, "path", l.do(create("/a/.", "", proto.EphemeralSequential)).Path, "/a/.0000000002")
}

func TestSequenceOverflow(t *testing.T) {
	m := newModel()
	m.nodes["/q"] = modelNode{acl: grant(proto.PermAll, "anyone"), creates: math.MaxInt32 - 1}
	l := newLeader(t, decode(t, exactFile(m), Options{}))
	next := create("/q/", "", proto.PersistentSequential)

	last := l.do(next)
	equal(t, "path", last.Path, "/q/2147483646")
	equal(t, "path", l.do(next).Path, "/q/2147483647")
	equal(t, "pzxid once the counter sticks", l.node("/q").Stat().Pzxid, last.Zxid)
	l.expect(proto.NodeExists, next)

	l.do(remove("/q/2147483647"))
	together := []string{l.prepare(next).Path, l.prepare(next).Path, l.prepare(next).Path}
	equal(t, "creates in flight together", together, []string{"/q/2147483647", "/q/-2147483648", "/q/-2147483647"})
	l.settle()
	l.expect(proto.NodeExists, next)
}

func TestRefusalsOfTheCallerHaveTheirPlace(t *testing.T) {
	l := newLeader(t, New(Options{}))
	l.origin = Caller{Refusal: proto.SessionExpired, EphemeralRefusal: proto.EphemeralOnLocalSession}
	l.expect(proto.BadArguments, create("/a", "", 7))
	l.expect(proto.Unimplemented, createTTL("/a", 0))
	l.expect(proto.EphemeralOnLocalSession, create("a", "", proto.EphemeralSequential))
	l.expect(proto.SessionExpired, mkdir("a"), remove("/"), setData("a", ""), setACL("a", nil), multi(mkdir("/a")))
	l.do(closeSession())
	equal(t, "Refuse", l.propose(l.Refuse(l.next, proto.SessionMoved)).Failure(), proto.SessionMoved)
	l.settle()
}

func TestCloseSessionListIsCutToFit(t *testing.T) {
	for limit := 200; limit < 220; limit++ {
		h := newHistory(t)
		h.policy.MaxTxnBytes = limit
		for range 20 {
			h.write(create("/e", "", proto.EphemeralSequential))
		}
		h.applyUntil(10)
		all := h.model.ephemerals(1)
		h.write(closeSession())
		listed := h.txns[20].Paths
		if len(listed) == 0 || len(listed) == len(all) || !slices.Equal(listed, all[:len(listed)]) {
			t.Fatalf("listed %q of %q", listed, all)
		}
		h.applyUntil(0)
		compare(t, h.tree, h.model)
	}
}

func TestCloseSessionSparesAPathThatChangedHands(t *testing.T) {
	h := newHistory(t)
	mine := create("/e", "", proto.Ephemeral)
	h.write(mine)
	h.applyUntil(0)
	h.write(remove("/e"), multi(mine, mkdir("/no/parent")))
	h.next.Session = 2
	h.write(mine)
	h.next.Session = 1
	h.write(closeSession())
	h.applyUntil(0)
	equal(t, "owner", h.node("/e").Stat().EphemeralOwner, 2)
}

func TestCloseSessionFindsAnEphemeralMadeAgain(t *testing.T) {
	for outstanding := range 4 {
		h := newHistory(t)
		mine := create("/e", "", proto.Ephemeral)
		h.write(mine, remove("/e"), mine)
		h.applyUntil(outstanding)
		h.write(closeSession())
		equal(t, "listed", h.txns[3].Paths, []string{"/e"})
		h.applyUntil(0)
	}
}

func TestTxnBeyondTheLimitIsRefusedWithoutATrace(t *testing.T) {
	l := newLeader(t, New(Options{}))
	fits := create("/a", strings.Repeat("x", 200), proto.Ephemeral)
	l.policy.MaxTxnBytes = len(newLeader(t, New(Options{})).prepare(fits).Append(nil))
	tooLarge, wide := fits, mkdir("/w")
	tooLarge.Path = "/ab"
	wide.ACL, wide.Mode = grant(proto.PermAll, strings.Repeat("x", 150)), proto.PersistentSequential

	l.prepare(mkdir("/before"))
	for _, q := range []proto.Request{tooLarge, multi(mkdir("/b"), fits), multi(wide, wide, wide), multi(fits, remove("/no"))} {
		equal(t, "txn", l.prepare(q).Op, txn.Op{Type: txn.Error, Err: proto.BadArguments})
	}
	l.do(fits)
	equal(t, "next name", l.do(create("/", "", proto.PersistentSequential)).Path, "/0000000002")
	equal(t, "closed", l.do(closeSession()).Paths, []string{"/a"})
}

func TestMarshallingErrorVoidsAWholeMulti(t *testing.T) {
	l := newLeader(t, New(Options{}))
	equal(t, "txn", l.prepare(multi(mkdir("/a"), mkdir(proto.Null))).Op, txn.Op{Type: txn.Error, Err: proto.MarshallingError})
	l.do(mkdir("/a"))
}

func TestDigestsAndListsCanBeTurnedOff(t *testing.T) {
	l := newLeader(t, New(Options{}))
	l.policy.Digests, l.policy.ListEphemerals = false, false
	x := l.do(create("/e", "", proto.Ephemeral), closeSession())
	equal(t, "length of a bare header", len(x.Append(nil)), 32)
	equal(t, "ephemerals", l.tree.Counts().Ephemerals, 0)
}

func TestEphemeralsMatchAPrefixAsText(t *testing.T) {
	l := newLeader(t, New(Options{}))
	for _, path := range []string{"/f", "/eph", "/d", "/e"} {
		l.do(create(path, "", proto.Ephemeral))
	}
	equal(t, "matches", l.tree.Ephemerals(1, "/e"), []string{"/e", "/eph"})
	equal(t, "of another session", l.tree.Ephemerals(2, ""), []string{})
}

func TestOldestCreatesCountOnFromTheParent(t *testing.T) {
	l := newLeader(t, New(Options{}))
	l.do(mkdir("/a"))
	op := txn.Op{Type: txn.Create, Path: "/b", ACL: []byte(openACL), Version: -1}
	l.tree.Apply(&txn.Txn{Header: txn.Header{Zxid: 2}, Op: op}, &l.out)
	equal(t, "root", l.node("/").Stat(), proto.Stat{Cversion: 1, NumChildren: 3, Pzxid: 2})
}

func TestEagerCheck(t *testing.T) {
	l := newLeader(t, New(Options{}))
	l.do(mkdir("/a"), setACL("/a", grant(proto.PermAll, "ann")))
	noACL := mkdir("/a/b")
	noACL.ACL = nil
	for want, requests := range map[proto.Code][]proto.Request{
		proto.NoAuth:     {mkdir("/a/b"), remove("/a/b"), setData("/a", ""), setACL("/a", grant(proto.PermAll, "bob"))},
		proto.InvalidACL: {noACL, setACL("/a", nil)},
		proto.OK:         {remove("/a"), mkdir("/no/b"), mkdir("a"), setData("/no", ""), multi(mkdir("/a/b")), create("/a/b", "", proto.Container)},
	} {
		for _, q := range requests {
			equal(t, fmt.Sprintf("opcode %d on %q", q.Op, q.Path), l.tree.EagerCheck(byName{}, nil, &q), want)
		}
	}
	q := setData("/a", "")
	equal(t, "with the identity", l.tree.EagerCheck(byName{}, []proto.ID{user("ann")}, &q), proto.OK)
}
