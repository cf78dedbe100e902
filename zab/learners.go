package zab

import (
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// A LearnerStatus describes a learner as its leader, or the follower that
// serves it, sees it.
type LearnerStatus struct {
	Link     Link
	ID       quorum.ServerID
	Observer bool
	Synced   bool      // it has been told that it is up to date
	Catching peer.Type // DIFF, TRUNC or SNAP while that is under way; otherwise 0

	// Acked is how far it has said that it has the log. Lag counts the committed
	// txns after that: all of this epoch's, and the earlier ones still in memory.
	// An observer acknowledges no txn, so its Acked stays put and its Lag is 0.
	Acked proto.Zxid
	Lag   int64
}

// AppendLearners appends the learners that have said where their logs end.
func (n *Node) AppendLearners(all []LearnerStatus) []LearnerStatus {
	var handlers []*handler
	switch r := n.role.(type) {
	case *leader:
		handlers = r.handlers
	case *learner:
		handlers = r.observers.handlers
	}
	for _, h := range handlers {
		s := LearnerStatus{Link: h.link, ID: h.id, Observer: h.observer, Synced: h.phase == upToDate, Acked: h.last}
		switch {
		case h.phase < epochAcked:
			continue
		case h.phase == historySent:
			s.Catching = h.sentBy
		case h.phase > historySent:
			s.Acked = max(h.acked, h.sentThrough)
		}
		if !h.observer {
			s.Lag = n.history.appliedAfter(s.Acked)
		}
		all = append(all, s)
	}
	return all
}

// appliedAfter counts the applied txns after zxid. Before the History's start
// it knows only of those in the epoch of that start.
func (h *History) appliedAfter(zxid proto.Zxid) int64 {
	if zxid >= h.base {
		return int64(max(h.applied-h.indexAfter(zxid), 0))
	}
	return int64(h.applied) + int64(h.base-max(zxid, proto.NewZxid(h.base.Epoch(), 0)))
}
