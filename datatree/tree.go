// Package datatree is the state that ZooKeeper replicates: znodes, their ACLs
// and quotas, and the sessions. A Preparer turns requests into transactions,
// and Apply is the only way in which they change a Tree.
//
// A Tree has no lock. Its reading methods may run at the same time as each
// other, but not beside Apply.
package datatree

import (
	"iter"
	"maps"
	"strings"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const (
	systemPath = "/zookeeper"
	quotaPath  = "/zookeeper/quota"
	configPath = "/zookeeper/config"
)

// Options are the settings that decide how stored owners are read.
type Options struct {
	ExtendedTypes bool // TTL nodes exist
	Emulate353    bool // also in the form that ZooKeeper 3.5.3 stored
}

// A Tree is the replicated state as of one zxid.
type Tree struct {
	options Options
	root    znode
	zxid    proto.Zxid
	digest  uint64

	// A page of an earlier generation may be in a frozen view, and so is
	// copied before it is changed. Readers start new generations, hence atomic.
	generation atomic.Uint64

	acls       aclTable
	sessions   map[proto.SessionID]int32 // timeouts in milliseconds
	ephemerals map[proto.SessionID]*owned
	reapable   pathSet // containers and TTL nodes
	quotas     pathSet // paths that have a limits node

	ephemeralCount int
	pathBytes      int64

	trail    []*children // what the last call of own passed through, root first
	names    []string
	detached []znode
	hasher   hasher
}

// owned is the paths of a session's ephemerals, and what they add to the digest.
type owned struct {
	btree.Set[string]
	digest uint64
	edited pathSet // those whose data or ACL was set after their creation
}

type pathSet map[string]struct{}

// New returns a tree that holds only the system nodes.
func New(options Options) *Tree {
	t := newEmpty(options)
	t.root = t.newZnode("", "", meta{}, []byte{}, t.acls.intern([]byte(openACL)))
	t.addSystemNodes()
	return t
}

func newEmpty(options Options) *Tree {
	return &Tree{
		options:    options,
		acls:       newACLTable(),
		sessions:   map[proto.SessionID]int32{},
		ephemerals: map[proto.SessionID]*owned{},
		reapable:   pathSet{},
		quotas:     pathSet{},
	}
}

// addSystemNodes adds those that are missing: ZooKeeper 3.4 had no config.
func (t *Tree) addSystemNodes() {
	add := func(path string, m meta, acl string) {
		if parentPath, name := splitPath(path); t.find(path) == nil {
			n := t.newZnode(path, name, m, []byte{}, t.acls.intern([]byte(acl)))
			t.attach(t.own(parentPath), &n)
		}
	}
	add(systemPath, meta{}, openACL)
	add(quotaPath, meta{}, openACL)
	add(configPath, meta{aversion: -1}, readOnlyACL)
}

// Zxid returns that of the last transaction applied.
func (t *Tree) Zxid() proto.Zxid { return t.zxid }

// SetZxid names the present state: a snapshot's zxid is not in its body, and a
// new epoch begins without a transaction.
func (t *Tree) SetZxid(zxid proto.Zxid) { t.zxid = zxid }

// Digest returns the checksum that Apache calls the tree digest.
func (t *Tree) Digest() uint64 { return t.digest }

// Sessions returns a copy of the sessions, with their timeouts in milliseconds.
func (t *Tree) Sessions() map[proto.SessionID]int32 { return maps.Clone(t.sessions) }

// HasSession reports whether the session exists.
func (t *Tree) HasSession(session proto.SessionID) bool {
	_, ok := t.sessions[session]
	return ok
}

// Ephemerals returns the session's ephemeral nodes whose paths begin with
// prefix, sorted.
func (t *Tree) Ephemerals(session proto.SessionID, prefix string) []string {
	paths := []string{}
	if owned := t.ephemerals[session]; owned != nil {
		owned.Ascend(prefix, func(path string) bool {
			if !strings.HasPrefix(path, prefix) {
				return false
			}
			paths = append(paths, path)
			return true
		})
	}
	return paths
}

// Counts are the sizes that monitoring shows.
type Counts struct {
	Znodes, Ephemerals, Sessions int
	DataBytes                    int64 // of paths and data
}

// Counts returns the sizes. Like Apache's, they count the root under both of
// its names, "" and "/".
func (t *Tree) Counts() Counts {
	all := t.root.usage()
	return Counts{
		Znodes:     int(all.count) + 1,
		Ephemerals: t.ephemeralCount,
		Sessions:   len(t.sessions),
		DataBytes:  t.pathBytes + all.bytes + int64(len("/")+len(t.root.data())),
	}
}

// A Node is a znode as readers see it. What it says of its children is valid
// until the next Apply, unless it is frozen first. The rest never changes.
type Node struct {
	tree  *Tree
	znode znode
}

// Get looks path up exactly as it is spelled. "" is a second name of the root.
func (t *Tree) Get(path string) (Node, bool) {
	if n := t.find(path); n != nil {
		return Node{t, *n}, true
	}
	return Node{}, false
}

// Data returns a copy of the data; nil is null.
func (n Node) Data() []byte { return n.znode.copyOfData() }

// SharedData returns the data without copying it.
func (n Node) SharedData() (data string, null bool) { return n.znode.data(), n.znode.isNull() }

// ACL returns the access control list.
func (n Node) ACL() []proto.ACL { return n.znode.acl.entries }

// Stat returns the Stat.
func (n Node) Stat() proto.Stat { return n.tree.stat(&n.znode) }

// Descendants counts the znodes below n.
func (n Node) Descendants() int { return int(n.znode.usage().count) - 1 }

// ChildrenSize returns the number of children, and the bytes in their names.
func (n Node) ChildrenSize() (count, nameBytes int) {
	if n.znode.children == nil {
		return 0, 0
	}
	return n.znode.numChildren(), n.znode.children.nameBytes
}

// Children yields the names of the children in order.
func (n Node) Children(yield func(string) bool) {
	n.znode.eachChild(func(child *znode) bool { return yield(child.name()) })
}

// ChildrenFrom yields the names of the children from first on, which need not
// be one of them.
func (n Node) ChildrenFrom(first string, descending bool) iter.Seq[string] {
	return func(yield func(string) bool) {
		visit := func(child *znode) bool { return yield(child.name()) }
		switch children := n.znode.children; {
		case children == nil:
		case descending:
			children.descend(first, visit)
		default:
			children.ascend(first, visit)
		}
	}
}

// Freeze keeps n as it is now, for use beside later calls of Apply. It takes
// no time, but makes the next change of each page copy it.
func (n Node) Freeze() { n.tree.generation.Add(1) }

func (t *Tree) stat(n *znode) proto.Stat {
	m := n.meta()
	s := proto.Stat{
		Czxid: m.czxid, Mzxid: m.mzxid, Pzxid: m.pzxid, Ctime: m.ctime, Mtime: m.mtime,
		Version: m.version, Aversion: m.aversion,
		DataLength: int32(len(n.data())), NumChildren: int32(n.numChildren()),
	}
	// Only creates are stored; clients are shown creates plus deletes.
	s.Cversion = 2*n.cversion - s.NumChildren
	if t.options.kindOf(m.owner) == ephemeral {
		s.EphemeralOwner = m.session()
	}
	return s
}
