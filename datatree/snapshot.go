package datatree

import (
	"io"
	"maps"
	"slices"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const (
	endOfNodes    = "/"
	snapshotChunk = 64 << 10
)

// A Snapshot is the exact state of a Tree at one zxid. It can be encoded while
// the tree goes on changing.
type Snapshot struct {
	Zxid     proto.Zxid
	Digest   uint64
	top      *page // nil once Encode has begun
	sessions map[proto.SessionID]int32
	acls     []*acl // by their ids
}

// Snapshot freezes the tree. Its cost does not depend on the number of znodes.
func (t *Tree) Snapshot() *Snapshot {
	return &Snapshot{t.zxid, t.digest, t.freeze(t.root()).leaf, t.Sessions(), slices.Clone(t.acls.byID)}
}

// Encode writes the sessions, ACLs and znodes: the body of a snapshot file, and
// what a leader streams to a learner.
//
// It may be called only once, because it lets go of each page that it has passed. Otherwise the old version of every
// page that is written meanwhile would stay in memory until the end, which could be a whole second tree.
func (s *Snapshot) Encode(w io.Writer) error {
	top := s.top
	if top == nil {
		panic("datatree: a snapshot is encoded twice")
	}
	s.top = nil
	b := jute.AppendInt(nil, int32(len(s.sessions)))
	for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
		b = jute.AppendInt(jute.AppendLong(b, id), s.sessions[id])
	}
	acls := slices.DeleteFunc(s.acls[firstACLID:], func(a *acl) bool { return a == nil })
	b = jute.AppendInt(b, int32(len(acls)))
	for _, a := range acls {
		b = append(jute.AppendLong(b, a.id.inFile()), a.encoded...)
	}
	e := nodeEncoder{w: w, buf: b}
	if e.page(top); e.err == nil {
		e.buf = jute.AppendString(e.buf, endOfNodes)
		e.flush()
	}
	return e.err
}

type nodeEncoder struct {
	w    io.Writer
	buf  []byte
	path []byte // the start of the path of the znodes being encoded, up to their names
	err  error
}

func (e *nodeEncoder) flush() {
	_, e.err = e.w.Write(e.buf)
	e.buf = e.buf[:0]
}

// page encodes the znodes of a page with their descendants. *p must be the encoder's own copy. It gets copies of the
// pointers in it too, so that each can be dropped in its turn.
func (e *nodeEncoder) page(p *page) {
	if p.index != nil {
		p.index = p.index.clone()
		for i := 0; i < len(p.index.branches) && e.err == nil; i++ {
			e.page(&p.index.branches[i].page)
		}
	}
	p.links = slices.Clone(p.links)
	for i := 0; i < p.count && e.err == nil; i++ {
		n, length := znode{p, i}, len(e.path)
		e.znode(n)
		if c := n.children(); c != nil {
			e.path = append(append(e.path, n.name()...), '/')
			below := new(c.page)
			p.links[i] = link{}
			e.page(below)
			e.path = e.path[:length]
		}
	}
	*p = page{}
}

func (e *nodeEncoder) znode(n znode) {
	name, m := n.name(), n.entry()
	b := append(append(jute.AppendInt(e.buf, int32(len(e.path)+len(name))), e.path...), name...)
	b = jute.AppendLong(jute.AppendBuffer(b, m.data), m.acl.inFile())
	b = jute.AppendLong(jute.AppendLong(b, m.czxid), m.mzxid)
	b = jute.AppendLong(jute.AppendLong(b, m.ctime), m.mtime)
	b = jute.AppendInt(jute.AppendInt(jute.AppendInt(b, m.version), m.cversion), m.aversion)
	e.buf = jute.AppendLong(jute.AppendLong(b, m.owner), m.pzxid)
	if len(e.buf) >= snapshotChunk {
		e.flush()
	}
}
