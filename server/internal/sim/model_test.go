package sim

import (
	"path"
	"sort"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// A model is what clients are allowed to see: the committed changes of each path. It does not use
// package datatree, so a bug in the tree cannot hide in both.
type model struct {
	changes map[string][]change            // For each path, in the order of their zxids.
	znodes  znodes                         // Those that exist now.
	events  []watchEvent                   // All that a watch can report, in order.
	moved   map[proto.SessionID]proto.Zxid // The last txn that shows each session to have moved.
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
	path    string
	codes   []proto.Code // Of its parts.
}

type watchEvent struct {
	zxid proto.Zxid
	kind proto.EventType
	path string
}

func (m *model) init() {
	m.changes, m.authors = map[string][]change{}, map[proto.Zxid]author{}
	m.closed, m.global = map[proto.SessionID]bool{}, map[proto.SessionID]bool{}
	m.moved, m.znodes = map[proto.SessionID]proto.Zxid{}, znodes{"/": false}
}

func (m *model) apply(x *txn.Txn) {
	var codes []proto.Code
	for _, part := range x.Parts {
		codes = append(codes, part.Err)
	}
	m.authors[x.Zxid] = author{x.Session, x.Cxid, x.Failure(), x.Path, codes}
	if x.Failure() == proto.SessionMoved {
		m.moved[x.Session] = x.Zxid
	}
	if x.Failure() != proto.OK {
		return
	}
	for _, op := range append([]txn.Op{x.Op}, x.Parts...) {
		switch {
		case op.Type.IsCreate():
			m.znodes[op.Path] = op.Ephemeral
			m.record(watchEvent{x.Zxid, proto.NodeCreated, op.Path}, op.Data)
		case op.Type == txn.SetData:
			m.record(watchEvent{x.Zxid, proto.NodeDataChanged, op.Path}, op.Data)
		case op.Type == txn.Delete || op.Type == txn.DeleteContainer:
			m.record(watchEvent{x.Zxid, proto.NodeDeleted, op.Path}, nil)
		case op.Type == txn.Reconfig:
			m.events = append(m.events, watchEvent{x.Zxid, proto.NodeDataChanged, op.Path})
		case op.Type == txn.CreateSession:
			m.global[x.Session] = true
			m.open++
		case op.Type == txn.CloseSession:
			if m.global[x.Session] && !m.closed[x.Session] {
				m.open--
			}
			m.closed[x.Session] = true
			for _, ephemeral := range op.Paths {
				m.record(watchEvent{x.Zxid, proto.NodeDeleted, ephemeral}, nil)
			}
		}
	}
}

// record takes one change of a znode, with the data that the znode has afterwards.
func (m *model) record(e watchEvent, data []byte) {
	m.changes[e.path] = append(m.changes[e.path], change{e.zxid, e.kind != proto.NodeDeleted, string(data)})
	m.events = append(m.events, e)
	if e.kind == proto.NodeDeleted {
		delete(m.znodes, e.path)
	}
	if e.kind != proto.NodeDataChanged {
		m.events = append(m.events, watchEvent{e.zxid, proto.NodeChildrenChanged, path.Dir(e.path)})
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
