package datatree

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

func removeAll(path string, limit uint32) proto.Request {
	return proto.Request{Op: proto.OpRemoveRecursive, Path: path, Limit: limit}
}

// as gives a request the opcode of one of Keeper's that has the same fields.
func as(op proto.OpCode, q proto.Request) proto.Request {
	q.Op = op
	return q
}

func fieldsOf(s *proto.Stat) (fields []reflect.Value) {
	for v, i := reflect.ValueOf(s).Elem(), 0; i < v.NumField(); i++ {
		fields = append(fields, v.Field(i))
	}
	return fields
}

func anyStat() (s proto.Stat) {
	for _, field := range fieldsOf(&s) {
		field.SetInt(-1)
	}
	return s
}

// shape describes a txn by its types, paths and codes.
func shape(op *txn.Op) string {
	text := fmt.Sprint(op.Type, op.Path)
	if op.Type == txn.Error {
		text = fmt.Sprint("error", op.Err)
	}
	for i := range op.Parts {
		text += " " + shape(&op.Parts[i])
	}
	return strings.ReplaceAll(text, " /", "/")
}

func TestKeepersWritesAreLoggedAsApachesTxns(t *testing.T) {
	l := newLeader(t, New(extended))
	ensure := func(path string) proto.Request { return as(proto.OpCreateIfNotExists, mkdir(path)) }
	try := func(path string) proto.Request { return as(proto.OpTryRemove, remove(path)) }
	for _, step := range []struct {
		q    proto.Request
		want string
	}{
		{ensure("/a"), "1/a"},
		{ensure("/a"), "14 13/a"},
		{ensure("/no/a"), "error-101"},
		{multi(ensure("/a"), ensure("/a/b"), mkdir("/a/b/c"), mkdir("/a/d"), mkdir("/a/e")), "14 13/a 1/a/b 1/a/b/c 1/a/d 1/a/e"},
		{try("/a"), "14 13/a"},
		{try("/a/e"), "2/a/e"},
		{try("no/a"), "error-8"},
		{try(proto.Null), "error-5"},
		{removeAll("/a", 3), "error-111"},
		{removeAll("/zookeeper", 100), "error-8"},
		{multi(setData("/a", ""), removeAll("/a", 4), remove("/a"), try("/a")), "14 13/a 13/a error-101 error-2"},
		{multi(removeAll("/a", 4), removeAll("/a", 4), as(proto.OpCheckNotExists, remove("/a")), mkdir("/a")), "14 2/a/b/c 2/a/b 2/a/d 2/a 13/a 13/a 1/a"},
		{removeAll("/a", 0), "14 2/a"},
		{removeAll("/a/b", 0), "14 13/a/b"},
	} {
		equal(t, "txn", shape(&l.prepare(step.q).Op), step.want)
	}
	l.settle()
}

// fill makes a parent with so many children, whose names have five bytes.
func (l *leader) fill(parent string, children int, mode proto.CreateMode) {
	q := multi(mkdir(parent))
	for i := range children {
		q.Ops = append(q.Ops, create(fmt.Sprintf("%s/%05d", parent, i), "", mode))
	}
	l.do(q)
}

func TestRemovalsOfOneTxnShareItsBytes(t *testing.T) {
	l := newLeader(t, New(extended))
	l.fill("/a", 10, proto.Persistent)
	l.fill("/b", 10, proto.Persistent)
	fits := txnFraming + deleteFraming + len("/a") + 10*(deleteFraming+len("/a/00000"))
	all := func(path string) proto.Request { return removeAll(path, math.MaxUint32) }

	l.policy.MaxRemovalBytes = fits - 1
	l.expect(proto.NotEmpty, all("/a"), multi(all("/a")))
	l.policy.MaxRemovalBytes = fits
	equal(t, "two removals", shape(&l.expect(proto.NotEmpty, multi(all("/a"), all("/b"))).Op), "14 13/a error-111")
	x := l.expect(proto.NotEmpty, multi(all("/a"), setData("/b", strings.Repeat("x", 50)), all("/none")))
	equal(t, "a removal and data", shape(&x.Op), "14 error-111 error-2 error-2")
	equal(t, "znodes left", l.node("/a").Descendants()+l.node("/b").Descendants(), 20)
	l.do(all("/a"), multi(all("/b")), multi(all("/a"), setData("/", strings.Repeat("x", fits))))
}

// A counter is an Authorizer that counts its calls, of which a walk makes one for each znode.
type counter struct {
	byName
	calls int
}

func (c *counter) Allows(ids []proto.ID, acl []proto.ACL, perms proto.Perms) bool {
	c.calls++
	return c.byName.Allows(ids, acl, perms)
}

func TestATooLargeSubtreeIsRefusedWithoutAWalk(t *testing.T) {
	l, c := newLeader(t, New(extended)), &counter{}
	l.do(mkdir("/top"))
	for i := range 20 {
		l.fill(fmt.Sprint("/top/", i), 20, proto.Persistent)
	}
	l.prepare(remove("/top/0/00000"))
	l.policy.Authorizer, l.policy.MaxRemovalBytes = c, 4000
	l.expect(proto.NotEmpty, removeAll("/top", 100), removeAll("/top", math.MaxUint32))
	equal(t, "ACLs looked at", c.calls, 4) // Each has looked at those of the znode and its parent.
}

func TestARemovalFitsOnceMostOfItsSubtreeIsProposedAsGone(t *testing.T) {
	for _, first := range []proto.Request{closeSession(), removeAll("/a/b", 1000)} {
		l := newLeader(t, New(extended))
		l.do(mkdir("/a"))
		l.fill("/a/b", 500, proto.Ephemeral)
		l.prepare(first)
		l.do(removeAll("/a", 2))
	}
}

func TestARemovalIsChargedToTheQuotaAboveIt(t *testing.T) {
	l := newLeader(t, New(extended))
	l.policy.OnQuotaExcess = func(QuotaExcess) {}
	ensure := func(path string) proto.Request { return as(proto.OpCreateIfNotExists, mkdir(path)) }
	l.do(mkdir("/q"), multi(quota("/q", "countHardLimit=602")...))
	l.fill("/q/a", 600, proto.Persistent)
	l.expect(proto.QuotaExceeded, ensure("/q/b"))
	l.do(ensure("/q/a"), removeAll("/q/a", 601), ensure("/q/b"))
	equal(t, "stats", string(l.node(quotaNodePath("/q", statsName)).Data()), "count=2,bytes=0")

	l.do(removeAll(quotaPath+"/q", 3))
	equal(t, "quotas", len(l.tree.quotas), 0)
	equal(t, "quota nodes", slices.Collect(l.node(quotaPath).Children), nil)
}

func TestARemovalFindsWhatAFailedMultiHadRemoved(t *testing.T) {
	l := newLeader(t, New(extended))
	l.prepare(multi(mkdir("/a"), mkdir("/a/x"), mkdir("/b"), mkdir("/b/x")))
	l.prepare(multi(remove("/a/x"), removeAll("/b", 2), remove("/none")))
	equal(t, "txn", shape(&l.do(removeAll("/a", 2)).Op), "14 2/a/x 2/a")
}
