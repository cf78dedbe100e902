package survey

import (
	"fmt"
	"maps"

	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// judge works out each member's lag, and which members may be stopped. When in doubt, it says that
// none may.
func (r *Report) judge(membership *quorum.Membership, unknownBecause error) {
	var leaders []*Member
	inQuorum := map[quorum.ServerID]bool{}
	for _, m := range r.Members {
		if m.Role == leader {
			leaders = append(leaders, m)
		}
		if m.ID != nil && (m.Role == leader || m.Role == follower) && membership.IsVoter(*m.ID) {
			inQuorum[*m.ID] = true
		}
		r.Serving = r.Serving || m.Follows() || m.Role == standalone
	}
	for _, m := range r.Members {
		if m.Lag = m.toldLag; m.Lag == nil && len(leaders) == 1 && m.Follows() && m.Zxid != "" {
			m.Lag = lag(leaders[0].zxid, m.zxid)
		}
	}
	r.MayStopOne = new(false)
	switch {
	case !r.Serving:
		r.Summary = "No server was found that takes writes."
	case len(leaders) > 1:
		r.Serving, r.Summary = false, "Several servers lead: the leader is changing, or they are not of one ensemble. Stop none."
	case membership == nil && unknownBecause == nil:
		r.Summary = "A standalone server cannot be stopped without stopping the service."
	case membership == nil:
		r.MayStopOne, r.Summary = nil, fmt.Sprintf("The members are unknown, and so is whether one may be stopped: %v.", unknownBecause)
	case len(leaders) == 0:
		r.Summary = "The leader was not reached. Stop none."
	case leaders[0].syncedFollowers != nil && *leaders[0].syncedFollowers < len(inQuorum)-1:
		// A follower that is cut off from the leader still says that it follows, until syncLimit has
		// passed.
		r.Summary = fmt.Sprintf("%d servers say that they follow, but the leader has %d. Stop none.", len(inQuorum)-1, *leaders[0].syncedFollowers)
	default:
		r.judgeEach(membership, inQuorum)
	}
}

func (r *Report) judgeEach(membership *quorum.Membership, inQuorum map[quorum.ServerID]bool) {
	spare, stores := 0, maps.Clone(inQuorum)
	for _, m := range r.Members {
		if m.ID != nil && m.DiskHangs() {
			delete(stores, *m.ID)
		}
	}
	for _, m := range r.Members {
		if m.ID == nil || !inQuorum[*m.ID] && m.Role != observer && m.Role != nonVoting {
			continue
		}
		m.MayStop = new(membership.IsQuorum(func(id quorum.ServerID) bool { return stores[id] && id != *m.ID }))
		if *m.MayStop && inQuorum[*m.ID] {
			spare++
		}
	}
	r.Summary = fmt.Sprintf("%d of %d voters are seen to serve. ", len(inQuorum), len(membership.Voters()))
	switch spare {
	case 0:
		r.Summary += "No voter may be stopped."
	case len(inQuorum):
		*r.MayStopOne = true
		r.Summary += "Any one member may be stopped."
	default:
		r.Summary += "One member may be stopped, but only of those marked."
	}
}

// LagBehind returns nil if the member's history cannot be the leader's.
func (m *Member) LagBehind(leader *Member) *int64 { return lag(leader.zxid, m.zxid) }

// lag counts the txns that a serving learner lacks. Such a learner has every txn of the earlier
// epochs. An Apache learner reports a zxid of an earlier epoch until the first write of the new
// epoch.
func lag(leader, learner proto.Zxid) *int64 {
	switch {
	case learner.Epoch() > leader.Epoch():
		return nil
	case learner.Epoch() < leader.Epoch():
		return new(int64(leader.Counter()))
	}
	return new(max(int64(leader-learner), 0)) // The two were not asked at the same instant.
}
