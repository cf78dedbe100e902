package replica

import (
	"slices"
	"sort"
	"strconv"

	"github.com/zabkeeper/zabkeeper/jute"
	"github.com/zabkeeper/zabkeeper/jute/peer"
	"github.com/zabkeeper/zabkeeper/jute/proto"
	"github.com/zabkeeper/zabkeeper/jute/txn"
	"github.com/zabkeeper/zabkeeper/server/internal/clock"
	"github.com/zabkeeper/zabkeeper/server/internal/metrics"
	"github.com/zabkeeper/zabkeeper/zab"
	"github.com/zabkeeper/zabkeeper/zab/quorum"
)

// maxGroups is the number of proposal groups that the meter is sure to remember. An ACK of a
// proposal in an older group may go untimed.
const maxGroups = 4096

// A meter measures replication for the metrics. It counts in fields of its own during a batch of
// events, and takes the locks of the shared metrics only in endBatch. Nothing but the metrics
// depends on it.
//
// The age of a txn is the time since the leader put its timestamp on it.
type meter struct {
	clock      *clock.Clock
	stats      *metrics.Stats
	id         quorum.ServerID
	standalone bool

	// These fields count what has happened in the present batch.
	writes                    metrics.KeyedBatch
	appliedAges, receivedAges metrics.Batch
	commits, proposals        int64
	proposalSizes             metrics.Sizes

	ages   metrics.Batch   // The result of agesBetween, which is reused to avoid allocating.
	groups []proposalGroup // The recent proposals, oldest first.
}

// progress is the state of replication at the end of a batch.
type progress struct {
	*zab.Status
	learners []zab.LearnerStatus
}

// A proposalGroup is a series of consecutive proposals that were made in the same millisecond.
type proposalGroup struct {
	first, last proto.Zxid
	unixMs      int64
}

// addAge adds the age of n txns with the timestamp unixMs to a batch. It leaves out a negative age,
// which means that this server's clock is behind the leader's.
func (m *meter) addAge(to *metrics.Batch, unixMs int64, n int) {
	if age := m.clock.UnixMs - unixMs; age >= 0 {
		to.Add(float64(age), n)
	}
}

// logged counts a proposal that this server has made as leader, or has received as follower.
func (m *meter) logged(t zab.Txn, leading bool) {
	if m.standalone {
		return
	}
	header := jute.NewReader(t.Bytes)
	_, _, _, unixMs := header.Long(), header.Int(), header.Long(), header.Long() // session, cxid, zxid, time
	m.proposals++
	if leading {
		m.proposalSizes.Add(int64(len(t.Bytes)))
	} else {
		m.addAge(&m.receivedAges, unixMs, 1)
	}
	if n := len(m.groups); n > 0 && m.groups[n-1].unixMs == unixMs && m.groups[n-1].last+1 == t.Zxid {
		m.groups[n-1].last = t.Zxid
		return
	}
	if len(m.groups) == 2*maxGroups {
		m.groups = slices.Delete(m.groups, 0, maxGroups)
	}
	m.groups = append(m.groups, proposalGroup{t.Zxid, t.Zxid, unixMs})
}

// agesBetween returns the ages of the proposals whose zxids are above after and at most through.
// The result is valid until the next call.
func (m *meter) agesBetween(after, through proto.Zxid) *metrics.Batch {
	groups, ages := m.groups, &m.ages
	ages.Clear()
	for i := sort.Search(len(groups), func(i int) bool { return groups[i].last > after }); i < len(groups); i++ {
		n := min(groups[i].last, through) - max(groups[i].first-1, after)
		if n <= 0 {
			break
		}
		m.addAge(ages, groups[i].unixMs, int(n))
	}
	return ages
}

// applied counts a txn that has been applied to the tree. live is false while the server is
// catching up; the txn then counts towards the bytes written, but not as a commit.
func (m *meter) applied(x *txn.Txn, live bool) {
	if live {
		m.commits++
		m.addAge(&m.appliedAges, x.Time, 1)
	}
	if x.Failure() != proto.OK {
		return
	}
	m.measureWrite(&x.Op)
	for i := range x.Parts {
		m.measureWrite(&x.Parts[i])
	}
}

// measureWrite counts the bytes of path and data that an operation writes.
func (m *meter) measureWrite(op *txn.Op) {
	switch {
	case op.Type.IsCreate(), op.Type == txn.SetData:
		m.writes.Add(&m.stats.WriteBytes, op.Path, len(op.Path)+len(op.Data))
	case op.Type == txn.Delete, op.Type == txn.DeleteContainer:
		m.writes.Add(&m.stats.WriteBytes, op.Path, len(op.Path))
	}
}

// endBatch adds the batch's counts to the shared metrics. It works out the other metrics by
// comparing the progress after the previous batch (was) with the progress now.
func (m *meter) endBatch(was, now progress) {
	s := m.stats
	m.writes.Flush(&s.WriteBytes)
	if !m.standalone {
		m.measureBroadcast(was, now)
		m.measureRole(was, now)
	}
	s.Propagation.Take(&m.appliedAges)
	m.commits, m.proposals = 0, 0
}

// measureBroadcast records the batch's proposals, ACKs and commits, under the leader's metrics or
// the learner's.
func (m *meter) measureBroadcast(was, now progress) {
	s, role := m.stats, now.Role
	if role < zab.Leading {
		// If the server stopped serving during this batch, it did the work in its earlier role.
		role = was.Role
	}
	durable := m.agesBetween(was.Durable, now.Durable)
	s.AckCreation.Merge(durable)
	if role == zab.Leading {
		s.Proposals.Add(m.proposals)
		s.Commits.Add(m.commits)
		if m.proposals > 0 {
			s.Proposed(&m.proposalSizes)
		}
		s.QuorumAck.Merge(&m.appliedAges) // A txn is applied in the batch that commits it.
		s.AckLatency.Merge(strconv.FormatInt(int64(m.id), 10), durable)
		for _, l := range now.learners {
			i := slices.IndexFunc(was.learners, func(before zab.LearnerStatus) bool { return before.Link == l.Link })
			if i >= 0 && was.learners[i].Synced {
				s.AckLatency.Merge(strconv.FormatInt(int64(l.ID), 10), m.agesBetween(was.learners[i].Acked, l.Acked))
			}
		}
	} else {
		s.ProposalsReceived.Add(m.proposals)
		s.CommitsReceived.Add(m.commits)
		s.CommitPropagation.Merge(&m.appliedAges)
		s.ProposalLatency.Take(&m.receivedAges)
	}
}

// measureRole records elections and synchronizations, and how long the server was unavailable when
// it starts to serve again.
func (m *meter) measureRole(was, now progress) {
	s := m.stats
	s.Elections.Add(now.Elections - was.Elections)
	s.Desertions.Add(now.Desertions - was.Desertions)
	if n := now.Diffs + now.Truncs - was.Diffs - was.Truncs; n > 0 {
		s.Diffs.Add(n)
		s.InflightDiffs.Add(countCatchingUp(now.learners, peer.Diff, peer.Trunc), int(n))
	}
	if n := now.Snaps - was.Snaps; n > 0 {
		s.Snaps.Add(n)
		s.InflightSnaps.Add(countCatchingUp(now.learners, peer.Snap), int(n))
	}
	ended := now.Outages != was.Outages
	if was.Role >= zab.Leading && (now.Role < zab.Leading || ended) {
		m.groups = m.groups[:0] // Its last proposals may be truncated.
	}
	if !ended {
		return
	}
	took := now.LastOutage.Took
	s.OutageEnded(now.LastOutage)
	s.UnavailableTime.AddTime(took, 1)
	synchronizing := min(now.Since-was.Since, took) // was may be from before the outage.
	switch now.Role {
	case zab.Leading:
		s.LeaderUnavailableTime.AddTime(took, 1)
	case zab.Following:
		s.FollowerSyncTime.AddTime(synchronizing, 1)
	case zab.Observing:
		s.ObserverSyncTime.AddTime(synchronizing, 1)
	}
}

// countCatchingUp returns how many learners are being synchronized by one of the given kinds of
// packet.
func countCatchingUp(learners []zab.LearnerStatus, by ...peer.Type) (n float64) {
	for _, l := range learners {
		if slices.Contains(by, l.Catching) {
			n++
		}
	}
	return n
}
