package sim

import (
	"sort"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// A model is what clients are allowed to see: the committed changes of each path. It does not use
// package datatree, so a bug in the tree cannot hide in both.
type model struct {
	changes map[string][]change // For each path, in the order of their zxids.
	authors map[proto.Zxid]author
	closed  map[proto.SessionID]bool // The sessions whose closeSession is committed.
	global  map[proto.SessionID]bool // The sessions whose createSession is committed.
	open    int                      // How many global sessions are not closed.
}

// A change is the state in which a txn left a znode.
type change struct {
	zxid   proto.Zxid
	exists bool
	data   string
}

// An author identifies the request that a txn came from, and holds the request's result.
type author struct {
	session proto.SessionID
	cxid    int32
	failure proto.Code
}

func (m *model) init() {
	m.changes, m.authors = map[string][]change{}, map[proto.Zxid]author{}
	m.closed, m.global = map[proto.SessionID]bool{}, map[proto.SessionID]bool{}
}

func (m *model) apply(x *txn.Txn) {
	m.authors[x.Zxid] = author{x.Session, x.Cxid, x.Failure()}
	if x.Failure() != proto.OK {
		return
	}
	for _, op := range append([]txn.Op{x.Op}, x.Parts...) {
		switch {
		case op.Type.IsCreate() || op.Type == txn.SetData:
			m.changes[op.Path] = append(m.changes[op.Path], change{x.Zxid, true, string(op.Data)})
		case op.Type == txn.Delete || op.Type == txn.DeleteContainer:
			m.changes[op.Path] = append(m.changes[op.Path], change{zxid: x.Zxid})
		case op.Type == txn.CreateSession:
			m.global[x.Session] = true
			m.open++
		case op.Type == txn.CloseSession:
			if m.global[x.Session] && !m.closed[x.Session] {
				m.open--
			}
			m.closed[x.Session] = true
			for _, path := range op.Paths {
				m.changes[path] = append(m.changes[path], change{zxid: x.Zxid})
			}
		}
	}
}

// at returns the last change of path at or before zxid.
func (m *model) at(path string, zxid proto.Zxid) change {
	changes := m.changes[path]
	i := sort.Search(len(changes), func(i int) bool { return changes[i].zxid > zxid })
	if i == 0 {
		return change{}
	}
	return changes[i-1]
}
