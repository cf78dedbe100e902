package datatree

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// A model is a slow and obvious tree: a map of paths that changes as soon as a write is checked. It
// shares no code with the tree. The root is "".
type model struct {
	nodes    map[string]modelNode
	sessions map[proto.SessionID]int32
}

type modelNode struct {
	data             []byte
	acl              []proto.ACL
	stat             proto.Stat // without what follows from the other fields
	creates          int32
	storedOwner, ttl int64
}

// An effect is what a write is expected to do.
type effect struct {
	code   proto.Code
	failed int // the part of a multi that has the code
	paths  []string
	stats  []proto.Stat
	events []Event
}

func newModel() *model {
	system := modelNode{data: []byte{}, acl: grant(proto.PermAll, "anyone")}
	config := modelNode{data: []byte{}, acl: grant(proto.PermRead, "anyone"), stat: proto.Stat{Aversion: -1}}
	return &model{
		map[string]modelNode{"": system, "/zookeeper": system, "/zookeeper/quota": system, "/zookeeper/config": config},
		map[proto.SessionID]int32{},
	}
}

func (m *model) clone() *model { return &model{maps.Clone(m.nodes), maps.Clone(m.sessions)} }

func (m *model) paths() []string { return slices.Sorted(maps.Keys(m.nodes)) }

func parentOf(path string) string { return path[:strings.LastIndex(path, "/")] }

func keyOf(path string) string {
	if path == "/" {
		return ""
	}
	return path
}

func (m *model) children(parent string) (names []string) {
	for path := range m.nodes {
		if path != "" && parentOf(path) == parent {
			names = append(names, path[len(parent)+1:])
		}
	}
	slices.Sort(names)
	return names
}

func (m *model) subtree(top string) (count, size int) {
	for path, n := range m.nodes {
		if path == top || strings.HasPrefix(path, top+"/") {
			count, size = count+1, size+len(n.data)
		}
	}
	return count, size
}

func (m *model) stat(path string) proto.Stat {
	n := m.nodes[path]
	s := n.stat
	s.DataLength, s.NumChildren = int32(len(n.data)), int32(len(m.children(path)))
	s.Cversion = 2*n.creates - s.NumChildren
	return s
}

func (m *model) ephemerals(session proto.SessionID) []string {
	return slices.DeleteFunc(m.paths(), func(path string) bool { return m.nodes[path].stat.EphemeralOwner != session })
}

func (m *model) digest() (sum uint64) {
	for path, n := range m.nodes {
		if !strings.HasPrefix(path, "/zookeeper/") {
			s := n.stat
			b := appendNumbers(append([]byte(path), n.data...),
				int64(s.Czxid), int64(s.Mzxid), int64(s.Pzxid), s.Ctime, s.Mtime, s.Version, n.creates, s.Aversion, n.storedOwner)
			sum += uint64(crc32.ChecksumIEEE(b))
		}
	}
	return sum
}

func appendNumbers(b []byte, numbers ...any) []byte {
	for _, n := range numbers {
		b = must(binary.Append(b, binary.BigEndian, n))
	}
	return b
}

func (m *model) write(h txn.Header, q *proto.Request, c Caller) effect {
	var e effect
	if q.Op == proto.OpCloseSession {
		for _, path := range m.ephemerals(h.Session) {
			m.remove(h, path, &e)
		}
		delete(m.sessions, h.Session)
		e.stats = []proto.Stat{{}}
		return e
	}
	parts := q.Ops
	if q.Op != proto.OpMulti {
		parts = []proto.Request{*q}
	}
	before := m.clone()
	for i, part := range parts {
		existed := m.has(part.Path)
		if code := m.step(h, &part, c, &e); code != proto.OK {
			*m = *before
			return effect{code: code, failed: i}
		}
		var stat proto.Stat
		if part.Op == proto.OpSetData || part.Op == proto.OpSetACL || part.Op.IsCreate() && (!existed || part.Mode.IsSequential()) {
			stat = m.stat(keyOf(part.Path))
		}
		e.paths, e.stats = append(e.paths, part.Path), append(e.stats, stat)
		m.countQuotas()
	}
	return e
}

// countQuotas is right only for quotas that have both their nodes and do not nest.
func (m *model) countQuotas() {
	for path, n := range m.nodes {
		if limited, ok := strings.CutSuffix(path, "/zookeeper_stats"); ok {
			count, size := m.subtree(strings.TrimPrefix(limited, "/zookeeper/quota"))
			n.data = fmt.Appendf(nil, "count=%d,bytes=%d", count, size)
			m.nodes[path] = n
		}
	}
}

var plainPath = regexp.MustCompile(`^(/|(/\.*[_a-z0-9]+)+)$`) // It matches every valid path that the tests draw.

func (m *model) step(h txn.Header, q *proto.Request, c Caller, e *effect) proto.Code {
	switch {
	case q.Op == proto.OpCreateIfNotExists:
		return m.createIfNotExists(h, q, c, e)
	case q.Op.IsCreate():
		return m.create(h, q, c, e)
	case c.Refusal != proto.OK:
		return c.Refusal
	case q.Op.IsKeepers():
		return m.keeperStep(h, q, c, e)
	case q.Op == proto.OpDelete:
		return m.delete(h, q, c, e)
	}
	n, exists := m.nodes[keyOf(q.Path)]
	perms, version := proto.PermWrite, n.stat.Version
	switch q.Op {
	case proto.OpSetACL:
		perms, version = proto.PermAdmin, n.stat.Aversion
	case proto.OpCheck:
		perms = proto.PermRead
	}
	switch {
	case !plainPath.MatchString(q.Path):
		return proto.BadArguments
	case q.Op == proto.OpSetACL && len(q.ACL) == 0:
		return proto.InvalidACL
	case !exists:
		return proto.NoNode
	case !(byName{}).Allows(c.IDs, n.acl, perms):
		return proto.NoAuth
	case q.Version != -1 && q.Version != version:
		return proto.BadVersion
	case q.Op == proto.OpSetACL:
		n.acl, n.stat.Aversion = q.ACL, version+1
	case q.Op == proto.OpSetData:
		n.data, n.stat.Version, n.stat.Mzxid, n.stat.Mtime = bytes.Clone(q.Data), version+1, h.Zxid, h.Time
		e.events = append(e.events, Event{proto.NodeDataChanged, q.Path, n.acl})
	}
	m.nodes[keyOf(q.Path)] = n
	return proto.OK
}

func (m *model) create(h txn.Header, q *proto.Request, c Caller, e *effect) proto.Code {
	hasTTL := q.Mode == 5 || q.Mode == 6
	switch {
	case q.Mode < 0 || q.Mode > 6, hasTTL && (q.TTL < 1 || q.TTL >= 1<<40), !hasTTL && q.Op == proto.OpCreateTTL:
		return proto.BadArguments
	case c.Refusal != proto.OK:
		return c.Refusal
	case !strings.Contains(q.Path, "/") || strings.Contains(q.Path, "\x00"):
		return proto.BadArguments
	case len(q.ACL) == 0:
		return proto.InvalidACL
	}
	parent, hasParent := m.nodes[keyOf(parentOf(q.Path))]
	if q.Mode == 2 || q.Mode == 3 || q.Mode == 6 {
		q.Path += fmt.Sprintf("%010d", parent.creates)
	}
	switch _, exists := m.nodes[keyOf(q.Path)]; {
	case !hasParent:
		return proto.NoNode
	case !(byName{}).Allows(c.IDs, parent.acl, proto.PermCreate):
		return proto.NoAuth
	case !plainPath.MatchString(q.Path):
		return proto.BadArguments
	case exists:
		return proto.NodeExists
	case parent.stat.EphemeralOwner != 0:
		return proto.NoChildrenForEphemerals
	}
	n := modelNode{data: bytes.Clone(q.Data), acl: q.ACL}
	n.stat = proto.Stat{Czxid: h.Zxid, Mzxid: h.Zxid, Pzxid: h.Zxid, Ctime: h.Time, Mtime: h.Time}
	switch {
	case q.Op == proto.OpCreateContainer:
		n.storedOwner = math.MinInt64
	case hasTTL:
		n.storedOwner, n.ttl = -1<<56+q.TTL, q.TTL
	case q.Mode == 1 || q.Mode == 3:
		n.storedOwner, n.stat.EphemeralOwner = int64(h.Session), h.Session
	}
	m.nodes[q.Path] = n
	e.events = append(e.events, Event{proto.NodeCreated, q.Path, n.acl})
	m.childrenChanged(h, parentOf(q.Path), 1, e)
	return proto.OK
}

func (m *model) childrenChanged(h txn.Header, path string, creates int32, e *effect) {
	n := m.nodes[path]
	n.creates, n.stat.Pzxid = n.creates+creates, h.Zxid
	m.nodes[path] = n
	e.events = append(e.events, Event{proto.NodeChildrenChanged, "/" + strings.TrimPrefix(path, "/"), n.acl})
}

func (m *model) delete(h txn.Header, q *proto.Request, c Caller, e *effect) proto.Code {
	if _, isSystem := newModel().nodes[keyOf(q.Path)]; isSystem || !strings.Contains(q.Path, "/") || strings.Contains(q.Path, "\x00") {
		return proto.BadArguments
	}
	parent, hasParent := m.nodes[keyOf(parentOf(q.Path))]
	switch n, exists := m.nodes[q.Path]; {
	case !hasParent:
		return proto.NoNode
	case !(byName{}).Allows(c.IDs, parent.acl, proto.PermDelete):
		return proto.NoAuth
	case !exists:
		return proto.NoNode
	case q.Version != -1 && q.Version != n.stat.Version:
		return proto.BadVersion
	case len(m.children(q.Path)) > 0:
		return proto.NotEmpty
	}
	m.remove(h, q.Path, e)
	return proto.OK
}

func (m *model) remove(h txn.Header, path string, e *effect) {
	e.events = append(e.events, Event{proto.NodeDeleted, path, m.nodes[path].acl})
	delete(m.nodes, path)
	m.childrenChanged(h, parentOf(path), 0, e)
	m.countQuotas()
}

func (m *model) isOverdue(path string, now int64) bool {
	n := m.nodes[path]
	usedUp := n.storedOwner == math.MinInt64 && n.creates > 0
	return len(m.children(path)) == 0 && (usedUp || n.ttl > 0 && now-n.stat.Mtime > n.ttl)
}
