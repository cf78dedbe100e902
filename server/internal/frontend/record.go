package frontend

import (
	"net/netip"

	"github.com/zabkeeper/zabkeeper/jute/proto"
)

// This file reports who and where each session is, which no txn says.

// A ChangeKind says what has happened to a connection.
type ChangeKind uint8

// The kinds.
const (
	Opened       ChangeKind = iota // It has begun a session.
	Resumed                        // It has taken one over.
	Identified                     // It has gained an identity.
	Disconnected                   // It has ended. This comes again for each of its writes that is applied afterwards.
)

// A Change is a step in the life of a session's connection.
type Change struct {
	Kind    ChangeKind
	Session proto.SessionID
	Address netip.AddrPort
	Zxid    proto.Zxid // The first txn to which the change applies or, for Disconnected, the last txn before it.
	ID      proto.ID   // Only for Identified.
	Local   bool       // The session is a local one. Only for Opened and Resumed.
	Wrote   bool       // The connection has made a txn that can change a znode. Only for Disconnected.
}

// maxRecordedDigests bounds the identities of the digest scheme that are reported for one connection, since anyone can
// make up any number of them.
const maxRecordedDigests = 16

func (f *Frontend) recordConnection(q *request) {
	c, kind := q.client, Resumed
	if f.options.Record == nil {
		return
	}
	if q.connect.Session == 0 {
		kind = Opened
	}
	next := f.view.Zxid() + 1
	f.options.Record(Change{Kind: kind, Session: c.session, Address: c.address, Zxid: next, Local: f.sessions.IsLocal(c.session)})
	c.recorded.Store(1) // The first identity is the address.
	f.recordIdentities(q, next)
}

// recordIdentities reports those of a request that are new. It must come in the request's turn, when the connection's
// earlier writes have been applied and its later ones have not.
func (r *reader) recordIdentities(q *request, from proto.Zxid) {
	c := q.client
	recorded := int(c.recorded.Load())
	if recorded == 0 || recorded >= len(q.ids) {
		return
	}
	for i := recorded; i < len(q.ids); i++ {
		if i <= maxRecordedDigests || q.ids[i].Scheme != "digest" {
			r.options.Record(Change{Kind: Identified, Session: c.session, Address: c.address, Zxid: from, ID: q.ids[i]})
		}
	}
	c.recorded.Store(int32(len(q.ids)))
}

// recordWriter takes the txn of a request. A client that sends an auth request and a write and hangs up gets neither
// answered, and that write must still be known as its own.
func (f *Frontend) recordWriter(q *request, zxid proto.Zxid) {
	c := q.client
	c.wrote = c.wrote || q.connect == nil && q.Op != proto.OpCloseSession
	f.recordIdentities(q, zxid)
	if c.queue.first != q {
		f.recordEnd(c)
	}
}

func (f *Frontend) recordEnd(c *Client) {
	if c.recorded.Load() > 0 {
		f.options.Record(Change{Kind: Disconnected, Session: c.session, Address: c.address, Zxid: f.view.Zxid(), Wrote: c.wrote})
	}
}
