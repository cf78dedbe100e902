package replica

import (
	"errors"

	"github.com/zabkeeper/zabkeeper/datatree"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

func (l *leader) reconfig(h txn.Header, q *proto.Reconfig, caller datatree.Caller) {
	next, code := l.nextMembership(q, caller)
	if code != proto.OK {
		l.broadcast(h, l.preparer.Refuse(h, code))
		return
	}
	next = next.WithVersion(h.Zxid)
	encoded, allowed := l.preparer.Reconfig(h, next.String(), caller)
	if !allowed {
		next = nil
	}
	l.node.Propose(zab.Txn{Zxid: h.Zxid, Bytes: encoded}, next)
}

// nextMembership makes the checks in Apache's order. The ACL's comes last.
func (l *leader) nextMembership(q *proto.Reconfig, caller datatree.Caller) (*quorum.Membership, proto.Code) {
	active := l.node.Membership()
	switch {
	case !l.options.Zab.ReconfigEnabled:
		return nil, proto.ReconfigDisabled
	case caller.Refusal != proto.OK:
		return nil, caller.Refusal
	case l.options.Zab.Standalone:
		return nil, proto.Unimplemented
	case l.node.Reconfiguring():
		return nil, proto.ReconfigInProgress
	case q.Version != -1 && q.Version != active.Version():
		return nil, proto.BadVersion
	}
	next, err := active.Reconfigure(q.Joining, q.Leaving, q.NewMembers)
	switch {
	case errors.Is(err, quorum.ErrNotNumber):
		return nil, proto.MarshallingError
	case err != nil, len(next.Voters()) < l.options.MinVoters, next.MultiAddress() && !l.options.MultiAddress:
		return nil, proto.BadArguments
	case len(next.String()) > peer.MaxNotification/2: // Every vote has to carry it.
		return nil, proto.BadArguments
	case !l.node.HasSyncedQuorum(next):
		return nil, proto.NewConfigNoQuorum
	}
	return next, proto.OK
}
