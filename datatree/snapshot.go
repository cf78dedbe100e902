package datatree

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const (
	endOfNodes    = "/"
	storedTail    = 8 + 60 // an ACL id and the stored Stat
	snapshotChunk = 64 << 10
)

// A Snapshot is the exact state of a Tree at one zxid. It can be encoded while
// the tree goes on changing.
type Snapshot struct {
	Zxid     proto.Zxid
	Digest   uint64
	root     znode
	sessions map[proto.SessionID]int32
	acls     []*acl
}

// Snapshot freezes the tree. Its cost does not depend on the number of znodes.
func (t *Tree) Snapshot() *Snapshot {
	t.generation.Add(1)
	return &Snapshot{t.zxid, t.digest, t.root, t.Sessions(), slices.Collect(maps.Values(t.acls.byEncoding))}
}

// Encode writes the sessions, ACLs and znodes: the body of a snapshot file, and
// what a leader streams to a learner.
func (s *Snapshot) Encode(w io.Writer) error {
	b := jute.AppendInt(nil, int32(len(s.sessions)))
	for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
		b = jute.AppendInt(jute.AppendLong(b, id), s.sessions[id])
	}
	acls := slices.SortedFunc(slices.Values(s.acls), func(a, b *acl) int { return cmp.Compare(a.id, b.id) })
	acls = acls[1:] // The open ACL comes first, and is never listed.
	b = jute.AppendInt(b, int32(len(acls)))
	for _, a := range acls {
		b = append(jute.AppendLong(b, a.id), a.encoded...)
	}
	e := nodeEncoder{w: w, buf: b}
	if e.subtree(&s.root) {
		e.buf = jute.AppendString(e.buf, endOfNodes)
		e.flush()
	}
	return e.err
}

type nodeEncoder struct {
	w    io.Writer
	buf  []byte
	path []byte
	err  error
}

func (e *nodeEncoder) flush() {
	_, e.err = e.w.Write(e.buf)
	e.buf = e.buf[:0]
}

func (e *nodeEncoder) subtree(n *znode) bool {
	b := append(jute.AppendInt(e.buf, int32(len(e.path))), e.path...)
	if n.isNull() {
		b = jute.AppendBuffer(b, nil)
	} else {
		b = jute.AppendString(b, n.data())
	}
	m := n.meta()
	b = jute.AppendLong(jute.AppendLong(jute.AppendLong(b, n.acl.id), m.czxid), m.mzxid)
	b = jute.AppendLong(jute.AppendLong(b, m.ctime), m.mtime)
	b = jute.AppendInt(jute.AppendInt(jute.AppendInt(b, m.version), m.cversion), m.aversion)
	e.buf = jute.AppendLong(jute.AppendLong(b, m.owner), m.pzxid)
	if len(e.buf) >= snapshotChunk {
		e.flush()
	}
	length := len(e.path)
	n.eachChild(func(child *znode) bool {
		e.path = append(append(e.path[:length], '/'), child.name()...)
		return e.err == nil && e.subtree(child)
	})
	return e.err == nil
}

// Decode reads a snapshot's body as Encode or Apache wrote it, and reads no byte beyond it. No buffer
// in it may exceed maxBuffer. Apache's snapshots are fuzzy, so the caller must replay the later
// transactions and then call Resolved.
func Decode(r io.Reader, options Options, maxBuffer int) (*Tree, error) {
	t := newEmpty(options)
	s := jute.NewStream(r, maxBuffer)
	for n := s.Int(); n > 0 && s.Err() == nil; n-- {
		id := proto.SessionID(s.Long())
		t.sessions[id] = s.Int()
	}
	acls := t.decodeACLs(s)
	if err := t.decodeNodes(s, acls); err != nil {
		return nil, err
	}
	for _, a := range acls {
		t.acls.release(a)
	}
	t.addSystemNodes()
	for _, limited := range slices.Sorted(maps.Keys(t.quotas)) {
		t.recountQuota(limited)
	}
	return t, nil
}

// decodeACLs returns the ACLs by their ids in the file. Each is counted as used once, and the caller
// releases that use.
func (t *Tree) decodeACLs(s *jute.Stream) map[int64]*acl {
	acls := map[int64]*acl{openACLID: t.acls.intern([]byte(openACL))}
	for n := s.Int(); n > 0 && s.Err() == nil; n-- {
		id, entries := s.Long(), s.Int()
		b := jute.AppendInt(nil, entries)
		for ; entries > 0 && s.Err() == nil; entries-- {
			b = jute.AppendBuffer(jute.AppendBuffer(jute.AppendInt(b, s.Int()), s.Buffer()), s.Buffer())
		}
		acls[id] = t.acls.intern(b)
	}
	return acls
}

func (t *Tree) decodeNodes(s *jute.Stream, acls map[int64]*acl) error {
	d := nodeDecoder{Tree: t}
	tail, room := make([]byte, storedTail), make([]byte, snapshotChunk)
	for {
		path := string(s.BufferIn(room))
		if path == endOfNodes && d.parent != nil {
			return nil
		}
		data := s.BufferIn(room)
		if !s.Fill(tail) {
			return fmt.Errorf("reading znodes: %w", s.Err())
		}
		r := jute.NewReader(tail)
		a := cmp.Or(acls[r.Long()], t.acls.unresolved)
		a.users++
		var m meta
		m.czxid, m.mzxid, m.ctime, m.mtime = proto.Zxid(r.Long()), proto.Zxid(r.Long()), r.Long(), r.Long()
		m.version, m.cversion, m.aversion = r.Int(), r.Int(), r.Int()
		m.owner, m.pzxid = r.Long(), proto.Zxid(r.Long())
		if err := d.place(path, m, data, a); err != nil {
			return fmt.Errorf("znode %.200q: %w", path, err)
		}
	}
}

// A nodeDecoder adds decoded znodes to a tree. It remembers the last parent, because siblings come in
// runs.
type nodeDecoder struct {
	*Tree
	parent     *znode // nil before the root
	parentPath string

	// ascending is true while the parent's children have come in order of name, as Encode writes them.
	// A new name cannot then be a duplicate, so it is not looked up.
	ascending bool
	lastName  string
}

func (d *nodeDecoder) place(path string, m meta, data []byte, a *acl) error {
	if d.parent == nil {
		if path != "" {
			return errors.New("it comes before the root")
		}
		if m.owner != 0 {
			return errors.New("the root has an owner")
		}
		d.root = d.newZnode("", "", m, data, a)
		d.parent = d.own(path)
		return nil
	}
	if !strings.HasPrefix(path, "/") || strings.HasSuffix(path, "/") {
		return errors.New("not a path")
	}
	if !isChild(path, d.parentPath) {
		d.parentPath, _ = splitPath(path)
		d.parent = d.own(d.parentPath)
		if d.parent == nil {
			return errors.New("its parent is missing")
		}
		d.ascending, d.lastName = d.parent.children == nil, ""
	}
	name := path[len(d.parentPath)+1:]
	d.ascending, d.lastName = d.ascending && name > d.lastName, name
	if !d.ascending && d.parent.child(name) != nil {
		return errors.New("it occurs twice")
	}
	n := d.newZnode(path, name, m, data, a)
	d.attach(d.parent, &n)
	return nil
}

// Resolved returns an error if some znode still names an ACL that its snapshot
// did not hold. Such a tree is damaged, and must not be served or stored.
func (t *Tree) Resolved() error {
	if n := t.acls.unresolved.users; n > 0 {
		return fmt.Errorf("%d znodes name an ACL that is in neither the snapshot nor the log", n)
	}
	return nil
}
