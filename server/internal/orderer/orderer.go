// Package orderer puts writes in order, which is what a server does only while it leads. It judges
// each write against the tree and the writes before it, gives it the next zxid, and proposes the
// resulting txn. Apache's counterpart is PrepRequestProcessor.
//
// Every write becomes exactly one txn, a refused one too. A learner has no other way to hear the
// result, and its later writes wait behind that one.
package orderer

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/server/internal/session"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A Broadcaster is the part of a leading zab.Node that an Orderer uses.
type Broadcaster interface {
	LastProposed() proto.Zxid
	Propose(zab.Txn, *quorum.Membership)
	Identity() *peer.Identity
	Membership() *quorum.Membership
	Reconfiguring() bool
	HasSyncedQuorum(*quorum.Membership) bool
}

// Options are the settings of an Orderer.
type Options struct {
	Policy        datatree.Policy
	EnforceQuota  bool
	LocalSessions bool
	Leases        bool // Members answer their clients only under a lease.

	Standalone, ReconfigEnabled, MultiAddress bool
	MinVoters                                 int // The fewest that a reconfig may leave.
	// MayReconfig, unless it is nil, must allow a reconfig as well as the ACL.
	MayReconfig func([]proto.ID) bool

	ReapInterval, MaxNeverUsed time.Duration
	ReapsPerMinute             int

	Log   zerolog.Logger
	Stats *metrics.Stats
}

// An Orderer lasts for one term as leader. It belongs to the replica's goroutine.
type Orderer struct {
	options     Options
	clock       *clock.Clock
	sessions    *session.Table
	broadcaster Broadcaster
	preparer    *datatree.Preparer
	reaper      reaper
}

// New returns an Orderer for a tree that has all of the history applied. It has the table take
// over that tree's sessions.
func New(o Options, c *clock.Clock, tree *datatree.Tree, sessions *session.Table, b Broadcaster) *Orderer {
	if o.EnforceQuota {
		log := o.Log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute})
		o.Policy.OnQuotaExcess = func(e datatree.QuotaExcess) {
			if e.Hard {
				o.Stats.QuotaErrors.Add(metrics.Namespace(e.Path), 1)
			}
			log.Warn().Str("path", e.Path).Str("unit", e.Unit).Int64("total", e.Total).Int64("limit", e.Limit).
				Bool("refused", e.Hard).Msg("quota exceeded")
		}
	}
	sessions.Lead(tree.Sessions(), o.Leases)
	return &Orderer{
		options: o, clock: c, sessions: sessions, broadcaster: b, preparer: datatree.NewPreparer(tree, o.Policy),
		reaper: reaper{nextScan: c.Elapsed + o.ReapInterval},
	}
}

// nextHeader returns that of the txn which is about to be proposed.
func (o *Orderer) nextHeader(id proto.SessionID, cxid int32) txn.Header {
	return txn.Header{Session: id, Cxid: cxid, Zxid: o.broadcaster.LastProposed() + 1, Time: o.clock.UnixMs}
}

func (o *Orderer) propose(h txn.Header, encoded []byte) {
	o.broadcaster.Propose(zab.Txn{Zxid: h.Zxid, Bytes: encoded}, nil)
}

// Forwarded orders a write that the learner behind from has passed on, still encoded. It may use the given features
// of ClickHouse Keeper.
func (o *Orderer) Forwarded(from zab.Link, f peer.Forwarded, features proto.Features) {
	if r := jute.NewReader(f.Body); f.Op == proto.OpCreateSession {
		if timeout := r.Int(); r.Err() == nil {
			o.OpenSession(from, f.Session, f.Cxid, time.Duration(timeout)*time.Millisecond)
			return
		}
	}
	var q proto.Request
	if q.DecodeWith(features, f.Op, f.Body) != nil || !f.Op.IsWrite() {
		q.Malformed = true
	}
	o.Write(from, f.Session, f.Cxid, &q, f.IDs)
}

// Write proposes the txn of a request, which records a failure if the request is refused.
func (o *Orderer) Write(from zab.Link, id proto.SessionID, cxid int32, q *proto.Request, ids []proto.ID) {
	h, caller := o.nextHeader(id, cxid), datatree.Caller{IDs: ids}
	caller.Refusal, caller.EphemeralRefusal = o.sessions.CheckWrite(from, id, o.options.LocalSessions)
	switch {
	case q.Malformed:
		o.propose(h, o.preparer.Refuse(h, proto.MarshallingError))
	case q.Op == proto.OpReconfig:
		o.reconfig(h, q.Reconfig, caller)
	default:
		if q.Op == proto.OpCloseSession {
			o.sessions.BeginClose(id)
		}
		o.propose(h, o.preparer.Prepare(h, q, caller))
	}
}

// OpenSession proposes the txn that begins a global session.
func (o *Orderer) OpenSession(from zab.Link, id proto.SessionID, cxid int32, timeout time.Duration) {
	o.sessions.Open(from, id, timeout, o.broadcaster.Identity())
	h := o.nextHeader(id, cxid)
	o.propose(h, o.preparer.CreateSession(h, int32(timeout.Milliseconds())))
}

// RecordMove proposes the txn that shows every server that a session has been resumed. A server that has held the
// session's old connection must not send its writes again, since the client may have seen that they did not happen.
func (o *Orderer) RecordMove(id proto.SessionID) {
	h := o.nextHeader(id, txn.MoveCxid)
	o.sessions.Moved(id, h.Zxid)
	o.propose(h, o.preparer.Refuse(h, proto.SessionMoved))
}

// CloseSession proposes the txn that ends a session which has expired.
func (o *Orderer) CloseSession(id proto.SessionID) {
	o.Write(zab.Self, id, 0, &proto.Request{Op: proto.OpCloseSession}, nil)
}
