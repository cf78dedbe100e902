package datatree

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

const maxBuffer = 2 << 20

// TestMain gives the property tests a fixed seed. Pass -rapid.seed=0 to try others. The seed repeats a failure, so
// rapid need not leave a file in the source tree for it.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

// failer is what testing.T and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T any](t failer, what string, got, want T) {
	if !reflect.DeepEqual(got, want) {
		t.Helper()
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// byName is an Authorizer that compares names and refuses only an empty list.
type byName struct{}

func (byName) Allows(ids []proto.ID, acl []proto.ACL, perms proto.Perms) bool {
	return slices.ContainsFunc(acl, func(a proto.ACL) bool {
		return a.Perms&perms != 0 && (a.ID.ID == "anyone" || slices.Contains(ids, a.ID))
	})
}

func (byName) FixUp(_ []proto.ID, acl []proto.ACL) ([]proto.ACL, proto.Code) {
	if len(acl) == 0 {
		return nil, proto.InvalidACL
	}
	return acl, proto.OK
}

func user(name string) proto.ID { return proto.ID{Scheme: "world", ID: name} }

func grant(perms proto.Perms, name string) []proto.ACL {
	return []proto.ACL{{Perms: perms, ID: user(name)}}
}

func create(path, data string, mode proto.CreateMode) proto.Request {
	q := proto.Request{Op: proto.OpCreate, Path: path, Data: []byte(data), ACL: grant(proto.PermAll, "anyone"), Mode: mode, TTL: -1}
	if mode == proto.Container {
		q.Op = proto.OpCreateContainer
	}
	return q
}

func mkdir(path string) proto.Request { return create(path, "", proto.Persistent) }

func createTTL(path string, ttl int64) proto.Request {
	q := create(path, "", proto.PersistentWithTTL)
	q.Op, q.TTL = proto.OpCreateTTL, ttl
	return q
}

func remove(path string) proto.Request {
	return proto.Request{Op: proto.OpDelete, Path: path, Version: -1}
}

func setData(path, data string) proto.Request {
	return proto.Request{Op: proto.OpSetData, Path: path, Data: []byte(data), Version: -1}
}

func setACL(path string, acl []proto.ACL) proto.Request {
	return proto.Request{Op: proto.OpSetACL, Path: path, ACL: acl, Version: -1}
}

func multi(parts ...proto.Request) proto.Request { return proto.Request{Op: proto.OpMulti, Ops: parts} }

func closeSession() proto.Request { return proto.Request{Op: proto.OpCloseSession} }

// A leader is a tree, its Preparer, and the proposals that are prepared but not applied.
type leader struct {
	*Preparer
	t       failer
	next    txn.Header
	origin  Caller
	pending []*txn.Txn
	out     Outcome
}

func newLeader(t failer, tree *Tree) *leader {
	policy := Policy{Authorizer: byName{}, MaxTxnBytes: maxBuffer, MaxRemovalBytes: maxBuffer / 2, Digests: true, ListEphemerals: true}
	return &leader{Preparer: NewPreparer(tree, policy), t: t, next: txn.Header{Session: 1, Zxid: tree.Zxid() + 1}}
}

func (l *leader) propose(encoded []byte) *txn.Txn {
	var x txn.Txn
	if err := x.Decode(encoded); err != nil || len(encoded) > l.policy.MaxTxnBytes {
		l.t.Fatalf("a prepared txn of %d bytes cannot be read back: %v", len(encoded), err)
	}
	l.next.Zxid++
	l.pending = append(l.pending, &x)
	behindWideClose := slices.ContainsFunc(l.pending, func(p *txn.Txn) bool { return p.Type == txn.CloseSession && p.Zxid == l.wide.zxid })
	equal(l.t, "has a digest", x.HasDigest, l.policy.Digests && x.Type != txn.Error && !behindWideClose)
	return &x
}

func (l *leader) prepare(q proto.Request) *txn.Txn { return l.propose(l.Prepare(l.next, &q, l.origin)) }

// apply applies the oldest proposal, and checks the digest that Prepare predicted.
func (l *leader) apply() {
	x := l.pending[0]
	l.pending = l.pending[1:]
	l.tree.Apply(x, &l.out)
	if x.HasDigest {
		equal(l.t, "foreseen digest", x.Digest, l.tree.Digest())
	}
}

func (l *leader) settle() {
	for len(l.pending) > 0 {
		l.apply()
	}
}

// expect carries out writes that must all end with code, and returns the last txn.
func (l *leader) expect(code proto.Code, requests ...proto.Request) (x *txn.Txn) {
	l.t.Helper()
	for _, q := range requests {
		x = l.prepare(q)
		l.settle()
		equal(l.t, fmt.Sprintf("opcode %d on %.40q", q.Op, q.Path), x.Failure(), code)
	}
	return x
}

func (l *leader) do(requests ...proto.Request) *txn.Txn {
	l.t.Helper()
	return l.expect(proto.OK, requests...)
}

func (l *leader) node(path string) Node {
	n, ok := l.tree.Get(path)
	if !ok {
		l.t.Helper()
		l.t.Fatalf("%q is missing", path)
	}
	return n
}

func encode(s *Snapshot) []byte {
	var b bytes.Buffer
	return must(&b, s.Encode(&b)).Bytes()
}

func decode(t failer, b []byte, options Options) *Tree {
	tree, err := Decode(bytes.NewReader(b), options, maxBuffer)
	if err != nil {
		t.Helper()
		t.Fatalf("Decode: %v", err)
	}
	return tree
}

// compare checks all that can be seen of the tree, and its indexes.
func compare(t failer, tree *Tree, m *model) {
	counts := Counts{Znodes: len(m.nodes) + 1, Sessions: len(m.sessions), DataBytes: int64(1 + len(m.nodes[""].data))}
	owners, reapable, aclUsers := map[proto.SessionID]bool{}, []string{}, map[string]int{openACL: 1}
	for _, path := range m.paths() {
		want := m.nodes[path]
		n, ok := tree.Get(path)
		equal(t, path+" exists", ok, true)
		equal(t, path+" data", n.Data(), want.data)
		equal(t, path+" ACL", n.ACL(), want.acl)
		equal(t, path+" Stat", n.Stat(), m.stat(path))
		names := m.children(path)
		equal(t, path+" children", slices.Collect(n.Children), names)
		count, nameBytes := n.ChildrenSize()
		for _, name := range names {
			count, nameBytes = count-1, nameBytes-len(name)
		}
		equal(t, path+" error in ChildrenSize", [2]int{count, nameBytes}, [2]int{})
		count, _ = m.subtree(path)
		equal(t, path+" descendants", n.Descendants(), count-1)

		counts.DataBytes += int64(len(path) + len(want.data))
		aclUsers[string(proto.AppendACLs(nil, want.acl))]++
		if want.stat.EphemeralOwner != 0 {
			owners[want.stat.EphemeralOwner] = true
			counts.Ephemerals++
		} else if want.storedOwner != 0 {
			reapable = append(reapable, path)
		}
	}
	for session := range owners {
		equal(t, "ephemerals", tree.Ephemerals(session, ""), m.ephemerals(session))
	}
	gotUsers := map[string]int{}
	for a := range maps.Values(tree.acls.byEncoding) {
		gotUsers[a.encoded] = a.users
	}
	equal(t, "uses of ACLs", gotUsers, aclUsers)
	equal(t, "sessions with ephemerals", len(tree.ephemerals), len(owners))
	equal(t, "reapable", tree.reapable.Keys(), reapable)
	equal(t, "counts", tree.Counts(), counts)
	equal(t, "sessions", tree.Sessions(), m.sessions)
	equal(t, "HasSession", tree.HasSession(2), m.sessions[2] != 0)
	equal(t, "digest", tree.Digest(), m.digest())
	equal(t, "unresolved ACLs", tree.Resolved(), nil)
}
