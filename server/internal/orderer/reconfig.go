package orderer

import (
	"errors"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

func (o *Orderer) reconfig(h txn.Header, q *proto.Reconfig, caller datatree.Caller) {
	next, code := o.nextMembership(q, caller)
	if code != proto.OK {
		o.propose(h, o.preparer.Refuse(h, code))
		return
	}
	next = next.WithVersion(h.Zxid)
	encoded, allowed := o.preparer.Reconfig(h, next.String(), caller)
	if !allowed {
		next = nil
	}
	o.broadcaster.Propose(zab.Txn{Zxid: h.Zxid, Bytes: encoded}, next)
}

// nextMembership makes its checks in the order of Apache's PrepRequestProcessor, so that a request with
// several faults gets the same code. The check of the ACL comes after all of them.
func (o *Orderer) nextMembership(q *proto.Reconfig, caller datatree.Caller) (*quorum.Membership, proto.Code) {
	active := o.broadcaster.Membership()
	switch {
	case !o.options.ReconfigEnabled:
		return nil, proto.ReconfigDisabled
	case caller.Refusal != proto.OK:
		return nil, caller.Refusal
	case o.options.Standalone:
		return nil, proto.Unimplemented
	case o.broadcaster.Reconfiguring():
		return nil, proto.ReconfigInProgress
	case q.Version != -1 && q.Version != active.Version():
		return nil, proto.BadVersion
	}
	next, err := active.Reconfigure(q.Joining, q.Leaving, q.NewMembers)
	switch {
	case errors.Is(err, quorum.ErrNotNumber):
		return nil, proto.MarshallingError
	case err != nil, len(next.Voters()) < o.options.MinVoters, next.MultiAddress() && !o.options.MultiAddress:
		return nil, proto.BadArguments
	case len(next.String()) > peer.MaxNotification/2: // Every vote has to carry that text.
		return nil, proto.BadArguments
	case !o.broadcaster.HasSyncedQuorum(next):
		return nil, proto.NewConfigNoQuorum
	case o.options.MayReconfig != nil && !o.options.MayReconfig(caller.IDs):
		return nil, proto.NoAuth
	}
	return next, proto.OK
}
