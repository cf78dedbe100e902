//go:build conformance

package mixed

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/zabkeeper/zabkeeper/conformance/internal/harness"
	"github.com/zabkeeper/zabkeeper/conformance/internal/wire"
)

// checkClients runs the steps in which a client of a learner depends on a leader of the other kind.
func checkClients(t *testing.T, learner, leader *member) {
	step(t, "identities", func(t *testing.T) { checkIdentities(t, learner, leader) })
	step(t, "writes", func(t *testing.T) { checkWrites(t, learner) })
	step(t, "sync", func(t *testing.T) { checkSync(t, learner, leader) })
	step(t, "session moves to the leader", func(t *testing.T) { checkMove(t, learner, leader) })
	step(t, "session moves to the learner", func(t *testing.T) { checkMove(t, leader, learner) })
}

func newRoot(t *testing.T, s *session) string {
	t.Helper()
	return s.do(t, wire.Create("/step-", nil, wire.Sequential))[0].Path
}

// checkIdentities checks that the leader enforces ACLs with the identities that the learner forwards for a connection.
func checkIdentities(t *testing.T, learner, leader *member) {
	const alice = "alice:secret"
	owner, stranger := open(t, learner), open(t, learner)
	root := newRoot(t, owner)
	create := func(name, scheme, id string) wire.Request {
		acl := []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: scheme, Name: id}}}
		return wire.Req(wire.OpCreate, root+name, []byte{}, acl, wire.Persistent)
	}
	stranger.expect(t, create("/private", "auth", ""), wire.InvalidACL)
	owner.do(t, wire.Auth("digest", alice))
	owner.do(t, create("/private", "auth", ""), create("/near", "ip", "127.0.0.0/8"), create("/far", "ip", "192.0.2.1"))
	got := owner.do(t, wire.Req(wire.OpGetACL, root+"/private"))[0].ACL
	if want := []wire.ACL{{Perms: wire.PermAll, ID: wire.ID{Scheme: "digest", Name: wire.Digest(alice)}}}; !slices.Equal(got, want) {
		t.Fatalf("the ACL is %v, want %v", got, want)
	}

	owner.do(t, wire.SetData(root+"/private", nil))
	stranger.expect(t, wire.SetData(root+"/private", nil), wire.NoAuth)
	stranger.expect(t, wire.Multi(wire.SetData(root+"/near", nil), wire.SetData(root+"/private", nil)), wire.OK, wire.OK, wire.NoAuth)
	stranger.do(t, wire.SetData(root+"/near", nil))
	stranger.expect(t, wire.SetData(root+"/far", nil), wire.NoAuth)
	stranger.do(t, wire.Auth("digest", superUser))
	stranger.do(t, wire.SetData(root+"/far", nil))

	owner.moveTo(t, leader)
	owner.expect(t, wire.SetData(root+"/private", nil), wire.NoAuth)
	owner.do(t, wire.Auth("digest", alice))
	owner.do(t, wire.SetData(root+"/private", nil))
}

// checkWrites pipelines every kind of write, good and bad, with reads between them.
func checkWrites(t *testing.T, learner *member) {
	s := open(t, learner)
	root, all := newRoot(t, s), wire.World(wire.PermAll)
	a, ok := root+"/a", []wire.Code{wire.OK}
	fails := func(code wire.Code) []wire.Code { return []wire.Code{code} }
	script := []struct {
		req  wire.Request
		want []wire.Code
	}{
		{wire.Exists(a, false), fails(wire.NoNode)},
		{wire.Req(wire.OpCreate2, a, []byte("one"), all, wire.Persistent), ok},
		{wire.Exists(a, false), ok},
		{wire.Create(a, nil, wire.Persistent), fails(wire.NodeExists)},
		{wire.Create(a+"/b/c", nil, wire.Persistent), fails(wire.NoNode)},
		{wire.Create(a+"/ephemeral", nil, wire.Ephemeral), ok},
		{wire.Create(a+"/ephemeral/child", nil, wire.Persistent), fails(wire.NoChildrenForEphemerals)},
		{wire.Create(a+"/numbered-", nil, wire.EphemeralSequential), ok},
		{wire.Req(wire.OpCreateContainer, a+"/container", []byte{}, all, wire.Container), ok},
		{wire.Req(wire.OpCreateTTL, a+"/ttl", []byte{}, all, wire.TTL, time.Hour.Milliseconds()), ok},
		{wire.Delete(a), fails(wire.NotEmpty)},
		{wire.Req(wire.OpSetData, a, []byte("two"), 7), fails(wire.BadVersion)},
		{wire.Req(wire.OpSync, a), ok},
		{wire.Req(wire.OpSetData, a, []byte("two"), 0), ok},
		{wire.Req(wire.OpSetACL, a, wire.World(wire.PermAll&^wire.PermAdmin), 0), ok},
		{wire.Req(wire.OpReconfig, wire.Null, "1", wire.Null, int64(-1)), fails(wire.ReconfigDisabled)},
		{wire.Multi(), ok},
		{
			wire.Multi(wire.Req(wire.OpCheck, a, 1), wire.Create(a+"/m", nil, wire.Persistent), wire.Delete(a+"/m")),
			[]wire.Code{wire.OK, wire.OK, wire.OK, wire.OK},
		},
		{
			wire.Multi(wire.SetData(a, []byte("undone")), wire.Delete(a+"/m"), wire.Delete(a+"/ttl")),
			[]wire.Code{wire.OK, wire.OK, wire.NoNode, wire.RuntimeInconsistency},
		},
		{wire.GetData(a, false), ok},
	}
	var reqs []wire.Request
	for _, line := range script {
		reqs = append(reqs, line.req)
	}
	replies, err := s.try(reqs...)
	harness.Check(t, err)
	for i, line := range script {
		if got := results(replies[i]); !slices.Equal(got, line.want) {
			t.Fatalf("%v: %v, want %v", line.req, got, line.want)
		}
	}
	if r := replies[len(replies)-1]; string(r.Data) != "two" || r.Stat.Czxid != replies[1].Zxid || r.Stat.Aversion != 1 || r.Stat.NumChildren != 4 {
		t.Fatalf("in the end: %v", r)
	}
}

// checkSync freezes the learner while the leader takes a write, so that the commit and the read are both waiting when
// the learner wakes.
func checkSync(t *testing.T, learner, leader *member) {
	writer, reader := open(t, leader), open(t, learner)
	root := newRoot(t, writer)
	read := []wire.Request{wire.Req(wire.OpSync, root), wire.Exists(root, false)}
	for version := range int32(20) {
		harness.Check(t, learner.Freeze())
		writer.do(t, wire.SetData(root, make([]byte, 100_000)))
		harness.Check(t, errors.Join(reader.send(read...), learner.Thaw()))
		replies, err := reader.receive(read...)
		harness.Check(t, err)
		if r := replies[1]; r.Refused() || r.Stat.Version != version+1 {
			t.Fatalf("after write %d and a sync: %v", version+1, r)
		}
	}
}

// plantWatches creates root, and leaves a watch of each kind in it.
func plantWatches(t *testing.T, s *session, root string) {
	t.Helper()
	s.do(t, wire.Create(root, nil, wire.Persistent), wire.GetData(root, true), wire.GetChildren(root, true))
	s.expect(t, wire.Exists(root+"/awaited", true), wire.NoNode)
}

// triggerWatches makes writes that fire the watches of plantWatches, and returns the events that must follow.
func triggerWatches(t *testing.T, s *session, root string) []string {
	t.Helper()
	s.do(t, wire.SetData(root, nil), wire.Create(root+"/awaited", nil, wire.Persistent))
	return []string{event(wire.DataChanged, root), event(wire.ChildrenChanged, root), event(wire.Created, root+"/awaited")}
}

// checkMove moves a session that has an ephemeral and watches, and leaves its old connection open.
func checkMove(t *testing.T, from, to *member) {
	s, other := open(t, from), open(t, from)
	root := newRoot(t, s)
	s.do(t, wire.Create(root+"/ephemeral", nil, wire.Ephemeral))
	plantWatches(t, s, root+"/before")
	plantWatches(t, s, root+"/after")
	missed := triggerWatches(t, other, root+"/before") // Their events stay unread on the old connection.

	left := *s
	t.Cleanup(left.disconnect)
	left.watches, s.conn = [3][]string{}, nil
	s.xid += 100 // Leave some xids for the requests still to be sent on the old connection.
	s.moveTo(t, to)
	s.catchUp(t)
	harness.Check(t, s.takeEvents(missed...))
	// A leader closes the old connection at once. A learner closes it only when the leader refuses a write with
	// "session moved".
	if mode, _ := from.Mode(); mode != "leader" {
		left.do(t, wire.Exists(root, false))
	}
	if replies, err := left.try(wire.SetData(root, nil)); !errors.Is(err, errLost) {
		t.Fatalf("a write on the old connection: %v, %v", replies, err)
	}

	events := triggerWatches(t, other, root+"/after")
	s.catchUp(t)
	harness.Check(t, s.takeEvents(events...))
	if r := s.do(t, wire.Exists(root+"/ephemeral", false))[0]; r.Stat.EphemeralOwner != s.hello.Session {
		t.Fatalf("session %#x has moved: %v", s.hello.Session, r)
	}
	if r := s.do(t, wire.SetData(root, nil))[0]; r.Stat.Version != 1 {
		t.Fatalf("the write on the old connection took effect: %v", r)
	}

	s.close(t)
	other.catchUp(t)
	other.expect(t, wire.Exists(root+"/ephemeral", false), wire.NoNode)
	if err := s.reconnect(func() string { return from.Addr }); !errors.Is(err, errExpired) {
		t.Fatalf("resuming a closed session: %v", err)
	}
}

// checkExpiry opens two sessions on a learner. The older session only reads, so the leader knows that it is alive only
// from the learner's pings. The younger session is silent, and has to expire first.
func checkExpiry(t *testing.T, learner *member) {
	const timeout = 8 * time.Second
	reading := newSession(t, learner, timeout)
	root := newRoot(t, reading)
	silent := newSession(t, learner, timeout)
	silent.do(t, wire.Create(root+"/silent", nil, wire.Ephemeral))
	harness.Check(t, harness.Poll(func() error {
		if children := reading.do(t, wire.GetChildren(root, false))[0].Names; len(children) > 0 {
			return fmt.Errorf("%s still has %v", root, children)
		}
		return nil
	}))
	reading.do(t, wire.Create(root+"/reading", nil, wire.Ephemeral))
	reading.close(t)
}
