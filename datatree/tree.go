// Package datatree is the state that ZooKeeper replicates: znodes, their ACLs and quotas, and the
// sessions. A Preparer turns requests into transactions, and Apply carries them out.
//
// A Tree has no lock. The methods that read it may run at the same time as each other, but not at the
// same time as Apply.
package datatree

import (
	"maps"
	"strings"

	"github.com/tidwall/btree"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

const (
	systemPath = "/zookeeper"
	quotaPath  = "/zookeeper/quota"
	configPath = "/zookeeper/config"
)

// Options are the settings that decide how a znode's stored owner is interpreted.
type Options struct {
	ExtendedTypes bool // TTL nodes exist
	Emulate353    bool // also in the form that ZooKeeper 3.5.3 stored
}

// A Tree is the replicated state as of one zxid.
type Tree struct {
	options Options
	top     page // a leaf whose only record is the root
	zxid    proto.Zxid
	digest  uint64

	generation uint64 // that of the children that were made or copied last

	acls       aclTable
	sessions   map[proto.SessionID]int32 // timeouts in milliseconds
	ephemerals map[proto.SessionID]*owned
	reapable   btree.Set[string] // containers and TTL nodes
	quotas     pathSet           // paths that have a limits node

	ephemeralCount int
	pathBytes      int64

	trail  trail    // of the last call of own
	names  []string // a buffer for delete
	paths  []string // a buffer for applyParts
	record []byte   // a buffer for the record that is being stored
	hasher hasher
}

// owned holds the paths of a session's ephemerals, and the sum that they add to the digest.
type owned struct {
	btree.Set[string]
	digest uint64
	edited pathSet // those whose data or ACL was set after their creation
}

type pathSet map[string]struct{}

// New returns a tree that holds only the system nodes.
func New(options Options) *Tree {
	t := newEmpty(options)
	t.setRoot(new(t.newEntry("", meta{}, []byte(openACL), []byte{})))
	t.addSystemNodes()
	return t
}

func newEmpty(options Options) *Tree {
	return &Tree{
		options:    options,
		acls:       newACLTable(),
		sessions:   map[proto.SessionID]int32{},
		ephemerals: map[proto.SessionID]*owned{},
		quotas:     pathSet{},
	}
}

// addSystemNodes adds the system znodes that are missing. A snapshot of ZooKeeper 3.4 has no
// /zookeeper/config.
func (t *Tree) addSystemNodes() {
	add := func(path string, m meta, acl string) {
		if parentPath, name := splitPath(path); !t.find(path).exists() {
			t.attach(t.own(parentPath), path, name, new(t.newEntry(path, m, []byte(acl), []byte{})))
		}
	}
	add(systemPath, meta{}, openACL)
	add(quotaPath, meta{}, openACL)
	add(configPath, meta{aversion: -1}, readOnlyACL)
}

// Zxid returns the zxid of the last transaction that was applied.
func (t *Tree) Zxid() proto.Zxid { return t.zxid }

// SetZxid sets the tree's zxid without a transaction. It is needed because a snapshot's zxid is not in
// its body, and because a new epoch begins without a transaction.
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

// Counts returns the sizes. Like Apache's DataTree it counts the root twice, as "" and as "/".
func (t *Tree) Counts() Counts {
	all := t.root().usage()
	return Counts{
		Znodes:     int(all.count) + 1,
		Ephemerals: t.ephemeralCount,
		Sessions:   len(t.sessions),
		DataBytes:  t.pathBytes + all.bytes + int64(len("/")+len(t.root().data())),
	}
}
