package datatree

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// storedTail is the size of a znode's ACL id and Stat in a snapshot.
const storedTail = 8 + 60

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
	for _, id := range slices.Sorted(maps.Values(acls)) {
		t.acls.release(id)
	}
	t.addSystemNodes()
	for _, limited := range slices.Sorted(maps.Keys(t.quotas)) {
		t.recountQuota(limited)
	}
	return t, nil
}

// decodeACLs returns the ACLs by their ids in the file. Each is counted as used once, and the caller
// releases that use.
func (t *Tree) decodeACLs(s *jute.Stream) map[int64]aclID {
	acls := map[int64]aclID{openACLID.inFile(): t.acls.intern([]byte(openACL))}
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

func (t *Tree) decodeNodes(s *jute.Stream, acls map[int64]aclID) error {
	d := nodeDecoder{Tree: t}
	tail, room := make([]byte, storedTail), make([]byte, snapshotChunk)
	for {
		path := string(s.BufferIn(room))
		if path == endOfNodes && d.parent.exists() {
			return nil
		}
		e := entry{data: s.BufferIn(room), acl: unresolvedACLID}
		if !s.Fill(tail) {
			return fmt.Errorf("reading znodes: %w", s.Err())
		}
		r := jute.NewReader(tail)
		if id, known := acls[r.Long()]; known {
			e.acl = id
		}
		t.acls.byID[e.acl].users++
		e.czxid, e.mzxid, e.ctime, e.mtime = proto.Zxid(r.Long()), proto.Zxid(r.Long()), r.Long(), r.Long()
		e.version, e.cversion, e.aversion = r.Int(), r.Int(), r.Int()
		e.owner, e.pzxid = r.Long(), proto.Zxid(r.Long())
		if err := d.place(path, &e); err != nil {
			return fmt.Errorf("znode %.200q: %w", path, err)
		}
	}
}

// A nodeDecoder adds decoded znodes to a tree. It remembers the last parent, because siblings come in
// runs.
type nodeDecoder struct {
	*Tree
	parent     znode // It does not exist before the root.
	parentPath string
}

func (d *nodeDecoder) place(path string, e *entry) error {
	if !d.parent.exists() {
		if path != "" {
			return errors.New("it comes before the root")
		}
		if e.owner != 0 {
			return errors.New("the root has an owner")
		}
		d.setRoot(e)
		d.parent = d.own(path)
		return nil
	}
	if !strings.HasPrefix(path, "/") || strings.HasSuffix(path, "/") {
		return errors.New("not a path")
	}
	if !isChild(path, d.parentPath) {
		d.parentPath, _ = splitPath(path)
		if d.parent = d.own(d.parentPath); !d.parent.exists() {
			return errors.New("its parent is missing")
		}
	}
	if !d.attach(d.parent, path, path[len(d.parentPath)+1:], e) {
		return errors.New("it occurs twice")
	}
	return nil
}

// Resolved returns an error if some znode still names an ACL that its snapshot
// did not hold. Such a tree is damaged, and must not be served or stored.
func (t *Tree) Resolved() error {
	if n := t.acls.byID[unresolvedACLID].users; n > 0 {
		return fmt.Errorf("%d znodes name an ACL that is in neither the snapshot nor the log", n)
	}
	return nil
}
