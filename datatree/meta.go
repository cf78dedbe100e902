package datatree

import (
	"math"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
)

// meta is the stored Stat. Prepare and Apply change it through the same methods, so that the digest
// which Prepare predicts is the digest which Apply reaches.
type meta struct {
	czxid, mzxid, pzxid proto.Zxid
	ctime, mtime        int64
	owner               int64 // a session, or the special value of a container or TTL node
	version, aversion   int32
	cversion            int32 // counts creations of children, but not deletions

	// sum is the CRC of path, data and the other fields, which a hasher sets. Below /zookeeper it counts for nothing,
	// and is not kept up to date.
	sum uint32
}

func newMeta(h *txn.Header, create *txn.Op) meta {
	m := meta{czxid: h.Zxid, mzxid: h.Zxid, pzxid: h.Zxid, ctime: h.Time, mtime: h.Time}
	switch {
	case create.Type == txn.CreateContainer:
		m.owner = containerOwner
	case create.Type == txn.CreateTTL:
		m.owner = ttlOwner | create.TTL
	case create.Ephemeral:
		m.owner = int64(h.Session)
	}
	return m
}

// childCreated records the creation of a child. It never lowers cversion, because a fuzzy snapshot may
// be ahead of the txn that is being replayed. So cversion also sticks at its maximum, and does not
// wrap.
func (m *meta) childCreated(cversion int32, zxid proto.Zxid) {
	if cversion == -1 { // The oldest logs do not record it.
		cversion = m.cversion + 1
	}
	if cversion > m.cversion {
		m.cversion, m.pzxid = cversion, zxid
	}
}

func (m *meta) childDeleted(zxid proto.Zxid) { m.pzxid = max(m.pzxid, zxid) }

func (m *meta) dataSet(h *txn.Header, version int32) {
	m.mzxid, m.mtime, m.version = h.Zxid, h.Time, version
}

func (m *meta) isEdited() bool { return m.version != 0 || m.aversion != 0 }

func (m *meta) session() proto.SessionID { return proto.SessionID(m.owner) }

type kind int

const (
	persistent kind = iota
	ephemeral
	container
	ttl
)

// A container or TTL node has a special value as its owner, as in Apache's EphemeralType. A TTL is
// stored in the low bits of that value.
const (
	containerOwner int64 = math.MinInt64
	ttlOwner       int64 = -1 << 56
	maxTTL         int64 = 1<<40 - 1
)

func (o Options) kindOf(owner int64) kind {
	switch {
	case owner == 0:
		return persistent
	case owner == containerOwner:
		return container
	case o.ExtendedTypes && (owner&ttlOwner == ttlOwner || o.Emulate353 && owner < 0):
		return ttl
	}
	return ephemeral
}
