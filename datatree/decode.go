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
		id, encoded := readStoredACL(s)
		acls[id] = t.acls.intern(encoded)
	}
	return acls
}

func readStoredACL(s *jute.Stream) (id int64, encoded []byte) {
	id, entries := s.Long(), s.Int()
	encoded = jute.AppendInt(nil, entries)
	for ; entries > 0 && s.Err() == nil; entries-- {
		encoded = jute.AppendBuffer(jute.AppendBuffer(jute.AppendInt(encoded, s.Int()), s.Buffer()), s.Buffer())
	}
	return id, encoded
}

// decodeTail sets m from the end of a znode in a snapshot, and returns the id of its ACL there.
func (m *meta) decodeTail(b *[storedTail]byte) (acl int64) {
	tail := jute.NewReader(b[:])
	acl = tail.Long()
	m.czxid, m.mzxid, m.ctime, m.mtime = proto.Zxid(tail.Long()), proto.Zxid(tail.Long()), tail.Long(), tail.Long()
	m.version, m.cversion, m.aversion = tail.Int(), tail.Int(), tail.Int()
	m.owner, m.pzxid = tail.Long(), proto.Zxid(tail.Long())
	return acl
}

// A decoded is a znode that has been read, and is not in the tree yet.
type decoded struct {
	path string
	entry
}

// decodeNodes takes two cores: this goroutine reads and hashes the znodes, and another adds them to the tree.
func (t *Tree) decodeNodes(s *jute.Stream, acls map[int64]aclID) error {
	read, spent, placed := make(chan *batch, batchesAhead), make(chan *batch, batchesAhead+2), make(chan error, 1)
	go func() { placed <- (&nodeDecoder{Tree: t}).placeAll(read, spent) }()
	r := nodeReader{stream: s, acls: acls}
	for more := true; more; {
		var b *batch
		select {
		case b = <-spent:
		default:
			b = &batch{room: make([]byte, snapshotChunk)}
		}
		more = r.fill(b)
		select {
		case read <- b:
		case err := <-placed:
			return err
		}
	}
	close(read)
	if err := <-placed; err != nil || s.Err() == nil {
		return err
	}
	return fmt.Errorf("reading znodes: %w", s.Err())
}

// A batch is znodes on their way from one goroutine to the other. Their data lies in room, unless it is large. Their
// paths count against that room too, since each may be as long as any data.
type batch struct {
	znodes []decoded
	room   []byte
}

const batchesAhead, maxBatch = 4, 512

type nodeReader struct {
	stream *jute.Stream
	acls   map[int64]aclID
	begun  bool
	hasher hasher
	tail   [storedTail]byte
}

// fill reads the next batch, and reports whether more may follow.
func (r *nodeReader) fill(b *batch) bool {
	b.znodes = b.znodes[:0]
	for used := 0; used < len(b.room)/2 && len(b.znodes) < maxBatch; r.begun = true {
		n := decoded{path: string(r.stream.BufferIn(b.room[used:]))}
		if n.path == endOfNodes && r.begun {
			return false
		}
		n.data = r.stream.BufferIn(b.room[used:])
		if used += len(n.path) + len(n.data); !r.stream.Fill(r.tail[:]) {
			return false
		}
		n.acl = unresolvedACLID
		if id, known := r.acls[n.decodeTail(&r.tail)]; known {
			n.acl = id
		}
		r.hasher.hash(n.path, n.data, &n.meta)
		b.znodes = append(b.znodes, n)
	}
	return true
}

// A nodeDecoder adds decoded znodes to a tree. It remembers the last parent, because siblings come in
// runs.
type nodeDecoder struct {
	*Tree
	parent     znode // It does not exist before the root.
	parentPath string
}

func (d *nodeDecoder) placeAll(read <-chan *batch, spent chan<- *batch) error {
	for b := range read {
		for i := range b.znodes {
			n := &b.znodes[i]
			d.acls.byID[n.acl].users++
			if err := d.place(n.path, &n.entry); err != nil {
				return fmt.Errorf("znode %.200q: %w", n.path, err)
			}
		}
		spent <- b
	}
	return nil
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
